"""gpusonde diff, on real runs that bind otherwise."""

import json
import shlex

import pytest
from descriptor_scripts import glsl, printed, run_script, scripted
from running import cli

import gpusonde

pytestmark = pytest.mark.driver_independent

DECLARATIONS = """
layout(binding = 0) readonly buffer Source { uint source[]; };
layout(binding = 1) writeonly buffer Result { uint result[]; };
layout(buffer_reference) readonly buffer Words { uint words[]; };
layout(push_constant) uniform Constants { Words pointer; uvec2 address; uint limit; uint unused; };
"""
BODY = """uint i = gl_LocalInvocationIndex + 64 * gl_WorkGroupID.x;
result[i] = min(source[i] + pointer.words[0] + Words(address).words[1], limit);"""


def script(*steps, before="", limit=99, unused=0):
    """Each step is a launch's input and output in one buffer, which begins as zeros."""
    head = "#extension GL_EXT_buffer_reference_uvec2 : require\n"
    text = f"""{before}; buffer arena 16384; buffer ones 256 fill=1
        setlayout two 0:storage 1:storage; layout plain two
        pipeline add plain {glsl(head + DECLARATIONS, BODY, size=64)}; use add
        constants plain &ones &ones {limit} {unused}"""
    for number, (source, result) in enumerate(steps):
        text += f"""; set s{number} two; write s{number} 0 arena+{source}
            write s{number} 1 arena+{result}; bind plain 0 s{number}; dispatch 4"""
    return f"{text}; submit"


GOOD = (("0:1024", "1024:1024"), ("1024:1024", "2048:1024"))


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bindings")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        run_script(script(*GOOD), "--digest", trace=folder / "good")
    return folder / "good"


def test_an_output_at_the_wrong_offset_is_the_cause_on_every_surface(good):
    run_script(script(GOOD[0], ("1024:1024", "2304:1024")), "--digest", trace="bad")
    text, lines = (cli("diff", good, "bad", *e) for e in (["-o", "page.html"], ["--format=jsonl"]))
    assert (text.status, lines.status) == (1, 1)
    assert "differ in what they bind, though 2 launches" in text.lines[0]
    cause = "launch 2, add: result (set 0, binding 1) is bound at another offset"
    assert text.lines[1] == f"The cause is at {cause}."
    assert 'bad: bytes 2304 to 3328 of buffer "arena", made at ' in text.stdout
    verdict, record = map(json.loads, lines.lines[:2])
    assert (verdict["differing"], verdict["bound_otherwise"]) == (0, 1)
    assert (record["text"], record["a"]["offset"], record["b"]["offset"]) == (cause, 2048, 2304)
    assert gpusonde.diff(good, "bad").records[1] == record


def test_a_range_that_discards_stores_is_the_cause(good):
    run = script(GOOD[0], ("1024:1024", "2048:256")) + "; print arena 256 at=2048"
    done, _ = run_script(run, "--digest", trace="bad", robust=1)
    assert printed(done, "arena")[0][:64] == [4] * 64
    result = gpusonde.diff(good, "bad")
    assert (result.state, result.records[0]["differing"]) == ("different", 0)
    assert "so short in bad that 192 of its 256 stores fall outside it" in result.text


def test_other_places_addresses_and_unused_constants_are_the_same(good):
    steps = ("8192:1024", "4096:1024"), ("4096:1024", "0:1024")
    run_script(script(*steps, before="buffer first 65536", unused=5), "--digest", trace="other")
    result = gpusonde.diff(good, "other")
    assert (result.state, result.not_compared) == ("same", [])
    assert "Only the placement differs: the buffers of 2 launches lie in other" in result.text
    assert "launch 2, add: result (set 0, binding 1) is bound at another offset" in result.text


def test_ranges_to_the_end_of_buffers_of_two_sizes_are_the_same():
    for name, size, start in (("a", 16384, 0), ("b", 32768, 4096)):
        run = script((start, start + 1024)).replace("arena 16384", f"arena {size}")
        # It stores to every other word, so the digest does not tell how far.
        scattered = glsl(DECLARATIONS, "result[2 * gl_WorkGroupID.x] = source[0];")
        run = run.replace("; use add", f"; pipeline scatter plain {scattered}; use scatter")
        run_script(run, "--digest", trace=name)
    result = gpusonde.diff("a", "b")
    assert result.state == "same" and "Only the placement differs" in result.text


def test_other_values_are_traced_to_the_launch_that_wrote_elsewhere(good):
    run_script(script(("0:1024", "4096:1024"), GOOD[1]), "--digest", trace="bad")
    text = gpusonde.diff(good, "bad").text
    assert "first differ at launch 2" in text
    assert "source (set 0, binding 0) does not read the same bytes of earlier outputs" in text
    assert "it reads result (set 0, binding 1) of launch 1, add" in text
    assert "launch 1, add: result (set 0, binding 1) is bound at another offset" in text


def test_repeats_name_a_push_constant_that_changes():
    one, other = (shlex.join(scripted(script(*GOOD, limit=each))) for each in (99, 98))
    program = f"if [ -e ran ]; then exec {other}; fi; touch ran; exec {one}"
    result = cli("diff", "--repeat", "2", "--", "sh", "-c", program)
    assert result.status == 1 and "not deterministic" in result.lines[0]
    assert "launch 1, add: push constant limit is 99 in run 1 and 98 in run 2." in result.stdout


ADDRESSES = """layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint at[]; };
layout(push_constant) uniform Constants { Words source; TYPE result; };"""


def through_addresses(trace, source, result, kind="Words", options=("--digest",)):
    head = "#extension GL_EXT_buffer_reference_uvec2 : require\n"
    body = "Words(result).at[gl_WorkGroupID.x] = source.at[gl_WorkGroupID.x] + 1;"
    text = f"""buffer arena 16384; buffer other 16384; setlayout S 0:storage; layout L S
    pipeline P L {glsl(head + ADDRESSES.replace("TYPE", kind), body)}
    use P; constants L &{source} &{result}; dispatch 4; submit"""
    run_script(text, *options, trace=trace)


@pytest.mark.parametrize("kind", ["Words", "uvec2"])
def test_addresses_are_judged_as_descriptors_are(kind):
    through_addresses("a", "arena", "arena+2048", kind)
    for source, result, expected in (
        ("arena+1024", "arena+4096", ("same", "placement", "offset")),
        ("arena", "arena+2304", ("different", "difference", "offset")),
        ("arena", "other+2048", ("different", "difference", "buffer")),
    ):
        through_addresses("b", source, result, kind)
        found = gpusonde.diff("a", "b")
        named = [(found.state, e["role"], e["reason"]) for e in found.records if "role" in e]
        assert named == [expected], found.text


def test_dumps_through_addresses_that_lie_elsewhere_are_the_same():
    options = ("--dump-loads", "--launch", "1")
    through_addresses("a", "arena", "arena+2048", options=options)
    through_addresses("b", "arena+1024", "arena+4096", options=options)
    for tolerance in (0, 1e-3):
        found = gpusonde.diff("a", "b", rtol=tolerance)
        assert found.state == "same", found.text


def test_an_output_in_the_wrong_buffer_is_the_cause():
    for name in ("result", "scratch"):
        run = script(GOOD[0], before="buffer result 1024; buffer scratch 1024")
        run_script(run.replace("1 arena+1024:1024", f"1 {name}"), "--digest", trace=name)
    found = gpusonde.diff("result", "scratch")
    assert found.state == "different"
    assert "result (set 0, binding 1) is in another buffer" in found.text
