"""`gpusonde instrument` and `gpusonde decode`, and the SPIR-V library under them."""

import json
import os
import random
import warnings
from array import array
from pathlib import Path

import numpy as np
import pytest
from building import SHADERS, compute
from instrumenting import instrument
from running import VALIDATION, cli, command, execute

import gpusonde
from gpusonde.spirv.ir.module import MAX_MODULE_BYTES, Module

pytestmark = pytest.mark.driver_independent

BODY = """debugPrintfEXT("i=%u x=%f", i, i * 0.5);
if (i > 1) {
    debugPrintfEXT("%d %u %v2f", i == 2, uint8_t(i), f16vec2(i, 2));
    debugPrintfEXT("%lu %f", uint64_t(i) << 40, double(i));
}
debugPrintfEXT("i=%u x=%f", i + 10, 0.0);"""
OLD_OPTIMIZER = "/usr/bin/spirv-opt"


def dump(code, name="dump", size=4096, **settings):
    env = {"VK_INSTANCE_LAYERS": VALIDATION}
    result = execute(
        *command("compute", shader=code, records=name, records_size=size, **settings), env=env
    )
    assert (result.status, result.stderr) == (0, "")
    return np.fromfile(name, np.uint32)


def records(words):
    found, start = [], 2
    while start < len(words) and words[start]:
        found.append(words[start : start + words[start]].tolist())
        start += words[start]
    return sorted(found)


@pytest.mark.parametrize("debug", ["--quiet", "-g", "-gVS"])
def test_spirv_opt_leaves_the_same_records_and_decode_reads_both(debug, monkeypatch):
    version = execute(OLD_OPTIMIZER, "--version")
    if "v2023.1" not in version.stdout + version.stderr:
        pytest.skip("the system's spirv-opt is not 2023.1, whose layout this is")
    # That spirv-opt cannot read a newer glslang's debug info.
    monkeypatch.setenv("PATH", os.defpath)
    code = compute(BODY, debug, size=4)
    assert cli("instrument", code, "-o", "ours.spv").status == 0
    assert execute(OLD_OPTIMIZER, "--inst-debug-printf", code, "-o", "theirs.spv").status == 0
    ours, theirs = dump("ours.spv", "ours"), dump("theirs.spv", "theirs")
    assert ours[:2].tolist() == theirs[:2].tolist()
    if debug == "--quiet":
        assert records(ours) == records(theirs)
    else:
        # Under debug info spirv-opt's ordinals count instructions that the module does not have.
        assert [each[:2] + each[3:] for each in records(ours)] == [
            each[:2] + each[3:] for each in records(theirs)
        ]
    first, second = (cli("decode", each, "--shader", code, "--sort") for each in ("ours", "theirs"))
    assert (first.stdout, len(first.lines), first.stderr + second.stderr) == (second.stdout, 12, "")


@pytest.fixture
def code():
    path = compute(BODY, size=4)
    Path("printing.spv").write_bytes(gpusonde.instrument(path.read_bytes()))
    return path


def test_decode_agrees_with_the_layer_and_has_the_options_of_messages(code):
    dump("printing.spv")
    cli("run", "-o", "trace", "--", *command("compute", shader=code))
    for options in (
        ["--sort"],
        ["--summary"],
        ["--site", "test.comp:3", "--only", "2", "--no-prefix"],
    ):
        decoded = cli("decode", "dump", "--shader", code, *options)
        assert decoded.stdout == cli("messages", "trace", *options).stdout != ""
    row = json.loads(cli("decode", "dump", "--shader", code, "--sort", "--format=jsonl").lines[0])
    assert (row["text"], row["stage"], row["line"]) == ("i=0 x=0.000000", "compute", 1)


def test_what_the_old_pass_could_not_print():
    pointer = "layout(buffer_reference) buffer Pointer { uint word; };"
    body = 'debugPrintfEXT("%d %p", int16_t(i - 2), Pointer(uvec2(16 + i, 1)));'
    code = compute(body, declarations=pointer).read_bytes()
    Path("printing.spv").write_bytes(gpusonde.instrument(code))
    decoded = gpusonde.decode(dump("printing.spv", address=1).tobytes(), code)
    assert decoded.messages["text"].to_pylist() == ["-2 0x100000010"]


@pytest.mark.parametrize("size", [8, 44, 48, 100, 168])
def test_what_did_not_fit_is_counted(size):
    code = compute('debugPrintfEXT("%u %u", i, 1);', size=4)
    cli("instrument", code, "-o", "printing.spv")
    dump("printing.spv", size=size)
    result, fitted = cli("decode", "dump", "--shader", code), (size - 8) // 40
    assert len(result.lines) == fitted
    expected = f"{4 - fitted} messages did not fit; 168 bytes would have held them all"
    assert result.notices == [expected] * (fitted < 4)


