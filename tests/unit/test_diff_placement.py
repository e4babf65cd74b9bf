"""Where `diff` draws the line between a wrong binding and another placement."""

import struct
from itertools import pairwise

import numpy as np
import pytest
from written_runs import Launch, reading, write_run, writing

import gpusonde
from gpusonde.analysis.comparison.bindings import spool, window
from gpusonde.events.bindings import PUSHED, WHOLE_ARRAY, Kind, State
from gpusonde.spirv.source.push_member import ADDRESS, PushMember


def compared(first, second, *, other=None, rtol=0, **settings):
    write_run("a", first, **settings)
    write_run("b", second, **settings | (other or {}))
    return gpusonde.diff("a", "b", rtol=rtol)


def named(result, role):
    """The reason and the first run's launch of each record in that role."""
    return [(e["reason"], e["a"]["launch"]) for e in result.records if e.get("role") == role]


def chain(*offsets, **settings):
    """Each launch reads at one offset, and writes at the next."""
    return [
        Launch([reading(source), writing(result)], **settings)
        for source, result in pairwise(offsets)
    ]


def single(*bindings, **settings):
    return [Launch(list(bindings), **settings)]


def image(**columns):
    return writing(0, 0, kind=Kind.STORAGE_IMAGE, **columns)


def array(elements, **columns):
    """A launch that reads a large array, in which these elements have changed."""
    row = reading(
        0, 0, resource=0, block=0, element=WHOLE_ARRAY, descriptors=99, array=1, **columns
    )
    return Launch([row, writing(resource=9, block=9)], elements=list(elements.items()))


def two_outputs(source, first, second, submit=1):
    """No launch reads either."""
    return [
        Launch([reading(source), writing(first)]),
        Launch([reading(source), writing(second)], submit=submit),
    ]


def named_buffer(number):
    return {"resource": number, "block": number, "name": f"buffer {number}"}


def through(*numbers):
    """Each launch reads one named buffer, and writes the next."""
    return [
        Launch([reading(**named_buffer(source)), writing(**named_buffer(result))])
        for source, result in pairwise(numbers)
    ]


UNIFORMS = {"kind": Kind.UNIFORM_BUFFER, "resource": 2, "block": 2}
WRONG = {
    "an output moved alone": (chain(0, 1024), chain(0, 2048), ("offset", 1)),
    "the last output moved alone": (chain(0, 256, 512), chain(0, 256, 768), ("offset", 2)),
    "a ring of uniforms is no allocator of outputs": (
        single(reading(0, **UNIFORMS), writing(0)),
        single(reading(256, **UNIFORMS), writing(256)),
        ("offset", 1),
    ),
    "work in place vouches for nothing": (
        single(writing(0, reads=True)) * 2,
        single(writing(256, reads=True)) * 2,
        ("offset", 1),
    ),
    "an output moved within what a later launch reads": (
        single(writing(0)) + single(reading(0, 4096), writing(8192)),
        single(writing(256)) + single(reading(0, 4096), writing(8192)),
        ("offset", 1),
    ),
    "a short range": (single(writing(0, 256)), single(writing(0, 64)), ("range", 1)),
    "a short range under another allocator": (
        chain(0, 256),
        single(reading(512), writing(1024, 64)),
        ("range", 1),
    ),
    "another range, and stores that may be anywhere": (
        single(writing(0, 4096), is_scattered=True),
        single(writing(0, 2048), is_scattered=True),
        ("range", 1),
    ),
    "a level": (single(image()), single(image(level=1)), ("view", 1)),
    "a layer": (single(image()), single(image(layer=2)), ("view", 1)),
    "unwritten": (
        single(reading(), writing(256)),
        single(reading(0, 0, state=State.UNWRITTEN, resource=0, block=0), writing(256)),
        ("state", 1),
    ),
    "an output runs into its input": (chain(0, 256), chain(1024, 1152), ("overlap", 1)),
    "an input begins within the output": (chain(0, 256), chain(1152, 1024), ("overlap", 1)),
    "two buffers alias": (
        single(writing(), writing(resource=2, block_offset=256)),
        single(writing(), writing(resource=2, block_offset=128)),
        ("overlap", 1),
    ),
    "an output begins within an unread one": (
        two_outputs(0, 256, 512),
        two_outputs(1024, 2048, 2176),
        ("overwrite", 2),
    ),
    "two outputs share a buffer": (
        single(writing()) + single(writing(resource=2, block=2)),
        single(writing()) + single(writing()),
        ("overwrite", 2),
    ),
    "an output is in a buffer of another name": (
        single(reading(name="source"), writing(**named_buffer(2)), reading(**named_buffer(3))),
        single(reading(name="source"), writing(**named_buffer(3)), reading(**named_buffer(3))),
        ("buffer", 1),
    ),
    "an output is in its input's buffer": (
        single(reading(), writing(resource=2, block=2)),
        single(reading(), writing()),
        ("buffer", 1),
    ),
    "a reader misses its output": (
        chain(0, 256, 512),
        chain(0, 256) + chain(1024, 512),
        ("source", 2),
    ),
    "an element of a large array is unwritten": (
        [array({3: reading(), 5: reading()})],
        [array({3: reading()})],
        ("state", 1),
    ),
    "an element changes its level later": (
        [array({3: reading()}), array({})],
        [array({3: reading()}), array({3: reading(level=1)})],
        ("view", 2),
    ),
}


