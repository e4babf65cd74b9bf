"""--check uninit, on buffers that nothing has written.

A run is slow to start, so one shader holds many cases, each on its own line.
"""

import html
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from building import compute
from checking import texts, written
from running import command, execute, faults, observe

import gpusonde
from gpusonde.wire.unwritten import UNWRITTEN_WORD

WORDS = """struct Pair { uint first; vec2 second; };
layout(binding = 1) buffer Cache { uint cache[]; };
layout(binding = 1) buffer Floats { float floats[]; };
layout(binding = 1) buffer Quads { uvec4 quads[]; };
layout(binding = 1) buffer Pairs { Pair pairs[]; };
layout(binding = 2) uniform Table { uvec4 table[16]; };
layout(binding = 3) buffer Both { uint words[]; } both[2];
layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint at[]; };
shared uint tile[2];
"""
SMALL = """layout(binding = 1) buffer Halves { float16_t halves[]; };
layout(binding = 1) buffer HalfQuads { f16vec4 half_quads[]; };
layout(binding = 1) buffer Shorts { int16_t shorts[]; };
layout(binding = 1) buffer Bytes { uint8_t bytes[]; };
layout(binding = 1) buffer Longs { uint64_t longs[]; };
layout(buffer_reference, buffer_reference_align = 1) buffer FarBytes { uint8_t at[]; };
"""
# Each reads word `w`, and gives 1 if that is zero.
USES = [
    "cache[w] + 1",
    "uint(0.0 * floats[w] + 1)",
    "quads[w / 4][w % 4] + 1",
    "(quads[w / 4] + 1).w",
    "table[w / 4].w + 1",
    "both[1].words[w] + 1",
    "Words(address).at[w] + 1",
    "1; Pair pair = pairs[w / 4]; data[63] = uint(pair.second.y + 1)",
    "1; tile[0] = cache[w]; barrier(); data[62] = tile[0] + 1",
    "1; data[60 + cache[w]] = 1",
    "1; for (uint n = 0; n < cache[w]; n++) data[59] = n",
    "1; atomicAdd(cache[w], 0)",
]
SMALL_USES = [
    "uint(float(halves[2 * w + 1]) * 1e9) + 1",
    "uint(float(half_quads[w / 2].z) * 1e9) + 1",
    "uint(shorts[2 * w] + 1)",
    "uint(bytes[4 * w + 1]) + 1",
    "uint(FarBytes(address).at[4 * w + 2]) + 1",
    "uint(longs[w / 2] + 1)",
]
SUM = "float sum = 0; for (uint n = 0; n < 64; n++) sum += (n < 16 ? 1.0 : 0.0) * floats[n];"
CARD = faults("discrete", "no-bar", "any-type")


def run(lines, words, *options, declarations=WORDS, status=0, env=None, size=1, **settings):
    np.array(words, np.uint32).tofile("in")
    shader = compute("\n".join(lines), declarations=declarations, size=size)
    program = command("unwritten", shader=shader, **{"in": "in"}, **settings)
    return observe(program, "--fail-on", "uninit", *options, status=status, env=env)


def lines_found(result):
    return {int(each) for each in re.findall(r"test.comp:(\d+): error: ", result.stderr)}


def cases(uses):
    return [f"{{ uint w = 19 + dispatch; data[{n}] = {each}; }}" for n, each in enumerate(uses)]


@pytest.mark.parametrize(
    ("uses", "declarations"), [(USES, WORDS), (SMALL_USES, SMALL)], ids=["words", "small"]
)
def test_each_use_is_found_and_gets_zero(uses, declarations):
    result = run(cases(uses), [0] * 18, declarations=declarations, status=1)
    assert lines_found(result) == set(range(1, len(uses) + 1))
    assert list(written()[: len(uses)]) == [1] * len(uses)
    run(cases(uses), [0] * 20, declarations=declarations)
    assert list(written()[: len(uses)]) == [1] * len(uses)


