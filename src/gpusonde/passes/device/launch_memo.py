"""Tells a workgroup how often its kernel has been launched with this size, in this capture.

The memo is a hash table in the workspace, so it serves indirect launches as well as any. The host
cannot clear it between captures. So a word that is claimed begins with its capture's round, and a
word of any other round is free:

    | round, from 1: 12 bits | part of the key's hash, or of the first launch's number: 20 bits |

Only one invocation of each workgroup may ask, since two could get different answers.
"""

import ctypes
from collections.abc import Iterable
from typing import NamedTuple

from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.memory import Fields, SharedWord
from gpusonde.passes.device.workspace import WorkspaceMemory
from gpusonde.spirv.ir.values import WORD_BITS, Bool, UInt, Word
from gpusonde.wire.ring import TAG_FACTORS, TAG_FOLD, WORD_BYTES
from gpusonde.wire.workspace import MEMO_ENTRIES, MemoEntry, Workspace

_VALUE_BITS = 20
_VALUE_MASK = (1 << _VALUE_BITS) - 1
_ROUNDS = (1 << WORD_BITS - _VALUE_BITS) - 1
_MOST_TRIES = 8


class Repetition(NamedTuple):
    is_first: Bool
    turn: UInt  # counts the launches after the first, from 0


class LaunchMemo:
    def __init__(self, emitter: Emitter) -> None:
        self._code = emitter.code
        self._workspace = emitter.helper(WorkspaceMemory)
        self._round = emitter.capture_round()
        self._tag = self._round % _ROUNDS + 1

    def look_up(self, key: Iterable[Word], marker: UInt, workgroups: UInt) -> Repetition:
        """Counts this workgroup. `workgroups` is how many each launch with this key has."""
        code = self._code
        is_first, turn = code.local(code.boolean(False)), code.local(0)
        entry, is_found = self._find(self._hash([*key, self._round]))
        # With a full memo no launch is a first one, and its number must move the sample.
        turn.store(self._hash([marker]))
        with code.when(is_found):
            is_first.store(self._claim(entry.first_launch, marker))
            with code.when(is_first.load()):
                entry.later_workgroups.atomic_store(0)
            with code.when(~is_first.load()):
                turn.store(entry.later_workgroups.atomic_add(1) // workgroups)
        return Repetition(is_first.load(), turn.load())

    def _hash(self, words: Iterable[Word]) -> UInt:
        total = self._code.word(0)
        for word in words:
            mixed = (total + word) * TAG_FACTORS[0]
            total = mixed ^ (mixed >> TAG_FOLD)
        return total

    def _find(self, key: UInt) -> tuple[Fields, Bool]:
        """Returns the key's entry, which may be a new one, and whether there is any."""
        code = self._code
        tries, is_found = code.local(0), code.local(code.boolean(False))
        with code.repeat(lambda: ~is_found.load() & (tries.load() < _MOST_TRIES)):
            tries.store(tries.load() + 1)
            entry = self._entry(key + tries.load())
            # The place comes from the low bits, so the high ones tell more.
            is_found.store(self._claim(entry.key, key >> WORD_BITS - _VALUE_BITS))
        return self._entry(key + tries.load()), is_found.load()

    def _entry(self, place: UInt) -> Fields:
        words = place % MEMO_ENTRIES * (ctypes.sizeof(MemoEntry) // WORD_BYTES)
        return Fields(self._workspace, MemoEntry, Workspace.memo.offset, words)

    def _claim(self, word: SharedWord, value: UInt) -> Bool:
        """Puts the value in the word if that is free. Returns whether the word now has it."""
        own, held = self._tag << _VALUE_BITS | value & _VALUE_MASK, self._code.local(0)
        held.store(seen := word.atomic_load())
        with self._code.when(seen >> _VALUE_BITS != self._tag):
            before = word.compare_exchange(seen, own)
            held.store((before == seen).select(own, before))
        return held.load() == own
