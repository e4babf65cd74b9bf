"""From a shader's source to text, on a real driver."""

import re
from pathlib import Path

import pytest
from building import compute, shader
from running import VALIDATION, command, execute, run_compute

PRINT_ID = 'debugPrintfEXT("i=%u", i);'


def test_a_message_has_its_line_and_invocation():
    code = compute('\ndebugPrintfEXT("i=%u x=%f", i, float(i) * 0.5);', size=2)
    result = run_compute(code, x=2, y=2)
    expected = [f"test.comp:2 [{x},{y},0] i={x} x={x / 2:f}" for x in range(4) for y in range(2)]
    assert sorted(result.lines) == expected
    assert result.notices == []


ON_EVERY_DEVICE = {
    '"%d %d", i == 0, i == 1': "1 0",
    '"%d %u", int(i) - 5, i - 1': "-5 4294967295",
    '"%g; %.1v4f", i + 1e-3, vec4(i, 1, 2, 3)': "0.001; 0.0, 1.0, 2.0, 3.0",
    '"%v2d; %v3u", bvec2(i == 0, i == 1), uvec3(i, 2, 255)': "1, 0; 0, 2, 255",
    '"%s and %c%b", "text", 65 + i, 5 + i': "text and A101",
    '"%p", Pointer(uvec2(i + 0x10, 0x2))': "0x200000010",
}
OF_OTHER_WIDTHS = {
    '"%d %x %u", int8_t(i - 123), int8_t(i - 123), uint8_t(i + 200)': "-123 85 200",
    '"%hd %x %u", int16_t(i - 2), int16_t(i - 2), uint16_t(i + 65535)': "-2 fffe 65535",
    '"%ld", int64_t(i) - 5000000000l': "-5000000000",
    '"%lu", uint64_t(i) - 1ul': "18446744073709551615",
    '"%f %g", float16_t(i + 0.25), i + 1e-3': "0.250000 0.001",
    '"%.12f", double(i) + 0.1lf': "0.100000000000",
    '"%v2d; %v3u", bvec2(i == 0, i == 1), u8vec3(i, 2, 255)': "1, 0; 0, 2, 255",
    '"%v2ld; %.1v4f", i64vec2(i, -1), f16vec4(i, 1, 2, 3)': "0, -1; 0.0, 1.0, 2.0, 3.0",
    '"%v4g %v4g", dvec4(i, 1, 2, 3), vec4(4, 5, 6, 7)': "0, 1, 2, 3 4, 5, 6, 7",
}


@pytest.mark.parametrize("cases", [ON_EVERY_DEVICE, OF_OTHER_WIDTHS], ids=["basic", "optional"])
def test_every_type_prints(cases):
    body = "\n".join(f"debugPrintfEXT({each});" for each in cases)
    code = compute(body, declarations="layout(buffer_reference) buffer Pointer { uint word; };")
    result = run_compute(code, "--no-prefix", address=1)
    assert result.lines == list(cases.values())
    assert result.notices == []


def test_the_text_agrees_with_the_validation_layer():
    prints = [
        '"%d %i %u %o %x %X", int(i) - 7, int(i), i + 7, i + 64, i + 255, i + 0xabc',
        '"%f %F %e %E %g %G %a %A", x, x, x, x, x, x * 1e-9, x, x',
        '"[%8.3f] [%5d] [%.4u] [%08x] [%010.2e] 100%%", x, int(i), i, i, x',
        '"%v2f | %1.2v3f | %v4d | %4v2x", vec2(x, 1), vec3(x), ivec4(i, -1, 2, 3), uvec2(i, 171)',
        '"%ul %lu %lx", big, big, big',
    ]
    values = "float x = float(i) * 1.37 - 2.5; uint64_t big = uint64_t(i) + 0x123456789abul;"
    body = "\n".join('debugPrintfEXT({}\\n",{});'.format(*each.split('",', 1)) for each in prints)
    code = compute(values + body, size=4)
    ours = run_compute(code, "--no-prefix").lines
    printing = {
        "VK_INSTANCE_LAYERS": VALIDATION,
        "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_DEBUG_PRINTF_EXT",
        "VK_LAYER_PRINTF_TO_STDOUT": "true",
        "VK_LAYER_PRINTF_BUFFER_SIZE": "65536",
    }
    Path("vk_layer_settings.txt").write_text(
        "khronos_validation.printf_to_stdout = true\n"
        "khronos_validation.printf_buffer_size = 65536\n"
    )
    theirs = execute(*command("compute", shader=code), env=printing).lines
    assert len(theirs) == 4 * len(prints)
    assert sorted(ours) == sorted(theirs)


def test_a_mismatch_warns_once_with_its_line():
    result = run_compute(compute('\n\ndebugPrintfEXT("%d %u", 1.5 + i, i);', size=2), instances=2)
    assert sorted(result.lines)[::2] == ["test.comp:3 [0,0,0] 1.5 0", "test.comp:3 [1,0,0] 2.5 1"]
    assert result.notices == ["test.comp:3: warning: '%d' is given float32"]


@pytest.mark.parametrize("version", range(7))
def test_every_spirv_version(version):
    vulkan = ["1.0", "1.1", "1.1", "1.1", "1.2", "1.2", "1.3"][version]
    flags = ["-g", "--target-env", f"vulkan{vulkan}", "--target-env", f"spirv1.{version}"]
    assert run_compute(compute(PRINT_ID, *flags)).lines == ["test.comp:1 [0,0,0] i=0"]


