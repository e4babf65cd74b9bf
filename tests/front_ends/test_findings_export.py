"""`gpusonde findings` as SARIF and as JSON Lines, and the workflow that docs/ci.md shows."""

import json
import shutil
from pathlib import Path

import jsonschema
import pytest
import yaml
from building import compile_source, compute
from doc_blocks import ENVIRONMENT, ROOT, blocks
from running import cli, command, execute
from sarif_logs import fingerprints, place, run_in

import gpusonde
from stress import hostile_traces, targets

SOURCE = """#version 460
#extension GL_EXT_debug_printf : require
layout(local_size_x = 4) in;
layout(binding = 0) buffer Data {{ uint data[]; }};
shared uint flag;
void main() {{ uint i = gl_GlobalInvocationID.x; float x = i;
{edit}
float hidden = exp(x + 99);
data[i] = floatBitsToUint(hidden / hidden);
data[i] = floatBitsToUint(sqrt(x - 9));
data[i] = floatBitsToUint(sqrt(x - 9));
flag = 1; barrier(); data[i] = flag;
debugPrintfEXT("assert: f[42](0) {{0}} %u", i);
}}
"""


def checked(shader, trace, *options, status=1, **settings):
    program = command("compute", shader=shader, **settings)
    result = cli("check", "-o", trace, *options, "--", *program)
    assert result.status == status, result.stderr
    return trace


def shader(edit="", *flags):
    return compile_source("a b#.comp", SOURCE.format(edit=edit), *flags)


def sarif(*arguments, status=0):
    result = cli("findings", *arguments, "--format", "sarif")
    assert result.status == status, result.stderr
    return run_in(result.stdout)


def records(*arguments):
    result = cli("findings", *arguments, "--format", "jsonl")
    assert result.status == 0, result.stderr
    return list(map(json.loads, result.lines))


def of_kind(kind, lines):
    return [each for each in lines if each["record"] == kind]


def summary(run):
    return [(each["ruleId"], each["level"], place(each)[1]) for each in run["results"]]


def unfinished(trace, name, **changes):
    """A copy as a killed run leaves it: with no checksums, and no notices of its end."""
    shutil.copytree(trace, name)
    manifest, journal = Path(name, "manifest.json"), Path(name, "journal.jsonl")
    changes |= {"finished": False, "status": None, "files": {}}
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | changes))
    lines = journal.read_text().splitlines(keepends=True)
    journal.write_text("".join(each for each in lines if not each.startswith('{"notice"')))
    return name


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return checked(shader(), tmp_path_factory.mktemp("export") / "trace")


def test_each_finding_is_a_result_at_its_line(trace):
    assert cli("findings", trace, "-o", "a.sarif.json").status == 0
    run = run_in(Path("a.sarif.json").read_text())
    assert sorted(summary(run), key=lambda each: each[2]) == [
        ("inf", "error", 8),
        ("nan", "error", 10),
        ("nan", "error", 11),
        ("races", "note", 12),
        ("assert", "error", 13),
    ]
    assert {place(each)[0] for each in run["results"]} == {"a%20b%23.comp"}
    by_rule = {each["ruleId"]: each for each in run["results"]}
    assert r"f\[42\](0) {{0}} " in by_rule["assert"]["message"]["text"]
    overflow = by_rule["inf"]
    assert [place(each)[1] for each in overflow["relatedLocations"]] == [9]
    assert "it leads to: [a b#.comp:9](1)" in overflow["message"]["text"]
    assert overflow["locations"][0]["logicalLocations"][0]["name"] == "a b#.comp"


@pytest.mark.parametrize(
    ("sound", "wrong"),
    [('"startLine": 7', '"startLine": 0'), ('"ruleId"', '"ruleID"'), ('"root.comp",', '"a b",')],
)
def test_the_validation_can_fail(sound, wrong):
    text = cli("findings", targets.FULL_TRACE, "--format", "sarif").stdout
    assert summary(run_in(text)) == [("nan", "error", 7)]
    with pytest.raises(jsonschema.ValidationError):
        run_in(text.replace(sound, wrong))


def test_fingerprints_survive_an_unrelated_edit(trace):
    edited = checked(shader("\n\nx += 1; data[9 + i] = i / 7 * 0;"), "edited")
    before, after = sarif(trace), sarif(edited)
    assert summary(before) != summary(after)
    assert sorted(fingerprints(before)) == sorted(fingerprints(after))


