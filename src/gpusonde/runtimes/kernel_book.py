"""One process's pipelines and shader objects, each under the best name that there is."""

from __future__ import annotations

import re
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from gpusonde.events.kernel_labels import is_default_entry, tells_only_the_stage
from gpusonde.events.kernel_suffix import full_suffix, suffix_part
from gpusonde.events.origins import Kernel
from gpusonde.runtimes.kernel_names import KernelNames
from gpusonde.spirv.source.push_member import joined_members

if TYPE_CHECKING:
    from gpusonde.runtimes.vulkan.bindings.uses import Uses

_FRAGMENT_BIT, _COMPUTE_BIT = 0x10, 0x20
_MOST_NAMED_STAGES = 3
# What build tools add to the name of an array that holds a shader.
_ARRAY_SUFFIX = re.compile(r"(_(data|spv|spirv|code|bytes))+$")
# Far longer than instrumenting any shader takes, which is all that can hold a name up.
PATIENCE_SECONDS = 60


@dataclass
class ShaderNames:
    id: str
    file: str = ""
    debug_name: str = ""
    symbol: str = ""
    # Every name of the kernels that use it, so far.
    kernels: set[str] = field(default_factory=set)
    original: ShaderNames | None = None  # the shader that --replace put this one in place of
    code: bytes = field(default=b"", repr=False)  # only where launches are cut


class _Stage(NamedTuple):
    bit: int
    shader: ShaderNames
    entry: str
    names: list[str]  # the best first
    constants: dict[int, bytes]
    uses: Uses | None = None


class StageSpec(NamedTuple):
    """What a program asks for in one stage."""

    bit: int
    shader: ShaderNames
    entry: str
    constants: Mapping[int, int]  # the bits of its specialisation constants, by their ids


class ComputeStage(NamedTuple):
    code: bytes
    entry: str
    constants: dict[int, bytes]


def stage_names(shader: ShaderNames, entry: str) -> list[str]:
    """The best first. A kernel keeps its names when its shader is replaced."""
    if shader.original:
        own = stage_names(replace(shader, original=None), entry)
        return stage_names(shader.original, entry) + own
    file = shader.file.replace("\\", "/").rpartition("/")[2]
    symbol = _ARRAY_SUFFIX.sub("", shader.symbol)
    names = [name for name in (shader.debug_name, file, symbol) if name]
    if not is_default_entry(entry):
        names = [f"{names[0]}:{entry}", entry, *names] if names else [entry]
    return [*names, f"shader-{shader.id}"]


def _joined_name(stages: Sequence[_Stage]) -> str:
    best = list(dict.fromkeys(stage.names[0] for stage in stages))
    if len(best) > _MOST_NAMED_STAGES:
        return f"{best[0]}+{len(best) - 1}more"
    return "+".join(best) or "pipeline"


def _in_order(stages: Sequence[_Stage]) -> list[_Stage]:
    return sorted(stages, key=lambda each: (each.bit == _FRAGMENT_BIT, each.bit))


def kernel_name(stages: Sequence[StageSpec]) -> str:
    """What a pipeline will be called, without a suffix."""
    own = [_Stage(bit, each, entry, stage_names(each, entry), {}) for bit, each, entry, _ in stages]
    return _joined_name(_in_order(own))


def kernel_suffix(stages: Sequence[StageSpec]) -> str:
    """A kernel keeps its suffix when its shader is replaced."""
    ordered = sorted(stages, key=lambda each: each.bit)
    ids = list(dict.fromkeys((each.shader.original or each.shader).id for each in ordered))
    choices = [
        (place, each.entry, sorted(each.constants.items()))
        for place, each in enumerate(ordered)
        if each.constants or not tells_only_the_stage(each.entry)
    ]
    # A watch knows a compute kernel's shader by the first part; see `Shader.is_called`.
    code = ids[0] if len(ids) == 1 else suffix_part(ids)
    return full_suffix(code, suffix_part(choices) if choices else "")


