"""--check hazards: commands that share memory, with and without something that orders them."""

import json
from pathlib import Path

import pytest
from descriptor_scripts import COVER, glsl, run_script, scripted
from ordering_scripts import (
    ALL,
    ARGUMENTS,
    BOTTOM,
    COMPUTE,
    COPY_READ,
    COPY_WRITE,
    COUNT,
    FRAGMENT,
    INDIRECT,
    KERNELS,
    LOAD,
    SAMPLED_READ,
    STORAGE_READ,
    STORAGE_WRITE,
    STORE,
    TOP,
    TRANSFER,
    UNIFORM,
    VERTEX,
    WRITE,
    barrier,
    launch,
    pipeline,
    prelude,
)
from running import cli, faults

import gpusonde

pytestmark = pytest.mark.filterwarnings("ignore:gpusonde")
RAW, WAR, WAW = "read after write", "write after read", "write after write"
TO_COPY = barrier(target=TRANSFER, seen=COPY_READ | COPY_WRITE)
FROM_COPY = barrier(TRANSFER, COPY_WRITE)
UPLOAD, DOWNLOAD = "transfer other data 32", "transfer data other 32"


def script_of(*steps):
    return "; ".join([prelude(), *steps, "send; await"])


def run(*steps, status=None, options=(), **settings):
    script = script_of(*steps)
    settings.setdefault("validate", not status)
    return run_script(script, "--fail-on", "hazards", *options, status=status or 0, **settings)


def hazards(*steps, **settings):
    _, trace = run(*steps, status=1, **settings)
    return [each.hazard for own in trace.findings for each in own.occurrences]


def in_turn(cases, before="", **settings):
    """Waits for the device after each case, and gives the hazards of each, by its name.

    A kernel reports each pair of lines once, so each case has shaders of its own.
    """
    steps = [before]
    for number, case in enumerate(cases.values()):
        text = "; ".join(case)
        for kernel in KERNELS:
            text = text.replace(f"use {kernel};", f"use {kernel}_{number};")
        steps += [pipeline(e, f"{e}_{number}") for e in KERNELS if f"use {e}_" in text]
        steps.append(f"{text}; send; await")
    result, trace = run(*steps, status=1, **settings)
    assert "incomplete" not in result.stderr
    found = {name: [] for name in cases}
    for hazard in (each.hazard for own in trace.findings for each in own.occurrences):
        kernel = hazard.later.kernel or hazard.earlier.kernel
        found[list(cases)[int(kernel.rpartition("_")[2])]].append(hazard)
    return found


def judged(cases, **settings):
    """Each case is its steps, and then what the kind and the nearest barrier's faults must be."""
    found = in_turn({name: steps for name, (steps, *_) in cases.items()}, **settings)
    outcomes = {
        name: [part for e in own for part in (e.kind, *(e.barrier.faults if e.barrier else ()))]
        for name, own in found.items()
    }
    assert outcomes == {name: expected for name, (_, *expected) in cases.items()}


def test_a_missing_barrier_is_told_in_full():
    result, trace = run(STORE, launch("load", first=4), status=1)
    (finding,) = trace.findings
    lines = [each.partition("; recorded at ")[0] for each in finding.details]
    assert finding.headline == (
        "load.comp:1: error: read after write: store.comp:1 wrote data[...], then load.comp:1 read "
        "data[...], and nothing orders them (set 0, binding 0) [hazards]"
    )
    assert lines[:2] == [
        "first: store, launch 1, wrote data[...] at store.comp:1",
        "then: load, launch 2, read data[...] at load.comp:1",
    ]
    assert lines[2].startswith('both touch bytes 16 to 32 of buffer "data", made at descriptors.c:')
    assert lines[3:] == [
        "no barrier for that memory lies between them",
        "fix: a barrier between them for all that they share, with srcStageMask COMPUTE_SHADER, "
        "srcAccessMask SHADER_WRITE, dstStageMask COMPUTE_SHADER, dstAccessMask SHADER_READ",
        "1 time in all",
    ]
    for party in (finding.hazard.earlier, finding.hazard.later):
        assert party.recorded_at[0].startswith("descriptors.c:")
    assert (finding.kernel, finding.launch, finding.invocation) == ("load", 2, None)
    assert str(finding) in result.stderr
    assert str(finding) in cli("findings", "trace").stdout
    assert cli("report", "trace", "-o", "page.html").status == 0
    assert "no barrier for that memory lies between them" in Path("page.html").read_text()
    record = json.loads(cli("findings", "trace", "--format", "jsonl").lines[0])
    assert record["hazard"]["earlier"]["launch"] == 1
    (sarif,) = json.loads(cli("findings", "trace", "--format", "sarif").stdout)["runs"]
    assert "no barrier for that memory lies between them" in sarif["results"][0]["message"]["text"]


