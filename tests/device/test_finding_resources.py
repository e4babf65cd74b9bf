"""Findings and digests name the buffer or the image, the place in it, and the line that made it."""

import json
import re
import sys
from pathlib import Path

import pytest
from building import library
from descriptor_scripts import COVER, glsl, run_script, scripted
from finding import check, suppressing
from running import cli, execute

import gpusonde

NAN = 0x7FC00000
PROGRAM = Path(__file__).parents[1] / "programs" / "descriptors.c"
IN_AND_OUT = """layout(binding = 0) readonly buffer In { float a[]; };
layout(binding = 1) writeonly buffer Out { float b[]; };"""
TWO_BUFFERS = "setlayout two 0:storage 1:storage; layout plain two"
POINTER = """layout(buffer_reference, buffer_reference_align = 4) buffer Floats { float v[]; };
layout(push_constant) uniform Pushed { Floats p; uint n; };
layout(binding = 0) writeonly buffer Out { float b[]; };"""


def is_line_of(made_at, call):
    name, line = made_at.split(":")
    return name == PROGRAM.name and call in PROGRAM.read_text().splitlines()[int(line) - 1]


def by_file(trace):
    return {Path(each.file).stem: each for each in trace.findings}


def launch(name, shader, source, target):
    """Script that runs a shader with these two descriptors."""
    return (
        f"pipeline {name} plain {shader}; set {name}s two; write {name}s 0 {source}; "
        f"write {name}s 1 {target}; use {name}; bind plain 0 {name}s; dispatch"
    )


def copier(name):
    return glsl(IN_AND_OUT, "b[0] = a[1] + 1.0;", f"{name}.comp")


def test_a_loaded_nan_is_named_alike_in_every_view():
    declarations = IN_AND_OUT.replace("float a[]", "uint count; vec4 a[]")
    shader = glsl(declarations, "vec4 x = a[gl_GlobalInvocationID.x + 2]; b[0] = dot(x, x);")
    # The range begins at 4096, the array at 16, and the NaN is in the fourth of element 2.
    byte = 4096 + 16 + 2 * 16 + 12
    name = "kv<b>\x1b[2J"
    script = f"""{TWO_BUFFERS}; buffer {name} 16384; buffer out 256; fill {name} {NAN} at={byte}
        {launch("k", shader, f"{name}+4096:4096", "out")}; submit; destroy {name}"""
    live = check(scripted(script), "--checks", "nan")
    saved = check(scripted(script), "--checks", "nan", "-o", "trace")
    (finding,) = gpusonde.open("trace").findings
    resource = finding.resource
    assert (resource.offset, resource.range, resource.byte) == (4096, 4096, byte)
    assert is_line_of(resource.made_at, "vkCreateBuffer")
    sentence = (
        f'set 0, binding 0 is bytes 4096 to 8192 of buffer "kv<b>\\x1b[2J", made at '
        f"{resource.made_at}; the element is at byte {byte} of the buffer"
    )
    for text in (live.stderr, saved.stderr, cli("findings", "trace").stdout, str(finding)):
        assert f"\n    {sentence}\n" in text
    record = json.loads(cli("findings", "trace", "--format", "jsonl").lines[0])
    assert record["resource"] == vars(resource)
    sarif = json.loads(cli("findings", "trace", "--format", "sarif").stdout)
    assert f"at byte {byte} of the buffer" in sarif["runs"][0]["results"][0]["message"]["text"]
    assert cli("report", "trace", "-o", "page.html").status == 0
    page = Path("page.html").read_text()
    assert f"at byte {byte} of the buffer" in page
    assert "kv<b>" not in page


def test_the_byte_of_a_nan_follows_the_layout_and_the_element_of_an_array():
    out = "layout(binding = 1) writeonly buffer Out { float b[]; };"
    one = "int one = int(gl_GlobalInvocationID.x) + 1;"
    # By name: the block, what is loaded from it, and where its NaN lies.
    cases = {
        "member": ("struct S { uint n; vec2 xy; }; @ { S a[]; };", "S s = a[one]; s.xy.y", 28),
        "rows": ("@ { layout(row_major) mat2 m[]; };", "mat2 x = m[one]; x[1][0]", 20),
        "nested": ("@ { float g[4][3]; };", "g[one + 1][one]", 28),
        "bits": ("@ { uint u[]; };", "uintBitsToFloat(u[one + 4])", 20),
    }
    script = f"{TWO_BUFFERS}; buffer out 256"
    for name, (block, value, byte) in cases.items():
        *before, value = value.split(";")
        body = f"{one} {''.join(before)}; b[0] = {value} + 1.0;"
        block = block.replace("@", "layout(binding = 0) readonly buffer In")
        script += f"; buffer {name}b 512; fill {name}b {NAN} at={256 + byte}; "
        script += launch(name, glsl(block + out, body, f"{name}.comp"), f"{name}b+256", "out")
    for count in (3, 20):
        block = f"layout(binding = 0) readonly buffer In {{ float a[]; }} all[{count}];"
        shader = glsl(block + out, f"{one} b[0] = all[one + 1].a[3] + 1.0;", f"of{count}.comp")
        script += f"""; setlayout l{count} 0:storage:{count} 1:storage; layout p{count} l{count}
            buffer in{count} 64; fill in{count} {NAN} at=12; pipeline k{count} p{count} {shader}
            set s{count} l{count}; write s{count} 0 out times={count}; write s{count} 1 out
            write s{count} 0:2 in{count}; use k{count}; bind p{count} 0 s{count}; dispatch; submit
            write s{count} 0:2 out; use k{count}; bind p{count} 0 s{count}; dispatch; submit"""
    # A name is the one of the launch, though the array has changed before its report is read.
    found = by_file(run_script(script, "--trap-nan")[1])
    places = {
        name: (e.resource.name, e.resource.element, e.resource.byte) for name, e in found.items()
    }
    expected = {name: (f"{name}b", None, 256 + byte) for name, (_, _, byte) in cases.items()}
    assert places == expected | {"of3": ("in3", 2, 12), "of20": ("in20", 2, 12)}