def test_a_shader_without_source_has_a_place_and_lasting_fingerprints():
    body = "data[i] = floatBitsToUint(sqrt(i - 9.0)); data[i + 1] = floatBitsToUint(log(i - 9.0));"
    before, after = (
        sarif(checked(compute(edit + body, "-g0"), f"trace{len(edit)}"))
        for edit in ("", "data[7] = i * 3;")
    )
    assert [place(each) for each in before["results"]] == [("no-source", 1)] * 2
    assert fingerprints(before) == fingerprints(after)
    assert ".glsl:" in before["results"][0]["message"]["text"]


def test_json_lines_have_the_findings_of_the_api(trace):
    assert cli("findings", trace, "-o", "a.jsonl").status == 0
    lines = list(map(json.loads, Path("a.jsonl").read_text().splitlines()))
    opened = gpusonde.open(trace)
    expected = [*opened.findings, *opened.notes]
    assert len(expected) == 5
    for record, finding in zip(of_kind("finding", lines), expected, strict=True):
        for key in (
            "state",
            "check",
            "message",
            "file",
            "line",
            "code",
            "count",
            "next_command",
            "cut_command",
        ):
            assert record[key] == getattr(finding, key)
        assert len(record["consequences"]) == len(finding.consequences)
    assert (lines[-1]["record"], lines[-1]["state"], lines[-1]["status"]) == ("run", "found", 0)


def test_the_docs_name_every_key():
    hostile_traces.lay_out(("", "journal.jsonl", hostile_traces.full_journal()))
    lines = records("t", "--suppress", "all.toml") + records("sound")
    assert {each["record"] for each in lines} == {"finding", "gap", "warning", "verdict", "run"}
    page = (ROOT / "docs" / "ci.md").read_text()
    assert [key for each in lines for key in each if f"`{key}`" not in page] == []


def test_suppressed_findings_have_their_reasons_and_idle_entries_are_named():
    given = (targets.FULL_TRACE, "--suppress", targets.SUPPRESSIONS)
    run = sarif(*given)
    ((suppression,),) = (each["suppressions"] for each in run["results"])
    assert suppression["justification"].startswith("The first invocation's root is never used.")
    assert json.dumps(run["invocations"]).count("matched nothing") == 2
    assert sarif(*given, "--hide-suppressed")["results"] == []
    kinds = [each["kind"] for each in of_kind("warning", records(*given))]
    assert kinds == ["unchecked", "unmatched_suppression", "unmatched_suppression"]


def test_a_gap_is_a_result_in_its_file_and_can_be_suppressed():
    journal = hostile_traces.full_journal().replace(b'"root.comp"', b'"src/root.comp"')
    hostile_traces.lay_out(("", "journal.jsonl", journal))
    gaps = [each for each in sarif("t")["results"] if each["ruleId"] == "incomplete"]
    assert [place(each) for each in gaps] == [("no-source", 1), ("src/root.comp", 9)]
    assert not any(each["suppressions"] for each in gaps)
    results = sarif("t", "--suppress", "all.toml")["results"]
    assert [bool(e["suppressions"]) for e in results if e["ruleId"] == "incomplete"] == [
        False,
        True,
    ]


def test_ranks_share_one_run_and_unfinished_traces_keep_their_findings():
    ranks = [unfinished(targets.FULL_TRACE, f"t.{rank}", rank=rank) for rank in (10, 2)]
    run = sarif(*ranks)
    assert summary(run) == [("nan", "error", 7), ("incomplete", "error", 1)]
    assert run["results"][0]["properties"]["traces"] == ["rank 2 (t.2)", "rank 10 (t.10)"]
    assert "unfinished" in run["results"][1]["message"]["text"]
    ends = of_kind("run", records(*ranks))
    assert [(each["rank"], each["finished"]) for each in ends] == [(2, False), (10, False)]


def test_what_stands_in_one_trace_stands_in_the_log(trace):
    Path("known.toml").write_text('[[suppress]]\ncheck = "*"\nkernel = "*"\nreason = "a"')
    suppressed = checked(shader(), "suppressed", "--suppress", "known.toml", status=0)
    assert sum(bool(each["suppressions"]) for each in sarif(suppressed)["results"]) == 4
    assert [each["suppressions"] for each in sarif(suppressed, trace)["results"]] == [[]] * 5


