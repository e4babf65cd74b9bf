"""Each type of value is printed by a shader, and must arrive as the right text."""

import struct
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from gpusonde.cli.conformance.bench import Bench, NotOffered, require
from gpusonde.cli.conformance.job import GROUP_SIZE, Job, Launch
from gpusonde.cli.conformance.shader_builder import ShaderBuilder
from gpusonde.spirv.ir.spec import Capability, Op


@dataclass(frozen=True)
class Sample:
    type_code: str  # as in the struct module
    components: tuple[float, ...]
    format: str
    text: str


@dataclass(frozen=True)
class TypeFamily:
    feature: str  # empty if every device has it
    capability: int
    samples: Sequence[Sample]


# fmt: off
BASIC = TypeFamily("", Capability.Shader, [
    Sample("?", (True, False), "%v2d", "1, 0"),
    Sample("i", (-2147483648,), "%d", "-2147483648"),
    Sample("I", (4294967295,), "%u", "4294967295"),
    Sample("I", (0xC0FFEE, 1, 0x80000000), "%#v3x", "0xc0ffee, 0x1, 0x80000000"),
    Sample("f", (-1.5,), "%8.3f", "  -1.500"),
    Sample("f", (0.25, 16777215, -3, 2.0**-20), "%.8v4g", "0.25, 16777215, -3, 9.5367432e-07"),
])
INT8 = TypeFamily("shaderInt8", Capability.Int8, [
    Sample("b", (-128,), "%d", "-128"),
    Sample("B", (255, 0, 129), "%v3u", "255, 0, 129"),
])
INT16 = TypeFamily("shaderInt16", Capability.Int16, [
    Sample("h", (-32768,), "%d", "-32768"),
    Sample("H", (65535, 0, 32769), "%v3u", "65535, 0, 32769"),
])
INT64 = TypeFamily("shaderInt64", Capability.Int64, [
    Sample("q", (-9007199254740993,), "%ld", "-9007199254740993"),
    Sample("Q", (2**64 - 1, 2**32), "%v2lu", "18446744073709551615, 4294967296"),
])
HALF = TypeFamily("shaderFloat16", Capability.Float16, [
    Sample("e", (-65504,), "%.1f", "-65504.0"),
    Sample("e", (0.5, 1.0009765625, -2), "%.11v3g", "0.5, 1.0009765625, -2"),
])
DOUBLE = TypeFamily("shaderFloat64", Capability.Float64, [
    Sample("d", (1 + 2.0**-52,), "%.16f", "1.0000000000000002"),
    Sample("d", (-1e300, 0.1), "%v2g", "-1e+300, 0.1"),
])
# fmt: on


def _scalar_type(shader: ShaderBuilder, type_code: str) -> int:
    width = 8 * struct.calcsize(type_code)
    if type_code == "?":
        return shader.editor.bool
    if type_code in "efd":
        return shader.editor.type(Op.TypeFloat, width)
    return shader.editor.type(Op.TypeInt, width, int(type_code.islower()))


def _scalar(shader: ShaderBuilder, type_code: str, value: float, zero: int) -> int:
    """Makes the value from a zero that the driver cannot foresee, so that the device does it."""
    editor, wanted = shader.editor, _scalar_type(shader, type_code)
    data = struct.pack("<f" if type_code == "e" else f"<{type_code}", value).ljust(4, b"\0")
    bits = [word for (word,) in struct.iter_unpack("<I", data)]
    words = [shader.uint(Op.BitwiseXor, editor.u32(word), zero) for word in bits]
    if len(words) == 2:
        pair = shader.value(Op.CompositeConstruct, editor.uvec(2), *words)
        return shader.value(Op.Bitcast, wanted, pair)
    if type_code == "?":
        return shader.test(Op.INotEqual, words[0], editor.u32(0))
    if type_code == "e":
        single = shader.value(Op.Bitcast, editor.float32(), words[0])
        return shader.value(Op.FConvert, wanted, single)
    if type_code in "bhBH":
        return shader.value(Op.SConvert if type_code.islower() else Op.UConvert, wanted, words[0])
    return words[0] if type_code == "I" else shader.value(Op.Bitcast, wanted, words[0])


def _shader(family: TypeFamily) -> bytes:
    shader = ShaderBuilder("formats")
    shader.editor.require_capability(family.capability)
    zero = shader.argument()
    for sample in family.samples:
        parts = [_scalar(shader, sample.type_code, each, zero) for each in sample.components]
        value = parts[0]
        if len(parts) > 1:
            component = _scalar_type(shader, sample.type_code)
            vector = shader.editor.type(Op.TypeVector, component, len(parts))
            value = shader.value(Op.CompositeConstruct, vector, *parts)
        shader.printf(sample.format, value)
    return shader.finish()


def prints(family: TypeFamily, bench: Bench) -> str:
    if family.feature and family.feature not in bench.device.features:
        raise NotOffered(f"the driver lacks {family.feature}")
    job = Job([[Launch(_shader(family))]], features=[family.feature] if family.feature else [])
    texts = Counter(bench.observe(job).trace.messages["text"].to_pylist())
    strays = sorted(texts.keys() - {sample.text for sample in family.samples})
    require(not strays, f"wrong text arrived: {strays[:3]}")
    for sample in family.samples:
        count = texts[sample.text]
        require(count == GROUP_SIZE, f"{sample.text!r} arrived {count} times, not {GROUP_SIZE}")
    return f"{texts.total()} messages have the right text"
