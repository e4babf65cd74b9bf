"""--check loops."""

import pytest
from building import compute
from checking import checked, clean, written
from device_needs import runs_on_the_cpu
from running import cli, command, started


@pytest.mark.parametrize("optimise", [False, True])
def test_only_a_loop_past_the_limit_is_reported_and_it_goes_on(optimise):
    body = "\nfor (uint n = 0; n < one * 99 + i * 2; n++) atomicAdd(data[i], 1);"
    result = checked("loops", body, "--loop-limit", "100", size=2, optimise=optimise)
    assert result.findings == ["test.comp:2 [1,0,0] this loop has gone past 100 turns"]
    assert list(written()[:2]) == [99, 101]


def test_an_inner_loop_counts_anew_each_time():
    body = """for (uint a = 0; a < one * 100; a++)
        for (uint b = 0; b < one * 100; b++) atomicAdd(data[0], 1);"""
    clean("loops", body, "--loop-limit", "100")
    assert written()[0] == 10000


def test_a_loop_past_the_default_limit_is_found_though_a_driver_may_cut_it_short():
    result = checked("loops", "\nfor (uint n = 0; n < one * 1000002; n++) atomicAdd(data[0], 1);")
    (finding,) = result.findings
    assert finding.startswith("test.comp:2 [0,0,0] ")
    assert ("past 1,000,000 turns" if written()[0] == 1000002 else "early") in finding


def test_a_loop_that_never_ends_is_reported_while_it_runs():
    if not runs_on_the_cpu():
        pytest.skip("a real GPU would be reset")
    # Old lavapipe cuts each loop short, which many workgroups make up for.
    code = compute("\nwhile (atomicAdd(data[1], 0) == 0) {}")
    program = command("compute", shader=code, x=60000, dispatches=99)
    with started("run", "--check=loops", "--loop-limit=1000", "--", *program) as process:
        line = process.stdout.readline()
        assert process.poll() is None
    assert line.startswith("test.comp:2 [")
    assert "this loop has gone past 1,000 turns" in line


def test_a_loop_with_no_way_out_is_never_clean():
    if not runs_on_the_cpu():
        pytest.skip("a real GPU would be reset")
    code = compute("uint x = i; for (uint n = 10; n >= 0; n--) x = x * 3 + 1; data[0] = x;")
    program = command("compute", shader=code)
    with started("run", "--fail-on=loops", "--", *program) as process:
        # Old lavapipe ends the loop, and has dropped the code after it.
        if "gone past 1,000,000 turns" not in process.stdout.readline():
            assert "never got to the end" in process.stderr.read()
            assert process.wait() == 125


@pytest.mark.parametrize("limit", ["0", "-5", "many", str(1 << 32)])
def test_a_limit_that_cannot_be(limit):
    result = cli("run", "--check", "loops", f"--loop-limit={limit}", "--", "true")
    assert result.is_refusal("--loop-limit")


def test_where_a_driver_cuts_loops_short_the_long_one_is_named():
    body = """for (uint n = 0; n < one * 9; n++) atomicAdd(data[1], 1);
    for (uint n = 0; n < one * 1000002; n++) atomicAdd(data[0], 1);"""
    (finding,) = checked("loops", body).findings
    assert finding.startswith("test.comp:2 ") or "the loop at line 2 early" in finding


def test_the_turns_of_gpusondes_own_loops_are_no_finding():
    body = """uint a[16]; for (uint n = 0; n < 16; n++) a[n] = n;
    for (uint n = 0; n < (dispatch + 1) * 10000; n++) rows[i] = a;
    barrier(); data[i] = rows[63 - i][1];"""
    code = compute(body, size=64, declarations="shared uint rows[64][16];")
    result = cli("run", "--fail-on", "loops,races", "--", *command("compute", shader=code))
    assert result.lines == []
    assert result.status == (125 if "early" in result.stderr else 0)
