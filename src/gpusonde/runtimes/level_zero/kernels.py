"""What each kernel handle stands for."""

from itertools import count

from gpusonde.events.origins import Kernel
from gpusonde.events.sink import Sink
from gpusonde.runtimes.kernel_names import KernelNames
from gpusonde.symbols.demangle import demangle

Size = tuple[int, int, int]
# SYCL names a kernel by the type that it was launched with.
_TYPE_NAME_PREFIX = "typeinfo name for "


class Kernels:
    """Handles with one name in one module are one kernel. It gets a number when it is launched."""

    def __init__(self, names: KernelNames, process: int) -> None:
        self._names = names
        self._process = process
        self._serials = count(1)
        # Each of these is by handle, and a handle may be used again.
        self._modules: dict[int, int] = {}
        self._identities: dict[int, tuple[int, str]] = {}
        self.group_sizes: dict[int, Size] = {}
        self._kernels: dict[tuple[int, str], Kernel] = {}

    def add_module(self, module: int) -> None:
        self._modules[module] = next(self._serials)

    def add(self, handle: int, module: int, name: str) -> None:
        self._identities[handle] = self._modules.get(module, 0), name
        self.group_sizes.pop(handle, None)

    def launched(self, handle: int, sink: Sink) -> Kernel:
        identity = self._identities.get(handle) or (0, f"kernel {handle:#x}")
        if identity not in self._kernels:
            _, name = identity
            readable = demangle(name).removeprefix(_TYPE_NAME_PREFIX)
            self._kernels[identity] = self._names.add(self._process, [readable, name])
            sink.kernel(self._kernels[identity])
        return self._kernels[identity]
