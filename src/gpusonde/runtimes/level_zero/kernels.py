"""What each kernel handle stands for."""

from gpusonde.events.kernel_suffix import suffix_part
from gpusonde.events.origins import Kernel
from gpusonde.events.sink import Sink
from gpusonde.runtimes.kernel_names import KernelNames
from gpusonde.symbols.demangle import demangle

Size = tuple[int, int, int]
# SYCL names a kernel by the type that it was launched with.
_TYPE_NAME_PREFIX = "typeinfo name for "


class Kernels:
    """Handles with one name and the same code are one kernel. It is numbered when launched."""

    def __init__(self, names: KernelNames, process: int) -> None:
        self._names = names
        self._process = process
        # Each of these is by handle, and a handle may be used again.
        self._modules: dict[int, int] = {}  # checksums
        self._identities: dict[int, tuple[int, str]] = {}
        self.group_sizes: dict[int, Size] = {}
        self._numbers: dict[tuple[int, str], int] = {}

    def add_module(self, module: int, checksum: int) -> None:
        self._modules[module] = checksum

    def add(self, handle: int, module: int, name: str) -> None:
        self._identities[handle] = self._modules.get(module, 0), name
        self.group_sizes.pop(handle, None)

    def launched(self, handle: int, sink: Sink) -> Kernel:
        identity = self._identities.get(handle) or (0, f"kernel {handle:#x}")
        if identity not in self._numbers:
            checksum, name = identity
            readable = demangle(name).removeprefix(_TYPE_NAME_PREFIX)
            added = self._names.add(self._process, [readable, name], suffix_part(checksum, name))
            self._numbers[identity] = added.number
            self._names.send(added.number, sink)
        return self._names.by_number[self._numbers[identity]]