def test_several_shaders_and_the_other_layouts(code):
    other = compute('debugPrintfEXT("other %u", i);')
    cli("instrument", other, "-o", "other.spv", "--shader-id", "5")
    both = records(dump("other.spv")) + records(dump("printing.spv"))

    def decoded(header, chosen, *options):
        words = [word for each in chosen for word in each]
        Path("made").write_bytes(array("I", [*header, len(words), *words, 0, 0]).tobytes())
        return cli("decode", "made", "--shader", code, *options)

    extra = ["--shader", f"5={other}"]
    expected = decoded([0], both, *extra).lines
    assert (expected[0], len(expected)) == ("test.comp:1 [0,0,0] other 0", 13)
    assert decoded([], both, *extra, "--layout", "2020.2").lines == expected
    short = [[each[0] - 4, *each[1:3], *each[7:]] for each in both]
    assert decoded([0], short, *extra, "--layout", "2023.6").lines == [
        " ".join(line.split(" ", 2)[::2]) for line in expected
    ]
    partial = decoded([0], both)
    assert (partial.lines, "shader id 5; add --shader" in partial.notices[0]) == (
        expected[1:],
        True,
    )
    assert "check --layout" in decoded([], both, *extra).stderr
    assert "all zeros" in decoded([0], []).stderr


def test_values_that_look_like_a_record_are_values():
    code = compute('debugPrintfEXT("%v4u %v4u", uvec4(i), uvec4(i));')
    Path("printing.spv").write_bytes(gpusonde.instrument(code.read_bytes()))
    head = records(dump("printing.spv"))[0][:8]
    decoded = gpusonde.decode(array("I", [0, 48, *head * 6]).tobytes(), code.read_bytes())
    assert decoded.messages["values"].to_pylist() == [head] * 3


def test_either_byte_order_is_read(code):
    swapped = np.fromfile(code, np.uint32).byteswap().tobytes()
    assert gpusonde.instrument(swapped) == Path("printing.spv").read_bytes()


def test_an_unknown_instruction_is_carried_through(code):
    unknown = array("I", [3 << 16 | 0xFFF0, 1234, 5678]).tobytes()
    place = Module(code.read_bytes()).instructions[-2].offset * 4
    assert unknown in gpusonde.instrument(
        code.read_bytes()[:place] + unknown + code.read_bytes()[place:]
    )


def test_a_module_with_no_printf_is_copied():
    plain = compute("data[0] = 1;")
    assert "has no printf" in cli("instrument", plain, "-o", "out.spv").stderr
    assert Path("out.spv").read_bytes() == plain.read_bytes()


@pytest.mark.parametrize(
    ("change", "options", "phrase"),
    [
        (lambda data: data[:-4], [], "cut short"),
        (lambda data: data[:101], [], "cut short"),
        (lambda _: b"", [], "empty"),
        (lambda _: b"\x89PNG\0\0\0\0" * 9, [], "magic number"),
        (lambda _: (SHADERS / "calls.comp").read_bytes(), [], "compile it first"),
        (lambda data: data, ["--set", "0", "--binding", "0"], "already uses set 0, binding 0"),
        (lambda data: data.ljust(MAX_MODULE_BYTES + 4, b"\0"), [], "limit of 32 MiB"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_file(code, change, options, phrase):
    Path("in.spv").write_bytes(change(code.read_bytes()))
    assert cli("instrument", "in.spv", "-o", "out.spv", *options).is_refusal("in.spv", phrase)
    assert sorted(each.name for each in Path().iterdir()) == ["in.spv", "printing.spv"]


def test_decode_refuses_what_it_cannot_use(code):
    Path("dump").write_bytes(bytes(64))
    assert cli("decode", "dump", "--shader", "printing.spv").is_refusal("before instrumenting")
    assert cli("decode", "absent", "--shader", code).is_refusal("cannot read absent")
    assert cli("decode", "dump", "--shader", code, "--shader", code).is_refusal("ID=IN.spv")


def mutated(data, chance):
    words = array("I", data)
    for _ in range(chance.randint(1, 4)):
        place = chance.randrange(len(words))
        small, flipped = chance.randrange(120), words[place] ^ 1 << chance.randrange(32)
        words[place] = chance.choice([0, 0xFFFFFFFF, small, flipped, chance.choice(words)])
    return words.tobytes()[: chance.choice([None] * 9 + [chance.randrange(len(data))])]


@pytest.mark.parametrize("debug", ["-g", "-gVS"])
def test_mutated_modules_give_a_result_or_an_error(debug):
    chance, original, refused = random.Random(4), compute(BODY, debug).read_bytes(), 0
    for _ in range(1500):
        code = mutated(original, chance)
        try:
            assert len(gpusonde.instrument(code)) < 20 * len(original)
            instrument(code)
        except gpusonde.Error:
            refused += 1
    assert 100 < refused < 1400


def test_mutated_buffers_give_a_result_or_an_error(code):
    chance, original, whole = random.Random(5), dump("printing.spv", size=600).tobytes(), 0
    warnings.simplefilter("ignore")
    for _ in range(400):
        data = mutated(original, chance)
        if len(data) >= 8:
            decoded = gpusonde.decode(data, code.read_bytes())
            assert len(decoded.messages) == 12 or decoded.notices or data[4:8] != original[4:8]
            whole += len(decoded.messages) == 12
    assert 0 < whole < 400
