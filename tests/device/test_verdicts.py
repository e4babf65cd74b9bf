"""No check says clean of what it did not see: every check, through every fault."""

import json
import os
import re
import shlex
import shutil
import signal
import warnings
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from building import TESTS, compute, shader
from checking import BALLOTS, RESULTS
from checking import CHECKS as SANITIZER_CHECKS
from running import GPUSONDE, cli, command, execute, faults, run_compute, started, wait_for

import gpusonde

pytestmark = pytest.mark.driver_independent
CHECKS = ["leak", "drop", "assert", "nan", "inf", *SANITIZER_CHECKS, "max_memory"]
FAIL_ON = ",".join(CHECKS[:-1])
LIMIT = "2M"
OPTIONS = ["--fail-on", FAIL_ON, "--max-memory", LIMIT, "--ring-size", "1K", "--no-messages"]
OPTIONS += ["--loop-limit", "4000"]
# Every bug comes in the program's last submit or after it, so a fault can hide them all.
BUGS = """float zero = data[1]; data[0] = 1;
if (submit == 1) {
    data[2] = floatBitsToUint(zero / zero); data[3] = floatBitsToUint(1 / zero);
    debugPrintfEXT("assert: planted");
    for (uint n = 0; n < 5000; n++) debugPrintfEXT("%u", n);
    uint unset; s = i; data[4] = unset; data[5] = data[data.length()] / data[1];
    mediump float tiny = zero + 1e-9; results[7] = tiny;
    if (i == 0) barrier();
    if (i == 1) data[6] = subgroupBroadcast(i, 0);
}"""
SOUND = 'data[2] = floatBitsToUint(sqrt(float(data[1]))); if (submit == 9) debugPrintfEXT("x");'


def buggy_shader():
    return compute(BUGS, size=2, declarations=f"{BALLOTS}{RESULTS}shared uint s;")


def buggy(**settings):
    return command("compute", shader=buggy_shader(), submits=2, twice=1, leak=3 << 20, **settings)


def sound(**settings):
    return command("compute", shader=compute(SOUND), **settings)


@dataclass
class Fault:
    says: str
    layer: str | None = None
    settings: dict = field(default_factory=dict)
    env: dict = field(default_factory=dict)
    # A shell line around the buggy program. SOUND is one with no bug.
    script: str = "exec BUGGY"
    # Whom to send which signal, once the program has made its pipeline.
    kill: tuple[str, int] | None = None


FAULTS = {
    "no address": Fault("lacks bufferDeviceAddress", "no-address"),
    "features refused": Fault("refused the features", "refuse-features"),
    "shader refused": Fault("refused an instrumented shader", "refuse-instrumented"),
    "no room for a ring": Fault("no memory could be shared", "refuse-ring"),
    "protected queue": Fault("protected queue", "protected", {"queue_flags": 1}),
    "older address extension": Fault("VK_EXT_buffer_device", "", {"with": "ext_address"}),
    "unknown structure": Fault("structure of type", "", {"features": "unknown"}),
    "identifier": Fault("module identifier", "", {"supply": "identifier", "with": "identifier"}),
    "captured pipeline": Fault("may save", "", {"capture": 1, "with": "pipeline_binary"}),
    "lost at a wait": Fault("VK_ERROR_DEVICE_LOST", "lose-device"),
    "lost at a submit": Fault("VK_ERROR_DEVICE_LOST", "lose-at-submit"),
    "pipeline fails": Fault("could not create a pipeline", "fail-pipeline"),
    "submit fails": Fault("a submit to", "fail-submit"),
    "abort": Fault("killed by signal 6", settings={"ending": "abort"}),
    "unwaited": Fault("had not waited for 1 submit", settings={"ending": "unwaited"}),
    "copy cut off": Fault(
        "may be missing", None, {"ending": "_exit"}, {"GPUSONDE_SHARING": "copy"}
    ),
    "closed socket": Fault("lost its connection", settings={"close_early": 1}),
    "file size limit": Fault("ulimit -f", script="ulimit -f 1000; exec BUGGY"),
    "one process limited": Fault("ulimit -f", script="SOUND; ulimit -f 1000; exec BUGGY"),
    "one process has no device": Fault(
        "could not create a Vulkan device",
        env=faults(),
        script="SOUND; FAULTS=refuse-device BUGGY; true",
    ),
    "inner run": Fault("an inner gpusonde run", script=f"SOUND; {GPUSONDE} run -- BUGGY >&2; true"),
    "layer off": Fault("no device was observed", env={"GPUSONDE_VULKAN_OFF": "1"}),
    "late in the background": Fault(
        "in the background", script="SOUND; (sleep 9; BUGGY) >&- 2>&- &"
    ),
    "TERM": Fault("killed by signal 15", kill=("program", signal.SIGTERM)),
    "KILL": Fault("killed by signal 9", kill=("program", signal.SIGKILL)),
    "INT": Fault("killed by signal 2", kill=("program", signal.SIGINT)),
    "child killed": Fault("was killed", script="BUGGY; true", kill=("program", signal.SIGKILL)),
    "gpusonde killed": Fault("is unfinished", kill=("gpusonde", signal.SIGKILL)),
}