@pytest.mark.parametrize("case", WRONG)
def test_a_wrong_binding_is_a_difference_and_its_cause(case):
    first, second, expected = WRONG[case]
    for result in (compared(first, second), gpusonde.diff("b", "a")):
        assert result.state == "different", result.text
        assert named(result, "difference")[0] == expected
        assert f"The cause is at launch {expected[1]}, step1: " in result.text
        assert "Only the placement" not in result.text
    assert gpusonde.diff("b", "b").state == "same"


# With the outputs that are named since no launch reads them.
RIGHT = {
    "all moved": (chain(0, 256, 512), chain(2048, 1024, 0), [("offset", 2)]),
    "an intermediate moved": (chain(0, 256, 512), chain(0, 1024, 512), []),
    "only an input moved": (chain(0, 256), chain(512, 256), []),
    "buffers lie elsewhere in their block": (
        single(reading(), writing(resource=2, block_offset=256)),
        single(reading(block_offset=512), writing(resource=2)),
        [],
    ),
    "the result reuses dead memory": (
        chain(0, 256, 512, 768),
        chain(0, 256, 512, 256),
        [("offset", 3)],
    ),
    "an upload reuses dead memory": (
        chain(0, 256, 512) + chain(768, 1024),
        chain(0, 256, 512) + chain(256, 1024),
        [],
    ),
    "an upload reuses what the host has read": (
        chain(0, 256) + chain(512, 768, submit=2),
        chain(0, 256) + chain(256, 768, submit=2),
        [],
    ),
    "an output that is not needed is reused": (
        two_outputs(0, 256, 512),
        two_outputs(1024, 256, 256),
        [("overwrite", 2)],
    ),
    "the host has time to read before an overwrite": (
        two_outputs(0, 256, 512, submit=2),
        two_outputs(1024, 256, 384, submit=2),
        [("offset", 2)],
    ),
    "a copy fills the place of an output that is not needed": (
        chain(0, 256) + chain(256, 512),
        chain(1024, 256) + chain(768, 512),
        [("source", 2)],
    ),
    "work in place": (chain(0, 256, 512), chain(0, 1024, 1024), [("offset", 2)]),
    "a longer range that holds all stores": (single(writing()), single(writing(0, 4096)), []),
    "ranges to the end of the buffer": (
        single(reading(0, 4096), writing(256, 3840), is_scattered=True),
        single(reading(1024, 3072), writing(512, 3584), is_scattered=True),
        [("offset", 1)],
    ),
    "a pool gives other buffers": (
        [
            Launch([reading(resource=n, block=n), writing(resource=n + 1, block=n + 1)])
            for n in (1, 2)
        ],
        [
            Launch([reading(resource=n, block=n), writing(resource=3 - n, block=3 - n)])
            for n in (1, 2)
        ],
        [],
    ),
    "a pool gives named buffers in another order": (
        through(1, 2, 3),
        through(1, 3, 2),
        [("buffer", 2)],
    ),
    "a name has a counter": (through(1, 2), through(1, 3), [("buffer", 1)]),
    "a large array has other elements": (
        [array({3: reading(), 5: reading(level=1)})],
        [array({7: reading(), 2: reading(level=1)})],
        [],
    ),
}


@pytest.mark.parametrize("case", RIGHT)
def test_another_placement_is_the_same_and_is_said(case):
    first, second, unconfirmed = RIGHT[case]
    for result in (compared(first, second), gpusonde.diff("b", "a")):
        assert result.state == "same", result.text
        assert "Only the placement differs" in result.text
        assert result.records[0]["placed_otherwise"] > 0
        assert named(result, "placement") == unconfirmed