def test_a_finding_names_the_load_the_use_and_the_buffer():
    lines = [
        SUM,
        "if (dispatch == 0) data[0] = uint(sum);",
        "if (dispatch == 1) data[1] = Words(address).at[20] + 1;",
        "if (dispatch == 2) data[2] = both[dispatch - 1].words[20] + 1;",
    ]
    result = run(lines, [0] * 16, "--check", "bounds", status=1, dispatches=3)
    assert "from unwritten `floats` (read at test.comp:1) is stored to data[0]" in texts(result)[0]
    assert len(re.findall(r"buffer .*cache", result.stderr)) == 3
    assert "unwritten.c" in result.stderr


def test_the_api_the_trace_and_the_page_have_the_finding():
    np.zeros(16, np.uint32).tofile("in")
    shader = compute(f"{SUM}\ndata[0] = uint(sum);", declarations=WORDS)
    gpusonde.run(command("unwritten", shader=shader, **{"in": "in"}), check="uninit", path="trace")
    trace = gpusonde.open("trace")
    [finding] = trace.findings
    for text in (str(finding), html.unescape(trace.page().decode())):
        assert "(read at test.comp:1) is stored to data[0]" in text.replace("<wbr>", "")
        assert re.search(r'buffer "cache", made at unwritten.c:\d+', text)


def test_a_pytest_marker_fails_only_the_test_that_uses_unwritten_memory():
    shader = compute("data[0] = cache[20] + 1;", declarations=WORDS)
    program = list(map(str, command("unwritten", shader=shader, **{"in": "in"})))
    Path("test_cache.py").write_text(f"""
import pathlib, subprocess, pytest

@pytest.mark.gpusonde(fail_on="uninit")
@pytest.mark.parametrize("words", [16, 64])
def test_cache(words):
    pathlib.Path("in").write_bytes(bytes(4 * words))
    subprocess.run({program}, check=True)
""")
    result = execute(sys.executable, "-m", "pytest", "-rfp", "test_cache.py")
    assert "FAILED test_cache.py::test_cache[16]" in result.stdout
    assert "PASSED test_cache.py::test_cache[64]" in result.stdout
    assert "from unwritten `cache`" in result.stdout


def test_padding_copies_and_parts_of_words_are_clean():
    lines = [
        "uint pad = cache[20] * 3; data[0] = dispatch == 0 ? 7 : pad;",
        "data[1] = (quads[4] + 1).x;",
        "data[2] = cache[21]; uvec4 quad = quads[6]; data[3] = quad.y;",
        "tile[0] = cache[22]; barrier(); data[4] = tile[0];",
        "cache[30] = cache[30] & 0xFFFFFF00 | 5; data[5] = cache[30];",
        "atomicAnd(cache[40], 0xFFFFFF00); atomicOr(cache[40], 6); data[6] = cache[40];",
        "atomicExchange(cache[50], 8); data[7] = cache[50] + 1;",
    ]
    assert run(lines, [0] * 17).lines == []
    assert list(written()[:8]) == [7, 1, 0, 0, 0, 5, 6, 9]


ELEMENTWISE = {
    "scalars": (20, "data[gl_LocalInvocationID.x] = cache[gl_LocalInvocationID.x] + 1;"),
    "in place": (20, "floats[i] = exp(floats[i]);"),
    "vectors": (5, "uint n = i; both[0].quads[n] = both[1].quads[n] * 2;"),
    "sum of rows": (1, "both[0].quads[1] = both[1].quads[0] + both[1].quads[4] * 2;"),
    "halves": (40, "data[i] = uint(halves[i] * 2.0hf);"),
}
ELEMENTS = """layout(binding = 1) buffer Cache { uint cache[]; };
layout(binding = 1) buffer Floats { float floats[]; };
layout(binding = 1) buffer Halves { float16_t halves[]; };
layout(binding = 3) buffer Both { uvec4 quads[]; } both[2];
"""


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_a_kernel_may_turn_the_padding_up_to_16_bytes_into_padding(name):
    size, line = ELEMENTWISE[name]
    for words, status in ((16, 1), (17, 0), (19, 0)):
        run([line], [0] * words, declarations=ELEMENTS, size=size, status=status)


def test_padding_that_reaches_another_element_is_found():
    lines = [
        "data[i] = cache[i + 1] + 1;",
        "data[i] = cache[i] + cache[18];",
        "uvec4 tail = quads[4]; quads[0] = tail + tail.w;",
    ]
    assert lines_found(run(lines, [0] * 17, size=19, status=1)) == {1, 2, 3}


