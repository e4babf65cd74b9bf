"""gpusonde diff, on real runs."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from building import TESTS
from digesting import EXTENSIONS, TRIANGLE, kernel, traced
from running import GPUSONDE, cli, command, execute, faults, observe

import gpusonde

pytestmark = pytest.mark.driver_independent

SMOOTH = "v[i + 64 * (dispatch + 1)] = v[i + 64 * dispatch] * 1.5 + 1;"


def both(good, bad, *options, **settings):
    traced(good, *options, path="good.trace", **settings)
    traced(bad, *options, path="bad.trace", **settings)


def diff(*options, status, traces=("good.trace", "bad.trace")):
    result = cli("diff", *traces, *options)
    assert result.status == status, result.stdout + result.stderr
    return result.stdout


def records(*options, status):
    return [
        json.loads(each) for each in diff("--format=jsonl", *options, status=status).splitlines()
    ]


def follow_the_advice(text):
    """Runs the commands that end a report, as a user would paste them, and returns the last's."""
    path = f"{Path(GPUSONDE).parent}:{os.environ['PATH']}"
    lines = text.rpartition("run:\n")[2].splitlines()
    return [execute("bash", "-c", each, env={"PATH": path}) for each in lines][-1]


def test_one_run_twice_is_the_same():
    both(kernel(SMOOTH), kernel(SMOOTH), "--timing", dispatches=5)
    text = diff(status=0)
    assert text.startswith("good.trace and bad.trace are the same: 5 launches stored")
    assert "peak of" in text and "time of test.comp" in text


def test_from_the_first_launch_to_the_element_and_its_line():
    wrong = SMOOTH + "\nif (dispatch == 2 && i == 9) v[i + 192] = 100;"
    right = SMOOTH + "\nif (dispatch == 2 && i == 9) v[i + 192] = 4.75;"
    both(kernel(right), kernel(wrong), dispatches=5, label="third try")
    text = diff(status=1)
    assert text.startswith(
        'good.trace and bad.trace first differ at launch 3, test.comp, under "third try 2".\n'
        "3 of 5 launches stored something else."
    )
    assert "compute.c:" in text and "v (set 0, binding 0), as float32" in text
    assert [each["launch"] for each in records(status=1) if each["record"] == "growth"] == [3, 5]

    elements = follow_the_advice(text)
    assert elements.status == 1
    assert "Of 64 elements stored at set 0, binding 0, 1 differs" in elements.stdout
    assert "[201] good.dump.trace 4.75 [9,0,0], one of 2 test.comp:2" in " ".join(
        elements.stdout.split()
    )
    assert "test.comp:2: if (dispatch == 2 && i == 9) v[i + 192] = 100;" in elements.stdout

    loads = follow_the_advice(elements.stdout)
    assert "It read the same values" in loads.stdout and "run:" not in loads.stdout


def test_different_input_is_told_from_a_different_kernel_even_with_no_source():
    code, data = kernel(SMOOTH, "-g0"), np.ones(64, np.float32)
    for name, value in (("good", 1), ("bad", 3)):
        data[17] = value
        data.tofile(name)
        traced(code, "--dump-loads", "--launch", "1", path=f"{name}.trace", **{"in": name})
    text = diff(status=1)
    assert "It read different input" in text and "decompiled, shader-" in text
    (loads,) = (e for e in records(status=1) if e["record"] == "loads" and e["differing"])
    (element,) = loads["first"]
    assert (element["index"], element["a"]["value"], element["b"]["value"]) == ([17], 1, 3)


def test_a_tolerance_looks_past_rounding_to_the_first_jump():
    body = "v[i] = (i + 1) * {} + (dispatch >= 3 ? {} : 0);"
    both(kernel(body.format(1.0, 0)), kernel(body.format(1.000001, 5)), dispatches=5)
    assert "first differ at launch 1," in diff(status=1)
    text = diff("--rtol", "1e-4", status=1)
    assert "first differ at launch 4," in text and "3 launches passed only by --rtol 0.0001" in text
    assert "A summary cannot see" in text and "diff --rtol 0.0001 good.dump.trace" in text
    assert "the same within the tolerance" in diff("--atol", "5.1", status=0)