def test_the_numbers_of_resources_and_blocks_do_not_matter():
    first, second = (
        single(reading(resource=n, block=n + 1), writing(resource=n + 1, block=n)) for n in (1, 5)
    )
    result = compared(first, second)
    assert result.state == "same" and "placement" not in result.text


def changed(run):
    """Its last launch stores other values."""
    run[-1].value = 1
    return run


@pytest.mark.parametrize(
    ("second", "words"),
    [
        (
            chain(0, 1024) + chain(256, 512),
            "likely cause is at launch 2, step1: set 0, binding 0 does",
        ),
        (
            chain(0, 256) + chain(0, 512),
            "likely cause is at launch 2, step1: set 0, binding 0 does",
        ),
        (chain(0, 256) + single(reading(256, 64), writing(512)), "binding 0 has another range"),
        (single(reading(), writing(256, 64)) + chain(256, 512), "likely cause is at launch 1"),
        (chain(1024, 2048, 3072), None),
        (chain(0, 256, 512), None),
    ],
)
def test_a_binding_is_named_as_the_cause_of_other_values_only_if_it_can_be(second, words):
    result = compared(chain(0, 256, 512), changed(second))
    assert "first differ at launch 2" in result.text
    assert sum(each.get("is_cause", 0) for each in result.records) == bool(words), result.text
    assert (words or "") in result.text


def test_an_input_of_the_host_at_another_offset_is_the_cause_of_other_values():
    result = compared(chain(0, 1024), changed(chain(256, 1024)))
    assert named(result, "suspect") == [("offset", 1)] and "The likely cause" in result.text


def test_what_is_bound_after_the_first_other_values_is_no_cause():
    result = compared(chain(0, 256) * 2, changed(chain(0, 256)) + chain(0, 512))
    assert "cause" not in result.text and not named(result, "difference")


MEMBERS = (
    PushMember("count", 0, "uint32", 1, 4, True),
    PushMember("scale", 4, "float32", 1, 4, True),
    PushMember("unused", 8, "uint32", 1, 4, False),
    PushMember("pointer", 16, ADDRESS, 1, 8, True),
    PushMember("pair", 24, "uint32", 2, 8, True),
    PushMember("wide", 32, "uint64", 1, 8, True),
)


def pushing(count=1, scale=1.0, unused=0, padding=0, pointer=0, pair=0, wide=0, **settings):
    """`pair` holds the address of a buffer."""
    data = struct.pack("<IfIIQQQ", count, scale, unused, padding, pointer, pair, wide)
    address = writing(set=PUSHED, binding=24, kind=Kind.ADDRESS, reads=True, resource=2, block=2)
    return single(writing(), address, constants=data, **settings)


@pytest.mark.parametrize(
    ("values", "rtol", "words"),
    [
        ({"count": 2}, 1, "push constant count is 1 in a and 2 in b"),
        ({"scale": 1.0001}, 0, "push constant scale is 1.0 in a and 1.0001 in b"),
        ({"scale": 1.5}, 1e-3, "push constant scale is 1.0 in a and 1.5 in b"),
        ({"wide": 1 << 40}, 0, f"push constant wide is 0 in a and {1 << 40} in b"),
    ],
)
def test_a_push_constant_that_the_shader_uses_differs(values, rtol, words):
    result = compared(pushing(), pushing(**values), members=MEMBERS, rtol=rtol)
    assert result.state == "different" and words in result.text
    (record,) = (each for each in result.records if each["record"] == "push_constant")
    assert [record["b"]["member"]] == list(values) and record["is_cause"]


def test_padding_unused_members_addresses_and_rounding_do_not():
    second = pushing(scale=1.0001, unused=1, padding=2, pointer=3, pair=4, wide=2 << 40)
    result = compared(pushing(wide=1 << 40), second, members=MEMBERS, rtol=1e-3)
    assert result.state == "same", result.text
    assert "The push constants of 1 launch passed only by --rtol" in result.text
    assert result.not_compared == [
        "64-bit push constants of 1 launch that look like device addresses"
    ]


def test_members_that_an_edit_has_moved_are_paired_by_name():
    moved = [MEMBERS[0]._replace(offset=8), PushMember("new", 0, "uint32", 1, 4, True)]
    second = pushing(count=9, unused=1)
    result = compared(pushing(), second, members=MEMBERS[:1], other={"members": moved})
    assert result.state == "same" and "only one run's shaders use" in result.not_compared[0]