def opened(path="trace"):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return gpusonde.open(path)


def states(path="trace"):
    return {name: each.state for name, each in opened(path).verdicts(FAIL_ON, LIMIT).items()}


def states_on_page():
    assert cli("report", "trace", "-o", "page.html").status == 0
    listed = re.findall(
        r'">(found|clean|incomplete)</span><span><strong>(\w+)', Path("page.html").read_text()
    )
    return {check: state for state, check in listed}


def run_with(fault):
    """The command's status, and what it said."""
    settings = fault.settings | ({"pause": 1} if fault.kill else {})
    line = fault.script.replace("BUGGY", shlex.join(buggy(**settings)))
    line = line.replace("SOUND", shlex.join(sound()))
    env = fault.env | ({} if fault.layer is None else faults(fault.layer))
    with started("run", *OPTIONS, "-o", "trace", "--", "sh", "-c", line, env=env) as run:
        if fault.kill:
            victim, number = fault.kill
            process = int(run.stderr.readline().split()[1])
            wait_for(lambda: Path("trace/manifest.json").exists() and len(opened().memory))
            os.kill(run.pid if victim == "gpusonde" else process, number)
            run.wait()
        _, said = run.communicate("\n")
        return run.returncode, said


def test_with_no_fault_each_planted_bug_is_found_and_a_sound_program_is_clean():
    assert run_with(Fault(""))[0] == 1
    assert states() == dict.fromkeys(CHECKS, "found")
    assert states_on_page() == dict.fromkeys(CHECKS[:-1], "found")
    assert cli("run", *OPTIONS, "-o", "clean", "--", *sound()).status == 0
    assert states("clean") == dict.fromkeys(CHECKS, "clean")


@pytest.mark.parametrize("name", FAULTS)
def test_no_cell_says_clean_of_a_planted_bug(name):
    fault = FAULTS[name]
    status, said = run_with(fault)
    cells = states()
    assert "clean" not in cells.values(), (cells, said)
    assert status != 0
    assert not re.search("no NaN in|no infinity in|no invocation reached", said)
    assert any(fault.says in gap for gap in opened().verdicts("nan")["nan"].gaps)
    if not fault.kill or fault.kill[0] == "program":
        assert fault.says in said
    assert states_on_page().items() <= cells.items()
    assert cli("messages", "trace", "--fail-on", "nan").status in (1, 125)
    assert cli("memory", "trace", "--max-memory", LIMIT).status in (1, 125)


def test_incomplete_is_125_unless_it_is_allowed_or_something_else_decides():
    blind = {"env": faults("no-address")}
    said = run_compute(buggy_shader(), "--fail-on", "nan,inf", status=125, **blind).notices[-1]
    assert re.fullmatch(
        r"error: the nan and inf checks are incomplete: .*lacks bufferDeviceAddress .* a newer "
        r"driver may have it \(--allow-incomplete accepts this\)",
        said,
    )
    allowed = run_compute(buggy_shader(), "--fail-on", "nan", "--allow-incomplete", **blind)
    assert allowed.notices[-1].startswith("the nan check is incomplete")
    assert run_compute(buggy_shader(), "--trap-nan", **blind).notices == allowed.notices
    run_compute(buggy_shader(), "--fail-on", "nan,leak", leak=1, status=1, validate=False, **blind)
    run_compute(buggy_shader(), "--fail-on", "nan", ending="exit", status=6, **blind)
    # Memory was seen whole.
    run_compute(buggy_shader(), "--fail-on", "leak", **blind)


def test_a_cut_trace_has_no_leak_but_its_peak_is_real():
    with started("run", "-o", "trace", "--", *sound(pause=1)) as run:
        run.stderr.readline()
        wait_for(lambda: "allocate" in opened().memory["event"].to_pylist())
        run.kill()
    result = cli("memory", "trace", "--fail-on", "leak")
    assert (result.status, "leak check is incomplete" in result.notices[-1]) == (125, True)
    assert cli("memory", "trace", "--fail-on", "leak", "--allow-incomplete").status == 0
    assert cli("memory", "trace", "--max-memory", "1K").status == 1


@pytest.mark.parametrize(
    ("wait", "status"),
    [
        pytest.param("poll", 0, marks=pytest.mark.needs("imports_the_ring")),
        pytest.param("any", 0, marks=pytest.mark.needs("imports_the_ring")),
        pytest.param("timeline", 0, marks=pytest.mark.needs("imports_the_ring")),
        ("timeline_early", 125),
    ],
)
def test_each_way_of_waiting_shows_what_has_finished(wait, status):
    result = run_compute(compute(SOUND), "--fail-on", "nan", wait=wait, status=status)
    assert ("no NaN in" in result.stderr) == (status == 0)