@pytest.mark.parametrize(
    ("members", "right", "wrong"),
    [
        ("float v[];", "v[i] = i;", "v[(i % 8) * 8 + i / 8] = i;"),
        ("uint v[];", "v[i] = 1000000;", "v[i] = 1000000 + i / 63;"),
        ("float v[];", "v[i] = 0;", "v[i] = i == 5 ? uintBitsToFloat(0x7FC00000) : 0;"),
        ("float v[];", "v[i] = i == 3 ? 9 : 0;", "v[i] = i == 4 ? 9 : 0;"),
        ("float v[];", "v[i] = 0;", "v[i + 1] = 0;"),
        ("float v[];", "v[i] = 1 / v[99];", "v[i] = -1 / v[99];"),
        ("float v[];", "v[i] = i > 0 ? i : -1e30;", "v[i] = i > 0 ? 2 * i : -1e30;"),
        ("float v[];", "v[i] = 1;", "if (i > 0) v[i] = 1;"),
        ("float v[];", "v[i] = 1;", "if (dispatch == 9) v[i] = 1;"),
    ],
)
def test_what_no_tolerance_excuses(members, right, wrong):
    both(kernel(right, members=members), kernel(wrong, members=members))
    assert "first differ at launch 1" in diff("--rtol", "1e-4", status=1)
    diff("--rtol", "1e-4", status=1, traces=("bad.trace", "good.trace"))


@pytest.mark.parametrize("value", ["i > 3 ? i : -1.7e38", "i * 1e-30"])
def test_huge_and_tiny_values_pass_a_tolerance(value):
    both(*(kernel(f"v[i] = ({value}) * {each};") for each in ("1.0", "1.000001")))
    assert "the same within the tolerance" in diff("--rtol", "1e-3", status=0)


def test_a_tolerance_that_only_dumps_of_doubles_can_tell():
    codes = [kernel(f"v[i] = i + {e}lf;", members="double v[];") for e in ("0.5", "0.50000001")]
    both(*codes)
    assert "sum doubles as floats" in diff("--rtol", "1e-14", status=125)
    both(*codes, "--dump", "--launch", "1")
    diff("--rtol", "1e-14", status=1)
    diff("--rtol", "1e-7", status=0)


def test_prints_that_were_not_compared_are_a_gap():
    head = EXTENSIONS + "#extension GL_EXT_debug_printf : require\n"
    both(*(kernel(f'v[i] = 1; debugPrintfEXT("%d", {e});', head=head) for e in "12"), "--limit=5")
    assert "prints were not compared" in diff(status=125)


def test_the_next_commands_overwrite_neither_trace_and_keep_a_newline():
    for name, value in (("one.trace", 1), ("one.dump.trace", 2)):
        program = shlex.join(command("compute", shader=kernel(f"v[i] = {value};")))
        observe(["sh", "-c", f"true\n{program}"], "--digest", "-o", name)
    text = diff(status=1, traces=("one.trace", "one.dump.trace"))
    assert "diff one.dump2.trace one.dump3.trace" in text
    assert "64 differ" in follow_the_advice(text).stdout


def test_the_last_render_pass_of_a_submit_has_its_digest():
    Path("draw.py").write_text(TRIANGLE)
    for name, colour in (("good.trace", "1, 0, 0"), ("bad.trace", "0, 1, 0")):
        observe([sys.executable, "draw.py", colour], "--digest", "-o", name, validate=False)
    assert "What it stored in output 0" in diff(status=1)


def test_dumps_find_the_one_element_that_a_summary_lets_pass():
    codes = [kernel(f"v[i] = i == 77 ? {each} : i % 100;") for each in ("50", "50.5")]
    both(*codes, x=4096)
    diff("--rtol", "1e-3", status=0)
    both(*codes, "--dump", "--launch", "1", x=4096)
    assert "[77]" in diff("--rtol", "1e-3", status=1)


def test_extra_launches_are_named_and_paired_around():
    code, extra = kernel("v[i] = submit;"), kernel("v[99] = 1;", name="extra")
    traced(code, path="good.trace", submits=3)
    traced(code, path="bad.trace", submits=3, first_shader=extra)
    text = diff(status=1)
    assert "though 3 launches that both have stored the same" in text
    assert "3 launches only in bad.trace:\n  launch 1, extra.comp\n  launch 3, extra.comp" in text
    assert "3 launches only in bad.trace" in diff(status=1, traces=("bad.trace", "good.trace"))


def test_a_kernel_under_another_name_is_paired_by_its_place():
    both(kernel(SMOOTH), kernel(SMOOTH, name="renamed"), dispatches=2)
    assert "launch 2, test.comp is launch 2, renamed.comp in bad.trace" in diff(status=0)


def test_processes_are_paired_by_what_they_did():
    one, two = (shlex.join(command("compute", shader=kernel(f"v[i] = {n};"))) for n in (1, 2))
    observe(["sh", "-c", f"{one}; {two}"], "--digest", "-o", "good.trace")
    observe(["sh", "-c", f"{two}; {one}"], "--digest", "-o", "bad.trace")
    assert "2 launches stored the same" in diff(status=0)


def test_printed_values():
    head = EXTENSIONS + "#extension GL_EXT_debug_printf : require\n"
    body = 'v[i] = 1; debugPrintfEXT("x = %f", i == 40 ? {} : 1.0);'
    both(*(kernel(body.format(each), head=head) for each in ("2.0", "2.001")))
    text = diff(status=1)
    assert "bad.trace: test.comp:1 [40,0,0] x = 2.001" in text
    assert "Of 1 print that both runs reached, 0 gave other values" in diff("--rtol=1e-2", status=0)