def test_the_correct_twin_is_clean_within_its_scope():
    result, _ = run(STORE, barrier(), LOAD)
    assert "the host's accesses" in result.stderr


def test_barriers_in_one_command_buffer():
    source, target = "its srcStageMask lacks ", "its dstStageMask lacks "
    executes, unseen = barrier(made=0, seen=0), "its dstAccessMask lacks SHADER_READ"
    judged(
        {
            "write, read": ([STORE, LOAD], RAW),
            "read, write": ([LOAD, STORE], WAR),
            "write, write": ([STORE, STORE], WAW),
            "read, read": ([LOAD, LOAD],),
            "atomics": ([COUNT, COUNT],),
            "atomic, read": ([COUNT, LOAD], RAW),
            "write, atomic": ([STORE, COUNT], WAW),
            "an atomic reads": ([STORE, barrier(seen=WRITE), COUNT], WAW, unseen),
            "and comes after a read": ([LOAD, executes, COUNT],),
            "execution orders a read": ([LOAD, executes, STORE],),
            "but no write": (
                [STORE, executes, LOAD],
                *(
                    RAW,
                    "its srcAccessMask lacks SHADER_WRITE",
                    "its dstAccessMask lacks SHADER_READ",
                ),
            ),
            "not visible": (
                [STORE, barrier(seen=UNIFORM), LOAD],
                RAW,
                "its dstAccessMask lacks SHADER_READ",
            ),
            "available is enough": ([STORE, barrier(seen=0), STORE],),
            "wrong source": (
                [LOAD, barrier(TRANSFER, 0, seen=0), STORE],
                WAR,
                source + "COMPUTE_SHADER",
            ),
            "top": ([LOAD, barrier(TOP, 0, seen=0), STORE], WAR, source + "COMPUTE_SHADER"),
            "bottom": (
                [LOAD, barrier(made=0, target=BOTTOM, seen=0), STORE],
                WAR,
                target + "COMPUTE_SHADER",
            ),
            "bottom to top": ([LOAD, barrier(BOTTOM, 0, TOP, 0), STORE],),
            "a later stage": ([LOAD, barrier(made=0, target=INDIRECT, seen=0), STORE],),
            "all commands": ([STORE, barrier(ALL, WRITE, ALL), LOAD],),
            "chain": ([STORE, barrier(target=TRANSFER, seen=0), barrier(TRANSFER, 0), LOAD],),
            "broken chain": (
                [STORE, barrier(TRANSFER, 0), barrier(target=TRANSFER, seen=0), LOAD],
                *(RAW, target + "COMPUTE_SHADER", "its dstAccessMask lacks SHADER_READ"),
            ),
            "too early": ([barrier(), STORE, LOAD], RAW),
        }
    )


