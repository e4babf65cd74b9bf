"""What launches bound, as the command, the API, a capture and pytest show it."""

import csv
import re
import struct
import sys
from pathlib import Path

import pytest
from building import compile_source, library
from descriptor_scripts import COVER, glsl, run_script, scripted
from pytest_runs import run_pytest
from running import cli, execute

pytestmark = pytest.mark.driver_independent

FORMULA = "@sum"
ARRAY = "layout(binding=0) buffer A { uint v[]; } pool[20];"


def listed(*options):
    """The cells of each line. Numbers and places that depend on the test program are left out."""
    result = cli("kernels", "trace", *options)
    assert result.status == 0, result.stderr
    text = re.sub(r", made at \w+\.c:\d+", " (made)", result.stdout)
    text = re.sub(r"block \d+", "block N", text)
    return [re.split(r"  +", line.strip()) for line in text.splitlines()]


def test_each_binding_and_push_constant_is_shown_and_exported():
    code = glsl(
        """layout(buffer_reference) buffer R { uint r[]; };
        layout(binding=0) readonly buffer I { uint v[]; } given;
        layout(binding=1) buffer O { uint v[]; } results[2];
        layout(set=1, binding=3, r32ui) uniform uimage2D picture;
        layout(push_constant) uniform P { int n; float scale; R where; uvec2 spare; };""",
        """results[1].v[0] = given.v[0] + n + uint(scale) + where.r[0];
        imageStore(picture, ivec2(0), uvec4(1));""",
    )
    script = f"""block B 8192; buffer cache 2048 in=B at=1024; buffer {FORMULA} 1024 in=B at=4096
        image shadow; view V shadow; setlayout S 0:storage 1:storage:2; setlayout T 3:image
        layout L S T; pipeline P L {code}; set s S; set t T; write t 3 V
        write s 0 cache+256:64; write s 1 {FORMULA}:256 {FORMULA}+512; use P; bind L 0 s t
        constants L 4294967293 0.1 &cache+16 1 2; dispatch 2; constants L 5; dispatch; submit"""
    _, trace = run_script(script, "--digest", "--no-shaders")
    cache, other = 'buffer "cache"', f'buffer "{FORMULA}" (made); in block N at 4096'
    place, image = "(made); in block N at 1024", 'image "shadow" (made); in block N at 0'
    given, results = ("given", "storage buffer", "reads"), ("results", "storage buffer", "writes")
    first = [
        ["P, launch 1, size 2x1x1"],
        ["set 0, binding 0", *given, f"bytes 256 to 320 of {cache} {place}"],
        ["set 0, binding 1[0]", *results, f"bytes 0 to 256 of {other}"],
        ["set 0, binding 1[1]", *results, f"bytes 512 to 1024 of {other}"],
        ["set 1, binding 3", "picture", "storage image", "writes", image],
        ["push, byte 0", "n", "int32", "reads", "-3"],
        ["push, byte 4", "scale", "float32", "reads", "0.1"],
        ["push, byte 8", "where", "address", "reads", f"{cache} + 16 {place}"],
        ["push, byte 16", "spare", "uint32 x2", "unused", "(1, 2)"],
    ]
    assert listed("--each", "--bindings", "--launch", "1") == first
    assert listed("--push-constants")[:7] == [
        first[0],
        *first[5:],
        ["P, launch 2, size 1x1x1"],
        ["push, byte 0", "n", "int32", "reads", "5"],
    ]

    columns = ["set", "binding", "element", "variable", "name", "offset", "range", "level"]
    assert [tuple(e.values()) for e in trace.bindings.select(columns).to_pylist()] == 2 * [
        (0, 0, 0, "given", "cache", 256, 64, None),
        (0, 1, 0, "results", FORMULA, 0, 256, None),
        (0, 1, 1, "results", FORMULA, 512, 512, None),
        (1, 3, 0, "picture", "shadow", None, None, 0),
        (None, None, None, "where", "cache", 16, 2032, None),
    ]
    names = {each["resource"]: each["name"] for each in trace.resources.to_pylist()}
    assert all(names[each["resource"]] == each["name"] for each in trace.bindings.to_pylist())
    pushed = trace.push_constants.select(["member", "values", "name", "offset"]).to_pylist()
    assert [tuple(each.values()) for each in pushed[:2]] == [
        ("n", [-3], None, None),
        ("scale", list(struct.unpack("f", struct.pack("f", 0.1))), None, None),
    ]
    assert (pushed[2]["name"], pushed[2]["offset"], len(pushed)) == ("cache", 16, 8)
    rows = list(csv.DictReader(cli("kernels", "trace", "--bindings", "--format", "csv").lines))
    assert [each["name"] for each in rows[:2]] == ["cache", f"'{FORMULA}"]
    assert "results[1]" not in Path("trace/journal.jsonl").read_text()


