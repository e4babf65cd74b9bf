"""A check is trusted on a driver only once it has found a planted bug there."""

import json
import os
import signal
import sys
import warnings
from pathlib import Path

import pytest
from building import blind_driver, compute
from running import (
    GPUSONDE,
    cli,
    command,
    execute,
    faults,
    run_compute,
    started,
    wait_for,
)

import gpusonde
from gpusonde.cli.commands import doctor
from gpusonde.collector.departures import has_ended
from gpusonde.collector.proofs.proving import prove
from gpusonde.doctor.identities import own_target
from gpusonde.trace.reader import TraceReader

SOUND = "data[2] = floatBitsToUint(sqrt(float(data[1])));"
MAKES_NAN = "data[2] = floatBitsToUint(float(data[0]) / float(data[1]));"
RACES = "s = i; data[i] = s;"
MISSED = "a bug that gpusonde planted for nan went unseen on "
# These are about gpusonde, and wrap lavapipe.
pytestmark = pytest.mark.driver_independent


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUSONDE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "proofs"


def driver(*names):
    """The environment that puts tests/programs/blind_driver.c in the place of the driver."""
    if not os.environ.get("VK_DRIVER_FILES"):
        pytest.skip("needs the driver that it wraps in VK_DRIVER_FILES")
    real = Path(os.environ["VK_DRIVER_FILES"].split(":")[0])
    manifest = json.loads(real.read_text())
    library = manifest["ICD"]["library_path"]
    manifest["ICD"]["library_path"] = str(blind_driver())
    own = Path("blind.json").absolute()
    own.write_text(json.dumps(manifest))
    return {
        "VK_DRIVER_FILES": str(own),
        "VK_ICD_FILENAMES": str(own),
        "REAL_DRIVER": str(real.parent / library) if "/" in library else library,
        "DRIVER_FAULTS": ",".join(names),
        "DRIVER_LOG": str(Path("instances").absolute()),
    }


def proofs_run():
    """Returns the process of each."""
    lines = Path("instances").read_text().splitlines() if Path("instances").exists() else []
    return [int(line.split()[1]) for line in lines if line.startswith("proof")]


def app(body=SOUND):
    return command("compute", shader=compute(body, size=2, declarations="shared uint s;"))


def run(program, env, checks="nan"):
    return cli("run", "--fail-on", checks, "-o", "trace", "--force", "--", *program, env=env)


def outcomes(path="trace"):
    return {each.check: each.outcome for each in TraceReader(Path(path)).journal.coverage.proofs}


def use(monkeypatch, environment):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)


def test_on_a_gpu_the_bug_of_uninit_stands_in_for_the_barrier(monkeypatch):
    use(monkeypatch, driver("as-gpu"))
    target = own_target(doctor._devices()[0])
    assert not target.identity.is_cpu
    assert prove(target, ["barrier", "uninit"]).results == {"barrier": True, "uninit": True}


def test_the_device_of_a_program_for_vulkan_1_0_is_found_again():
    code = compute(SOUND, "-g", "--target-env", "vulkan1.0")
    run_compute(code, "--fail-on", "nan", "-o", "trace", api=0)
    assert outcomes() == {"nan": "found"}


def test_a_driver_that_drops_the_nan_test_is_not_called_clean():
    env = driver("drop-nan-test")
    for _ in range(2):
        result = run(app(MAKES_NAN), env, "nan,bounds")
        assert result.status == 125, result.stderr
        assert MISSED in result.stderr and "doctor --full" in result.stderr
        assert outcomes() == {"nan": "missed", "bounds": "found"}
        assert len(proofs_run()) == 1
    saved = cli("findings", "trace", "--fail-on", "nan")
    assert (saved.status, MISSED in saved.stdout + saved.stderr) == (125, True)
    assert cli("findings", "trace", "--fail-on", "bounds").status == 0
    shown = cli("doctor", env=env).lines
    assert [line.split()[2:] for line in shown if "planted" in line][:2] == [
        ["found", "bounds"],
        ["MISSED", "nan"],
    ]


