"""The `bindings` table for each kind of descriptor, and for those that a shader must not use."""

import sys
from pathlib import Path

import pyarrow as pa
import pytest
from building import compile_source, library, shader
from descriptor_scripts import glsl, run_script, script_file, scripted
from replacing import option
from running import cli, command, execute, observe
from scenes import rows, traced_scene

from gpusonde.events.bindings import PUSHED, WHOLE_ARRAY
from gpusonde.trace.reader import TraceReader

# It records what is bound, and has nothing to say about these shaders.
RECORD = "--trap-nan"
DATA = "layout(binding = 0) buffer Data { uint data[]; };"


def table(*columns, name="bindings", trace="trace"):
    return rows(TraceReader(Path(trace)).table(name), *columns)


def by_launch(*columns):
    launches = {}
    for launch, *row in table("launch", *columns):
        launches.setdefault(launch, []).append(tuple(row) if len(row) > 1 else row[0])
    return list(launches.values())


def one_storage_buffer(code):
    return f"""buffer a 1024; setlayout S 0:storage; layout L S; pipeline P L {code}; set s S
    write s 0 a+256"""


def test_each_kind_of_descriptor():
    declarations = """
    layout(binding = 0) writeonly buffer Out { uint sum; };
    layout(binding = 1) uniform Sizes { uint width; } sizes;
    layout(binding = 2) uniform Inline { uint scale, bias; };
    layout(binding = 3) uniform utextureBuffer texels;
    layout(binding = 4, r32ui) uniform uimageBuffer counts;
    layout(binding = 5, r32ui) uniform uimage2D target;
    layout(binding = 6) uniform utexture2D plain;
    layout(binding = 7) uniform sampler nearest;
    layout(binding = 8) uniform usampler2D combined;
    layout(binding = 9) uniform Unused { uint unused; };
    layout(buffer_reference) buffer Words { uint at[]; };
    layout(push_constant) uniform Constants { Words far; };"""
    body = """sum = sizes.width + bias + texelFetch(texels, 0).x + imageAtomicAdd(counts, 0, 1u)
    + textureLod(usampler2D(plain, nearest), vec2(0), 0).x + textureLod(combined, vec2(0), 0).x
    + far.at[0]; imageStore(target, ivec2(0), uvec4(1));"""
    types = "storage uniform_dynamic inline:16 uniform_texel storage_texel image sampled sampler"
    layout = " ".join(
        f"{n}:{each}" for n, each in enumerate([*types.split(), "combined", "uniform"])
    )
    script = f"""buffer out 4; buffer in 2048; image canvas; image photo; sampler near
    view head in range=64; view tail in offset=1024; view c canvas; view p photo
    setlayout S {layout}; layout L S; pipeline P L {glsl(declarations, body)}; set s S
    write s 0 out; write s 1 in+256:16; write s 2 1 2; write s 3 head; write s 4 tail template=1
    write s 5 c; write s 6 p; write s 7 near; write s 8 p/near template=1
    use P; bind L 0 s offsets=256; constants L &in+1536; dispatch; submit"""
    run_script(script, RECORD)
    assert table("binding", "variable", "kind", "reads", "writes", "name", "offset", "range") == [
        (0, "sum", "storage buffer", False, True, "out", 0, 4),
        (1, "sizes", "uniform buffer", True, False, "in", 512, 16),
        (2, "Inline", "inline uniform block", True, False, "", 0, 16),
        (3, "texels", "texel buffer", True, False, "in", 0, 64),
        (4, "counts", "texel buffer", True, True, "in", 1024, 1024),
        (5, "target", "storage image", False, True, "canvas", 0, 0),
        (6, "plain", "sampled image", True, False, "photo", 0, 0),
        (7, "nearest", "sampler", True, False, "", 0, 0),
        (8, "combined", "sampled image", True, False, "photo", 0, 0),
        (0, "far", "address", True, True, "in", 1536, 512),
    ]
    assert table("set", "state") == [(0, "bound")] * 9 + [(PUSHED, "bound")]


