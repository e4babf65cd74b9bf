"""Python bindings of Vulkan, for the client. They hold only what it names, so they import fast.

Names lose their prefix: `vk.CreateBuffer`, `vk.BufferCreateInfo`, `vk.QUEUE_COMPUTE_BIT`.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from vulkan_object import get_vulkan_object

from probes.codegen.client_tables import TABLES

BINDINGS = "src/gpusonde/client/vk.py"
USERS = ("client", "cases", "replay")
_HEADER = '''"""Generated from Vulkan's registry by probes/codegen/bindings.py. Do not edit."""
import ctypes
from typing import Any
from gpusonde.client.ffi import Command, Struct'''
_SCALARS = {
    **{name: f"c_{name}" for name in ("char", "float", "size_t")},
    **{f"{name}_t": f"c_{name}" for name in ("uint8", "int32", "uint32", "uint64")},
    "VkBool32": "c_uint32",
    "VkSampleMask": "c_uint32",
    "VkDeviceSize": "c_uint64",
    "VkDeviceAddress": "c_uint64",
}


def write_bindings(root: Path) -> None:
    target = root / BINDINGS
    users = (each for name in USERS for each in (target.parents[1] / name).glob("*.py"))
    sources = [each.read_text("utf-8") for each in users]
    names = set(re.findall(r"\bvk\.([A-Z]\w+)", "".join(sources)))
    target.write_text(_Bindings(sorted(names)).source())


class _Bindings:
    def __init__(self, names: Iterable[str]) -> None:
        self._registry = registry = get_vulkan_object()
        enumerants = [each for enum in registry.enums.values() for each in enum.fields]
        enumerants += [each for mask in registry.bitmasks.values() for each in mask.flags]
        self._values = {e.name: e.value for e in (*enumerants, *registry.constants.values())}
        # By name. Each comes after those that it uses.
        self._definitions: dict[str, str] = {}
        for name in names:
            if name in TABLES:
                self._definitions[name] = f"{name}: Any = {TABLES[name]()}"
            elif command := registry.commands.get(f"vk{name}"):
                self._definitions[name] = f"{name} = {self._command(command)}"
            elif f"VK_{name}" in self._values:
                self._definitions[name] = f"{name} = {self._values[f'VK_{name}']}"
            else:
                self._struct(registry.structs[f"Vk{name}"])

    def source(self) -> str:
        results = {each.value: each.name for each in self._registry.enums["VkResult"].fields}
        return "\n".join([_HEADER, f"_RESULTS = {results}", *self._definitions.values(), ""])

    def _command(self, command: Any) -> str:
        results = "_RESULTS" if command.returnType == "VkResult" else "None"
        parameters = ", ".join(map(self._declared_type, command.params))
        return f"Command({command.name!r}, {results}, {parameters})"

    def _struct(self, struct: Any) -> str:
        """Defines it, and returns its name."""
        if struct.union or any(each.bitFieldWidth for each in struct.members):
            raise NotImplementedError(f"{struct.name} is a union or has bit fields")
        name = str(struct.name).removeprefix("Vk")
        fields = ", ".join(f"({e.name!r}, {self._declared_type(e)})" for e in struct.members)
        defaults = {"sType": self._values[struct.sType]} if struct.sType else {}
        counts = {each.name: each.length for each in struct.members if each.pointer and each.length}
        body = ["__slots__ = ()", f"_fields_ = [{fields}]", f"{defaults = }", f"{counts = }"]
        self._definitions[name] = "\n    ".join([f"class {name}(Struct):", *body])
        return name

    def _declared_type(self, declaration: Any) -> str:
        """Returns the ctypes expression for a member or a parameter."""
        pointers = declaration.cDeclaration.count("*")
        struct = self._registry.structs.get(declaration.type)
        if pointers and struct and struct.union:
            # The client has no use for one, so it can only be null.
            expression, pointers = "ctypes.c_void_p", pointers - 1
        elif pointers and declaration.type in ("void", "char"):
            expression, pointers = f"ctypes.c_{declaration.type}_p", pointers - 1
        else:
            expression = self._named_type(declaration.type)
        for _ in range(pointers):
            expression = f"ctypes.POINTER({expression})"
        for length in reversed(declaration.fixedSizeArray):
            expression += f" * {self._values.get(length, length)}"
        return expression

    def _named_type(self, name: str) -> str:
        registry = self._registry
        if name in registry.structs:
            return self._struct(registry.structs[name])
        if name in registry.handles:
            return "ctypes.c_void_p" if registry.handles[name].dispatchable else "ctypes.c_uint64"
        if name in registry.enums:
            return "ctypes.c_int32"
        if mask := registry.flags.get(name) or registry.bitmasks.get(name):
            return f"ctypes.c_uint{mask.bitWidth}"
        return "ctypes.c_void_p" if name.startswith("PFN_") else f"ctypes.{_SCALARS[name]}"