def test_a_driver_whose_atomic_max_does_nothing_is_not_called_clean():
    result = cli("check", "--", *app(RACES), env=driver("idle-atomic-max"))
    assert result.status == 125, result.stderr
    assert "a bug that gpusonde planted for races went unseen" in result.stderr


def test_a_suppressed_finding_does_not_vouch_for_a_driver():
    assert run(app(MAKES_NAN), driver("drop-nan-test")).status == 125
    Path("known.toml").write_text('[[suppress]]\nkernel = "*"\ncheck = "nan"\nreason = "known"\n')
    options = ["--fail-on", "nan", "--suppress", "known.toml", "-o", "trace", "--force"]
    # The driver now shows this NaN, and is remembered for the one that it dropped.
    result = cli("run", *options, "--", *app(MAKES_NAN), env=driver())
    assert "1 finding suppressed" in result.stderr
    assert (result.status, outcomes()) == (125, {"nan": "missed"}), result.stderr


def test_nothing_is_proved_where_no_check_has_work():
    assert run(app("data[0] = 1;"), driver()).status == 0
    assert (outcomes(), proofs_run()) == ({}, [])


def test_a_proof_is_run_once_for_each_version_of_the_driver(cache):
    for version, count in (("7", 1), ("7", 1), ("8", 2)):
        result = run(app(), driver() | {"DRIVER_VERSION": version})
        assert (result.status, outcomes(), len(proofs_run())) == (0, {"nan": "found"}, count)
    assert [each.stat().st_mode & 0o777 for each in (cache, *cache.iterdir())] == [
        0o700,
        0o600,
        0o600,
    ]


def test_doctor_full_renews_what_is_remembered():
    assert run(app(), driver("drop-nan-test")).status == 125
    only_proofs = (
        "import sys; from gpusonde.doctor.conformance.cases import CASES;"
        "[CASES.pop(name) for name in list(CASES)[1:]];"
        "from gpusonde.__main__ import main; main()"
    )
    full = [sys.executable, "-c", only_proofs, "doctor", "--full"]
    blind = execute(*full, env=driver("drop-nan-test"))
    assert (blind.status, "missed by nan, inf" in blind.stdout) == (1, True), blind.stdout
    assert execute(*full, env=driver()).status == 0
    before = proofs_run()
    assert (run(app(), driver()).status, proofs_run()) == (0, before)


def test_the_driver_is_the_one_that_the_process_chose_for_itself():
    """Its variables are set only while it makes its instance, and name a file by its folder."""
    env = driver("drop-nan-test") | dict.fromkeys(
        ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"], "../blind.json"
    )
    Path("inner").mkdir()
    script = f"""
import os
from gpusonde.client.device import Device
from gpusonde.client.instance import Instance
from gpusonde.doctor.conformance.program import run_job
from gpusonde.doctor.proof.plants import job_of, plants_for
os.chdir("inner")
os.environ.update({env!r})
instance = Instance("app")
del os.environ["VK_DRIVER_FILES"], os.environ["VK_ICD_FILENAMES"]
with instance, Device(instance, 0) as device:
    run_job(device, job_of(plants_for(["nan"], True)))
"""
    result = run([sys.executable, "-c", script], {})
    assert (result.status, outcomes()) == (125, {"nan": "missed"}), result.stderr


def test_a_program_with_its_own_dynamic_loader_is_proved_through_it():
    maps = Path("/proc/self/maps").read_text().split()
    loader = next(each for each in maps if "/ld-" in each)
    env = driver()
    # The driver can be found only on the path that the loader is given.
    Path("libraries").mkdir()
    Path("libraries/libreal.so").symlink_to(env["REAL_DRIVER"])
    libraries = f"libraries:{os.environ.get('LD_LIBRARY_PATH', '')}"
    result = run([loader, "--library-path", libraries, *app()], env | {"REAL_DRIVER": "libreal.so"})
    assert (result.status, outcomes()) == (0, {"nan": "found"}), result.stderr