def test_a_failing_status_is_no_gap():
    program = shlex.join(command("compute", shader=kernel(SMOOTH)))
    traced(kernel(SMOOTH), path="good.trace")
    observe(["sh", "-c", f"{program}; exit 3"], "--digest", "-o", "bad.trace", status=3)
    assert "The program of bad.trace ended with status 3" in diff(status=0)


@pytest.mark.parametrize(
    ("options", "settings", "layer", "words"),
    [
        ([], {}, None, "it has no digests; repeat the run with --digest"),
        (["--digest"], {"ending": "hasty"}, None, "had not waited"),
        (["--digest"], {}, "refuse-instrumented", "refused an instrumented shader"),
        (["--digest"], {}, "no-address", "lacks bufferDeviceAddress"),
        (["--digest", "--only=3"], {}, None, "kept different invocations"),
        (["--digest", "--launch=7"], {}, None, "no launch passes --launch 7"),
        (["--dump", "--launch=1", "--ring-size=1K"], {"x": 4000}, None, "dropped"),
        (["--digest", "--no-memory"], {"dispatches": 140000, "x": 1}, None, "in no digest"),
    ],
)
def test_what_was_not_seen_is_never_the_same(options, settings, layer, words):
    code = kernel("v[i] = 1;", size=1)
    traced(code, path="good.trace")
    program = command("compute", shader=code, **settings)
    cli("run", *options, "-o", "bad.trace", "--", *program, env=faults(layer) if layer else None)
    assert words in diff(status=125)


def test_a_store_that_cannot_be_digested_is_a_gap():
    head = EXTENSIONS + "struct Big { float all[300]; };"
    code = kernel("v[1] = v[0];", members="Big v[];", head=head, size=1)
    with pytest.warns(RuntimeWarning):
        both(code, code)
    assert "test.comp:1: 1 store left out of the digests" in diff(status=125)


def test_an_unfinished_trace_and_one_of_the_first_release():
    traced(kernel(SMOOTH), path="good.trace")
    shutil.copytree("good.trace", "bad.trace")
    manifest = Path("bad.trace/manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"finished": False}))
    assert "the trace is unfinished" in diff(status=125)
    oldest = min(each.parent for each in (TESTS / "traces").rglob("manifest.json"))
    assert "it has no digests" in diff(status=125, traces=("good.trace", oldest))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["one"], "two traces"),
        (["one", "two"], "one does not exist"),
        (["--rtol=-1", "one", "two"], "rtol is -1"),
        (["--atol=nan", "one", "two"], "atol is nan"),
        (["--launch=3", "one", "two"], "for --repeat"),
        (["--repeat=1", "--", "true"], "--repeat"),
        (["--repeat=2"], "needs a program"),
        (["--repeat=2", "--dump", "--", "true"], "--dump needs"),
    ],
)
def test_bad_arguments(arguments, words):
    assert cli("diff", *arguments).is_refusal(words)


def test_repeats_of_a_deterministic_program():
    Path("random.py").write_text("raise SystemExit(9)")
    result = cli("diff", "--repeat", "3", "--", *command("compute", shader=kernel(SMOOTH), say=1))
    assert result.status == 0, result.stderr
    assert result.stdout.startswith("All 3 runs stored the same.")


def test_repeats_name_the_first_launch_that_is_not_deterministic():
    program = command("compute", shader=kernel("v[i + 1] = dispatch < 2 ? 1 : v[0];"), dispatches=4)
    script = f"head -c 4 /dev/urandom > noise; exec {shlex.join(program)} in=noise"
    result = cli("diff", "--repeat", "3", "--", "sh", "-c", script)
    assert result.status == 1, result.stderr
    assert result.stdout.startswith("The program is not deterministic: 2 of 2 later runs")
    assert "first differ at launch 3, test.comp" in result.stdout
    assert (
        "Of 64 elements stored at set 0, binding 0, 64 differ"
        in follow_the_advice(result.stdout).stdout
    )


def test_repeats_of_a_program_that_does_not_start_or_uses_no_device():
    result = cli("diff", "--repeat", "2", "--", "./absent")
    assert result.status == 125 and "run 1 of 2 did not start" in result.stderr
    result = cli("diff", "--repeat", "2", "--", "true")
    assert result.status == 125 and "no device was observed" in result.stdout


def test_the_api():
    good, bad = (
        gpusonde.run(command("compute", shader=kernel(f"v[i] = {each};")), digest=True)
        for each in ("1.0", "1.00001")
    )
    result = gpusonde.diff(good, bad.path)
    assert (result.state, result.records[1]["a"]["launch"]) == ("different", 1)
    assert "first differ at launch 1" in result.text
    assert gpusonde.diff(good, bad, rtol=1e-4) and not result