def test_only_what_is_touched_counts():
    judged(
        {
            "halves": ([STORE, launch("store", 8), launch("load", 16)],),
            "interleaved": ([launch("store", 0, 2), launch("load", 1, 4), launch("store", 3, 4)],),
            "one word in common": ([launch("store", 0, 7), launch("load", 3, 5)], RAW),
            "no workgroups": ([STORE + "; dispatch 0 barrier=0"],),
            "beside a copy": ([launch("store", 8), UPLOAD],),
        }
    )


def test_barriers_for_single_buffers():
    halves = barrier(on="data:16"), barrier(on="data+16:16")
    judged(
        {
            "whole": ([STORE, barrier(on="data"), LOAD],),
            "what is touched": ([STORE, barrier(on="data:32"), LOAD],),
            "in halves": ([STORE, *halves, LOAD],),
            "one half": ([STORE, halves[0], LOAD], RAW, "it is only for bytes 0 to 16"),
            "another": ([STORE, barrier(on="other"), LOAD], RAW),
            "another orders execution": ([LOAD, barrier(on="other"), STORE],),
            "through an alias": ([STORE, barrier(on="alias"), LOAD],),
            "then global": ([STORE, barrier(seen=0, on="data"), barrier(made=0), LOAD],),
            "global first": ([STORE, barrier(seen=0), barrier(made=0, on="data"), LOAD],),
            "two in a chain": (
                [
                    STORE,
                    barrier(target=TRANSFER, seen=0, on="data"),
                    barrier(TRANSFER, 0, on="data"),
                    LOAD,
                ],
            ),
            "visible first": (
                [STORE, barrier(made=0, on="data"), barrier(seen=0, on="data"), LOAD],
                *(RAW, "its dstAccessMask lacks SHADER_READ"),
            ),
        },
        before="buffer alias 512 in=heap",
    )


def test_the_finer_masks_of_synchronization2():
    def finer(seen):
        return [STORE, barrier(made=STORAGE_WRITE, seen=seen, two=1, on="data"), LOAD]

    lacks = "its dstAccessMask lacks SHADER_READ"
    judged({"storage": (finer(STORAGE_READ),), "sampled": (finer(SAMPLED_READ), RAW, lacks)})


def test_transfers_and_indirect_arguments():
    indirect = "use count; bind L 0 s; constants L 64 1; indirect data"
    lacks = "its dstStageMask lacks TRANSFER", "its dstAccessMask lacks TRANSFER_READ"
    judged(
        {
            "upload": ([UPLOAD, LOAD], RAW),
            "upload, ordered": ([UPLOAD, FROM_COPY, LOAD],),
            "download": ([STORE, barrier(), DOWNLOAD], RAW, *lacks),
            "download, ordered": ([STORE, TO_COPY, DOWNLOAD],),
            "fill": ([LOAD, "clear data:4"], WAR),
            "fill elsewhere": ([LOAD, "clear data+32"],),
            "arguments": (
                [STORE, barrier(), indirect],
                *(RAW, "its dstStageMask lacks DRAW_INDIRECT"),
                "its dstAccessMask lacks INDIRECT_COMMAND_READ",
            ),
            "arguments, ordered": ([STORE, barrier(target=INDIRECT, seen=ARGUMENTS), indirect],),
        }
    )


def test_two_transfers_are_found_where_they_were_recorded():
    steps = "clear data:64; transfer data+60 other 16", launch("store", 99)
    _, trace = run(*steps, status=1)
    (finding,) = trace.findings
    assert finding.location.startswith("ordering_verbs.h:")
    assert finding.message.startswith(
        f'{RAW}: vkCmdFillBuffer wrote buffer "data", then vkCmdCopyBuffer read buffer "data"'
    )
    assert (finding.hazard.memory.start, finding.hazard.memory.end) == (60, 64)
    cli("check", "--write-suppressions", "known.toml", "--", *scripted(script_of(*steps)))
    run(*steps, options=("--suppress", "known.toml"), validate=False)
    assert cli("report", "trace", "-o", "page.html").status == 0