@pytest.mark.endangers_gpu("only the check under test keeps it from a wild address")
def test_an_access_out_of_bounds_names_its_range_its_image_or_the_buffer_of_its_address():
    one = "int one = int(gl_GlobalInvocationID.x) + 1;"
    short = glsl(IN_AND_OUT, f"{one} b[one + 16] = a[0];", "short.comp")
    image = "layout(binding = 0, r32ui) uniform uimage2D picture;"
    texel = glsl(image, f"{one} imageStore(picture, ivec2(one, 9), uvec4(1));", "texel.comp")
    past, gone = (glsl(POINTER, "b[0] = p.v[n];", f"{name}.comp") for name in ("past", "gone"))
    script = f"""{TWO_BUFFERS}; buffer pool 1024; buffer small 64; buffer old 64
        {launch("k", short, "small", "pool+256:64")}
        setlayout one 0:image; layout of_image one; pipeline t of_image {texel}; set ts one
        image canvas; view whole canvas; write ts 0 whole; use t; bind of_image 0 ts; dispatch
        pipeline p plain {past}; use p; bind plain 0 ks; constants plain &small 17; dispatch; submit
        pipeline g plain {gone}; use g; bind plain 0 ks; constants plain &old 2; destroy old
        dispatch; submit"""
    found = by_file(run_script(script, "--check", "bounds", "--no-memory")[1])
    texts = {
        name: re.sub(r", made at [\w.]+:\d+", "", str(e.resource)) for name, e in found.items()
    }
    assert texts == {
        "short": 'set 0, binding 1 is bytes 256 to 320 of buffer "pool"; '
        "the element is at byte 324 of the buffer",
        "texel": 'set 0, binding 0 is image "canvas"',
        "past": 'the address is byte 68 of buffer "small", past its end at 64',
        "gone": 'the address is byte 8 of buffer "old", which was destroyed',
    }
    assert is_line_of(found["texel"].resource.made_at, "vkCreateImage")
    assert is_line_of(found["gone"].resource.made_at, "vkCreateBuffer")


def test_a_nan_follows_from_an_earlier_one_only_where_that_was_stored():
    maker = glsl(IN_AND_OUT, "b[1] = a[0] / a[0];", "maker.comp")
    pointed = glsl(POINTER, "b[0] = p.v[n] + 1.0;", "pointed.comp")
    # `alias` is the memory of `made`. The maker's second launch writes `other`, and makes no NaN.
    script = f"""{TWO_BUFFERS}; block memory 65536; buffer made 1024 in=memory at=0
        buffer alias 1024 in=memory at=0; buffer zeros 64; buffer ones 64; fill ones 1.0
        buffer other 64; buffer out 64; buffer by_address 64; fill made {NAN} at=516
        {launch("m", maker, "zeros", "made:256")}; {launch("clean", maker, "ones", "other")}; submit
        fill other {NAN} at=4
        {launch("a", copier("aliased"), "alias", "out")}
        {launch("b", copier("beside"), "made+512", "out")}
        {launch("c", copier("elsewhere"), "other", "out")}
        set ps two; write ps 0 by_address; pipeline p plain {pointed}; use p; bind plain 0 ps
        constants plain &made 1; dispatch; submit"""
    found = by_file(run_script(script, "--trap-nan")[1])
    assert list(found) == ["maker", "beside", "elsewhere"]
    aliased, through_address = found["maker"].consequences
    assert (aliased.resource.name, aliased.resource.byte) == ("alias", 4)
    assert re.match('the address is byte 4 of buffer "(made|alias)"', str(through_address.resource))
    assert "or was copied there" in found["beside"].hint
    entry = suppressing('check = "nan"\nfile = "maker.comp"')
    standing = cli("findings", "trace", *entry).stdout
    assert re.findall(r"^(\w+)\.comp:1: error", standing, re.MULTILINE) == ["beside", "elsewhere"]


