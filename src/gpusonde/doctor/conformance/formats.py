"""Each type of value is printed by a shader, and must arrive as the right text."""

import struct
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from gpusonde.doctor.conformance.bench import Bench, NotOffered, require
from gpusonde.doctor.conformance.job import GROUP_SIZE, Job, Launch
from gpusonde.doctor.shader_builder import ShaderBuilder, build_shader
from gpusonde.spirv.ir.spec import Capability, Op
from gpusonde.spirv.ir.values import UInt, Value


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
    if type_code in "efd":
        return shader.editor.type(Op.TypeFloat, width)
    return shader.editor.type(Op.TypeInt, width, int(type_code.islower()))


def _scalar(shader: ShaderBuilder, type_code: str, value: float, zero: UInt) -> Value:
    """Makes the value from a zero that the driver cannot foresee, so that the device does it."""
    data = struct.pack("<f" if type_code == "e" else f"<{type_code}", value).ljust(4, b"\0")
    words: list[UInt] = [zero ^ word for (word,) in struct.iter_unpack("<I", data)]
    if type_code == "?":
        return words[0] != 0
    wanted = _scalar_type(shader, type_code)
    if len(words) == 2:
        return shader.op(Op.Bitcast, wanted, shader.vector(words))
    if type_code == "e":
        single = shader.op(Op.Bitcast, shader.editor.float32(), words[0])
        return shader.op(Op.FConvert, wanted, single)
    if type_code in "bhBH":
        return shader.op(Op.SConvert if type_code.islower() else Op.UConvert, wanted, words[0])
    return words[0] if type_code == "I" else shader.op(Op.Bitcast, wanted, words[0])


def _printing(family: TypeFamily, shader: ShaderBuilder) -> None:
    shader.editor.require_capability(family.capability)
    zero = shader.argument()
    for sample in family.samples:
        parts = [_scalar(shader, sample.type_code, each, zero) for each in sample.components]
        shader.printf(sample.format, shader.vector(parts) if len(parts) > 1 else parts[0])


def prints(family: TypeFamily, bench: Bench) -> str:
    if family.feature and family.feature not in bench.device.features:
        raise NotOffered(f"the driver lacks {family.feature}")
    code = build_shader("formats", partial(_printing, family))
    job = Job([[Launch(code)]], features=[family.feature] if family.feature else [])
    texts = Counter(bench.observe(job).trace.messages["text"].to_pylist())
    strays = sorted(texts.keys() - {sample.text for sample in family.samples})
    require(not strays, f"wrong text arrived: {strays[:3]}")
    for sample in family.samples:
        count = texts[sample.text]
        require(count == GROUP_SIZE, f"{sample.text!r} arrived {count} times, not {GROUP_SIZE}")
    return f"{texts.total()} messages have the right text"