def test_a_draw_has_the_members_of_both_its_stages_once():
    block = "layout(push_constant) uniform P { float near; float tint; uint spare; };"
    vertex = glsl(block, f"{COVER} gl_Position.z = near;", "a.vert")
    fragment = glsl(f"{block} layout(location=0) out vec4 c;", "c = vec4(tint);", "a.frag")
    script = f"""layout L; pipeline G L {vertex} {fragment}
        pass; use G; constants L 0.5 0.25 7; draw; endpass; submit"""
    _, trace = run_script(script, "--check", "bounds")
    assert trace.push_constants.select(["member", "reads", "text"]).to_pydict() == {
        "member": ["near", "tint", "spare"],
        "reads": [True, True, False],
        "text": ["0.5", "0.25", "7"],
    }


def test_a_kernel_has_the_members_of_its_own_entry_point():
    source = """#version 460
        layout(binding=0) buffer O {{ float o[]; }};
        layout(push_constant) uniform P {{ {0} {1}; }};
        void main() {{ o[0] = {1}; }}"""
    parts = [
        compile_source("a.comp", source.format(*member), "-e", entry, "--source-entrypoint", "main")
        for entry, member in (("other", ("float", "gain")), ("main", ("uint", "count")))
    ]
    assert execute("spirv-link", *parts, "-o", "both.spv").status == 0
    script = """buffer out 16; setlayout S 0:storage; layout L S; pipeline P L both.spv; set s S
        write s 0 out; use P; bind L 0 s; constants L 9; dispatch; submit"""
    _, trace = run_script(script, "--digest")
    members = trace.push_constants.select(["member", "text"]).to_pylist()
    assert members == [{"member": "count", "text": "9"}]


def array_script():
    """Fills a large array and launches once. `again` then changes it, and launches once more."""
    code = glsl(ARRAY, "pool[1].v[0] = 1;")
    launch = "use P; bind L 0 s; dispatch; submit"
    first = f"""buffer blank 256; buffer one 256; buffer two 256; setlayout S 0:storage:20
        layout L S; pipeline P L {code}; set s S; write s 0 blank times=20; write s 0:1 one
        {launch}"""
    return first, f"write s 0:7 two:64; {launch}"


def test_a_large_array_is_one_line_and_its_elements_are_as_of_a_launch():
    first, again = array_script()
    _, trace = run_script(f"{first}; {again}", "--digest")
    whole = ["set 0, binding 0[]", "pool", "storage buffer", "writes", "20 descriptors: 20 bound"]
    assert listed("--bindings")[1::2] == [whole, whole]

    def elements(launch):
        lines = listed("--elements", "--launch", launch)[2:]
        return [(place.partition("[")[2], re.search('"(.*)"', e)[1]) for place, *_, e in lines]

    assert elements(1) == [("0]", "blank"), ("1]", "one"), ("2..19]", "blank")]
    assert elements(2)[2:] == [("2..6]", "blank"), ("7]", "two"), ("8..19]", "blank")]
    assert trace.bindings["element"].to_pylist() == [None, None]
    for launch, name, size in ((1, "blank", 256), (2, "two", 64)):
        rows = trace.array_elements(launch).to_pylist()
        assert [each["element"] for each in rows] == list(range(20))
        assert (rows[7]["launch"], rows[7]["name"], rows[7]["range"]) == (launch, name, size)


def in_this_process(*scripts):
    """Python that defines `run(n)`, which runs one of the scripts with the objects of the last."""
    arguments = [scripted(each) for each in scripts]
    return f"""import ctypes
program = ctypes.CDLL({str(library("descriptors"))!r})
def run(n):
    words = [each.encode() for each in {arguments!r}[n]]
    program.run_script((ctypes.c_char_p * (len(words) + 1))(*words, None))
"""


def test_a_capture_has_what_an_array_got_before_it_and_between_captures():
    first, again = array_script()
    program = f"""{in_this_process(first, again, again.replace("0:7", "0:8"))}
import gpusonde
with gpusonde.capture(digest=True):
    run(0)
run(1)
with gpusonde.capture("trace", digest=True) as trace:
    run(2)
print(trace.bindings["launch"].to_pylist(), *trace.array_elements(3)["name"].to_pylist()[:10])
"""
    result = execute(sys.executable, "-c", program)
    assert result.lines == ["[3] blank one " + "blank " * 5 + "two two blank"], result.stderr
    assert listed("--bindings")[1][-1] == "20 descriptors: 20 bound"


def test_the_fixture_has_the_bindings_so_far():
    code = glsl(
        "layout(binding=0) buffer O { uint o[]; }; layout(push_constant) uniform P { uint k; };",
        "o[0] = k;",
    )
    launch = "use P; bind L 0 s; constants L {}; dispatch; submit".format
    first = f"""buffer out 512; setlayout S 0:storage; layout L S; pipeline P L {code}; set s S
        write s 0 out+256; {launch(7)}"""
    result = run_pytest(
        f"""{in_this_process(first, launch(8))}
def test_it(gpusonde):
    for n in range(2):
        run(n)
        assert gpusonde.bindings["offset"].to_pylist() == [256] * (n + 1)
        assert gpusonde.push_constants["text"].to_pylist() == ["7", "8"][: n + 1]
        assert not len(gpusonde.array_elements(n + 1))
""",
        "-o",
        "gpusonde_options=digest = true",
    )
    assert result.status == 0, result.stdout