def test_each_pair_of_commands_is_a_finding_and_has_its_own_suppression():
    known = UPLOAD, COUNT
    cli("check", "--write-suppressions", "known.toml", "--", *scripted(script_of(*known)))
    assert (
        'hazard = "write after write: vkCmdCopyBuffer, then count, on data"'
        in Path("known.toml").read_text()
    )
    _, trace = run(*known, "send", DOWNLOAD.replace("other", "other+64"), status=1)
    assert [each.hazard.kind for each in trace.findings] == [WAW, RAW]
    assert trace.findings[1].hazard.lines[-1].endswith("or wait for submit 1 before the other")
    (new,) = gpusonde.open("trace", suppress="known.toml").findings
    assert new.hazard.later.command == "vkCmdCopyBuffer"


def test_events():
    early = "its event is not set after the first of the two"
    judged(
        {
            "between": ([STORE, f"setevent a {COMPUTE}", barrier(event="a"), LOAD],),
            "too early": ([f"setevent b {COMPUTE}", STORE, barrier(event="b"), LOAD], RAW, early),
            "never reset": ([STORE, f"setevent a {COMPUTE}", barrier(event="a"), LOAD], RAW, early),
            "reset": (
                [
                    f"setevent a {COMPUTE} reset=1",
                    barrier(ALL, 0, ALL, 0),
                    STORE,
                    f"setevent a {COMPUTE}",
                    barrier(event="a"),
                    LOAD,
                ],
            ),
            "another submit": ([STORE, f"setevent c {COMPUTE}; send", barrier(event="c"), LOAD],),
        },
        before="event a; event b; event c",
    )


def test_submits_to_one_queue():
    late = "its stage mask lacks COMPUTE_SHADER"
    judged(
        {
            "submission order": ([STORE, "send", LOAD], RAW),
            "a read first": ([LOAD, "send", STORE], WAR),
            "a barrier before": ([STORE, barrier(), "send", LOAD],),
            "a barrier after": ([STORE, "send", barrier(), LOAD],),
            "a barrier alone": ([STORE, "send", barrier(), "send", LOAD],),
            "interleaved": ([launch("store", 0, 2), "send", launch("store", 1, 2)],),
            "idle": ([STORE, "send; await", LOAD],),
            "fence": ([STORE, "send fence=f; await f", LOAD],),
            "a later fence": ([STORE, "send; send fence=g; await g", LOAD],),
            "an earlier fence": (["send fence=h", STORE, "send; await h", LOAD], RAW),
            "binary": ([STORE, "send signal=b", LOAD, "send wait=b"],),
            "wrong stage": (
                [STORE, "send signal=b", LOAD, f"send wait=b stages={TRANSFER}"],
                RAW,
                late,
            ),
            "signalled early": (
                [STORE, f"send signal=b after={TRANSFER}", LOAD, "send wait=b"],
                RAW,
            ),
            "timeline": ([STORE, "send signal=t:2", LOAD, "send wait=t:1"],),
            "an older value": ([STORE, "send signal=t:3", LOAD, "send wait=t:2"], RAW),
            "on the host": ([STORE, "send signal=t:4; await t:4", LOAD],),
            "held back": ([STORE, "send", LOAD, "send wait=t:5; raise t:5"], RAW),
            "held until the end": (
                [STORE, "send fence=k", LOAD, "send wait=t:6; await k; raise t:6"],
            ),
            "secondary": (["begin inner secondary=1", STORE, "end; execute inner", LOAD], RAW),
        },
        before="fence f; fence g; fence h; fence k; semaphore b; semaphore t timeline=1",
    )


@pytest.mark.needs("imports_the_ring")
def test_two_queues():
    found = in_turn(
        {
            "nothing": ["queue 0", STORE, barrier(), "send; queue 1", barrier(), LOAD],
            "semaphore": ["queue 0", STORE, "send signal=b; queue 1", LOAD, "send wait=b"],
            "relayed": ["queue 0", STORE, "send signal=b; queue 1; send wait=b", LOAD],
        },
        before="semaphore b",
        family=1,
        env=faults("two-families", "own-queues"),
    )
    ((hazard,), *others) = found.values()
    assert others == [[], []]
    assert (
        hazard.lines[-1]
        == "fix: signal a semaphore after the first, and wait for it at COMPUTE_SHADER"
    )


