"""--check bounds on descriptors that are bad, on arrays' true lengths, and on uniform ranges."""

import pytest
from checking import texts
from descriptor_scripts import COVER, glsl, printed, run_script
from running import device_name, faults

pytestmark = pytest.mark.filterwarnings("ignore:gpusonde")
unsafe = pytest.mark.endangers_gpu("a shader would use a bad descriptor, were the check to fail")

OUT = """layout(binding = 0) buffer Out { uint o[]; };
layout(push_constant) uniform Constants { uint which, index; };"""
UNWRITTEN = "it was never written"
DESTROYED = "its resource or its set was destroyed"
UNBOUND = "no set with that binding is bound"
DISTURBED = "a later command disturbed the binding of its set"
# More than malloc keeps, so a CPU driver unmaps it when it is freed.
LARGE = 64 << 20
IN_DOUBT = "suits only some of the draws"


def cases(declarations, expressions, **settings):
    """A shader that stores the expression which the first push constant chooses, plus one."""
    branches = [f"if (which == {n}) o[{n}] = {each} + 1;" for n, each in enumerate(expressions)]
    return glsl(OUT + declarations, "\n".join(branches), **settings)


def each_case(count, index=0):
    return f"repeat {count}; constants L i {index}; dispatch; done"


def checked(script, status, *options, **settings):
    settings.setdefault("validate", status == 0)
    result, _ = run_script(script, "--fail-on", "bounds", *options, status=status, **settings)
    return result


def found(result):
    return sorted({e.partition(" (set ")[0] for e in texts(result) if not e.startswith("out:")})


def bad(uses, state):
    return sorted(f"bad descriptor: {each}, but {state}" for each in uses)


KINDS = """
layout(set = 1, binding = 0) buffer Storage { uint head, tail[]; } storage;
layout(set = 1, binding = 1) uniform Uniform { uvec4 first, rest[3]; } block;
layout(set = 1, binding = 2, r32ui) uniform uimage2D target;
layout(set = 1, binding = 3) uniform utexture2D source;
layout(set = 1, binding = 4) uniform sampler nearest;
layout(set = 1, binding = 5) uniform usampler2D combined;
layout(set = 1, binding = 6) uniform utextureBuffer texels;
uint look(usampler2D given) { return textureLod(given, vec2(0), 0).x; }
uint relay(usampler2D given) { return look(given); }"""
# Each gives 7 if all is well. The second is what the finding calls its use.
USES = [
    ("storage.head", "read storage"),
    ("storage.tail[index]", "read storage"),
    ("storage.tail[gl_LocalInvocationIndex]", "read storage"),
    ("atomicOr(storage.tail[index], 1)", "atomically changed storage"),
    ("min(storage.tail.length(), 7)", "queried storage"),
    ("block.first.x", "read block"),
    ("block.rest[index].y", "read block"),
    ("imageLoad(target, ivec2(0)).x", "read target"),
    ("imageAtomicOr(target, ivec2(0), 1)", "atomically changed target"),
    ("imageSize(target).x", "queried target"),
    ("texelFetch(source, ivec2(0), 0).x", "read source"),
    ("textureLod(usampler2D(source, nearest), vec2(0), 0).x", "used source"),
    ("textureLod(usampler2D(source, nearest), vec2(1), 0).x", "used nearest"),
    ("relay(combined)", "used given"),
    ("texelFetch(texels, 0).x", "read texels"),
]
WRITES = """write t 0 data; write t 1 data:64; write t 2 view; write t 3 view; write t 4 nearest
write t 5 view/nearest; write t 6 texels"""


def every_kind(flags="", size=256):
    kinds = ("storage", "uniform", "image", "sampled", "sampler", "combined", "uniform_texel")
    bindings = " ".join(f"{number}:{kind}:1{flags}" for number, kind in enumerate(kinds))
    return f"""buffer out 256; buffer data {size} fill=7; view texels data range=64
    image picture width=7 height=1 fill=7; view view picture; sampler nearest
    setlayout S 0:storage; setlayout T {bindings}; layout L S T; set s S; set t T; write s 0 out
    pipeline P L {cases(KINDS, [each for each, _ in USES])}"""


def skip_on_drivers_that_follow_descriptors_on_the_host():
    if "LLVM 15" in device_name() or "SwiftShader" in device_name():
        pytest.skip("the driver itself crashes on a bad descriptor, before any shader runs")


def run_every_kind(before, binds, status, flags="", size=256, **settings):
    """The first submit has a launch that uses nothing, and the second one for each use."""
    script = f"""{every_kind(flags, size)}; {before}
    use P; {binds}; constants L 99 0; dispatch; submit
    use P; {binds}; {each_case(len(USES))}; submit; print out {len(USES)}"""
    result = checked(script, status, **settings)
    assert not [each for each in result.lines if each.endswith("launch 1")]
    return result


