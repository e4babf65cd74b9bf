"""Adds code that tells whether some bytes at a device address lie within one live buffer.

A range of addresses is four words, and its end is just past its last byte:

    | start, low | start, high | end, low | end, high |

The search tries the range that it found last, then bisects the sorted list, and only then scans the
list whose entries never move. `LiveBuffers` says why there are two. The second is read where the
probe writes it, which may be the host's memory, so it has even a buffer that came after the submit.
"""

from collections.abc import Sequence

from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.passes.device.memory import QUAD_BYTES, QUAD_WORDS, Region
from gpusonde.passes.device.saturating import LARGEST
from gpusonde.passes.device.workspace import WorkspaceMemory
from gpusonde.spirv.ir.builder import Function
from gpusonde.spirv.ir.values import Bool, UInt, Variable, Word
from gpusonde.wire.workspace import MOST_BUFFERS, LiveBuffers


class BufferSearch:
    def __init__(self, emitter: Emitter) -> None:
        self._code = emitter.code
        self._memory = emitter.memory
        self._workspace = emitter.helper(WorkspaceMemory)
        # The range that was last found. The next access is most often in it too.
        self._found = [emitter.variable() for _ in range(QUAD_WORDS)]
        emitter.at_start.append(self._forget)
        self._search = self._add_search()

    def holds(self, address: Sequence[UInt], size: Word) -> Bool:
        is_live: Bool = self._search(*address, size)
        return is_live

    def offset(self, address: Sequence[UInt]) -> UInt:
        """Returns the address's distance from the start of its buffer, or 0 if it is in none."""
        is_live = self.holds(address, 1)
        return is_live.select(address[0] - self._found[0].load(), 0)

    def offset_of_base(self, base: Sequence[UInt]) -> UInt:
        """After `offset`, returns that of another address in the same buffer, or else 0."""
        return self._is_in_found([*base, *base]).select(base[0] - self._found[0].load(), 0)

    def room(self, address: Sequence[UInt]) -> UInt:
        """Returns the bytes from the address to its buffer's end, or the largest if not known."""
        (low, high), passes = address, self.holds(address, 1)
        end_low, end_high = (each.load() for each in self._found[2:])
        is_near = end_high - high == (end_low < low).select(1, 0)
        is_known = is_near & self._is_in_found([low, high, low, high])
        return passes.select(is_known.select(end_low - low, LARGEST), 0)

    def _forget(self, _: Start) -> None:
        self._take([0] * QUAD_WORDS)

    def _add_search(self) -> Function:
        code = self._code
        with code.function() as search:
            low, high, size = search.words(3)
            end = low + size
            span = [low, high, end, high + (end < size).select(1, 0)]
            passes, first, last = code.local(code.boolean(True)), code.local(0), code.local(0)
            with code.when(~self._is_in_found(span) & self._workspace.exists()):
                # The counts come first in `LiveBuffers`.
                sorted_count, *_ = self._workspace.load_quad(0)
                last.store(_at_most_all(sorted_count))
                self._bisect([low, high], first, last)
                lists = self._lists_to_scan(self._is_in_found(span))
                _, places, is_incomplete, _ = lists.load_quad(0)
                first.store(0)
                self._scan(lists, span, first, _at_most_all(places))
                passes.store(self._is_in_found(span) | (is_incomplete != 0))
            search.result = passes.load()
        return search

    def _bisect(self, address: list[UInt], low: Variable[UInt], high: Variable[UInt]) -> None:
        """Finds the last range that starts at or before the address."""
        code = self._code
        with code.repeat(lambda: low.load() < high.load()):
            first, last = low.load(), high.load()
            middle = (first + last) >> 1
            entry = _entry(self._workspace, LiveBuffers.by_address.offset, middle)
            is_later = code.is_below(address, entry[:2])
            high.store(is_later.select(middle, last))
            low.store(is_later.select(first, middle + 1))
            with code.when(~is_later):
                self._take(entry)

    def _lists_to_scan(self, is_found: Bool) -> Region:
        """A search that has succeeded stays in the workspace, since the host's memory is slow."""
        code, workspace = self._code, self._workspace
        original = workspace.load_quad(LiveBuffers.original.offset // QUAD_BYTES)[:2]
        own = code.components(workspace.address(), 2)
        address = code.vector([is_found.select(*e) for e in zip(own, original, strict=True)])
        return Region(self._memory, lambda: address)

    def _scan(self, lists: Region, span: list[UInt], counter: Variable[UInt], places: UInt) -> None:
        with self._code.repeat(lambda: (counter.load() < places) & ~self._is_in_found(span)):
            place = counter.load()
            self._take(_entry(lists, LiveBuffers.in_place.offset, place))
            counter.store(place + 1)

    def _take(self, entry: Sequence[Word]) -> None:
        for variable, word in zip(self._found, entry, strict=True):
            variable.store(word)

    def _is_in_found(self, span: list[UInt]) -> Bool:
        found, is_below = [each.load() for each in self._found], self._code.is_below
        is_outside = is_below(span[:2], found[:2]) | is_below(found[2:], span[2:])
        # The second test fails for a span that wraps round the end of the addresses.
        return ~is_outside & is_below(span[:2], found[2:])


def _entry(lists: Region, list_offset: int, index: UInt) -> list[UInt]:
    return lists.load_quad(index + list_offset // QUAD_BYTES)


def _at_most_all(count: UInt) -> UInt:
    """A shader may have written over the count."""
    return (count < MOST_BUFFERS).select(count, MOST_BUFFERS)
