"""A driver may give objects that are alike one handle, which lasts until each is destroyed."""

from collections import Counter
from typing import TypeVar

_Object = TypeVar("_Object")


class SharedHandles:
    def __init__(self) -> None:
        self._others: Counter[tuple[int, int]] = Counter()  # by type and handle

    def add(self, known: dict[int, _Object], kind: int, handle: int, made: _Object) -> None:
        if known.setdefault(handle, made) is not made:
            self._others[kind, handle] += 1

    def outlasts_destroy(self, kind: int, handle: int) -> bool:
        """Notes that one object was destroyed. Returns whether another still has its handle."""
        others = self._others.pop((kind, handle), 0)
        if others > 1:
            self._others[kind, handle] = others - 1
        return others > 0