def test_good_descriptors_of_every_kind_are_clean():
    result = run_every_kind(WRITES, "bind L 0 s t", 0)
    assert printed(result, "out") == [[8] * len(USES)]


@unsafe
@pytest.mark.parametrize(
    ("before", "binds", "state"),
    [
        ("", "bind L 0 s t", UNWRITTEN),
        (f"{WRITES}; destroy texels data view picture nearest", "bind L 0 s t", DESTROYED),
        ("", "bind L 0 s", UNBOUND),
        (
            f"{WRITES}; layout M S T constants=8",
            "bind M 0 s t; bind L 0 s",
            DISTURBED,
        ),
    ],
    ids=["unwritten", "destroyed", "unbound", "disturbed"],
)
def test_a_bad_descriptor_is_reported_where_it_is_used_and_gives_zero(before, binds, state):
    skip_on_drivers_that_follow_descriptors_on_the_host()
    result = run_every_kind(
        before, binds, 1, size=LARGE if state == DESTROYED else 256, robust=int(state == DISTURBED)
    )
    assert printed(result, "out") == [[1] * len(USES)]
    # An invocation shows only its first finding.
    assert found(result) == bad({use for _, use in USES} - {"used nearest"}, state)
    assert "may be intended" not in result.stderr


@unsafe
def test_a_sampler_alone_may_be_bad():
    result = run_every_kind(WRITES.replace("write t 4 nearest", ""), "bind L 0 s t", 1, ":p")
    assert found(result) == bad(["used nearest"], UNWRITTEN)
    assert printed(result, "out") == [[1 if "nearest" in each else 8 for each, _ in USES]]


def test_null_descriptors_are_clean():
    writes = "; ".join(f"write t {binding} null" for binding in (0, 1, 2, 3, 6))
    writes += "; write t 4 nearest; write t 5 view/nearest"
    result = run_every_kind(writes, "bind L 0 s t", 0, extensions="null")
    assert printed(result, "out") == [[8 if "combined" in each else 1 for each, _ in USES]]


ARRAYS = """
layout(set = 1, binding = 0) buffer Storage { uint at[]; } buffers[];
layout(set = 2, binding = 0) uniform usampler2D pictures[];
layout(set = 3, binding = 0) uniform Uniform { uint at; } blocks[1000];"""
ELEMENTS = {
    "read buffers": "buffers[nonuniformEXT(index)].at[0]",
    "used pictures": "textureLod(pictures[nonuniformEXT(index)], vec2(0), 0).x",
    "read blocks": "blocks[index].at",
}


def bindless(count, written):
    """Each array has `count` descriptors, of which those in `written` are."""
    writes = (
        f"write a 0:{e} data; write b 0:{e} view/nearest; write c 0:{e} data" for e in written
    )
    return f"""buffer out 256; buffer data 256 fill=7; image picture fill=7; view view picture
    sampler nearest; setlayout S 0:storage; setlayout A 0:storage:1000:upv
    setlayout B 0:combined:1000:upv; setlayout C 0:uniform:1000:upv; layout L S A B C
    set s S; set a A count={count}; set b B count={count}; set c C count={count}; write s 0 out
    {"; ".join(writes)}; pipeline P L {cases(ARRAYS, ELEMENTS.values())}"""


def at_index(index):
    return f"use P; bind L 0 s a b c; {each_case(3, index)}; submit; print out 3"


@pytest.mark.parametrize("count", [8, 900])
def test_a_partly_bound_array_is_clean_where_it_is_bound(count):
    script = f"{bindless(count, [0, 1, 6])}; {at_index(1)}; {at_index(6)}"
    result = checked(script, 0, validate=False)
    assert printed(result, "out") == [[8] * 3] * 2


@unsafe
@pytest.mark.parametrize("count", [8, 900])
def test_an_element_that_is_past_the_count_or_bad(count):
    script = f"""{bindless(count, [2, 6])}; {at_index(count)}; {at_index(1 << 30)}
    {at_index(3)}; {at_index(7)}; write a 0:7 data; {at_index(7)}
    destroy data view picture; {at_index(6)}"""
    result = checked(script, 1)
    names = [each.split()[1] for each in ELEMENTS]
    past = "out of bounds: read {}[{}], but the length is {}"
    assert found(result) == sorted(
        [
            *(past.format(name, index, count) for name in names for index in (count, 1 << 30)),
            *bad([f"{use}[{index}]" for use in ELEMENTS for index in (3, 7)], UNWRITTEN),
            *bad([f"{use}[6]" for use in ELEMENTS], DESTROYED),
        ]
    )
    assert printed(result, "out") == [[1] * 3] * 4 + [[8, 1, 1], [1] * 3]


