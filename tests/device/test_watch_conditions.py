"""The expression of --when: how it is read, and what the device makes of it."""

import itertools
import math
import operator
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from building import compute
from running import execute, run_compute

from gpusonde.passes.shader import Shader
from gpusonde.passes.watches.condition import parse_condition
from gpusonde.passes.watches.condition_code import ConditionError, emit_condition
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.editor import Editor
from gpusonde.spirv.ir.spec import Op

pytestmark = pytest.mark.driver_independent

MARK = 123456
OPERATORS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    ">=": operator.ge,
}
# How GLSL makes each type from the words `w`.
TYPES = {
    "int32": "int {} = int(w.x)",
    "uint32": "uint {} = w.x",
    "float32": "float {} = uintBitsToFloat(w.x)",
    "int8": "int8_t {} = int8_t(w.x)",
    "uint16": "uint16_t {} = uint16_t(w.x)",
    "float16": "float16_t {} = unpackFloat2x16(w.x).x",
    "int64": "int64_t {} = int64_t(packUint2x32(w))",
    "uint64": "uint64_t {} = packUint2x32(w)",
    "float64": "double {} = packDouble2x32(w)",
}
LITERALS = ["0", "-1", "0.1", "-2.5", "127", "16777217", "1e10", "-1e39", "1e-60", "-1e-400"]
LITERALS += ["inf", "-inf", "9007199254740993", "18446744073709551615", "-9223372036854775808"]


def with_tests(code, texts):
    """Has the shader store a bit for each condition, in each place where it stores MARK."""
    shader = Shader(code.read_bytes())
    module, editor = shader.module, Editor(shader.module)
    variables = {shader.names.name(e.operands[1]): e.operands for e in module.all(Op.Variable)}
    stores = [e for e in module.all(Op.Store) if module.known_constant(e.operands[1]) == MARK]
    added = Builder(editor)

    def lookup(name):
        if name not in variables:
            return None
        return added.op(Op.Load, module.pointee(variables[name][0]), variables[name][1])

    for number, store in enumerate(stores):
        with added.instead_of(store):
            bits = added.word(0)
            for bit, text in enumerate(texts[32 * number : 32 * number + 32]):
                holds = emit_condition(shader, added, parse_condition(text), lookup)
                bits |= holds.select(1 << bit, 0)
            added.do(Op.Store, store.pointer, bits)
    Path("tests.spv").write_bytes(editor.to_bytes())
    assert execute("spirv-val", "--target-env", "vulkan1.2", "tests.spv").status == 0
    return "tests.spv"


def on_device(body, texts, rows=((0, 0, 0, 0),)):
    """Returns the conditions that hold for each row of four words, which start at `data[at]`."""
    stores = "".join(f"data[at + {n}] = {MARK};" for n in range(4))
    code = with_tests(compute(f"uint at = 4 * i; {body} {stores}"), texts)
    np.uint32(rows).tofile("input")
    run_compute(code, x=len(rows), out="output", **{"in": "input"})
    words = np.fromfile("output", np.uint8, 16 * len(rows)).reshape(-1, 16)
    bits = np.unpackbits(words, axis=1, bitorder="little")
    return [list(itertools.compress(texts, each)) for each in bits]


def samples(name):
    kind = np.dtype(name)
    if kind.kind == "f":
        limits = np.finfo(kind)
        values = [0, 1, 0.1, 2.5, 127, 2**24, 2**53, 2**63, math.inf, math.nan]
        values += [limits.max, limits.tiny, limits.smallest_subnormal]
        with np.errstate(over="ignore"):
            return np.array(values + [-float(each) for each in values], kind)
    limits = np.iinfo(kind)
    values = [0, 1, -1, -2, -3, 127, 2**24, 2**24 + 1, -(2**32), 2**53 + 1, limits.min, limits.max]
    return np.array([each for each in values if limits.min <= each <= limits.max], kind)


def words_of(value):
    return np.frombuffer(value.tobytes().ljust(8, b"\0"), np.uint32).tolist()


def declared(name, kind, offset):
    return f"w = uvec2(data[at + {offset}], data[at + {offset + 1}]); {TYPES[kind].format(name)};"