def test_aliased_buffers():
    aliased = "buffer alias 512 in=heap at=256; set t S; write t 0 alias results"
    run(aliased, STORE, launch("load", bound="t"))
    (hazard,) = hazards(aliased, launch("store", 64), launch("load", bound="t"))
    memory = hazard.memory
    assert (memory.resource.name, memory.alias.name, memory.start, memory.end) == (
        "alias",
        "data",
        0,
        32,
    )


def test_a_shader_with_many_accesses_in_a_row():
    head = "layout(binding = 0) buffer Data { uint data[]; };"
    body = "\n".join(f"data[gl_WorkGroupID.x + {2 * n + 1}] = 1;" for n in range(100))
    steps = f"pipeline many L {glsl(head, body)}", launch("many")
    run(*steps, launch("load", 0, 2), validate=False)
    (hazard,) = hazards(*steps, launch("load", 75, 0))
    assert (hazard.earlier.location, hazard.memory.start) == ("test.comp:38", 300)


def test_neighbouring_bytes():
    head = """#extension GL_EXT_shader_8bit_storage : require
    #extension GL_EXT_shader_explicit_arithmetic_types : require
    layout(binding = 0) buffer Data { uint8_t data[]; };
    layout(push_constant) uniform Constants { uint first, stride; };"""
    code = glsl(head, "data[first + stride * gl_GlobalInvocationID.x] = uint8_t(1);", size=8)
    steps = f"pipeline bytes L {code}", launch("bytes", 0, 2)
    run(*steps, launch("bytes", 1, 2), validate=False)
    (hazard,) = hazards(*steps, launch("bytes", 14, 1))
    assert (hazard.memory.start, hazard.memory.count) == (14, 1)


def test_device_addresses():
    head = """layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint at[]; };
    layout(push_constant) uniform Constants { Words words; };"""
    pipeline = f"pipeline far L {glsl(head, 'words.at[gl_GlobalInvocationID.x] = 2;', size=4)}"
    run(pipeline, LOAD, "use far; constants L &data+32; dispatch barrier=0")
    (hazard,) = hazards(pipeline, LOAD, "use far; constants L &data+28; dispatch barrier=0")
    assert (hazard.kind, hazard.memory.start, hazard.memory.end) == (WAR, 28, 32)


def image_steps():
    head = """layout(binding = 0, r32ui) uniform uimage2D picture;
    layout(binding = 1) uniform usampler2D sampled;
    layout(binding = 2) buffer Results { uint results[]; };
    layout(push_constant) uniform Constants { int row; };
    #define X gl_LocalInvocationIndex"""
    bodies = {
        "paint": "imageStore(picture, ivec2(X, row + gl_WorkGroupID.x), uvec4(1));",
        "look": "atomicAdd(results[0], imageLoad(picture, ivec2(X, row)).x);",
        "sampling": "atomicAdd(results[0], textureLod(sampled, vec2(0), 0).x);",
    }
    made = [f"pipeline {name} M {glsl(head, e, f'{name}.comp', 4)}" for name, e in bodies.items()]
    return f"""image picture; view view picture; sampler nearest
    setlayout T 0:image 1:combined 2:storage; layout M T; set t T; write t 0 view
    write t 1 view/nearest; write t 2 results; {"; ".join(made)}"""


def on_image(kernel, row=0, rows=1):
    return f"use {kernel}; bind M 0 t; constants M {row}; dispatch {rows} barrier=0"