def test_a_sum_that_was_never_cleared_is_found():
    lines = ["cache[20 + i] += 1;", "uint n = 30 + i; floats[n] += float(data[i]);"]
    assert lines_found(run(lines, [], status=1)) == {1, 2}


def test_data_that_holds_the_pattern_keeps_its_value_and_is_no_finding():
    lines = ["data[0] = cache[1] + 1;", "data[1] = atomicAdd(cache[1], 1); data[2] = cache[1];"]
    result = run(lines, [1, UNWRITTEN_WORD, 1], status=125)
    assert "one word of a buffer that may be unwritten" in result.stderr
    assert result.findings == []
    assert list(written()[:3] - UNWRITTEN_WORD) == [1, 0, 1]


def test_a_counter_starts_from_zero_though_it_is_all_of_its_buffer():
    lines = ["data[atomicAdd(cache[0], 1)] = 1;"]
    result = run(lines, [], "--check", "bounds", status=1, size=32, bytes=4)
    assert any("is updated by an atomic" in each for each in texts(result))
    assert list(written()[:33]) == [1] * 32 + [0]


TWO_READS = ["data[0] = cache[0] + 1;", "data[1] = cache[20] + 1;"]


@pytest.mark.parametrize(
    "settings",
    [
        {"kind": "dedicated", "early": 1},
        {"memory": "card", "kind": "dedicated"},
        {"memory": "card", "kind": "reused"},
    ],
    ids=lambda each: "-".join(map(str, each.values())),
)
def test_the_fill_comes_before_the_programs_writes(settings):
    env = CARD if "memory" in settings else None
    assert lines_found(run(TWO_READS, [4], status=1, env=env, **settings)) == {2}
    assert list(written()[:2]) == [5, 1]


def test_a_buffer_that_takes_no_transfers_is_filled_through_another():
    result = run(TWO_READS, [], status=1, env=CARD, memory="card", transfers=0)
    assert lines_found(result) == {1, 2}


@pytest.mark.parametrize(
    "settings",
    [{"transfers": 0, "kind": "dedicated"}, {"blocked": 1}],
    ids=["dedicated", "blocked"],
)
def test_memory_that_cannot_be_filled_is_a_gap(settings):
    result = run(TWO_READS, [], status=125, env=CARD, memory="card", **settings)
    assert "could not mark" in result.stderr


INCOHERENT = {"memory": "incoherent", "env": faults("host-heap", "any-type")}


@pytest.mark.parametrize(
    "settings", [INCOHERENT, {"kind": "unknown"}], ids=["incoherent", "unknown"]
)
def test_memory_that_is_left_alone_is_a_gap_of_uninit_only_if_it_was_to_be_checked(settings):
    result = run(TWO_READS, [4], "--fail-on", "bounds", status=125, **settings)
    assert "the uninit check is incomplete: reads of unwritten memory" in result.stderr
    assert "the bounds check is incomplete" not in result.stderr
    run(TWO_READS, [4], indirect=1, **settings)


def test_no_fill_destroys_what_a_sparse_buffer_wrote():
    result = run(TWO_READS, [4], env=CARD, memory="card", kind="sparse")
    assert "sparse" in result.stderr
    assert written()[0] == 5


def test_the_host_leaves_the_pattern_where_submitted_work_may_be_writing():
    assert lines_found(run(TWO_READS, [4], status=1, alias="image", late=1)) == {2}


@pytest.mark.parametrize(
    "settings",
    [
        {"indirect": 1, "early": 1},
        {"alias": "indirect"},
        {"alias": "image"},
        {"kind": "imported", "with": "host_memory"},
        {"kind": "exported", "with": "memory_fd"},
        {"kind": "zeroed", "with": "zeroed"},
    ],
    ids=["indirect", "indirect alias", "image", "imported", "exported", "zeroed"],
)
def test_memory_that_others_may_read_has_no_pattern(settings):
    result = run(TWO_READS, [4], host="host", **settings)
    assert "unwritten memory that is reused, external" in result.stderr
    assert UNWRITTEN_WORD not in np.fromfile("host", np.uint32)
    assert written()[0] == 5
