"""The command, the API and pytest read one table of options."""

import json
import re
import sys
from pathlib import Path

import pytest
from building import compute
from pytest_runs import configured_options
from running import cli, command, execute

import gpusonde
from gpusonde.cli.main import gpusonde as root_command
from gpusonde.request.reading import read_keywords
from gpusonde.request.replacement import load_replacement
from gpusonde.request.table import OPTIONS, flag
from gpusonde.trace.journal import Journal

PRINTS = 'debugPrintfEXT("i=%u", i);'
# The zero comes from the buffer, so that no compiler can fold the division.
MAKES_NAN = "float zero = data[0]; data[1] = floatBitsToUint(zero / zero);"
MAKES_INF = "float zero = data[0]; data[1] = floatBitsToUint(1 / zero);"


def program_with(body, **settings):
    return command("compute", shader=compute(body, size=4), **settings)


RUN_OPTIONS = {
    "only": "0..2",
    "group": "0",
    "limit": 100,
    "ring_size": "1M",
    "dispatch_ids": True,
    "log": "Kernel",
    "watch": ["test.comp:1:i"],
    "trap_nan": True,
    "trap_inf": True,
    "trap_outputs": True,
}


TEXTS = {
    "CHECKS": "nan,races",
    "N": "8",
    "PLACE[:A,B]": "blur.comp:14:a,b",
    "EXPR": "a > 1",
    "NAME=FILE": "blur=/new.comp",
    "GLOB": "blur*",
    "A..B": "2..3",
    "X[,Y[,Z]]": "1,2..4",
    "FILTER": "all,Kernel:2",
    "SIZE": "1M",
    "SHARE": "2%",
    "FILE": "/known.toml",
}


def values_of_the_command(*words):
    root = root_command.make_context("gpusonde", ["run"])
    given = root_command.get_command(root, "run").make_context("run", [*words, "true"], root).params
    return {name: given[name] for name in OPTIONS}


@pytest.mark.parametrize("name", OPTIONS)
def test_an_option_has_one_value_however_it_is_given(name):
    text = TEXTS[OPTIONS[name].metavar] if OPTIONS[name].parse else ""
    values = values_of_the_command(flag(name), *([text] if text else []))
    assert values == read_keywords({name: text or True})
    assert values != values_of_the_command() == read_keywords({})
    # pytest's log begins with all.
    line = f"{name} = {text.removeprefix('all,')}"
    assert values == read_keywords(configured_options(line))


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"when": "a > 1"}, "is a condition for"),
        ({"dump": True}, "since it saves so much"),
        ({"dump_loads": True, "launch": 1, "limit": 1}, "would leave holes"),
        ({"loop_limit": 0}, "range from 1 to"),
        ({"limit": "many"}, "not a whole number"),
    ],
)
def test_the_command_and_the_api_refuse_the_same(options, phrase):
    words = [flag(k) if v is True else f"{flag(k)}={v}" for k, v in options.items()]
    assert cli("run", "-o", "trace", *words, "--", "true").is_refusal(phrase)
    with pytest.raises(gpusonde.Error, match=phrase):
        gpusonde.run(["true"], **options)


@pytest.mark.parametrize(
    ("check", "kinds"), [("nan", {"nan"}), ("inf", {"inf"}), ("all", {"nan", "inf"})]
)
def test_nan_and_inf_are_checks_that_all_has_too(check, kinds):
    program = program_with(f"if (i == 0) {{ {{ {MAKES_NAN} }} {{ {MAKES_INF} }} }}")
    assert cli("run", "--check", check, "-o", "trace", "--", *program).status == 0
    for trace in (gpusonde.open("trace"), gpusonde.run(program, check=check)):
        assert set(trace.messages["kind"].to_pylist()) == kinds


@pytest.mark.parametrize(
    ("filters", "chosen"),
    [(["--group 7", "--launch 2"], ("--group 7",)), (["--kernel '--only 1'"], ())],
)
def test_a_plan_of_release_0_1_says_which_filters_choose_invocations(filters, chosen):
    journal = Journal()
    journal.read(json.dumps({"plan": {"filters": filters}}).encode() + b"\n")
    assert journal.coverage.plan.invocation_filters == chosen


