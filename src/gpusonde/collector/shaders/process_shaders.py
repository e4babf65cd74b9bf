"""One process's shaders and kernels, as its probe tells of them."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gpusonde.collector.control import Connection, Request
from gpusonde.collector.shaders.dawn_release import clamps_every_index
from gpusonde.collector.shaders.excesses import has_workgroups
from gpusonde.collector.shaders.replacing import Pipeline, Stage
from gpusonde.collector.shaders.service import ShaderService
from gpusonde.events.kernel_labels import own_label
from gpusonde.events.site_kinds import BOUNDS
from gpusonde.events.sites import shader_id
from gpusonde.passes.linking import RingTarget
from gpusonde.request.options import Options
from gpusonde.runtimes.kernel_book import KernelBook, ShaderNames
from gpusonde.runtimes.vulkan.frameworks import Framework
from gpusonde.spirv.analysis.generators import TINT_CLAMPS_EVERY_INDEX
from gpusonde.wire import control
from gpusonde.wire.control import Message, Problem

if TYPE_CHECKING:
    from gpusonde.symbols.embedded_shaders import EmbeddedShaders


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


def _program_files(process: int) -> list[str]:
    try:
        lines = Path(f"/proc/{process}/maps").read_bytes().splitlines()
    except OSError:
        return []
    rows = (line.split(maxsplit=5) for line in lines)
    return list(dict.fromkeys(os.fsdecode(row[-1]) for row in rows if b"x" in row[1]))


class _WorkgroupStage(NamedTuple):
    code: bytes
    bit: int
    device: int


class ProcessShaders:
    def __init__(
        self, connection: Connection, service: ShaderService, book: KernelBook, options: Options
    ) -> None:
        self.targets: dict[int, RingTarget] = {}  # by device
        self.framework = Framework()
        self._connection = connection
        self._service = service
        self._book = book
        self._options = options
        self._files: list[str] = []
        self._names: dict[int, ShaderNames] = {}
        self._code: dict[int, bytes] = {}
        self._wanted_again: set[int] = set()  # for a second bank of launch words
        # For --replace: every shader's code, and those that pipelines use.
        self._originals: dict[int, bytes] = {}
        self._used: set[int] = set()
        self._enabled: defaultdict[int, set[str]] = defaultdict(set)  # by device
        self._limits: defaultdict[int, dict[str, int]] = defaultdict(dict)  # likewise
        # By kernel, the stages that are yet to be held against their device's limits.
        self._unmeasured: defaultdict[int, list[_WorkgroupStage]] = defaultdict(list)
        self.handlers: dict[Message, Callable[[Request], None]] = {
            Message.APPLICATION: self._application,
            Message.SHADER: self._shader,
            Message.SHADER_NAME: self._shader_name,
            Message.SHADER_GONE: self._shader_gone,
            Message.INSTRUMENT: self._instrument,
            Message.CAPABILITY: self._capability,
            Message.LIMIT: self._limit,
            Message.REPLACE: self._replace,
            Message.STAND_IN: self._stand_in,
            Message.KERNEL_PART: self._kernel_part,
            Message.KERNEL_CONSTANT: self._kernel_constant,
            Message.KERNEL: self._kernel,
            Message.KERNEL_NAME: self._kernel_name,
            Message.IS_KERNEL_WANTED: self._is_kernel_wanted,
        }

    def note_files(self) -> None:
        """Call it while the probe waits, since a process that has ended has no files."""
        if self._options.shows_kernels:
            self._files = self.framework.files = _program_files(self._connection.process)

    def enabled_on(self, device: int) -> set[str]:
        return self._enabled[device]

    @cached_property
    def _embedded(self) -> EmbeddedShaders:
        # Slow to import.
        from gpusonde.symbols.embedded_shaders import EmbeddedShaders

        return EmbeddedShaders(self._files)

    @property
    def _checks_bounds(self) -> bool:
        return BOUNDS in self._options.inspection.traps

    @cached_property
    def _has_old_dawn(self) -> bool:
        process = self._connection.process
        return self.framework.is_dawn and clamps_every_index(_program_files(process))

    def _shader(self, request: Request) -> None:
        key, code = request.read(control.ShaderKey)
        names = self._names[key.shader] = ShaderNames(shader_id(code))
        if self._options.cutting:
            names.code = code
        names.file = self._service.source_file(code)
        if self._files and not names.file:
            names.symbol = self._embedded.name_of(code)
        if self._options.replacements:
            self._originals[key.shader] = code
        if self._service.admit(code, self._connection.process):
            self._code[key.shader] = code

    def _shader_name(self, request: Request) -> None:
        key, label = request.read(control.ShaderKey)
        name = self._own_label(label)
        if names := self._names.get(key.shader):
            if key.shader in self._used:
                self._service.replacer.note_shader(names, name, self._connection.process)
            names.debug_name = name
        if code := self._code.get(key.shader):
            self._service.rename(code, name)

    def _shader_gone(self, request: Request) -> None:
        key = request.read(control.ShaderKey)[0].shader
        self._originals.pop(key, None)
        self._used.discard(key)
        # A pipeline that gets its name later may have to be made again, instrumented.
        if not (self._options.launch_filter.kernels or key in self._wanted_again):
            self._code.pop(key, None)
            self._names.pop(key, None)

    def _instrument(self, request: Request) -> None:
        asked, service = request.read(control.InstrumentRequest)[0], self._service
        result = b""
        code, wanted = self._code.get(asked.shader), self._options.launch_filter
        if code and not wanted.excludes_shader(self._names[asked.shader].id):
            names, target = (
                self._names[asked.shader],
                replace(self.targets[asked.device], bank=asked.bank),
            )
            if asked.may_come_again:
                self._wanted_again.add(asked.shader)
            enabled = self._enabled[asked.device]
            if self._checks_bounds and self._has_old_dawn:
                enabled = enabled | {TINT_CLAMPS_EVERY_INDEX}
            result = service.instrument(
                code, names, target, enabled, self._connection.process, asked.device
            )
            if result:
                self._book.instrumented.add(names.id)
        head = control.Instrumented(len(service.table.sites), service.most_digest_targets)
        self._connection.reply(bytes(head) + result)

    def _capability(self, request: Request) -> None:
        key, name = request.read(control.DeviceKey)
        self._enabled[key.device].add(_text(name))

    def _limit(self, request: Request) -> None:
        limit, name = request.read(control.DeviceLimit)
        self._limits[limit.device][_text(name)] = limit.value

    def _replace(self, request: Request) -> None:
        asked, rest = request.read(control.ReplaceRequest)
        offers = []
        while rest:
            offered, rest = request._replace(body=rest).read(control.OfferedStage)
            entry, rest = _text(rest[: offered.entry_size]), rest[offered.entry_size :]
            constants = {}
            for _ in range(offered.constant_count):
                constant, rest = request._replace(body=rest).read(control.OfferedConstant)
                constants[constant.constant] = constant.bits
            offers.append((offered, entry, constants))
        stages = {
            place: Stage(
                each.stage, self._names[each.shader], entry, self._originals[each.shader], constants
            )
            for place, (each, entry, constants) in enumerate(offers)
            if each.shader in self._originals
        }
        self._used.update(each.shader for each, *_ in offers)
        enabled, obstacle = frozenset(self._enabled[asked.device]), Problem(asked.obstacle)
        process, limits = self._connection.process, self._limits[asked.device]
        pipeline = Pipeline(process, list(stages.values()), enabled, limits, obstacle)
        answer, places = b"", list(stages)
        for index, (code, plain) in self._service.replacer.substitutes(pipeline).items():
            head = control.ReplacedStage(places[index], len(code), len(plain))
            answer += bytes(head) + code + plain
        self._connection.reply(answer)

    def _stand_in(self, request: Request) -> None:
        keys = request.read(control.StandIn)[0]
        self._names[keys.shader].original = self._names[keys.original]

    def _kernel_part(self, request: Request) -> None:
        part, entry = request.read(control.KernelPart)
        if part.library:
            self._book.add_library(part.kernel, part.library)
        elif names := self._names.get(part.shader):
            code, uses = self._code.get(part.shader), None
            if code and self._options.records_bindings:
                uses = self._service.uses(code, _text(entry), part.stage)
            self._book.add_stage(part.kernel, part.stage, names, _text(entry), uses)
            if code and self._checks_bounds and has_workgroups(part.stage):
                self._unmeasured[part.kernel].append(_WorkgroupStage(code, part.stage, part.device))

    def _kernel_constant(self, request: Request) -> None:
        key, value = request.read(control.KernelConstant)
        self._book.add_constant(key.kernel, key.constant, value)

    def _kernel(self, request: Request) -> None:
        key = request.read(control.KernelKey)[0]
        self._book.declare(key.kernel)
        self._check_limits(key.kernel)
        self._note_names(key.kernel)

    def _kernel_name(self, request: Request) -> None:
        key, name = request.read(control.KernelKey)
        self._book.rename(key.kernel, self._own_label(name))
        self._check_limits(key.kernel)
        self._note_names(key.kernel)

    def _check_limits(self, key: int) -> None:
        """A kernel that --kernel leaves out waits, since it may get another name."""
        kernel = self._book.declared(key)
        if key in self._unmeasured and kernel and self._options.launch_filter.keeps_kernel(kernel):
            for code, bit, device in self._unmeasured.pop(key):
                stage, process = self._book.stage(key, bit), self._connection.process
                self._service.check_limits(code, stage, self._limits[device], process)

    def _own_label(self, label: bytes) -> str:
        name = own_label(_text(label))
        self.framework.has_labels |= bool(name)
        return name

    def _application(self, request: Request) -> None:
        application, names = request.read(control.Application)
        size = application.name_size
        self.framework.note_instance(
            _text(names[:size]), _text(names[size:]), bool(application.can_name_objects)
        )

    def _note_names(self, key: int) -> None:
        if self._options.replacements and (kernel := self._book.find(key)):
            self._service.replacer.note_kernel(kernel)

    def _is_kernel_wanted(self, request: Request) -> None:
        kernel = self._book.find(request.read(control.KernelKey)[0].kernel)
        is_wanted = kernel is None or self._options.launch_filter.keeps_kernel(kernel)
        self._connection.reply(bytes([is_wanted]))