def test_an_immutable_sampler_outlasts_what_is_written_or_copied_beside_it():
    declarations = f"""{DATA} layout(binding = 1) uniform sampler nearest;
    layout(binding = 2) uniform usampler2D photo; layout(binding = 3) uniform utexture2D plain;"""
    body = """data[0] = textureLod(photo, vec2(0), 0).x
    + textureLod(usampler2D(plain, nearest), vec2(0), 0).x;"""
    code, bindings = glsl(declarations, body), "0:storage 1:sampler 2:combined 3:sampled"
    script = f"""buffer a 4; image i; view v i; sampler lasting; sampler brief
    setlayout Fixed {bindings} sampler=lasting; layout F Fixed; pipeline PF F {code}
    setlayout Free {bindings}; layout L Free; pipeline P L {code}
    set written Fixed; set copied Fixed; set free Free
    write written 0 a; write written 2 v/brief; write written 3 v
    write free 0 a; write free 2 v/brief; write free 3 v; copy written 1 free 1
    write copied 0 a; copy free 2 copied 2; write copied 3 v
    use P; bind L 0 free; dispatch 0; submit; destroy brief
    use PF; bind F 0 written; dispatch 0; bind F 0 copied; dispatch 0; submit"""
    run_script(script, RECORD, validate=False)
    assert by_launch("state") == [["bound"] * 4] * 3


def test_a_texture_and_its_sampler_at_one_binding_are_an_image():
    declarations = f"""{DATA} layout(binding = 1) uniform sampler nearest;
    layout(binding = 1) uniform utexture2D photo; layout(binding = 2) uniform utexture2D other;"""
    # The sampler is used first, and so declared first.
    body = """data[0] = textureLod(usampler2D(other, nearest), vec2(0), 0).x;
    data[0] += textureLod(usampler2D(photo, nearest), vec2(0), 0).x;"""
    script = f"""buffer a 4; image i; view v i; sampler n
    setlayout S 0:storage 1:combined 2:sampled; layout L S
    pipeline P L {glsl(declarations, body)}; set s S; write s 0 a; write s 1 v/n
    write s 2 v; use P; bind L 0 s; dispatch; submit"""
    run_script(script, RECORD)
    assert table("variable", "kind", "name")[1] == ("photo", "sampled image", "i")


def test_a_set_is_disturbed_only_as_vulkan_says():
    declarations = "".join(
        f"layout(set = {n}, binding = 0) buffer B{n} {{ uint word{n}; }};" for n in range(3)
    )
    code = glsl(declarations, "word0 = word1 + word2;")
    steps = {
        "bind Alike 1 s": "bound bound bound",
        "bind Short 0 s": "bound bound bound",
        "bind OtherLast 1 s": "bound bound bound",
        "bind OtherFirst 0 t point=graphics": "bound bound bound",
        "use Q; use P": "bound bound bound",
        "constants OtherFirst 1": "bound bound bound",
        "bind OtherFirst 0 t s s; bind L 2 s; bind L 1 s; bind L 0 s": "bound bound bound",
        "bind OtherFirst 0 t s s; bind L 0 s; bind L 2 s; bind L 1 s": "bound bound bound",
        "bind OtherFirst 2 s": "disturbed disturbed bound",
        "bind OtherFirst 0 t; bind L 0 s": "bound disturbed disturbed",
        "bind OtherRange 1 s": "disturbed bound disturbed",
        "execute empty; use P; bind L 1 s": "disturbed bound disturbed",
    }
    script = f"""buffer a 4; setlayout S 0:storage; setlayout Same 0:storage
    setlayout T 0:storage 1:uniform; layout L S S S; layout Alike Same Same Same; layout Short S
    layout OtherLast S S T; layout OtherFirst T S S; layout OtherRange S S S constants=64
    pipeline P L {code}; pipeline Q OtherFirst {code}; set s S; set t T; write s 0 a; write t 0 a
    begin empty secondary=1; end;"""
    # No workgroup runs, so a disturbed set does no harm.
    script += "".join(f"use P; bind L 0 s s s; {step}; dispatch 0; submit;" for step in steps)
    run_script(script, RECORD, validate=False)
    assert dict(zip(steps, map(" ".join, by_launch("state")), strict=True)) == steps


def test_a_submit_sees_what_was_written_or_destroyed_since_the_bind():
    declarations = "layout(binding = 0) buffer Data { uint word; } all[];"
    code = glsl(declarations, "all[gl_WorkGroupID.x].word = 1;")
    script = f"""block heap 256; buffer a 4; buffer b 4; buffer c 4 in=heap
    setlayout S 0:storage:1000:upv; layout L S; pipeline P L {code}; set s S count=4
    begin again; use P; bind L 0 s; dispatch; end; destroy S
    write s 0 a; submit again; write s 0:1 b c null; submit again
    destroy b heap; buffer b 4; submit again; write s 0:1 b; submit again"""
    run_script(script, RECORD, extensions="null")
    assert by_launch("state", "name") == [
        [("bound", "a"), *[("unwritten", "")] * 3],
        [("bound", "a"), ("bound", "b"), ("bound", "c"), ("null", "")],
        [("bound", "a"), ("destroyed", "b"), ("destroyed", "c"), ("null", "")],
        [("bound", "a"), ("bound", "b"), ("destroyed", "c"), ("null", "")],
    ]
    assert set(table("descriptors")) == {(4,)}