def test_what_fails_the_command_is_in_the_export():
    run = sarif(targets.FULL_TRACE, "--fail-on", "leak,races", status=1)
    assert [each["ruleId"] for each in run["results"]] == ["nan", "leak", "incomplete"]
    assert "--check races" in run["results"][2]["message"]["text"]


def test_a_trace_of_the_first_release_gives_its_finding():
    assert summary(sarif(targets.TRACE))[0] == ("nan", "error", 18)
    (finding,) = of_kind("finding", records(targets.TRACE))
    assert (finding["message"], finding["invocation"]) == ("inf / inf = nan", [199, 0, 0])


def test_a_trace_of_firmware_says_that_it_has_no_shaders():
    elf, capture = targets.FIRMWARE / "app.elf", targets.FIRMWARE / "capture.bin"
    cli("import", capture, "--elf", elf, "-o", "t")
    assert "the run used only firmware" in cli("findings", "t").stderr
    assert summary(sarif("t")) == [("incomplete", "error", 1)]


def test_a_trace_saved_without_shaders_shows_no_source():
    trace = checked(shader(), "t", "--no-shaders")
    # Only the shader could tell that line 9 follows from line 8.
    assert sorted(line for _, _, line in summary(sarif(trace))) == [8, 9, 10, 11, 12, 13]
    for name in ("text", "jsonl", "sarif"):
        result = cli("findings", trace, "--format", name, "--write-suppressions", "k.toml")
        shown = result.stdout + result.stderr + Path("k.toml").read_text()
        assert "= nan" in shown and "floatBitsToUint" not in shown and "x + 99" not in shown


def test_no_output_replaces_an_input():
    shutil.copytree(targets.FULL_TRACE, "t")
    shutil.copy(targets.SUPPRESSIONS, "k.toml")
    forced = ("findings", "t", "--force", "-o")
    assert cli(*forced, "t/journal.jsonl").is_refusal("a part of the trace")
    assert cli(*forced, "k.toml", "--suppress", "k.toml").is_refusal("which is an input")
    assert cli(*forced, "new", "--write-suppressions", "./new").is_refusal("both name")


def test_a_check_of_a_later_release_gets_no_entry():
    journal = hostile_traces.full_journal().replace(b'"traps": ["nan"', b'"traps": ["new", "nan"')
    hostile_traces.lay_out(("", "journal.jsonl", journal))
    assert cli("findings", "t", "--write-suppressions", "k.toml").status == 0
    assert '"nan"' in Path("k.toml").read_text() and '"new"' not in Path("k.toml").read_text()


def test_the_workflow_in_the_docs_exports_a_failed_check():
    (workflow,) = (yaml.safe_load(text) for kind, text in blocks("ci.md") if kind == "yaml")
    *steps, upload = workflow["jobs"]["check"]["steps"]
    check, export = (each for each in steps if each.get("run", "").startswith("gpusonde "))
    assert all("!cancelled()" in each["if"] for each in (export, upload))
    # Built as by a build system, with the shader's absolute path.
    source = Path(shutil.copytree(ROOT / "examples" / "softmax", "shaders"), "softmax.comp")
    assert not execute("glslangValidator", "-V", "-g", source.absolute(), "-o", "blur.spv").status
    assert not execute("cc", ROOT / "examples/blur/blur.c", "-lvulkan", "-o", "app").status

    def job():
        execute("rm", "-rf", "run.trace", upload["with"]["sarif_file"])
        ran = [execute("bash", "-ec", each["run"], env=ENVIRONMENT) for each in (check, export)]
        assert Path("run.trace/manifest.json").exists()
        run = run_in(Path(upload["with"]["sarif_file"]).read_text())
        errors = [each for each in run["results"] if each["level"] == "error"]
        return [each.status for each in ran], list(map(place, errors))

    Path("known.toml").touch()
    assert job() == ([1, 0], [("shaders/softmax.comp", 15), ("shaders/softmax.comp", 16)])
    cli("check", "--write-suppressions", "known.toml", "--", "./app")
    assert job() == ([0, 0], [])