@pytest.mark.parametrize(("threads", "state"), [(1, "different"), (2, "same")])
def test_threads_may_submit_launches_that_store_the_same_in_any_order(threads, state):
    def run(*numbers):
        return [
            Launch([writing(256 * n)], constants=struct.pack("<I", n), submit=submit)
            for submit, n in enumerate(numbers)
        ]

    result = compared(run(0, 1, 2), run(2, 0, 1), members=MEMBERS[:1], threads=threads)
    assert result.state == state, result.text


@pytest.mark.parametrize(("length", "state"), [(512, "same"), (4096, "different")])
def test_another_device_may_align_offsets_and_ranges_otherwise(length, state):
    first, second = (single(writing(*e), is_scattered=True) for e in ((16, 300), (256, length)))
    result = compared(first, second, other={"device": "another"})
    assert result.state == state, result.text
    assert "Not compared: the offsets of outputs in 1 launch, since another device" in result.text


def test_a_trace_without_bindings_is_compared_by_its_digests():
    result = compared(chain(0, 256), chain(0, 512), other={"has_bindings": False})
    assert result.state == "same"
    assert "Not compared: bindings and push constants, since b has no record" in result.text
    assert any("where a buffer is bound" in each for each in result.blind_spots)


def test_what_was_not_resolved_is_not_compared():
    unknown = writing(0, 0, state=State.UNKNOWN, resource=0, block=0)
    result = compared(single(writing(256)), single(unknown))
    assert result.state == "same"
    assert result.not_compared == ["the bindings of 1 launch that gpusonde could not resolve"]


@pytest.mark.parametrize("wrong", [None, 0, 63, 64, 65, 199])
def test_small_windows_of_a_spooled_table_find_each_difference_once(monkeypatch, wrong):
    monkeypatch.setattr(window, "_WINDOW_ROWS", 96)
    monkeypatch.setattr(window, "_MARGIN_ROWS", 12)
    monkeypatch.setattr(spool, "_MOST_BYTES_IN_MEMORY", 1)
    offsets = np.arange(201) * 256
    second = chain(*np.random.default_rng(1).permutation(offsets).tolist())
    if wrong is not None:
        second[wrong].bindings[1] = second[wrong].bindings[1]._replace(range=4)
    result = compared(chain(*offsets.tolist()), second)
    assert named(result, "difference") == ([] if wrong is None else [("range", wrong + 1)])
    assert result.records[0]["bound_otherwise"] == (wrong is not None)
    assert named(result, "placement") == [("offset", 200)]


@pytest.mark.parametrize(("value", "state"), [(0, "same"), (1, "different")])
def test_a_kernel_that_stands_in_for_another_is_paired_if_it_stored_the_same(value, state):
    def run(kernel, value=0):
        steps = ((1, 5), (kernel, value), (2, 7))
        return [Launch([writing()], value=stored, kernel=number) for number, stored in steps]

    result = compared(run(1), run(2, value))
    assert result.state == state, result.text
    assert ("paired by place alone" in result.text) == (state == "same")


def allocated(graph, random):
    """Runs (inputs, submit) steps under an allocator that reuses any slot once it is dead.

    Value n is the output of step n, and a negative one is uploaded just before its first use.
    """
    last_use = {value: step for step, (inputs, _) in enumerate(graph) for value in inputs}
    free, slots, run = list(range(0, 256 * 24, 256)), {}, []
    for step, (inputs, submit) in enumerate(graph):
        for value in (*inputs, step):
            if value not in slots:
                slots[value] = free.pop(random.integers(len(free)))
        bindings = [*(reading(slots[each]) for each in inputs), writing(slots[step])]
        run.append(Launch(bindings, value=step, submit=submit, kernel=len(inputs)))
        free += [slots.pop(each) for each in {*inputs, step} if last_use.get(each, step) == step]
    return run


@pytest.mark.parametrize("seed", range(10))
def test_allocators_that_choose_at_random_never_differ(seed):
    random = np.random.default_rng(seed)
    graph = []
    for step in range(200):
        choices = [-1 - step, *range(max(step - 8, 0), step)]
        graph.append((random.choice(choices, random.integers(1, 4)).tolist(), step // 20))
    result = compared(allocated(graph, random), allocated(graph, random))
    assert result.state == "same", result.text