def test_a_mutable_descriptor_is_what_was_written_last():
    image = "layout(binding = 0, r32ui) uniform uimage2D target;"
    script = f"""buffer a 4; image i; view v i; setlayout S 0:mutable; layout L S; set s S; set t S
    pipeline P L {glsl(DATA, "data[0] = 1;")}
    pipeline Q L {glsl(image, "imageStore(target, ivec2(0), uvec4(1));")}
    write s 0 a type=storage; copy s 0 t 0; write s 0 v type=image
    use P; bind L 0 t; dispatch; use Q; bind L 0 s; dispatch; submit"""
    run_script(script, RECORD, extensions="mutable")
    assert table("kind", "name") == [("storage buffer", "a"), ("storage image", "i")]


@pytest.mark.parametrize("count", [2, 40])
def test_a_mutable_descriptor_of_another_type_is_mistyped_and_has_no_resource(count):
    buffers = "layout(binding = 0) buffer Data { uint word; } all[];"
    images = "layout(binding = 0, r32ui) uniform uimage2D all[];"
    script = f"""buffer a 4; image i; view v i; setlayout S 0:mutable:{count}:p; layout L S; set s S
    pipeline P L {glsl(buffers, "all[0].word = 1;")}
    pipeline Q L {glsl(images, "imageStore(all[1], ivec2(0), uvec4(1));")}
    write s 0 a type=storage; write s 0:1 v type=image
    use P; bind L 0 s; dispatch; use Q; dispatch; submit"""
    _, trace = run_script(script, "--fail-on", "bounds", extensions="mutable")
    rows = trace.bindings.to_pylist()
    if count > 2:
        rows = [row for launch in (1, 2) for row in trace.array_elements(launch).to_pylist()]
    assert [(each["state"], each["name"]) for each in rows] == [
        *(("bound", "a"), ("mistyped", None)),
        *(("mistyped", None), ("bound", "i")),
    ]


@pytest.mark.endangers_gpu("the set does not suit the pipeline")
def test_a_set_with_another_type_than_the_shader_needs_is_not_clean():
    script = f"""buffer a 16; setlayout S 0:storage; setlayout U 0:uniform; layout L S; layout M U
    pipeline P L {glsl(DATA, "data[0] = 1;")}; set u U; write u 0 a
    use P; bind M 0 u; dispatch; submit"""
    # A driver may give such a descriptor the length 0, and then there is a finding too.
    result, _ = run_script(script, "--check", "bounds", validate=False)
    assert "1 invocation not checked for bounds" in result.stderr
    assert table("state", "name") == [("mistyped", "")]


def large_array(count):
    declarations = "layout(binding = 0) buffer Data { uint word; } all[];"
    return f"""buffer a 4; buffer b 4; setlayout S 0:storage:{count}:up; layout L S; set s S
    pipeline P L {glsl(declarations, "all[gl_WorkGroupID.x].word = 1;")}
    write s 0 a times={count}; begin again; use P; bind L 0 s; dispatch; dispatch; end"""


def test_a_large_array_costs_its_rows_once():
    count = 20_000
    script = f"""{large_array(count)}; submit again; submit again
    write s 0:7 b a; submit again; destroy b; submit again
    buffer c 4; write s 0:8 c c; submit again; write s 0:8 a; submit again
    destroy c; submit again"""
    run_script(script, RECORD, validate=False)
    assert table("element", "descriptors", "array") == [(WHOLE_ARRAY, count, 1)] * 14
    assert table("launch", "element", "state", "name", name="array_elements") == [
        *((1, element, "bound", "a") for element in range(count)),
        (5, 7, "bound", "b"),
        (7, 7, "destroyed", "b"),
        (9, 8, "bound", "c"),
        (9, 9, "bound", "c"),
        (11, 8, "bound", "a"),
        (13, 9, "destroyed", "c"),
    ]


@pytest.mark.driver_independent
@pytest.mark.newer_vulkan
def test_a_program_that_submits_again_and_again_does_not_outrun_the_collector():
    script = f"""{one_storage_buffer(glsl(DATA, "data[0] = 1;"))}; begin again; use P; bind L 0 s
    repeat 1000; dispatch 0 barrier=0; done; end; repeat 60; submit again; done"""
    run_script(script, RECORD, validate=False)
    # The collector stores at once all the rows that it holds.
    stored = [len(batch) for batch in pa.ipc.open_stream("trace/bindings.arrows")]
    assert sum(stored) == 60_000
    assert max(stored) <= 9000