def meant(literal, kind):
    """A float is compared with the nearest of its type, unless that is a false 0 or infinity."""
    exact = float(literal) if "inf" in literal else Fraction(literal)
    if "float" not in kind:
        return exact
    with np.errstate(over="ignore"):
        rounded = np.dtype(kind).type(float(literal)).item()
    return rounded if rounded and math.isfinite(rounded) else exact


@pytest.mark.parametrize("kind", TYPES)
def test_each_type_against_literals(kind):
    cases = {f"a {sign} {each}": (sign, each) for sign in OPERATORS for each in LITERALS}
    values = samples(kind)
    rows = [[*words_of(each), 0, 0] for each in values]
    found = on_device("uvec2 w;" + declared("a", kind, 0), [*cases, "a == nan", "a != nan"], rows)
    for value, holding in zip(values.tolist(), found, strict=True):
        expected = [
            text
            for text, (sign, literal) in cases.items()
            if OPERATORS[sign](value, meant(literal, kind))
        ]
        assert holding == [*expected, "a == nan" if math.isnan(value) else "a != nan"], value


@pytest.mark.parametrize(
    "kinds",
    [
        *("int32 int32", "float32 float32", "int32 uint32", "int32 float32", "int8 uint16"),
        *("float16 float16", "float16 float32", "float64 float64", "float32 float64"),
        *("int64 int64", "int64 uint64", "int64 float64", "uint64 float32", "int8 float16"),
    ],
)
def test_two_values_compare_exactly(kinds):
    left, right = kinds.split()
    pairs = list(itertools.product(samples(left), samples(right)))
    body = "uvec2 w;" + declared("a", left, 0) + declared("b", right, 2)
    texts = [f"a {sign} b" for sign in OPERATORS]
    found = on_device(body, texts, [words_of(a) + words_of(b) for a, b in pairs])
    for (a, b), holding in zip(pairs, found, strict=True):
        expected = [f"a {sign} b" for sign, test in OPERATORS.items() if test(a.item(), b.item())]
        assert holding == expected, (a, b)


COMPOSITES = """struct Body { vec2 pos; int id[3]; };
    Body in_ = Body(vec2(1, 2), int[](4, 5, 6)); vec3 v = vec3(-1, 0, 8), limit = vec3(-2, 0, 9);
    mat2 m = mat2(1, 2, 3, 4); bool yes = true, no = false; bvec2 some = bvec2(false, true);
    float lambda = 8;"""


def test_logic_vectors_and_parts():
    true = ["v > 7", "v < 0", "v == 0", "v != 0", "!(v > 8)", "v.z == 8", "v.b == 8", "v[0] < 0"]
    true += ["v > limit", "v == lambda", "lambda < limit", "m == 4", "m[1].x == 3", "7 < v.z"]
    true += ["in_.pos.y == 2", "in_.id[2] == 0x6u", "yes", "!no", "yes != no", "some", "v.x"]
    true += ["yes || no && no", "no == false", "!some.x", "lambda == 8.f", "!!yes"]
    false = ["v > 8", "!(v > 7)", "v.x > limit.z", "m > 4", "in_.id[0] == 5", "no", "v.y"]
    false += ["(yes || no) && no", "!yes || no", "yes == no", "v == nan", "9 <= lambda"]
    assert on_device(COMPOSITES, true + false) == [true]


def test_a_half_is_compared_as_rounded():
    body = "float16_t h = float16_t(uintBitsToFloat(data[at]));"
    rows = [[*words_of(np.float32(each)), 0, 0] for each in (1.0001, 0.5)]
    assert on_device(body, ["h == 1", "h < 1"], rows) == [["h == 1"], ["h < 1"]]


@pytest.mark.parametrize(
    ("text", "name", "problem"),
    [
        ("yes || other", "other", ""),
        ("v.w > 0", "v.w", ""),
        ("in_.id[3] > 0", "in_.id[3]", ""),
        ("in_ > 0", "in_", "is not a scalar, a vector or a matrix; name a part of it"),
        ("v > in_.pos", "v", "has 3 components, but in_.pos has 2"),
    ],
)
def test_what_cannot_be_tested(text, name, problem):
    with pytest.raises(ConditionError) as caught:
        on_device(COMPOSITES, [text])
    assert (caught.value.name, caught.value.problem) == (name, problem)
