"""Decides which stages each --replace is for, and says what came of it."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from gpusonde.collector.shaders.stages import entry_point, models_of
from gpusonde.errors import Error
from gpusonde.events import codes
from gpusonde.events.kernel_suffix import endings, split_code_part
from gpusonde.events.notices import Notice
from gpusonde.events.origins import Kernel
from gpusonde.events.sites import path_ends_with, shader_id, shader_id_in
from gpusonde.passes.device.entry import STAGES
from gpusonde.runtimes.kernel_book import (
    ShaderNames,
    StageSpec,
    kernel_name,
    kernel_suffix,
    stage_names,
)
from gpusonde.spirv.ir.module import EntryPoint, Module, malformed_as_error
from gpusonde.wire.control import Problem

if TYPE_CHECKING:
    from gpusonde.request.replacement import Replacement, Substitute

_OBSTACLES = {
    Problem.PIPELINE_BINARY: "the program makes the pipeline from binaries",
    Problem.PIPELINE_CAPTURED: "the program may save the pipeline's binary",
}


@dataclass
class Stage:
    """A stage of a pipeline that the program is about to make."""

    bit: int
    names: ShaderNames
    entry_name: str
    code: bytes
    constants: Mapping[int, int]  # the bits of its specialisation constants, by their ids

    @cached_property
    def module(self) -> Module:
        return Module(self.code)

    @property
    def models(self) -> tuple[int, ...]:
        return models_of(self.bit)

    @property
    def entry(self) -> EntryPoint:
        return entry_point(self.module, self.entry_name, self.bit)

    def is_called(self, name: str) -> bool:
        """With or without its entry point, as in `blur.wgsl:across`."""
        module_name = name.removesuffix(f":{self.entry_name}")
        return name in stage_names(self.names, self.entry_name) or _is_called(
            self.names, module_name
        )


def _is_called(shader: ShaderNames, name: str) -> bool:
    place = shader_id_in(name)
    return (
        place == shader.id or name in stage_names(shader, "") or path_ends_with(shader.file, name)
    )


@dataclass(frozen=True)
class Pipeline:
    process: int
    stages: Sequence[Stage]
    enabled: frozenset[str]  # what its device lets a shader use
    limits: Mapping[str, int]  # the device's, by their names in Vulkan
    obstacle: Problem


class _Choice(NamedTuple):
    replacement: Replacement
    substitute: Substitute


@dataclass
class _Progress:
    """What has come of one replacement so far."""

    is_reported: bool = False
    # The ids of the modules made of it, and of the originals for which it was refused.
    shaders: set[str] = field(default_factory=set)
    # By id, why a shader of that name was passed over.
    passed_over: dict[str, str] = field(default_factory=dict)


class Replacer:
    """Shared by the threads of all connections."""

    def __init__(
        self, replacements: Sequence[Replacement], notify: Callable[[Notice], None]
    ) -> None:
        self._replacements = replacements
        self._notify = notify
        self._progress: defaultdict[Replacement, _Progress] = defaultdict(_Progress)
        self._compiled: dict[object, bytes] = {}
        self._made: dict[object, Substitute | str] = {}
        self._seen: dict[str, None] = {}
        self._lock = threading.Lock()

    def substitutes(self, pipeline: Pipeline) -> dict[int, Substitute]:
        """By the place of each stage that is to be replaced."""
        chosen: dict[int, _Choice] = {}
        with self._lock:
            for stage in pipeline.stages:
                self._seen[stage_names(stage.names, stage.entry_name)[0]] = None
            outcomes: list[tuple[int, Replacement, Substitute | str]] = []
            for replacement in self._replacements:
                places = self._places(replacement, pipeline.stages)
                ambiguity = _ambiguity(replacement, pipeline, places)
                for place in places:
                    outcome = ambiguity or self._make(replacement, pipeline, pipeline.stages[place])
                    outcomes.append((place, replacement, outcome))
                    if not isinstance(outcome, str):
                        chosen.setdefault(place, _Choice(replacement, outcome))
            # Only now is it known what runs in the place of each.
            for place, replacement, outcome in outcomes:
                original = pipeline.stages[place].names.id
                self._report(replacement, pipeline.process, original, outcome, chosen.get(place))
        return {place: choice.substitute for place, choice in chosen.items()}

    def _places(self, replacement: Replacement, stages: Sequence[Stage]) -> list[int]:
        specs = [StageSpec(e.bit, e.names, e.entry_name, e.constants) for e in stages]
        whole, name = kernel_name(specs), replacement.name
        for ending in endings(kernel_suffix(specs)):
            name = name.removesuffix(ending)
        places = []
        for place, stage in enumerate(stages):
            if name == whole or stage.is_called(name):
                # Stages may share a name, so another may yet come that the file is for.
                if reason := _why_not_for(replacement, stage):
                    self._progress[replacement].passed_over[stage.names.id] = reason
                else:
                    places.append(place)
        return places

    def _make(self, replacement: Replacement, pipeline: Pipeline, stage: Stage) -> Substitute | str:
        if pipeline.obstacle:
            return f"{_OBSTACLES[pipeline.obstacle]}; turn off its use of VK_KHR_pipeline_binary"
        shader = replacement, stage.names.id, stage.bit, stage.entry_name
        device = pipeline.enabled, frozenset(pipeline.limits.items())
        key = shader, device, frozenset(stage.constants.items())
        if key not in self._made:
            try:
                with malformed_as_error():
                    _require_one_entry(replacement, stage)
                    if shader not in self._compiled:
                        self._compiled[shader] = replacement.compiled(stage.module, stage.entry)
                    self._made[key] = replace(replacement, contents=self._compiled[shader]).fitted(
                        stage.module,
                        stage.entry,
                        pipeline.enabled,
                        pipeline.limits,
                        stage.constants,
                    )
            except Error as error:
                self._made[key] = str(error)
        return self._made[key]

    def _report(
        self,
        replacement: Replacement,
        process: int,
        original: str,
        outcome: Substitute | str,
        choice: _Choice | None,
    ) -> None:
        progress = self._progress[replacement]
        progress.is_reported = True
        fields = {"process": process, "option": str(replacement), "shader": original}
        if choice is None:
            progress.shaders.add(original)
            self._notify(codes.REPLACEMENT_REFUSED(reason=outcome, **fields))
            return
        new_id, file = shader_id(choice.substitute.code), choice.replacement.file
        progress.shaders.add(new_id)
        if replacement is choice.replacement:
            self._notify(codes.SHADER_REPLACED(file=file, replacement=new_id, **fields))
        elif isinstance(outcome, str):
            self._notify(codes.REPLACEMENT_OUTDONE(file=file, reason=outcome, **fields))
        elif outcome != choice.substitute:
            self._notify(codes.REPLACEMENT_UNUSED(file=file, **fields))

    def note_kernel(self, kernel: Kernel) -> None:
        """Call it whenever a kernel gets a name, which may be too late."""
        for each in self._replacements:
            if kernel.is_called(each.name):
                self._note_late(each, kernel.process, kernel.shaders)

    def note_shader(self, shader: ShaderNames, name: str, process: int) -> None:
        """Call it before a shader gets a new name, if a pipeline has been made from it."""
        for each in self._replacements:
            if each.name == name and not _is_called(shader, name):
                self._note_late(each, process, [shader.id])

    def _note_late(self, replacement: Replacement, process: int, shaders: Sequence[str]) -> None:
        with self._lock:
            progress = self._progress[replacement]
            is_handled = progress.shaders.intersection(shaders)
            if not is_handled and set(shaders) - progress.passed_over.keys():
                progress.is_reported = True
                fields = {"process": process, "option": str(replacement), "ids": list(shaders)}
                self._notify(codes.REPLACEMENT_TOO_LATE(**fields))

    def unmatched(self) -> Iterator[Notice]:
        with self._lock:
            waiting = [each for each in self._replacements if not self._progress[each].is_reported]
            reasons = {each: list(self._progress[each].passed_over.values()) for each in waiting}
            seen = list(self._seen)
        for each in waiting:
            yield codes.REPLACEMENT_UNMATCHED(option=str(each), reasons=reasons[each], seen=seen)


def _stage_name(model: int) -> str:
    return STAGES[model].name.lower().replace("_", " ") if model in STAGES else "unknown"


def _why_not_for(replacement: Replacement, stage: Stage) -> str:
    models, names = replacement.models(), replacement.entry_names()
    shader = f"shader {stage.names.id}"
    if models and not models.intersection(stage.models):
        own = " and ".join(sorted(set(map(_stage_name, models))))
        other = _stage_name(stage.models[0] if stage.models else -1)
        return f"its stage is {own}, and that of {shader} is {other}"
    if names and stage.entry_name not in names and _has_entry_among(stage, names):
        return f"it has no entry point {stage.entry_name!r}, which the program asks of {shader}"
    return ""


def _has_entry_among(stage: Stage, names: Sequence[str]) -> bool:
    try:
        with malformed_as_error():
            return any(each.name in names for each in stage.module.entry_points)
    except Error:
        # Fitting says so.
        return False


def _ambiguity(replacement: Replacement, pipeline: Pipeline, places: Sequence[int]) -> str:
    has_several = len({pipeline.stages[place].bit for place in places}) > 1
    if has_several and not replacement.models() and not replacement.entry_names():
        return "the name is that of several stages; end the file's name in one, such as .frag"
    return ""


def _require_one_entry(replacement: Replacement, stage: Stage) -> None:
    """One GLSL shader must not take the place of all the kernels in a module."""
    (name, _), entry = split_code_part(replacement.name), stage.entry_name
    is_chosen = name == entry or name.endswith(f":{entry}") or replacement.entry_names()
    alike = [each.name for each in stage.module.entry_points if each.model in stage.models]
    if len(alike) > 1 and not is_chosen:
        raise Error(
            f"the original has the entry points {', '.join(alike)}; "
            f"name one, as in {stage.names.id}:{alike[0]}"
        )
