import os
from collections.abc import Callable
from functools import partial
from typing import Any

from gpusonde.errors import Error
from gpusonde.runtimes.iree import adapter


class _Functions:
    """Stands in for IREE's BoundModule."""

    def __init__(self, module: Any, device_key: int) -> None:
        self._module = module
        self._device_key = device_key

    def __getitem__(self, name: str) -> Callable[..., Any]:
        function = self._module[name]

        def observed(*arguments: object, **keywords: object) -> Any:
            return adapter.invoke(self._device_key, name, partial(function, *arguments, **keywords))

        return observed

    def __getattr__(self, name: str) -> Any:
        is_function = self._module.vm_module.lookup_function(name) is not None
        return self[name] if is_function else getattr(self._module, name)


def load_iree(*modules: Any, device: Any = "local-task") -> Any:
    """Loads compiled IREE modules, and returns the last, whose functions gpusonde then observes.

    A module is a .vmfb file's path or bytes, or a VmModule; those that others need come first.
    `device` is a URI or a HalDevice.
    """
    try:
        from iree import runtime
    except ImportError as error:
        raise Error("load_iree needs IREE; pip install 'gpusonde[iree]'") from error
    if not modules:
        raise Error("load_iree needs a compiled module")
    try:
        device = runtime.get_device(device) if isinstance(device, str) else device
        config, key = runtime.Config(device=device), adapter.add_device(device)
        if adapter.is_observed():
            sink = runtime.HalModuleDebugSink(partial(adapter.report_tensors, key))
            hal = runtime.create_hal_module(config.vm_instance, device, debug_sink=sink)
            config.default_vm_modules = (hal,)
        loaded = [_load(runtime.VmModule, config.vm_instance, each) for each in modules]
        bound = runtime.load_vm_modules(*loaded, config=config)
    except (OSError, ValueError, RuntimeError, IndexError) as error:
        raise Error(f"IREE cannot load that on {device!r}: {error}") from error
    adapter.report_totals()
    return _Functions(bound[-1], key)


def _load(module_type: Any, instance: Any, module: Any) -> Any:
    if isinstance(module, str | os.PathLike):
        return module_type.mmap(instance, os.fspath(module))
    return module if isinstance(module, module_type) else module_type.copy_buffer(instance, module)