@pytest.mark.parametrize(("written", "status"), [([1], 0), ([], 125)], ids=["before", "after"])
def test_a_descriptor_may_be_written_while_its_submit_is_held_back(written, status):
    late = "" if written else "write a 0:1 data; write b 0:1 view/nearest; write c 0:1 data"
    script = f"""{bindless(8, [0, *written])}; use P; bind L 0 s a b c; {each_case(3, 1)}
    submit hold=1; {late}; release; print out 3"""
    result = checked(script, status, validate=False)
    assert printed(result, "out") == [[8] * 3]
    assert not found(result)


UNIFORMS = """
layout(binding = 1) uniform Single { uvec4 first, rest[3]; } single;
layout(binding = 2) uniform Several { uvec4 first, second; } several[2];"""
PAST_RANGE = "out of bounds: read {} up to byte {}, but the bound range has {}"


def uniforms(expressions, submits, kind="uniform", write="data:36"):
    return f"""buffer out 256; buffer data 256 fill=7; setlayout S 0:storage 1:{kind} 2:uniform:2
    layout L S; set s S; write s 0 out; write s 1 {write}; write s 2 data:32 data:16
    pipeline P L {cases(UNIFORMS, expressions)}; use P; bind L 0 s; {submits}; submit
    print out {len(expressions)}"""


WITHIN = ["single.first.x", "single.rest[index].x", "several[0].second.w", "several[1].first.w"]
BEYOND = ["single.rest[2].x", "single.rest[index].y", "several[1].second.x"]


def test_reads_within_a_range_that_is_shorter_than_its_block_are_clean():
    result = checked(uniforms(WITHIN, each_case(4, 1)), 0)
    assert printed(result, "out") == [[8] * 4]


@pytest.mark.parametrize(
    ("kind", "write", "card"),
    [
        ("uniform", "data:36", ()),
        ("inline:36", "7 " * 9, ()),
        pytest.param(
            "uniform",
            "data:36",
            ("discrete", "no-bar"),
            marks=pytest.mark.needs("imports_the_ring"),
        ),
    ],
    ids=["buffer", "inline", "card"],
)
def test_a_read_past_a_uniform_range(kind, write, card):
    script = uniforms(WITHIN + BEYOND, each_case(7, 1), kind, write)
    result = checked(script, 1, validate=True, env=faults(*card) if card else None)
    assert found(result) == [
        PAST_RANGE.format("several[1].second.x", 20, 16),
        PAST_RANGE.format("single.rest[1].y", 40, 36),
        PAST_RANGE.format("single.rest[2].x", 52, 36),
    ]
    assert printed(result, "out") == [[8] * 4 + [1] * 3]


@pytest.mark.parametrize("is_used", [False, True])
def test_robust_access_allows_a_uniform_read_that_is_discarded(is_used):
    script = uniforms(["mix(5u, single.rest[2].x, index == 1)"], each_case(1, int(is_used)))
    result = checked(script, int(is_used), robust=1)
    assert ("nothing uses the value" in result.stderr) != is_used
    assert printed(result, "out") == [[1 if is_used else 6]]


def test_each_launch_of_a_batch_has_its_own_entry():
    script = f"""buffer out 256; buffer data 256 fill=7; setlayout S 0:storage 1:uniform; layout L S
    set long S; set short S; write long 0 out; write long 1 data; write short 0 out
    write short 1 data:16; pipeline P L {cases(UNIFORMS, ["single.rest[0].x"])}
    begin inner secondary=1; use P; constants L 0 0
    bind L 0 long; dispatch; bind L 0 short; dispatch; end
    begin one; use P; constants L 0 0; bind L 0 long; dispatch; bind L 0 short; dispatch; end
    begin two; use P; constants L 0 0; bind L 0 long; dispatch; execute inner; end
    submit one two"""
    result = checked(script, 1, validate=True)
    assert [each.split()[-1] for each in result.lines] == ["2", "5"]


def test_a_table_that_takes_several_transfers():
    shader = cases("layout(binding = 1) buffer Many { uint at; } many[];", ["many[index].at"])
    script = f"""buffer out 256; buffer data 256 fill=7; setlayout S 0:storage 1:storage:200000:upv
    layout L S; set s S count=200000; write s 0 out; write s 1:199998 data; pipeline P L {shader}
    use P; bind L 0 s; constants L 0 199998; dispatch; submit; print out 1"""
    assert printed(checked(script, 0, validate=False), "out") == [[8]]


