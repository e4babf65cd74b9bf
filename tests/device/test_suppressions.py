"""What a suppression file sets aside, and what it must leave standing."""

import shlex
from pathlib import Path

import pytest
from finding import check, headlines, program, suppressing
from running import cli

import gpusonde

pytestmark = [pytest.mark.driver_independent, pytest.mark.filterwarnings("ignore:gpusonde")]
NAN = float("nan")
MADE_AND_LOADED = """if (dispatch == 0) v[2] = sqrt(zero - 1);
if (dispatch == 1) v[3] = v[2] * 2;"""
# `races` cannot follow an atomic that releases.
GAP = """#extension GL_KHR_memory_scope_semantics : require
shared uint flag;"""
RELEASE = (
    "atomicStore(flag, 1u, gl_ScopeWorkgroup, gl_StorageSemanticsShared, gl_SemanticsRelease);"
)


def places(result):
    return [place for place, _ in headlines(result.stderr)]


def test_each_key_must_fit():
    check(program(MADE_AND_LOADED, dispatches=2, name="norm"), "-o", "trace")
    fitting = ['kernel = "no*"', 'file = "*.comp"', "line = 1", 'line = "1..9"']
    fitting += ['code = "*v[2] =   sqrt(*"', 'code = "Sqrt(*"', 'kernel = ["other", "norm"]']
    unfit = ['kernel = "nor"', 'file = "est.comp"', "line = 3", 'code = "sqrt"', r"code = '*\**1*'"]
    for lines, is_fitting in ((fitting, True), (unfit, False)):
        for line in lines:
            _, file = suppressing(f'check = "nan"\n{line}')
            trace = gpusonde.open("trace", suppress=file)
            assert (len(trace.suppressed), len(trace.findings)) == (is_fitting, not is_fitting), (
                line
            )
            assert (trace.verdicts("nan")["nan"].state == "clean") == is_fitting
    _, file = suppressing('check = "inf"\nline = 1')
    assert gpusonde.open("trace", suppress=file).findings


def test_a_finding_goes_with_its_consequences_and_is_counted_everywhere():
    options = suppressing('check = "nan"\nline = 1', 'check = "bounds"\nkernel = "*"')
    app = program(MADE_AND_LOADED, dispatches=2)
    result = check(app, *options, "-o", "trace", status=0)
    assert result.notices[0] == "known.toml:5: this suppression matched nothing (known)"
    assert result.notices[1].startswith(
        "clean: no finding; 1 finding with 1 consequence suppressed"
    )
    Path("known.toml").rename("moved.toml")
    saved = cli("findings", "trace", "--fail-on", "all")
    assert (saved.status, saved.lines[0]) == (0, "test.comp:1: suppressed: sqrt(-1) = nan [nan]")
    assert cli("messages", "trace", "--fail-on", "nan").status == 0
    run = cli("run", "--fail-on", "nan", "--suppress", "moved.toml", "--", *app)
    assert (run.status, headlines(run.stderr)) == (0, [])
    assert "1 finding with 1 consequence suppressed" in run.notices
    with pytest.warns(RuntimeWarning, match="moved.toml:5: this suppression matched nothing"):
        trace = gpusonde.run(app, check="all", suppress=Path("moved.toml"))
    assert (trace.findings, trace.suppressed[0].reason) == ([], "known (moved.toml:1)")
    assert trace.verdicts("nan")["nan"].scope == "2 sites suppressed"


def test_a_suppressed_site_hides_no_other_finding_of_its_invocation():
    body = """v[2] = sqrt(zero - 1); data[3] = 1 / data[0];
    v[4] = log(zero - 2); data[5] = 2 % data[0];
    v[6] = v[1] + 1;
    v[7] = uintBitsToFloat(0x7fc00000u);"""
    options = suppressing('check = "*"\nline = 1')
    check(program(body, values=[NAN]), *options, "-o", "trace")
    second, *others = gpusonde.open("trace").findings
    assert {e.message for e in (second, *second.same_line)} == {
        "log(-2) = nan",
        "division by zero: 2 % 0",
    }
    assert 3 in [each.line for finding in (second, *others) for each in finding.occurrences]
    lone = "v[2] = sqrt(zero - 1);\nv[7] = uintBitsToFloat(0x7fc00000u);"
    assert places(check(program(lone), *options)) == ["test.comp:2"]


