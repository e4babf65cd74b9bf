"""An option that is given twice adds up or is refused, and each part of it must match."""

import pytest
from building import compute
from running import cli, observe, run_compute
from scenes import scene

pytestmark = pytest.mark.newer_vulkan


@pytest.mark.parametrize(
    "line",
    [
        "run --launch 1 --launch 2",
        "run --only 1 --only=2",
        "run --frame 1 -q -q --frame 2",
        "run -o a --output b",
        "run --max-memory 1M --max-memory 1G",
        "messages trace --launch 1 --launch 2",
        "kernels --frame 1 trace --frame 2",
    ],
)
def test_a_second_value_is_refused(line):
    words = line.split()
    result = cli(*words, *(["--", "true"] if words[0] == "run" else []))
    assert result.is_refusal("is given 2 times", f"gpusonde {words[0]} --help")


def test_the_programs_own_options_may_repeat():
    assert cli("run", "-q", "--launch", "1", "echo", "--launch", "2").lines == ["--launch 2"]


def test_log_filters_add_up():
    log = run_compute(compute(""), "--log", "Alloc", "--log", "Kernel", "-o", "trace").log
    saved = cli("log", "trace", "--type", "Alloc", "--type", "Kernel").lines
    for lines in (log, saved):
        assert any("allocated" in each for each in lines)
        assert any("dispatch" in each for each in lines)


def test_each_kernel_pattern_must_match_a_launch():
    options = ("--fail-on", "nan", "--kernel", "c.comp", "--kernel")
    observe(scene("c(a)"), *options, "a.*")
    for pattern in ("typo", "b.vert"):
        result = observe(scene("c(a)"), *options, pattern, "-o", pattern, status=125)
        assert f"--kernel {pattern} names no kernel that was launched" in result.notices[-1]
    for command in ("messages", "kernels"):
        said = cli(command, "b.vert", "--kernel", "c.comp", "--kernel", "other").stderr
        assert "--kernel names no kernel with other" in said


@pytest.mark.parametrize(
    ("patterns", "letters"), [("!a.vert", "bc"), ("*.vert !b*", "a"), ("!c.comp !b.vert", "a")]
)
def test_a_pattern_can_leave_kernels_out(patterns, letters):
    options = [f"--kernel={each}" for each in patterns.split()]
    live = observe(scene("c(ab)"), "--no-prefix", *options)
    observe(scene("c(ab)"), "-o", "trace")
    for result in (live, cli("messages", "trace", "--no-prefix", *options)):
        assert "".join(sorted(line[0] for line in result.lines)) == letters


@pytest.mark.parametrize("options", [["--timing"], ["--log", "Alloc"], ["--fail-on", "leak"]])
def test_a_run_with_another_purpose_does_not_miss_a_printf(options):
    assert "printf" not in run_compute(compute(""), *options).stderr