def test_a_replaced_shader_is_checked_too(tmp_path):
    source = "#version 460\n" + OUT + UNIFORMS + "void main() { o[0] = single.rest[2].x; }"
    (tmp_path / "new.comp").write_text(source)
    script = uniforms(["single.first.x"], each_case(1))
    result = checked(script, 1, "--replace", f"test.comp={tmp_path / 'new.comp'}")
    assert found(result) == [PAST_RANGE.format("single.rest[2].x", 52, 36)]


def draws(*passes):
    """Each draw is a pipeline and a set. `near` reads up to byte 20, and `far` up to byte 52."""
    vertex = glsl("", COVER, "cover.vert")
    near, far = (
        glsl(OUT + UNIFORMS, f"o[0] = single.rest[{index}].x;", f"read_{index}.frag")
        for index in (0, 2)
    )
    script = f"""buffer out 256; buffer data 256 fill=7; setlayout S 0:storage 1:uniform; layout L S
    pipeline near L {vertex} {near}; pipeline far L {vertex} {far}"""
    for size in (32, 48, 64):
        script += f"; set s{size} S; write s{size} 0 out; write s{size} 1 data:{size}"
    for each in passes:
        pairs = (draw.split(":") for draw in each.split())
        script += (
            "; pass; " + "".join(f"use {a}; bind L 0 s{b}; draw; " for a, b in pairs) + "endpass"
        )
    return f"{script}; submit"


def test_the_draws_of_a_pass_are_clean_if_each_shader_fits_all_its_own():
    checked(draws("near:32 far:64 near:48", "far:64"), 0, validate=False)


def test_a_read_that_fits_no_draw_of_its_pass_is_found():
    result = checked(draws("far:64", "near:64 far:32 far:48"), 1)
    assert found(result) == [PAST_RANGE.format("single.rest[2].x", 52, 48)]
    assert IN_DOUBT not in result.stderr


def test_a_read_that_fits_only_some_draws_of_its_pass_is_a_gap():
    result = checked(draws("far:32 far:64"), 125)
    assert IN_DOUBT in result.stderr
    assert not result.findings


def one_use(declarations, expression, layout, writes, **settings):
    """The run of a shader that uses binding 1, with an `index` of 1."""
    script = f"""buffer out 256; buffer data 256; buffer other 256; image picture; view view picture
    sampler nearest; setlayout S 0:storage {layout}; layout L S; set s S; write s 0 out; {writes}
    pipeline P L {glsl(OUT + declarations, f"o[0] = {expression};")}
    use P; bind L 0 s; constants L 0 1; dispatch; submit"""
    skip_on_drivers_that_follow_descriptors_on_the_host()
    return run_script(script, "--fail-on", "bounds", status=1, validate=False, **settings)[1]


@unsafe
@pytest.mark.parametrize("count", [4, 40])
def test_a_destroyed_element_names_its_buffer(count):
    declarations = "layout(binding = 1) buffer Data { uint word; } all[];"
    writes = "write s 1 data other; destroy other"
    (finding,) = one_use(declarations, "all[index].word", f"1:storage:{count}:p", writes).findings
    resource = finding.resource
    assert (resource.name, resource.element, resource.destroyed) == ("other", 1, True)


@unsafe
def test_a_bad_argument_has_the_binding_that_its_callers_pass():
    declarations = """layout(binding = 1) uniform usampler2D combined;
    uint look(usampler2D given) { return textureLod(given, vec2(0), 0).x; }
    uint relay(usampler2D given) { return look(given); }"""
    (finding,) = one_use(declarations, "relay(combined)", "1:combined", "").findings
    assert finding.message.endswith(f"used given, but {UNWRITTEN} (set 0, binding 1)")


def test_an_access_past_a_short_range_shows_its_index():
    declarations = "layout(binding = 1) buffer Data { uint at[64]; };"
    (finding,) = one_use(declarations, "at[index + 20]", "1:storage", "write s 1 data:16").findings
    assert finding.message.startswith(PAST_RANGE.format("at[21]", 88, 16))


def test_a_misaligned_address_names_its_buffer():
    declarations = """layout(buffer_reference) buffer Far { uvec4 quad; };
    layout(push_constant) uniform Constants { Far far; };"""
    script = f"""buffer data 256; setlayout S 0:storage; layout L S
    pipeline P L {glsl(declarations, "far.quad = uvec4(1);")}
    use P; constants L &data+4; dispatch; submit"""
    _, trace = run_script(script, "--fail-on", "bounds", status=1)
    assert [(e.resource.name, e.resource.byte) for e in trace.findings] == [("data", 4)]