@pytest.mark.parametrize("flags", [("-g",), ("-g0",)])
def test_written_entries_survive_an_edit_and_hide_no_new_bug(flags):
    def edited(before="", after="", **settings):
        return program(f"{before}\n{MADE_AND_LOADED}\n{after}", *flags, dispatches=3, **settings)

    Path("known.toml").write_text("# mine\n")
    assert "added 1 entry" in check(edited(), "--write-suppressions", "known.toml").stderr
    written, options = Path("known.toml").read_text(), ("--suppress", "known.toml")
    assert written.startswith("# mine\n")
    unrelated = "float scale = zero + 3;\nv[9] = scale * scale;"
    check(edited(unrelated), *options, "--write-suppressions", "known.toml", status=0)
    assert Path("known.toml").read_text() == written
    made = check(edited(after="v[8] = sqrt(zero - 2);"), *options)
    assert [message for _, message in headlines(made.stderr)] == ["sqrt(-2) = nan"]
    planted = check(edited(after="if (dispatch == 2) v[8] = v[1] + 5;", values=[NAN]), *options)
    assert [message for _, message in headlines(planted.stderr)] == [
        "loaded v[1] = nan (set 0, binding 0)"
        if "-g" in flags
        else "loaded buffer[1] = nan (set 0, binding 0)"
    ]


def test_a_gap_is_suppressed_alone():
    app = program(RELEASE, size=2, declarations=f"\n{GAP}")
    check(app, "--write-suppressions", "known.toml", "-o", "trace", status=125)
    result = check(
        program(f"\n{RELEASE}{RELEASE}", size=2, declarations=f"\n{GAP}"),
        "--suppress",
        "known.toml",
        status=0,
    )
    assert "1 gap suppressed" in result.stderr
    for line, state in (('file = "test.comp"', "clean"), ('kernel = "other"', "incomplete")):
        _, file = suppressing(f'check = "races"\ngap = "acquire or release"\n{line}')
        assert gpusonde.open("trace", suppress=file).verdicts("races")["races"].state == state
    # No file can make a pass of a run that checked nothing.
    check(["true"], *suppressing('check = "*"\ngap = "*"'), status=125)


def test_a_mistake_in_the_file_stops_the_run_before_it_starts():
    options = suppressing('check = "nan"\nkernal = "blur"')
    result = cli("check", *options, "--", "touch", "ran")
    assert result.is_refusal("known.toml:3: 'kernal'", "the nearest is 'kernel'")
    Path("notes.txt").write_text("my notes")
    assert cli("check", "--write-suppressions", "notes.txt", "--", "touch", "ran").is_refusal(
        "TOML"
    )
    assert (Path("notes.txt").read_text(), Path("ran").exists()) == ("my notes", False)


def test_an_entry_for_a_shader_with_no_name_hides_nothing_in_another():
    def nameless(body):
        return shlex.join(program(body, "-g0"))

    known, edited = "data[data[0] + 999999] = 1;", "data[1] = 7; data[data[0] + 999999] = 1;"
    other = "data[data[0] + 888888] = 1;"
    check(["sh", "-c", nameless(known)], "--write-suppressions", "known.toml")
    for bodies, standing in (([edited], 0), ([known, other], 1), ([edited, other], 2)):
        command = ["sh", "-c", ";".join(map(nameless, bodies))]
        result = check(command, "--suppress", "known.toml", status=min(standing, 1))
        assert len(places(result)) == standing


def test_a_file_from_a_full_run_serves_fewer_checks():
    app = program("float e = exp(zero + 200); v[1] = e;\nv[2] = e / e;")
    check(app, "--write-suppressions", "known.toml")
    result = check(app, "--checks", "nan", "--suppress", "known.toml", status=0)
    assert "matched nothing" not in result.stderr
