"""Numbers a run's kernels, and keeps their names apart."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from gpusonde.events.kernel_suffix import MARK, short_suffix
from gpusonde.events.origins import Kernel
from gpusonde.events.sink import Sink
from gpusonde.spirv.source.push_member import PushMember
from gpusonde.text import one_line


@dataclass
class _Copies:
    """The kernels that have one name and one suffix."""

    ending: str = ""  # as much of the suffix as their name shows
    numbers: set[int] = field(default_factory=set)


# A process's kernels of one name, by their short suffix and then by their full one.
_Namesakes = dict[str, dict[str, _Copies]]


class KernelNames:
    """Any thread may use it.

    A kernel shows its suffix while its process has another of its name with another suffix. So the
    first `blur` becomes `blur~d0fb` when the second comes, and the order leaves no mark on them.
    """

    def __init__(self) -> None:
        self.by_number: dict[int, Kernel] = {}
        self._namesakes: defaultdict[tuple[int, str], _Namesakes] = defaultdict(dict)
        self._sent: set[int] = set()
        self._outdated: set[int] = set()  # sent, and changed since
        self._lock = threading.Lock()

    def add(
        self,
        process: int,
        names: Sequence[str],
        suffix: str,
        shaders: Sequence[str] = (),
        constants: Sequence[tuple[str, int, str]] = (),
        push_members: Sequence[PushMember] = (),
    ) -> Kernel:
        """`names` has at least one, and the best comes first. See events/kernel_suffix.py."""
        with self._lock:
            number = len(self.by_number) + 1
            kernel = Kernel(number, process, "", (), tuple(shaders), tuple(constants), suffix)
            self._join(replace(kernel, push_members=tuple(push_members)), names)
            return self.by_number[number]

    def rename(self, number: int, name: str) -> None:
        """Its earlier names still select it."""
        with self._lock:
            kernel = self.by_number[number]
            if name and kernel.base_name != one_line(name):
                self._leave(kernel)
                self._join(kernel, [name, *kernel.other_names])

    def send(self, number: int, sink: Sink) -> None:
        """Tells the sink of this kernel, and again of those whose names have changed."""
        with self._lock:
            kernels = [self.by_number[each] for each in sorted({number, *self._outdated})]
            self._sent.add(number)
            self._outdated.clear()
        for kernel in kernels:
            sink.kernel(kernel)

    def _join(self, kernel: Kernel, names: Sequence[str]) -> None:
        distinct = tuple(dict.fromkeys(map(one_line, names)))
        namesakes, short = self._namesakes[kernel.process, distinct[0]], short_suffix(kernel.suffix)
        copies = namesakes.setdefault(short, {}).setdefault(kernel.suffix, _Copies())
        self._choose_endings(namesakes, short)
        copies.numbers.add(kernel.number)
        name, is_alone = distinct[0] + copies.ending, not copies.ending
        self._store(replace(kernel, name=name, other_names=distinct, was_alone=is_alone))

    def _leave(self, kernel: Kernel) -> None:
        namesakes = self._namesakes[kernel.process, kernel.base_name]
        short = short_suffix(kernel.suffix)
        numbers = namesakes[short][kernel.suffix].numbers
        numbers.remove(kernel.number)
        if not numbers:
            del namesakes[short][kernel.suffix]
        if not namesakes[short]:
            del namesakes[short]
        self._choose_endings(namesakes, short)

    def _choose_endings(self, namesakes: _Namesakes, changed: str) -> None:
        # Among three or more, one that comes or goes leaves the other short suffixes as they are.
        for short in namesakes if len(namesakes) <= 2 else [changed]:
            alike = namesakes.get(short, {})
            for full, copies in alike.items():
                if len(alike) > 1:
                    self._show(copies, MARK + full)
                else:
                    self._show(copies, MARK + short if len(namesakes) > 1 else "")

    def _show(self, copies: _Copies, ending: str) -> None:
        if ending == copies.ending:
            return
        copies.ending = ending
        for number in copies.numbers:
            kernel = self.by_number[number]
            was_alone = kernel.was_alone or not ending
            self._store(replace(kernel, name=kernel.base_name + ending, was_alone=was_alone))

    def _store(self, kernel: Kernel) -> None:
        self.by_number[kernel.number] = kernel
        if kernel.number in self._sent:
            self._outdated.add(kernel.number)
