"""The shaders of saved traces, each with the kernels that use it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gpusonde.errors import Error
from gpusonde.events.origins import Kernel, ShaderInfo
from gpusonde.events.sites import path_ends_with, shader_id_in
from gpusonde.spirv.ir.module import Module
from gpusonde.text import some_of
from gpusonde.trace.reader import TraceReader


@dataclass
class SavedShader:
    info: ShaderInfo
    reader: TraceReader  # of a trace that has it
    kernels: list[Kernel] = field(default_factory=list)
    # By kernel name. It is empty for a trace of the first release, which has no launches.
    launches: Counter[str] = field(default_factory=Counter)

    @property
    def code(self) -> bytes:
        return self.reader.module(self.info.id)

    @cached_property
    def module(self) -> Module:
        return Module(self.code)

    def is_named(self, name: str) -> bool:
        info = self.info
        if name == info.name or shader_id_in(name) == info.id:
            return True
        return any(path_ends_with(file, name) for file in info.sources)


def saved_shaders(readers: Sequence[TraceReader]) -> list[SavedShader]:
    shaders: dict[str, SavedShader] = {}
    for reader in readers:
        for key, info in reader.journal.shaders.items():
            if key not in shaders or not shaders[key].info.is_saved:
                shaders[key] = SavedShader(info, reader)
    for reader in readers:
        counts = _launch_counts(reader)
        for kernel in reader.journal.kernels.values():
            for key in shaders.keys() & kernel.shaders:
                shaders[key].kernels.append(kernel)
                shaders[key].launches[kernel.name] += counts[kernel.number]
    return list(shaders.values())


def _launch_counts(reader: TraceReader) -> Counter[int]:
    counts: Counter[int] = Counter()
    for rows in reader.launches():
        kernels, times = np.unique(rows["kernel"], return_counts=True)
        counts.update(dict(zip(kernels.tolist(), times.tolist(), strict=True)))
    return counts


def named_shaders(shaders: Sequence[SavedShader], name: str) -> list[SavedShader]:
    """By an id, a debug name or a file, or else by a kernel that uses them."""
    chosen = [each for each in shaders if each.is_named(name)]
    if not chosen:
        chosen = [each for each in shaders if any(k.name == name for k in each.kernels)]
    if not chosen:
        chosen = [each for each in shaders if any(k.is_called(name) for k in each.kernels)]
    if not chosen:
        ids = some_of([each.info.id for each in shaders]) or "none"
        raise Error(f"no shader is called {name!r}; the ids are: {ids}")
    return chosen


def only_shader(chosen: Sequence[SavedShader]) -> SavedShader:
    if not chosen:
        raise Error("the program made no shader from SPIR-V")
    if len(chosen) > 1:
        ids = [f"{each.info.id} ({', '.join(each.info.stages)})" for each in chosen]
        raise Error(f"choose one shader by its id: {some_of(ids)}")
    return chosen[0]