def test_no_layer_no_output_and_no_outer_run_shows_the_proof():
    Path("dumped").mkdir()
    env = driver() | faults("fail-pipeline") | {"MESA_SPIRV_DUMP_PATH": "dumped"}
    env |= {"FAULTS": "spy", "VK_LOADER_DEBUG": "layer"}
    inner = [GPUSONDE, "run", "--fail-on", "nan", "--", *app()]
    seen = []
    for _ in range(2):
        result = cli("run", "-o", "outer", "--force", "--", *inner, env=env)
        assert (result.status, len(proofs_run())) == (0, 1), result.stderr
        notices = [each.code.name for each in TraceReader(Path("outer")).notices]
        seen.append((result.stdout, result.stderr.count("\n"), notices))
    assert seen[0] == seen[1]
    assert seen[0][2].count("process_of_inner_run") == 1
    assert not any(b"control" in each.read_bytes() for each in Path("dumped").iterdir())


def test_a_fault_of_a_layer_is_not_held_against_the_driver():
    run(app(), driver() | faults("refuse-instrumented"))
    assert outcomes() == {"nan": "found"}


@pytest.mark.parametrize(
    ("fault", "obstacle"),
    [
        ("idle-dispatch", "the device executes no shader"),
        ("crash", "its program ended with status 9"),
        ("refuse-device", "vkCreateDevice returned VK_ERROR_OUT_OF_DEVICE_MEMORY"),
    ],
)
def test_a_proof_that_cannot_run_is_a_gap_and_is_not_remembered(fault, obstacle, cache):
    result = run(app(), driver(fault))
    assert (result.status, outcomes()) == (125, {"nan": "not_run"})
    assert obstacle in result.stderr
    assert not cache.exists()


def test_a_proof_that_hangs_is_killed_at_its_limit(monkeypatch, cache):
    use(monkeypatch, driver("hang"))
    target = own_target(doctor._devices()[0])
    assert prove(target, ["nan"], seconds=2).obstacle == "it took too long"
    wait_for(lambda: all(map(has_ended, proofs_run())))
    assert not cache.exists()


def test_ctrl_c_ends_a_proof_and_leaves_nothing_behind(tmp_path):
    (tmp_path / "temporary").mkdir()
    env = driver("hang") | {"TMPDIR": str(tmp_path / "temporary")}
    with started("run", "--fail-on", "nan", "--", *app(), env=env) as process:
        wait_for(proofs_run)
        process.send_signal(signal.SIGINT)
        assert "gpusonde was stopped" in process.stderr.read()
        assert process.wait() == 125
    wait_for(lambda: all(map(has_ended, proofs_run())))
    assert not list(Path("temporary").iterdir())


def test_the_api_and_each_capture_and_test_have_the_gap(monkeypatch):
    program = app()
    use(monkeypatch, driver("drop-nan-test"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        verdict = gpusonde.run(program, trap_nan=True).verdicts("nan")["nan"]
    assert (verdict.state, MISSED in verdict.gaps[0]) == ("incomplete", True)

    Path("test_app.py").write_text(f"""
import pytest, subprocess

@pytest.mark.parametrize("turn", range(2))
@pytest.mark.gpusonde(fail_on="nan")
def test_app(turn):
    subprocess.run({program!r}, check=True)
""")
    # Nothing can be remembered there, and yet the second test does not wait for a proof.
    env = {"GPUSONDE_CACHE": str(Path("test_app.py").absolute())}
    result = execute(sys.executable, "-m", "pytest", "test_app.py", env=env)
    assert ("2 failed" in result.stdout, MISSED in result.stdout) == (True, True), result.stdout
    assert len(proofs_run()) == 2