CAPTURES = """
import ctypes, sys
import gpusonde
for number, script in enumerate(sys.argv[2:]):
    with gpusonde.capture(f"trace{number}", trap_nan=True):
        words = [b"", f"script={script}".encode()]
        ctypes.CDLL(sys.argv[1]).run_script((ctypes.c_char_p * 3)(*words))
"""


def run_captures(*scripts):
    files = map(script_file, scripts)
    result = execute(sys.executable, "-c", CAPTURES, library("descriptors"), *files)
    assert result.status == 0, result.stderr


@pytest.mark.driver_independent
@pytest.mark.newer_vulkan
def test_a_capture_knows_what_was_written_before_it():
    made = one_storage_buffer(glsl(DATA, "data[0] = 1;"))
    run_captures(f"{made}; begin again; use P; bind L 0 s; dispatch; end", "submit again")
    assert table("name", trace="trace0") == []
    assert table("state", "name", "offset", "range", trace="trace1") == [("bound", "a", 256, 768)]


@pytest.mark.driver_independent
@pytest.mark.newer_vulkan
def test_a_replacement_is_listed_with_its_own_uses_and_so_is_a_kernel_that_is_filtered_out():
    code = glsl(DATA, "data[0] = 1;")
    other = glsl(DATA, "data[1] = data[0];", "other.comp")
    script = f"""{one_storage_buffer(code)}; pipeline Q L {other}
    use P; bind L 0 s; dispatch; use Q; dispatch; submit"""
    text = "#version 460\nlayout(binding = 0) buffer B { uint sum; }; void main() { sum++; }"
    run_script(script, RECORD, "--kernel", "P", option("test.comp", text))
    assert table("variable", "reads", "name") == [("sum", True, "a"), ("data", True, "a")]


@pytest.mark.parametrize("steps", ["csccec<saesbe)c", "c{a)/~b)c", "c[ab][b]c"])
def test_each_launch_has_its_own_push_constants(steps):
    result, trace = traced_scene(steps, RECORD)
    printed = sorted(int(text.split()[1]) for text in trace.messages["text"].to_pylist())
    pushed = table("launch", "data", name="push_constants")
    assert [launch for launch, _ in pushed] == list(range(1, len(printed) + 1))
    assert [int.from_bytes(data, "little") for _, data in pushed] == printed
    assert not [each for each in result.notices if "cannot tell" in each]


def test_the_padding_of_push_constants_is_not_saved():
    declarations = """layout(binding = 0) buffer B { uint sum; };
    layout(push_constant) uniform C { uint first; uvec2 second; };"""
    script = f"""buffer a 64; setlayout S 0:storage; layout L S; set s S; write s 0 a
    pipeline P L {glsl(declarations, "sum = first + second.y;")}
    use P; bind L 0 s; constants L 1 999 2 3; dispatch; submit"""
    run_script(script, RECORD)
    [(data,)] = table("data", name="push_constants")
    assert list(memoryview(data).cast("I")) == [1, 0, 2, 3]


def test_a_ray_trace_binds_its_acceleration_structure():
    source = """#version 460
    #extension GL_EXT_ray_tracing : require
    layout(binding = 0) uniform accelerationStructureEXT world;
    layout(location = 0) rayPayloadEXT uint payload;
    void main() { traceRayEXT(world, 0, 0xff, 0, 0, 0, vec3(0), 0, vec3(0, 0, 1), 9, 0); }"""
    names = ("rmiss", "rcall", "rint", "rahit", "rchit")
    stages = {name: shader(f"stage.{name}", "-g") for name in names}
    settings = {"with": "rays,push", "rgen": compile_source("world.rgen", source), **stages}
    observe(command("rays", address=1, bind=1, deferred=1, **settings), RECORD, "-o", "trace")
    assert table("variable", "kind", "state", "name") == [
        ("world", "acceleration structure", "bound", "scene")
    ]


@pytest.mark.driver_independent
@pytest.mark.newer_vulkan
def test_a_run_with_no_check_tracks_nothing():
    script = (
        f"{one_storage_buffer(glsl(DATA, 'data[0] = 1;'))}; use P; bind L 0 s; dispatch; submit"
    )
    options = ("--timing", "--dispatch-ids", "-o", "trace")
    result = cli("run", *options, "--", *scripted(script), env={"PYTHONVERBOSE": "1"})
    assert result.status == 0, result.stderr
    assert "gpusonde.runtimes.vulkan.launches" in result.stderr
    assert "gpusonde.runtimes.vulkan.bindings" not in result.stderr
    assert table("name") == []
