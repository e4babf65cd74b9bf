"""Adds code that tells which scalars of a value from a buffer were never written.

Large data holds any one word by chance, so a word is unwritten only if a neighbour has the pattern
too. A word that has it alone keeps its value, and its use is a gap:

    memory      data  PATTERN  data  PATTERN  PATTERN
    verdict           doubtful       unwritten unwritten

Memory is read again only where the value itself matches, so written data costs one comparison.
"""

from collections.abc import Callable
from itertools import accumulate
from typing import NamedTuple

from gpusonde.passes.checks.uninit.buffer_reads import BufferReads, part_types, scalar_widths
from gpusonde.passes.checks.uninit.neighbours import Neighbours, Place, has_neighbours
from gpusonde.passes.device.addresses import address_of
from gpusonde.passes.device.buffer_lengths import is_in_block
from gpusonde.passes.device.marks.marks import ALL_BITS, joined
from gpusonde.passes.device.memory import QUAD_BYTES
from gpusonde.passes.device.small_types import scalar_of
from gpusonde.passes.device.words import to_words
from gpusonde.spirv.analysis.accesses import Access
from gpusonde.spirv.ir.builder import Builder, Function
from gpusonde.spirv.ir.spec import Decoration, Op, StorageClass
from gpusonde.spirv.ir.values import WORD_BITS, Bool, UInt, Value
from gpusonde.wire.ring import WORD_BYTES
from gpusonde.wire.unwritten import UNWRITTEN_WORD

# As floats, both halves of the pattern lie between -0 and -2^-19, whether or not they are flushed.
_MINUS_ZERO, _SMALL_MAGNITUDE = 0x80000000, 0x36000000
_DOUBT_SHIFT = 16


class Verdict(NamedTuple):
    """For one scalar."""

    is_unwritten: Bool
    is_doubtful: Bool


class PatternTests:
    def __init__(self, code: Builder, reads: BufferReads, neighbours: Neighbours) -> None:
        self._code = code
        self._module = code.module
        self._reads = reads
        self._neighbours = neighbours
        self._searches: dict[tuple[str, int, int], Function] = {}

    def judge(self, read: Access, value: Value) -> list[Verdict]:
        widths = list(scalar_widths(self._module, value.type))
        if widths[0] < WORD_BITS:
            return self._judge_small(read, value, widths[0])
        matches = [each == UNWRITTEN_WORD for each in self._words(value)]
        runs = matches if self._is_uniform(read) else self._in_runs(read, matches, widths)
        verdicts = []
        for end, width in zip(accumulate(e // WORD_BITS for e in widths), widths, strict=True):
            if width == WORD_BITS:
                verdicts.append(Verdict(runs[end - 1], matches[end - 1] & ~runs[end - 1]))
            else:
                is_whole = matches[end - 2] & matches[end - 1]
                verdicts.append(Verdict(is_whole, self._code.boolean(False)))
        return verdicts

    def quad_starts_unwritten(self, read: Access, condition: Bool) -> Bool:
        """Whether the condition holds, and the pattern begins the read's aligned 16 bytes."""

        def search(place: Place) -> UInt:
            start = place._replace(low=place.low & ALL_BITS - (QUAD_BYTES - 1))
            return self._neighbours.matches(read.path, start, 1, [1])

        return self._search("start", read, condition, search) != 0

    def _is_uniform(self, read: Access) -> bool:
        """A shader cannot learn where its range ends, and it is too small to match by chance."""
        path = read.path
        is_block = is_in_block(self._module, path, Decoration.Block)
        return path.storage == StorageClass.Uniform and is_block

    def _words(self, value: Value) -> list[UInt]:
        opcode = self._module.declarations[value.type].opcode
        if opcode == Op.TypePointer:
            return self._code.components(address_of(value), 2)
        if opcode not in (Op.TypeStruct, Op.TypeArray):
            return to_words(value)
        parts = enumerate(part_types(self._module, value.type))
        return [word for at, part in parts for word in self._words(value.part(at, part))]

    def _in_runs(self, read: Access, matches: list[Bool], widths: list[int]) -> list[Bool]:
        """Returns, for each word, whether it matches and so does one beside it."""
        code, count = self._code, len(matches)
        before = after = code.boolean(False)
        if widths[0] == WORD_BITS and has_neighbours(self._module, read, self._reads.may_alias):

            def search(place: Place) -> UInt:
                return self._neighbours.matches(read.path, place, count, (0, count + 1))

            found = self._search("ends", read, matches[0] | matches[-1], search)
            before, after = (found & 1) != 0, (found >> count + 1) != 0
        row = [before, *matches, after]
        return [each & (row[at] | row[at + 2]) for at, each in enumerate(matches)]

    def _judge_small(self, read: Access, value: Value, width: int) -> list[Verdict]:
        """A scalar of 8 or 16 bits shares the verdict of the word that it lies in."""
        is_float = scalar_of(self._module, value.type).opcode == Op.TypeFloat
        pieces = [self._is_piece(each, width, is_float) for each in to_words(value)]
        code, per_word = self._code, WORD_BITS // width
        words = [code.all(pieces[at : at + per_word]) for at in range(0, len(pieces), per_word)]

        def search(place: Place) -> UInt:
            found = self._neighbours.matches(read.path, place, len(words), range(len(words) + 2))
            runs = found & (found << 1 | found >> 1)
            verdicts = runs | (found ^ runs) << _DOUBT_SHIFT
            bytes_in = (place.low % WORD_BYTES + at * width // 8 for at in range(len(pieces)))
            both = (
                verdicts >> each // WORD_BYTES + 1 & (1 | 1 << _DOUBT_SHIFT) for each in bytes_in
            )
            return joined(each << at for at, each in enumerate(both))

        bits = self._search("small", read, code.any(words), search)
        return [
            Verdict(each & ((bits & 1 << at) != 0), (bits & 1 << at + _DOUBT_SHIFT) != 0)
            for at, each in enumerate(pieces)
        ]

    def _is_piece(self, word: UInt, width: int, is_float: bool) -> Bool:
        """Whether a widened scalar may be a part of the pattern."""
        if is_float:
            return word - _MINUS_ZERO < _SMALL_MAGNITUDE
        pieces = {UNWRITTEN_WORD >> at & (1 << width) - 1 for at in range(0, WORD_BITS, width)}
        return self._code.any(word == each for each in sorted(pieces))

    def _search(
        self, name: str, read: Access, condition: Bool, search: Callable[[Place], UInt]
    ) -> UInt:
        """Returns what `search` gives where the condition holds, and elsewhere 0."""
        code, path = self._code, read.path
        is_address = path.storage == StorageClass.PhysicalStorageBuffer
        key = name, 0 if is_address else path.variable, read.instruction.result_type
        if key not in self._searches:
            with code.function() as function:
                is_wanted, found = function.parameter(Bool), code.local(0)
                with code.when(is_wanted):
                    found.store(search(Place(*function.words(2))))
                function.result = found.load()
            self._searches[key] = function
        result: UInt = self._searches[key](condition, *self._neighbours.place(path))
        return result