def _spec(stage: _Stage) -> StageSpec:
    bits = {number: int.from_bytes(value, "little") for number, value in stage.constants.items()}
    return StageSpec(stage.bit, stage.shader, stage.entry, bits)


class KernelBook:
    """The connection's thread writes it, and the collector's loop reads it. Ids are the probe's."""

    def __init__(self, names: KernelNames, process: int) -> None:
        self.instrumented: set[str] = set()  # shader ids
        self.plain: set[int] = set()  # numbers of those that --kernel keeps uninstrumented
        self._names = names
        self._process = process
        self._stages: defaultdict[int, list[_Stage]] = defaultdict(list)
        self._numbers: dict[int, int] = {}
        self._compute: set[int] = set()  # numbers
        self._renames: dict[int, int] = {}
        self._is_closed = False
        self._changed = threading.Condition()

    def add_stage(
        self, kernel: int, stage_bit: int, shader: ShaderNames, entry: str, uses: Uses | None = None
    ) -> None:
        self._stages[kernel].append(
            _Stage(stage_bit, shader, entry, stage_names(shader, entry), {}, uses)
        )

    def uses(self, kernel: int) -> list[Uses | None]:
        """Those of each of its stages, where they are known."""
        return [stage.uses for stage in self._stages.get(kernel, ())]

    def stage(self, kernel: int, stage_bit: int) -> StageSpec:
        return next(_spec(each) for each in self._stages[kernel] if each.bit == stage_bit)

    def compute_stage(self, kernel: int) -> ComputeStage | None:
        """None if its code is not known."""
        own = (each for each in self._stages.get(kernel, ()) if each.shader.code)
        return next(
            (ComputeStage(each.shader.code, each.entry, each.constants) for each in own), None
        )

    def declared(self, kernel: int) -> Kernel | None:
        number = self._numbers.get(kernel)
        return self._names.by_number[number] if number else None

    def add_constant(self, kernel: int, constant: int, value: bytes) -> None:
        """It belongs to the stage that was added last."""
        self._stages[kernel][-1].constants[constant] = value

    def add_library(self, kernel: int, library: int) -> None:
        self._stages[kernel] += self._stages[library]

    def declare(self, kernel: int) -> None:
        stages = _in_order(self._stages[kernel])
        names = [_joined_name(stages), *(name for stage in stages for name in stage.names)]
        shaders = list(dict.fromkeys(stage.shader.id for stage in stages))
        for stage in stages:
            stage.shader.kernels.update((names[0], *stage.names))
        constants = [
            (stage.shader.id, number, value.hex())
            for stage in stages
            for number, value in stage.constants.items()
        ]
        suffix = kernel_suffix([_spec(stage) for stage in stages])
        members = joined_members(e for stage in stages if stage.uses for e in stage.uses.members)
        with self._changed:
            added = self._names.add(self._process, names, suffix, shaders, constants, members)
            self._numbers[kernel] = added.number
            self._renames[kernel] = 0
            if stages and stages[0].bit == _COMPUTE_BIT:
                self._compute.add(self._numbers[kernel])
            self._changed.notify_all()

    def rename(self, kernel: int, name: str) -> None:
        for stage in self._stages[kernel]:
            stage.shader.kernels.add(name)
        with self._changed:
            self._names.rename(self._numbers[kernel], name)
            self._renames[kernel] += 1
            self._changed.notify_all()

    def is_instrumented_compute(self, kernel: Kernel) -> bool:
        return kernel.number in self._compute and kernel.shaders[0] in self.instrumented

    def close(self) -> None:
        """No more will come."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def find(self, kernel: int, renames: int = 0) -> Kernel | None:
        """Waits for it, since events about a kernel may overtake its names in the socket."""

        def has_come() -> bool:
            return self._is_closed or self._renames.get(kernel, -1) >= renames

        with self._changed:
            self._is_closed |= not self._changed.wait_for(has_come, PATIENCE_SECONDS)
            return self.declared(kernel)