def test_a_value_may_begin_with_a_dash_and_may_not_be_left_out():
    assert cli("run", "--log", "-Sync", "--", "true").status == 0
    assert cli("run", "--check").is_refusal("requires an argument")


def test_options_after_the_programs_name_are_the_programs():
    assert cli("run", "echo", "--sort", "-q").lines == ["--sort -q"]


def require_effects_of_the_options(trace):
    assert set(trace.messages["x"].to_pylist()) == {0, 1, 2}
    assert trace.messages["launch"].null_count == 0
    assert set(trace.log["type"].to_pylist()) == {"Kernel"}
    # A print and a watch for each invocation.
    assert len(trace.messages) == 6


def test_the_options_of_run():
    require_effects_of_the_options(gpusonde.run(program_with(PRINTS), **RUN_OPTIONS))
    with pytest.raises(TypeError):
        gpusonde.run(["true"], no_such_option=True)


def test_the_options_of_capture():
    # In a process of its own, since a capture sets variables and fixes its options for good.
    script = f"""import gpusonde, subprocess
with gpusonde.capture("trace", **{RUN_OPTIONS!r}) as trace:
    subprocess.run({program_with(PRINTS)!r}, check=True)
assert isinstance(trace, gpusonde.Trace) and trace.status is None"""
    result = execute(sys.executable, "-c", script)
    assert result.status == 0, result.stderr
    require_effects_of_the_options(gpusonde.open("trace"))


PYTEST_INI = """[pytest]
gpusonde_early = true
gpusonde_options =
    only = 0..2
    group = 0
    limit = 100
    ring_size = 1M
    dispatch_ids
    log = Kernel:2
    watch = test.comp:1:i
    trap_nan
    trap_inf = true
    trap_outputs = false
"""
PYTEST_SUITE = """
import subprocess, pytest
from gpusonde import Trace

def test_fixture(gpusonde):
    subprocess.run({prints}, check=True)
    assert isinstance(gpusonde, Trace)
    assert set(gpusonde.messages["x"].to_pylist()) == {{0, 1, 2}}

@pytest.mark.gpusonde
def test_bare_marker():
    pass

@pytest.mark.gpusonde(fail_on="leak,nan,inf,assert,drop", max_memory="64M")
def test_clean():
    subprocess.run({prints}, check=True)

@pytest.mark.gpusonde(fail_on=["nan", "inf"], max_memory=64 << 20)
def test_a_list_and_a_number():
    subprocess.run({prints}, check=True)

@pytest.mark.gpusonde(fail_on="nan")
def test_nan():
    subprocess.run({makes_nan})

@pytest.mark.gpusonde(max_memory="1K")
def test_too_much_memory():
    subprocess.run({prints})
"""


def test_the_pytest_fixture_marker_and_settings():
    Path("pytest.ini").write_text(PYTEST_INI)
    Path("conftest.py").write_text("import os\nassert 'GPUSONDE_SOCKET' in os.environ\n")
    suite = PYTEST_SUITE.format(prints=program_with(PRINTS), makes_nan=program_with(MAKES_NAN))
    Path("test_suite.py").write_text(suite)
    result = execute(sys.executable, "-m", "pytest", "-v", "--strict-config", "--strict-markers")
    outcomes = re.findall(r"^test_suite.py::(\w+) ([A-Z]+)", result.stdout, re.MULTILINE)
    assert outcomes == [
        ("test_fixture", "PASSED"),
        ("test_bare_marker", "PASSED"),
        ("test_clean", "PASSED"),
        ("test_a_list_and_a_number", "PASSED"),
        ("test_nan", "FAILED"),
        ("test_too_much_memory", "FAILED"),
    ], result.stdout + result.stderr


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_replacement_is_read_with_or_without_a_byte_order_mark(encoding, mark):
    text = "#version 450\n// größe\nvoid main() {}\n"
    Path("new.comp").write_text(mark + text, encoding, newline="\r\n")
    assert load_replacement("blur", "new.comp").contents.text == text


def test_the_items_of_a_list_are_read_as_their_text():
    values = read_keywords({"kernel": [1], "watch": [Path("a.comp:3")]})
    assert values["kernel"] == ("1",)
    assert [str(each) for each in values["watch"]] == ["--watch a.comp:3"]
