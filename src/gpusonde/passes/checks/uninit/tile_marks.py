"""The mark of a tile, which is a cooperative matrix.

A tile at the edge of the data often has unset rows or columns, whose results nothing uses. In a
product, an unset element of A spoils a row of the result, and one of B a column. So a mark is a
vector of four words:

    word      the origins of what is unset, and `UNSURE` if any other element may be unset too
    rows      a bit for each row that is unset
    columns   a bit for each column that is unset
    written   a bit for each of the invocation's own elements that it has set since

Vulkan does not say in which row and column an invocation's own element lies. So one that is taken
from a partly unset tile is unsure.
"""

from typing import NamedTuple

from gpusonde.passes.device.marks import ALL_BITS, ORIGINS, UNSURE, joined, when_set
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.spec import Op

MOST_LINES = 32


class TileMark(NamedTuple):
    word: int
    rows: int
    columns: int
    written: int

    @classmethod
    def of(cls, code: Code, mark: int) -> "TileMark":
        return cls(*code.components(mark, 4))

    def as_mark(self, code: Code) -> int:
        return code.value(Op.CompositeConstruct, code.editor.uvec(4), *self)

    def settled(self, code: Code) -> "TileMark":
        """For an operation on the whole tile, which is unsure if only some elements were set."""
        zero = code.editor.u32(0)
        unsure = (code.editor.u32(UNSURE), zero, zero, zero)
        is_begun = code.is_set(self.written)
        pairs = zip(unsure, self, strict=True)
        return TileMark(*(code.uint(Op.Select, is_begun, *pair) for pair in pairs))

    def word_of(self, code: Code, is_all_unset: int, is_any_unset: int) -> int:
        """Returns one word for some of its elements."""
        u32 = code.editor.u32
        unsure = code.uint(Op.Select, is_any_unset, u32(UNSURE), u32(0))
        otherwise = joined(code, [unsure, code.by(Op.BitwiseAnd, self.word, UNSURE)])
        return code.uint(Op.Select, is_all_unset, self.word, otherwise)


def product(code: Code, left: int, right: int, addend: int) -> int:
    a, b, c = (TileMark.of(code, each).settled(code) for each in (left, right, addend))
    everything = code.editor.u32(ALL_BITS)
    return TileMark(
        joined(code, [a.word, b.word, c.word]),
        joined(
            code, [a.rows, c.rows, when_set(code, joined(code, [a.columns, b.rows]), everything)]
        ),
        joined(code, [b.columns, c.columns]),
        code.editor.u32(0),
    ).as_mark(code)


def element(code: Code, mark: int, index: int) -> int:
    """Returns the word of one of the invocation's own elements."""
    tile = TileMark.of(code, mark)
    is_all_unset = code.test(Op.IEqual, tile.rows, code.editor.u32(ALL_BITS))
    word = tile.word_of(code, is_all_unset, code.is_set(tile.word))
    is_written = code.is_set(code.uint(Op.BitwiseAnd, tile.written, _bit(code, index)))
    return code.uint(Op.Select, is_written, code.editor.u32(0), word)


def with_element(code: Code, mark: int, tile_type: int, index: int, word: int) -> int:
    """Returns the mark of the tile after one of the invocation's own elements is replaced."""
    u32, tile, bit = code.editor.u32, TileMark.of(code, mark), _bit(code, index)
    # To compute each element from itself leaves the same rows and columns unset.
    is_as_before = code.test(Op.IEqual, word, element(code, mark, index))
    unsure = code.uint(Op.Select, is_as_before, u32(0), when_set(code, word, u32(UNSURE)))
    others = code.uint(Op.BitwiseAnd, tile.written, code.uint(Op.Not, bit))
    with_own = when_set(code, tile.word, joined(code, [others, bit]))
    written = code.uint(Op.Select, code.is_set(word), others, with_own)
    changed = tile._replace(word=joined(code, [tile.word, unsure]), written=written)
    every_element = lowest_bits(code, code.uint(Op.CooperativeMatrixLengthKHR, tile_type))
    is_unfinished = code.uint(Op.BitwiseXor, written, every_element)
    return TileMark(*(when_set(code, is_unfinished, each) for each in changed)).as_mark(code)


def lowest_bits(code: Code, count: int) -> int:
    """Returns a word with so many ones, or all ones."""
    u32 = code.editor.u32
    fits = code.test(Op.ULessThan, count, u32(MOST_LINES))
    return code.uint(Op.Select, fits, code.by(Op.ISub, _bit(code, count), 1), u32(ALL_BITS))


def origins_of(code: Code, word: int) -> int:
    return code.by(Op.BitwiseAnd, word, ORIGINS)


def _bit(code: Code, place: int) -> int:
    return code.uint(Op.ShiftLeftLogical, code.editor.u32(1), code.by(Op.UMod, place, MOST_LINES))
