"""Which kernel each pipeline's or shader object's handle stood for at each event."""

from collections.abc import Mapping

import numpy as np

from gpusonde.events.last_values import LastValueMap, combine
from gpusonde.events.sink import Sink
from gpusonde.printf.cells import Array
from gpusonde.runtimes.kernel_book import KernelBook
from gpusonde.runtimes.kernel_names import KernelNames
from gpusonde.runtimes.records import Group
from gpusonde.runtimes.vulkan.objects import named_keys, object_keys, object_type


class KernelHandles:
    def __init__(self, book: KernelBook, names: KernelNames) -> None:
        self._book = book
        self._names = names
        self._kernels = names.by_number
        self._numbers = LastValueMap(np.zeros(1, np.uint32))

    def advance(self, groups: Mapping[str, Group], sink: Sink) -> None:
        group = groups.get("kernel")
        if not group:
            self._numbers.advance([])
            return
        versions = zip(group["kernel"].tolist(), group["renames"].tolist(), strict=True)
        found = [self._book.find(*each) if each[0] else None for each in versions]
        numbers = [kernel.number if kernel else 0 for kernel in found]
        for number, is_plain in zip(numbers, group["is_plain"].tolist(), strict=True):
            if is_plain:
                self._book.plain.add(number)
            else:
                self._book.plain.discard(number)
        for number in filter(None, dict.fromkeys(numbers)):
            self._names.send(number, sink)
        self._numbers.advance([(group.rows, named_keys(group), np.array(numbers, np.uint32))])

    def of_field(self, group: Group, field: str) -> Array:
        return self._numbers.before(group.rows, object_keys(group, field))

    def bound(self, group: Group) -> Array:
        """The kernel of each launch, or 0."""
        types = np.where(group["is_object"] != 0, object_type("shader"), object_type("pipeline"))
        keys = combine(group["bound"], group.head["device"], types)
        return self._numbers.before(group.rows, keys)

    def names(self, numbers: Array) -> Array:
        """As bytes. Empty for 0."""
        distinct, choice = np.unique(numbers, return_inverse=True)
        names = [self._kernels[each].name.encode() if each else b"" for each in distinct.tolist()]
        return np.array(names, object)[choice]
