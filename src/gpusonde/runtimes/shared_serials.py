"""Gives a block or a resource one number, though both an event and a call tell of it."""

import threading
from collections import deque

from gpusonde.runtimes.context import RunContext

_Key = tuple[int, int, int]  # a device, an object's type and its handle


class SharedSerials:
    """Whichever side comes first takes a new number, and leaves it for the other."""

    def __init__(self, context: RunContext) -> None:
        self._context = context
        # A driver may reuse a handle many times before the slower side comes.
        self._for_calls: dict[_Key, deque[int]] = {}
        self._for_events: dict[_Key, deque[int]] = {}
        self._lock = threading.Lock()

    def for_calls(self, device: int, kind: int, handle: int) -> int:
        return self._take((device, kind, handle), self._for_calls, self._for_events)

    def for_events(self, device: int, kind: int, handle: int) -> int:
        return self._take((device, kind, handle), self._for_events, self._for_calls)

    def _take(self, key: _Key, own: dict[_Key, deque[int]], other: dict[_Key, deque[int]]) -> int:
        with self._lock:
            if key not in own:
                serial = self._context.take_serials(1)
                other.setdefault(key, deque()).append(serial)
                return serial
            serial = own[key].popleft()
            if not own[key]:
                del own[key]
            return serial
