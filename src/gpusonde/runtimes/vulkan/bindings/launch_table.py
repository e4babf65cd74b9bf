"""The words of a batch's table, as `wire/descriptor_tables.py` lays them out."""

from array import array
from collections.abc import Collection, Iterable
from ctypes import sizeof

from gpusonde.wire.descriptor_tables import (
    LONGEST_INDEX,
    TABLE_DIRECTORY,
    TABLE_HEAD,
    TABLE_PLACE_BITS,
    TABLE_WORDS,
    TableHead,
)
from gpusonde.wire.ring import WORD_BYTES

_QUAD_WORDS = 4
# A record's key and its place.
Placed = tuple[int, int]


class NoRoomError(Exception):
    pass


class LaunchTable:
    def __init__(self, launch_count: int) -> None:
        self._words = array("I", bytes(TABLE_DIRECTORY * WORD_BYTES))
        self.append(bytes(launch_count * WORD_BYTES))
        self._indexes: dict[tuple[Placed, ...], int] = {(): 0}

    def append(self, words: bytes | Iterable[int]) -> int:
        """Returns their place, which is that of a quad."""
        place = len(self._words)
        if isinstance(words, bytes):
            self._words.frombytes(words + bytes(-len(words) % WORD_BYTES))
        else:
            self._words.extend(words)
        self._words.extend([0] * (-len(self._words) % _QUAD_WORDS))
        if len(self._words) > TABLE_WORDS:
            raise NoRoomError
        return place

    def set_launch(self, ordinal: int, records: tuple[Placed, ...]) -> None:
        if records not in self._indexes:
            self._indexes[records] = self._add_index(records)
        self._words[TABLE_DIRECTORY + ordinal] = self._indexes[records]

    def to_bytes(self, head: TableHead) -> bytes:
        end = TABLE_HEAD + sizeof(head) // WORD_BYTES
        self._words[TABLE_HEAD:end] = array("I", bytes(head))
        return self._words.tobytes()

    def _add_index(self, records: Collection[Placed]) -> int:
        length = _length_without_collisions([key for key, _ in records])
        index = [0] * length
        for key, place in records:
            index[key % length] = place
        return (length - 1) << TABLE_PLACE_BITS | self.append(index)


def _length_without_collisions(keys: Collection[int]) -> int:
    """So that a shader finds its record with no loop."""
    for length in range(len(keys), LONGEST_INDEX + 1):
        if len({key % length for key in keys}) == len(keys):
            return length
    raise NoRoomError