def test_images_are_judged_by_their_texels():
    beside = "transfer other picture y=2 height=2"
    ordered = on_image("paint"), barrier(on="picture"), on_image("look")
    discarded = barrier(made=0, on="picture", discard=1), on_image("paint")
    run(image_steps(), *ordered, on_image("paint", 1), *discarded, validate=False)
    run(image_steps(), on_image("paint"), on_image("look", 1), beside, validate=False)
    (hazard,) = hazards(
        image_steps(), on_image("paint", 2), "transfer picture other x=1 y=1 width=2 height=2"
    )
    assert str(hazard.memory).startswith('both touch 2 texels, from (1, 2), of image "picture"')


def test_sampling_is_certain_only_if_all_was_written():
    (hazard,) = hazards(image_steps(), on_image("paint", rows=4), on_image("sampling"))
    assert (hazard.kind, hazard.memory.count) == (RAW, 16)
    result, trace = run(image_steps(), on_image("paint"), on_image("sampling"), status=125)
    assert "nothing orders a write at paint.comp:1 and a read at sampling.comp:1" in result.stderr
    assert not trace.findings


def test_an_image_that_a_function_does_not_sample():
    head = """layout(binding = 1) uniform usampler2D sampled;
    layout(binding = 2) buffer Results { uint results[]; };
    layout(push_constant) uniform Constants { int wanted; };
    uint look(usampler2D given) {
        if (wanted == 0) return 0;
        return textureLod(given, vec2(0), 0).x;
    }"""
    steps = (
        image_steps(),
        f"pipeline maybe M {glsl(head, 'results[0] = look(sampled);')}",
        on_image("paint", rows=4),
    )
    run(*steps, on_image("maybe", 0), validate=False)
    assert len(hazards(*steps, on_image("maybe", 1))) == 1


def test_launches_with_one_number_on_the_device_give_no_false_alarm():
    nested = f"begin inner secondary=1; {STORE}; {launch('load', 16)}; {barrier()}; {LOAD}; end"
    result, trace = run(
        nested, "begin outer secondary=1; execute inner; end; execute outer", status=125
    )
    assert "whose ranges overlap" in result.stderr
    assert not trace.findings


def test_draws():
    head = "layout(binding = 0) buffer Data { uint data[]; };"
    vertex = glsl(head, f"{COVER} gl_Position.z = float(data[0] > 9);", "corner.vert")
    fragment = glsl("", "", "empty.frag")
    draw = f"pipeline draw L {vertex} {fragment}", "pass; use draw; bind L 0 s; draw; draw; endpass"
    run(draw[0], STORE, barrier(target=VERTEX), draw[1])
    (hazard,) = hazards(draw[0], STORE, barrier(target=FRAGMENT), draw[1])
    assert (hazard.later.stage, hazard.barrier.faults) == (
        "vertex",
        ("its dstStageMask lacks VERTEX_SHADER",),
    )


def test_a_command_buffer_that_is_submitted_again_counts_each_time():
    _, trace = run(f"begin again; {STORE}; {LOAD}; end; repeat 5; submit again; done", status=1)
    assert [(each.count, each.launch) for each in trace.findings] == [(5, 2)]


def test_many_launches_that_share_a_range():
    steps = "use store; bind L 0 s; repeat 32; constants L i 32; dispatch barrier=0; done"
    run(steps, validate=False)
    (hazard,) = hazards(steps, launch("load", 5, 32))
    assert (hazard.earlier.launch, hazard.later.launch) == (6, 33)


def test_filters_keep_a_hazard_if_they_keep_either_launch():
    steps = STORE, LOAD, barrier(), COUNT
    assert len(hazards(*steps, options=("--launch", "1"))) == 1
    run(*steps, options=("--launch", "3"), validate=False)


def test_the_api_and_a_capture_find_it():
    command = scripted(f"{prelude()}; {STORE}; {LOAD}; submit")
    (finding,) = gpusonde.run(command, check="hazards").findings
    assert finding.hazard.kind == RAW