def test_a_site_that_fired_too_often_to_list_leads_to_what_its_later_launches_stored():
    maker = glsl(IN_AND_OUT, "b[gl_LocalInvocationIndex] = a[0] / a[0];", "maker.comp", size=8)
    script = f"""{TWO_BUFFERS}; buffer zeros 64; buffer first 64; buffer later 64; buffer out 64
        {launch("m", maker, "zeros", "first")}; submit; {launch("n", maker, "zeros", "later")}
        submit; {launch("a", copier("reader"), "later", "out")}; submit"""
    (finding,) = run_script(script, "--trap-nan")[1].findings
    assert [each.resource.name for each in finding.consequences] == ["later"]


def test_draws_name_only_what_they_agree_on():
    vertex = glsl("", COVER, "cover.vert")
    script = f"""{TWO_BUFFERS}; buffer x 512; buffer y 512; buffer out 512; buffer out2 512
        fill x {NAN} at=4; fill x {NAN} at=260; fill y {NAN} at=4
        set first two; write first 0 x; write first 1 out"""
    seconds = {"same": ("x", "out"), "ranges": ("x+256", "out+256"), "apart": ("y", "out2")}
    for name, (source, target) in seconds.items():
        fragment = glsl(IN_AND_OUT, "b[0] = a[1] + 1.0;", f"{name}.frag")
        script += f"""; pipeline {name} plain {vertex} {fragment}; set {name}s two
            write {name}s 0 {source}; write {name}s 1 {target}"""
    script += "; pass"
    for name in seconds:
        script += f"; use {name}; bind plain 0 first; draw; bind plain 0 {name}s; draw"
    _, trace = run_script(f"{script}; endpass; submit", "--trap-nan", "--digest")
    sites = (each for finding in trace.findings for each in finding.occurrences)
    found = {Path(each.file).stem: each.resource for each in sites}
    assert (found["same"].name, found["same"].byte) == ("x", 4)
    assert str(found["ranges"]).startswith('set 0, binding 0 is in buffer "x", made at')
    assert found["ranges"].byte is None
    assert found["apart"] is None
    digests = [each for each in trace.digests.to_pylist() if each["binding"] == 1]
    assert [(e["resource_name"], e["offset"]) for e in digests] == [
        *(("out", 0), ("out", None), (None, None))
    ]


def test_a_capture_names_a_buffer_that_was_made_before_it():
    first = f"""{TWO_BUFFERS}; buffer weights 64; buffer out 64
        {launch("k", copier("reader"), "weights", "out")}; submit"""
    second = f"fill weights {NAN} at=4; use k; bind plain 0 ks; dispatch; submit"
    program = f"""import ctypes, gpusonde
library = ctypes.CDLL({str(library("descriptors"))!r})
for command in {[scripted(first), scripted(second)]!r}:
    with gpusonde.capture(trap_nan=True) as trace:
        library.run_script((ctypes.c_char_p * (len(command) + 1))(*map(str.encode, command)))
    print(*(each.resource for each in trace.findings))
"""
    result = execute(sys.executable, "-c", program)
    sentence = r'.* of buffer "weights", made at descriptors.c:\d+; the element is at byte 4 .*'
    assert re.fullmatch(f"\n{sentence}\n", result.stdout), result.stderr


def test_digests_name_what_they_are_of():
    image = "layout(binding = 0, r32ui) uniform uimage2D picture;"
    painter = glsl(image, "imageStore(picture, ivec2(0), uvec4(1));", "painter.comp")
    pointed = glsl(POINTER, "p.v[n] = 2.0;", "pointed.comp")
    script = f"""{TWO_BUFFERS}; buffer in 64; buffer pool 1024
        {launch("k", copier("copier"), "in", "pool+256:64")}
        pipeline p plain {pointed}; use p; constants plain &pool+512 1; dispatch
        setlayout one 0:image; layout of_image one; pipeline t of_image {painter}; set ts one
        image canvas; view whole canvas; write ts 0 whole; use t; bind of_image 0 ts; dispatch
        submit"""
    rows = run_script(script, "--digest")[1].digests.to_pylist()
    assert [(e["resource_name"], e["offset"], e["range"]) for e in rows] == [
        *(("pool", 256, 64), ("pool", 512, 512), ("canvas", None, None))
    ]
    label, _, made_at = rows[0]["bound"].partition(", made at ")
    assert label == 'bytes 256 to 320 of buffer "pool"'
    assert is_line_of(made_at, "vkCreateBuffer")
    for option in ("--digests", "--each"):
        lines = cli("kernels", "trace", option).lines[1:]
        assert all(line.endswith(row["bound"]) for line, row in zip(lines, rows, strict=True))
