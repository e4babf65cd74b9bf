"""What the generated bindings are made of. ctypes lets a program run with no compiler.

A pointer takes a structure or a list, and keeps it alive. A list in a structure sets its count too.
"""

import ctypes
from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar

from gpusonde.errors import Error


class VulkanError(Error):
    """A command failed, or Vulkan lacks something that the work needs."""


@cache
def loader() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libvulkan.so.1")
    except OSError:
        raise VulkanError("the Vulkan loader, libvulkan.so.1, is not installed") from None


def _converted(value: Any, wanted: Any) -> Any:
    if isinstance(value, list):
        return (wanted._type_ * len(value))(*value)
    if isinstance(value, Struct) and not isinstance(value, wanted):
        pointer = ctypes.pointer(value)
        return ctypes.cast(pointer, wanted) if wanted is ctypes.c_void_p else pointer
    return value


class Struct(ctypes.Structure):
    """Sets its own `sType`. Other members that are not given are zero."""

    # Without this, ctypes would take a misspelt member for a new attribute.
    __slots__ = ()
    defaults: ClassVar[Mapping[str, int]]
    counts: ClassVar[Mapping[str, str]]  # for each array, the member that has its length

    def __init__(self, **members: Any) -> None:
        super().__init__(**self.defaults)
        types = {field[0]: field[1] for field in self._fields_}
        for name, value in members.items():
            setattr(self, name, _converted(value, types.get(name, object)))
            if isinstance(value, list):
                setattr(self, self.counts[name], len(value))


class Command:
    """Raises `VulkanError` for a result that is an error."""

    def __init__(self, name: str, results: Mapping[int, str] | None, *parameters: Any) -> None:
        self.name = name
        self._results = results  # their names; None if it returns no VkResult
        self._parameters = parameters
        self._address = 0

    def of(self, instance: int) -> "Command":
        """The same command of an extension, which the loader does not export."""
        find = loader()["vkGetInstanceProcAddr"]
        find.argtypes, find.restype = (ctypes.c_void_p, ctypes.c_char_p), ctypes.c_void_p
        found = Command(self.name, self._results, *self._parameters)
        found._address = find(instance, self.name.encode())
        return found

    def __call__(self, *arguments: Any) -> int:
        """Returns what it returns, if that is an integer."""
        returned = ctypes.c_int32 if self._results else ctypes.c_uint64
        prototype = ctypes.CFUNCTYPE(returned, *self._parameters)
        function = prototype(self._address) if self._address else prototype((self.name, loader()))
        pairs = zip(arguments, self._parameters, strict=True)
        result = function(*(_converted(value, wanted) for value, wanted in pairs))
        if self._results and result < 0:
            name = self._results.get(result, f"VkResult {result}")
            raise VulkanError(f"{self.name} returned {name}")
        return int(result)

    def get(self, *arguments: Any) -> Any:
        """Supplies the last parameter, and returns what the command wrote there."""
        output = self._parameters[-1]._type_()
        self(*arguments, output)
        return output if isinstance(output, Struct) else output.value

    def enumerate(self, *arguments: Any) -> list[Any]:
        """Supplies the last two parameters, a count and an array, and returns the elements."""
        count = ctypes.c_uint32()
        self(*arguments, count, None)
        element = self._parameters[-1]._type_
        elements = (element * count.value)(*(element() for _ in range(count.value)))
        self(*arguments, count, elements)
        return list(elements[: count.value])
