import hashlib
import os
import warnings
from functools import partial
from typing import Any

from gpusonde.errors import Error
from gpusonde.runtimes.iree import adapter

# A model may hold gigabytes of weights, so only pieces of a large one are hashed.
_PIECES, _PIECE_BYTES = 64, 1 << 16


class _Proxy:
    """Stands in for one of IREE's objects."""

    def __init__(self, inner: Any, device_key: int, model: str, sees_tensors: bool) -> None:
        self._inner = inner
        self._device_key = device_key
        self._model = model
        self._sees_tensors = sees_tensors

    def __getattr__(self, name: str) -> Any:
        # `copy` and `pickle` ask an instance that has no attributes yet.
        if name == "_inner":
            raise AttributeError(name)
        return getattr(self._inner, name)


class _Function(_Proxy):
    def __call__(self, *arguments: object, **keywords: object) -> Any:
        if not self._sees_tensors and adapter.is_observed():
            warnings.warn(
                "gpusonde: this model was loaded before capture(), so the tensors that it traces "
                "cannot be observed; load it inside the first capture() block",
                RuntimeWarning,
                stacklevel=2,
            )
        call = partial(self._inner, *arguments, **keywords)
        return adapter.invoke(self._device_key, self._model, self._inner.vm_function.name, call)


class _Module(_Proxy):
    def __getitem__(self, name: str) -> _Function:
        return _Function(self._inner[name], self._device_key, self._model, self._sees_tensors)

    def __getattr__(self, name: str) -> Any:
        is_function = name != "_inner" and self._inner.vm_module.lookup_function(name) is not None
        return self[name] if is_function else super().__getattr__(name)


def load_iree(*modules: Any, device: Any = "local-task") -> Any:
    """Loads compiled IREE modules, and returns the last, whose functions gpusonde then observes.

    A module is a .vmfb file's path or bytes, or a VmModule; those that others need come first.
    `device` is a URI or a HalDevice.
    """
    try:
        from iree import runtime
    except ImportError as error:
        raise Error("load_iree needs IREE; pip install iree-base-runtime") from error
    if not modules:
        raise Error("load_iree needs a compiled module")
    try:
        device = runtime.get_device(device) if isinstance(device, str) else device
        config, key = runtime.Config(device=device), adapter.add_device(device)
        if sees_tensors := adapter.is_observed():
            sink = runtime.HalModuleDebugSink(partial(adapter.report_tensors, key))
            hal = runtime.create_hal_module(config.vm_instance, device, debug_sink=sink)
            config.default_vm_modules = (hal,)
        loaded = [_load(runtime.VmModule, config.vm_instance, each) for each in modules]
        bound = runtime.load_vm_modules(*loaded, config=config)
    except (OSError, ValueError, RuntimeError, IndexError, TypeError) as error:
        raise Error(f"IREE cannot load that on {device!r}: {error}") from error
    adapter.report_totals(key)
    return _Module(bound[-1], key, _fingerprint(loaded), sees_tensors)


def _fingerprint(modules: list[Any]) -> str:
    """Many models call their function `main`, and their kernels must stay apart."""
    digest = hashlib.sha256()
    for module in modules:
        # A module that is written in Python has no bytes.
        code = memoryview(module.stashed_flatbuffer_blob or b"").cast("B")
        digest.update(f"{module.name} {len(code)}".encode())
        for start in range(0, len(code), max(len(code) // _PIECES, _PIECE_BYTES)):
            digest.update(code[start : start + _PIECE_BYTES])
    return digest.hexdigest()


def _load(module_type: Any, instance: Any, module: Any) -> Any:
    if isinstance(module, str | os.PathLike):
        return module_type.mmap(instance, os.fspath(module))
    return module if isinstance(module, module_type) else module_type.copy_buffer(instance, module)