@pytest.mark.needs("imports_the_ring")
@pytest.mark.parametrize(
    ("fault", "settings", "status", "phrase"),
    [
        ("lose-device", {}, 3, "VK_ERROR_DEVICE_LOST"),
        ("fail-pipeline", {}, 3, "could not create a pipeline"),
        ("", {"ending": "unwaited"}, 0, "had not waited"),
    ],
)
@pytest.mark.parametrize("options", [(), ("--no-memory",)])
def test_without_a_check_silence_has_its_true_reason(fault, settings, status, phrase, options):
    result = run_compute(compute(SOUND), *options, env=faults(fault), status=status, **settings)
    assert any(phrase in each for each in result.notices[:-1])
    assert result.notices[-1].endswith("was not seen, for the reason given above")


def test_a_lost_device_draws_a_notice_with_everything_else_off():
    options = ["--no-messages", "--no-memory", "-q"]
    for fault in ("lose-device", "lose-at-submit"):
        result = run_compute(compute(""), *options, env=faults(fault), status=3)
        assert ["VK_ERROR_DEVICE_LOST" in each for each in result.notices] == [True]


@pytest.mark.needs("imports_the_ring")
def test_a_child_that_calls_exit_at_once_is_told_from_one_that_is_killed():
    line = shlex.join(sound(wait="poll")) + "; sleep 1"
    result = cli("run", "--fail-on", "nan", "--", "sh", "-c", line)
    kernel = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    if kernel >= (6, 15):
        assert result.status == 0, result.stderr
    else:
        assert result.status == 0 or "was killed, or called _exit" in result.notices[-1]


def test_processes_that_have_ended_keep_no_descriptor_of_gpusondes():
    loop = f"for n in $(seq 40); do {shlex.join(sound())}; done"
    run = shlex.join([GPUSONDE, "run", "-q", "--fail-on", "leak", "--", "sh", "-c", loop])
    result = execute("sh", "-c", f"ulimit -n 48; {run}")
    assert (result.status, result.stderr) == (0, "")


def test_a_filter_is_the_scope_of_a_clean_check():
    code = compute("data[i + 1] = floatBitsToUint(sqrt(float(data[0]) + 3 - i));", size=8)
    result = run_compute(code, "--fail-on", "nan,assert", "--only", "0..3", "-o", "trace")
    assert ", within --only 0..3;" in result.notices[0]
    assert "the assert check is clean, within --only 0..3" in result.notices
    verdicts = opened().verdicts("nan,inf")
    assert verdicts["nan"] == gpusonde.Verdict("clean", [], [], "--only 0..3")
    assert (verdicts["inf"].state, "--trap-inf" in verdicts["inf"].gaps[0]) == ("incomplete", True)
    with pytest.raises(gpusonde.Error, match="'leek' is not a finding"):
        opened().verdicts("leek")


def test_no_verdict_depends_on_wording():
    run_with(FAULTS["one process limited"])
    before, manifest = states(), json.loads(Path("trace/manifest.json").read_text())
    lines = [json.loads(each) for each in Path("trace/journal.jsonl").read_text().splitlines()]
    for line in lines:
        line.get("notice", {})["text"] = "in other words"
    Path("trace/journal.jsonl").write_text("".join(json.dumps(each) + "\n" for each in lines))
    del manifest["files"]["journal.jsonl"]
    Path("trace/manifest.json").write_text(json.dumps(manifest))
    assert states() == before
    assert before["leak"] == "incomplete"


def test_a_location_with_a_colon_is_one_finding():
    code = compute("data[1] = floatBitsToUint(sqrt(float(data[0]) - 1));", "-g0")
    run_compute(code, "--trap-nan", "-o", "trace", name="pass: blur")
    cli("report", "trace", "-o", "page.html")
    findings = re.findall(r'<span class="headline">(.*)</span>', Path("page.html").read_text())
    assert [bool(re.match(r'<a href="#run0-site\d+">pass: blur#', e)) for e in findings] == [True]


def test_a_stage_that_cannot_store_is_a_gap():
    stages = {name: shader(f"stage.{name}") for name in ("vert", "frag")}
    result = cli(
        "run", "--fail-on", "nan", "--", *command("graphics", **stages), env=faults("no-stores")
    )
    assert (result.status, "vertex shaders cannot print" in result.notices[-1]) == (125, True)


def test_a_trace_of_the_first_release_is_judged_by_what_it_says():
    shutil.copytree(TESTS / "traces" / "version-1" / "trace", "trace")
    assert states() == {
        **dict.fromkeys(("leak", "drop", "max_memory"), "clean"),
        "nan": "found",
        **dict.fromkeys(("inf", "assert", *SANITIZER_CHECKS), "incomplete"),
    }
    manifest = json.loads(Path("trace/manifest.json").read_text())
    del manifest["files"]["journal.jsonl"]
    Path("trace/manifest.json").write_text(json.dumps(manifest))
    said = (
        "there is no exit record, so the end of the run may be missing: the firmware had not ended"
    )
    with Path("trace/journal.jsonl").open("a") as journal:
        print(json.dumps({"notice": {"weight": "loss", "text": said, "finding": ""}}), file=journal)
    assert cli("memory", "trace", "--max-memory", LIMIT).status == 125
