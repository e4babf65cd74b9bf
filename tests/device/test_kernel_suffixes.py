"""A name that one run shows selects the same kernel in a run with another order of creation."""

import shlex
import sys
from array import array
from pathlib import Path

import pytest
from building import PROGRAMS, compute
from running import cli, command, execute, observe

import gpusonde
from gpusonde.events.sites import shader_id

pytestmark = pytest.mark.driver_independent

CONSTANT = "layout(constant_id = 0) const uint N = 0;"
ADVICE = "known only by a hash"


def printing(word):
    return compute(f'uint n = N; debugPrintfEXT("{word} %u", n);', declarations=CONSTANT)


def program(first, second):
    """Each is a word for a shader to print, and the value of its constant."""
    settings = {}
    for prefix, (word, value) in (("first_", first), ("", second)):
        Path(f"{value}.bin").write_bytes(array("I", [value, 0, 0, 0]).tobytes())
        settings |= {f"{prefix}shader": printing(word), f"{prefix}constants": f"{value}.bin"}
    return command("compute", **settings)


def launched(trace):
    return gpusonde.open(trace).launches["kernel"].to_pylist()


@pytest.fixture(params=[("y", 1), ("x", 2)], ids=["shaders", "constants"])
def pair(request):
    """Two kernels of one name, and what each is called in a run that makes them in this order."""
    kernels = ("x", 1), request.param
    observe(program(*kernels), "-o", "trace")
    return kernels, launched("trace")


def test_a_name_selects_one_kernel_in_either_order(pair):
    (one, other), names = pair
    said = [f"{word} {value}" for word, value in (one, other)]
    assert names[0].startswith(f"test.comp~{shader_id(printing('x').read_bytes())[:4]}-")
    options = ["--no-prefix", "--dispatch-ids"]
    observe(program(other, one), "-o", "reversed", *options)
    assert launched("reversed") == names[::-1]
    for glob, lines in ((names[1], said[1:]), (f"!{names[1]}", said[:1])):
        assert observe(program(other, one), *options, "--kernel", glob).lines == lines
        assert cli("messages", "reversed", "--no-prefix", "--kernel", glob).lines == lines
    trace = gpusonde.run(program(other, one), kernel=f"!{names[0]}", dispatch_ids=True)
    assert trace.messages["text"].to_pylist() == said[1:]


def test_a_name_replaces_one_kernels_shader_and_diff_still_pairs_them(pair):
    (one, other), names = pair
    replace = f"--replace={names[1]}={printing('new')}"
    result = observe(program(other, one), "--no-prefix", replace, "--digest", "-o", "replaced")
    assert sorted(result.lines) == [f"new {other[1]}", "x 1"]
    assert launched("replaced") == names[::-1]
    observe(program(one, other), "--digest", "-o", "plain")
    verdict = gpusonde.diff("plain", "replaced").records[0]
    assert (verdict["compared"], verdict["moved"]) == (2, 1)


def test_a_watch_goes_by_the_shader_that_a_suffix_stands_for():
    one, other, same_shader = ("x", 1), ("y", 2), ("y", 3)
    observe(program(one, other), "-o", "trace")
    watch = f"--watch={launched('trace')[1]}:1:n"

    def watched(*kernels):
        lines = observe(program(*kernels), "--no-prefix", watch).lines
        return sorted(line for line in lines if line.startswith("n "))

    assert watched(other, one) == watched(one, other) == ["n = 2"]
    assert watched(same_shader, other) == ["n = 2", "n = 3"]


def test_the_first_kernel_gets_its_suffix_though_it_ran_before_the_second_was_made():
    lazy = [sys.executable, PROGRAMS / "wgpu_order.py", "namesakes"]
    for order in ("xy", "yx"):
        result = observe([*lazy, order], "--timing", "-o", order, validate=False)
        assert all(f"  {name}\n" in result.stderr for name in launched(order))
    names = launched("xy")
    assert launched("yx") == names[::-1] and all("~" in each for each in names)
    for glob in (names[1], f"!{names[0]}"):
        assert len(cli("log", "xy", "--type", "Kernel", "--kernel", glob).lines) == 1


def test_dawns_labels_are_passed_over_and_it_is_advised_once():
    code = compute("data[0] = floatBitsToUint(sqrt(-1.0 - i));", "--quiet")
    hashed = f"shader-{shader_id(code.read_bytes())}"

    def dawn(label):
        return command("compute", shader=code, engine="Dawn", name=f"DawnDbg=1;{label}")

    twice = ["sh", "-c", "; ".join([shlex.join(dawn("Dawn_ShaderModule"))] * 2)]
    result = observe(twice, "--trap-nan")
    assert result.lines[0].startswith(f"{hashed}#") and f"of {hashed}, launch" in result.lines[0]
    assert result.stderr.count(ADVICE) == 1 and "use_user_defined_labels" in result.stderr
    result = observe(dawn("Dawn_ShaderModule_root"), "--trap-nan")
    assert result.lines[0].startswith("root#") and ADVICE not in result.stderr
    for options in ([], ["--check", "bounds"]):
        assert ADVICE not in observe(dawn("Dawn_ShaderModule"), *options).stderr


def test_a_pytest_suite_leaves_a_kernel_out_by_its_suffix():
    bad, good = (compute(f"data[0] = floatBitsToUint(sqrt({e} - i));") for e in ("-1.0", "4.0"))
    observe(command("compute", first_shader=bad, shader=good), "-o", "trace")
    reversed_program = command("compute", first_shader=good, shader=bad)
    Path("test_it.py").write_text(
        "import subprocess, pytest\n"
        "@pytest.mark.gpusonde(fail_on='nan')\n"
        f"def test_both(): subprocess.run({reversed_program})"
    )
    for name, outcome in zip(launched("trace"), ("1 passed", "1 failed"), strict=True):
        Path("pytest.ini").write_text(f"[pytest]\ngpusonde_options =\n kernel=!{name}")
        result = execute(sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider")
        assert outcome in result.lines[-1], result.stdout