@pytest.mark.parametrize("pragma", ["", "#pragma use_vulkan_memory_model"])
def test_both_memory_models_on_a_device_with_the_vulkan_one(pragma):
    lines = f"#extension GL_KHR_memory_scope_semantics : require\n{pragma}"
    result = run_compute(compute(PRINT_ID, declarations=lines), "--no-prefix", memory_model=1)
    assert result.lines == ["i=0"]


@pytest.mark.parametrize("name", ["calls.comp", "calls.comp.hlsl"])
@pytest.mark.parametrize("debug", ["-g0", "-g", "-gVS"])
@pytest.mark.parametrize("optimised", [False, True])
def test_compilers(name, debug, optimised):
    code = shader(name, "-e", "main", *([] if debug == "-g0" else [debug]))
    if optimised:
        # glslang 12 puts HLSL's debug info where spirv-val objects to it.
        optimising = ["spirv-opt", "--skip-validation", "-O", code, "-o", "optimised.spv"]
        assert execute(*optimising).status == 0
        code = "optimised.spv"
    found = [line.split(" ", 1) for line in run_compute(code).lines]
    assert [text for _, text in found] == ["[0,0,0] inner 0", "[0,0,0] inner 1", "[0,0,0] outer 6"]
    for (place, _), line in zip(found, [6, 6, 12], strict=True):
        expected = r"shader-[0-9a-f]{8}#\d+" if debug == "-g0" else f"{name}:{line}"
        assert re.fullmatch(expected, place)


def test_with_no_lines_a_debug_name_names_the_shader():
    (line,) = run_compute(compute(PRINT_ID, "--quiet"), name="blur").lines
    assert re.fullmatch(r"blur#\d+ \[0,0,0\] i=0", line)


DIVERGENT = """
precise float x = float(i);
uint state = i;
for (uint step = 0; step < i % 13; step++) {
    state = state * 1664525u + step;
    if ((state & 4u) != 0u) { debugPrintfEXT("%u %u %v4u", i, step, uvec4(state)); continue; }
    if (state % 11u == 0u) break;
    x = x * 1.25 + float(state & 255u);
    debugPrintfEXT("%u %u", i, step);
}
data[2 * i] = state;
data[2 * i + 1] = floatBitsToUint(x);
"""


@pytest.mark.parametrize(
    "options", [[], ["--ring-size", "1K"], ["--limit", "5", "--only", "9..99"]]
)
def test_prints_in_divergent_loops_change_no_result(options):
    code = compute(DIVERGENT, size=64)
    assert execute(*command("compute", shader=code, x=16, out="alone")).status == 0
    assert run_compute(code, *options, x=16, out="observed").lines
    assert Path("observed").read_bytes() == Path("alone").read_bytes()


def test_each_invocation_keeps_its_order():
    steps = {}
    for line in run_compute(compute(DIVERGENT, size=64), "--no-prefix", x=64).lines:
        invocation, step = map(int, line.split()[:2])
        steps.setdefault(invocation, []).append(step)
    assert len(steps) > 3000
    assert all(each == list(range(len(each))) for each in steps.values())


def ids(result):
    return sorted(
        tuple(map(int, each)) for each in re.findall(r"\[(\d+),(\d+),(\d+)\]", result.stdout)
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--only", "3,1,0"], [(3, 1, 0)]),
        (["--only", "6..7,,1"], [(x, y, 1) for x in (6, 7) for y in (0, 1)]),
        (["--group", "1,0,0"], [(x, 0, 0) for x in range(4, 8)]),
        (["--group", "1", "--only", "..4,1,1.."], [(4, 1, 1)]),
    ],
)
def test_filters_take_no_ring_space(options, expected):
    result = run_compute(compute(PRINT_ID, size=4), "--ring-size", "1K", *options, x=999, y=2, z=2)
    assert ids(result) == expected
    assert result.notices == []


def test_limit_keeps_some_of_each_site_and_counts_the_rest():
    code = compute(f'{PRINT_ID}\nif (i < 2) debugPrintfEXT("rare");', size=64)
    result = run_compute(code, "--limit", "3", "--ring-size", "1K", x=100, submits=2)
    assert sorted(line.split()[0][-1] for line in result.lines) == list("111222")
    assert result.notices == [
        "test.comp:1: 12,797 more messages past --limit",
        "test.comp:2: 1 more message past --limit",
    ]


def test_no_messages_and_quiet():
    code = compute('debugPrintfEXT("%f", i);')
    assert run_compute(code, "--no-messages").stdout == ""
    quiet = run_compute(code, "-q", "--no-prefix")
    assert (quiet.stdout, quiet.stderr) == ("0\n", "")


@pytest.mark.parametrize(
    ("body", "options", "settings", "reason"),
    [
        ("data[0] = i;", [], {}, "no shader had a printf"),
        (f"if (data[0] == 7) {PRINT_ID}", [], {}, "no invocation reached a printf"),
        (PRINT_ID, [], {"supply": "unused"}, "no pipeline was made from one"),
        (PRINT_ID, ["--only", "9"], {}, "a filter may have removed them (--only)"),
    ],
)
def test_silence_has_a_reason(body, options, settings, reason):
    result = run_compute(compute(body), *options, **settings)
    assert result.stdout == ""
    assert [each for each in result.notices if each.startswith("no messages") and reason in each]
