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

from gpusonde.passes.device.marks.marks import ALL_BITS, UNSURE, if_nonzero
from gpusonde.spirv.ir.spec import Op
from gpusonde.spirv.ir.values import Bool, UInt, Value

MOST_LINES = 32


class TileMark(NamedTuple):
    word: UInt
    rows: UInt
    columns: UInt
    written: UInt

    @classmethod
    def of(cls, mark: Value) -> "TileMark":
        return cls(*mark.code.components(mark, 4))

    def as_mark(self) -> Value:
        return self.word.code.vector(self)

    def settled(self) -> "TileMark":
        """For an operation on the whole tile, which is unsure if only some elements were set."""
        is_begun, pairs = self.written != 0, zip((UNSURE, 0, 0, 0), self, strict=True)
        return TileMark(*(is_begun.select(unsure, own) for unsure, own in pairs))

    def word_of(self, is_all_unset: Bool, is_any_unset: Bool) -> UInt:
        """Returns one word for some of its elements."""
        return is_all_unset.select(self.word, is_any_unset.select(UNSURE, 0) | (self.word & UNSURE))


def product(left: Value, right: Value, addend: Value) -> Value:
    a, b, c = (TileMark.of(each).settled() for each in (left, right, addend))
    # A column of A or a row of B goes into every element of the result.
    rows = a.rows | c.rows | if_nonzero(a.columns | b.rows, ALL_BITS)
    columns = b.columns | c.columns
    return TileMark(a.word | b.word | c.word, rows, columns, left.code.word(0)).as_mark()


def element(mark: Value, index: UInt) -> UInt:
    """Returns the word of one of the invocation's own elements."""
    tile = TileMark.of(mark)
    word = tile.word_of(tile.rows == ALL_BITS, tile.word != 0)
    return ((tile.written & _bit(index)) != 0).select(0, word)


def with_element(mark: Value, tile_type: int, index: UInt, word: UInt) -> Value:
    """Returns the mark of the tile after one of the invocation's own elements is replaced."""
    tile, bit = TileMark.of(mark), _bit(index)
    # To compute each element from itself leaves the same rows and columns unset.
    unsure = (word == element(mark, index)).select(0, if_nonzero(word, UNSURE))
    others = tile.written & ~bit
    written = (word != 0).select(others, if_nonzero(tile.word, others | bit))
    changed = tile._replace(word=tile.word | unsure, written=written)
    unwritten = written ^ lowest_bits(mark.code.uint(Op.CooperativeMatrixLengthKHR, tile_type))
    return TileMark(*(if_nonzero(unwritten, each) for each in changed)).as_mark()


def lowest_bits(count: UInt) -> UInt:
    """Returns a word with so many ones, or all ones."""
    return (count < MOST_LINES).select(_bit(count) - 1, ALL_BITS)


def _bit(place: UInt) -> UInt:
    return 1 << place % MOST_LINES
