"""Device code that reads as arithmetic gives the instructions that it reads as."""

import pytest
from building import compute

from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.editor import Editor
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Op
from gpusonde.spirv.ir.values import Bool, UInt


@pytest.fixture
def code():
    return Builder(Editor(Module(compute("data[0] = i;").read_bytes())))


@pytest.mark.parametrize(
    ("expression", "opcode", "operands", "kind"),
    [
        (lambda x: x - 3, Op.ISub, (7, 3), UInt),
        (lambda x: 3 - x, Op.ISub, (3, 7), UInt),
        (lambda x: 1 << x, Op.ShiftLeftLogical, (1, 7), UInt),
        (lambda x: x >> 1, Op.ShiftRightLogical, (7, 1), UInt),
        (lambda x: x // 2, Op.UDiv, (7, 2), UInt),
        (lambda x: x == 0, Op.IEqual, (7, 0), Bool),
        (lambda x: x < 3, Op.ULessThan, (7, 3), Bool),
        (lambda x: 3 < x, Op.UGreaterThan, (7, 3), Bool),  # noqa: SIM300
        (lambda x: x.signed() < 3, Op.SLessThan, (7, 3), Bool),
    ],
)
def test_an_operator_is_one_instruction(code, expression, opcode, operands, kind):
    with code.into([]) as words:
        result = expression(code.word(7))
    ids = [code.word(each).id for each in operands]
    assert words == [5 << 16 | opcode, code.type(kind), result.id, *ids]
    assert type(result) is kind


@pytest.mark.parametrize(
    "slip",
    [lambda x: x and 1, lambda x: not x == 0, lambda x: 0 < x < 9, lambda x: {x: 1}],  # noqa: SIM201
)
def test_python_cannot_decide_on_a_value_that_only_the_device_knows(code, slip):
    with code.into([]), pytest.raises(TypeError):
        slip(code.word(7))
