"""Instruments the shaders that probes hand over."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Set
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from gpusonde.collector.proofs.book import ProofBook
from gpusonde.collector.shaders.excesses import excess_sites
from gpusonde.collector.shaders.replacing import Replacer
from gpusonde.collector.shaders.stages import entry_point
from gpusonde.collector.shaders.watches import WatchFits
from gpusonde.errors import Error
from gpusonde.events import codes
from gpusonde.events.coverage import OutOfScope, Tested
from gpusonde.events.notices import Notice
from gpusonde.events.origins import ShaderInfo
from gpusonde.events.sink import Sink
from gpusonde.events.site_kinds import ASSERT, ASSERTION, BOUNDS, DIGEST
from gpusonde.events.sites import SiteTable, shader_id
from gpusonde.passes.device.entry import STAGES
from gpusonde.passes.inspection import Driver
from gpusonde.passes.linking import RingTarget
from gpusonde.passes.printf import PRINTF_SET
from gpusonde.passes.shader import Shader
from gpusonde.request.options import Options
from gpusonde.runtimes.kernel_book import ShaderNames, StageSpec
from gpusonde.spirv.ir.module import DataGraphError, has_strings, malformed_as_error

if TYPE_CHECKING:
    from gpusonde.events.memory_uses import ShaderMemory
    from gpusonde.passes.instrument import Rewritten
    from gpusonde.runtimes.vulkan.bindings.uses import Uses

ROBUST_IMAGES = {"robustImageAccess", "robustImageAccess2", "pipelineRobustness"}
ROBUST_BUFFERS = {"robustBufferAccess", "pipelineRobustness"}


def _checks_at_work(result: Rewritten) -> set[str]:
    checks = {kind.name for kind, operations in result.tested.items() if operations}
    return checks | {site.kind.name for site in result.sites if site.kind in (ASSERT, DIGEST)}


class ShaderService:
    """Shared by the threads of all connections, so that a run has one site table."""

    def __init__(
        self,
        options: Options,
        table: SiteTable,
        sink: Sink,
        post: Callable[[Callable[[], object]], None],
        proofs: ProofBook,
    ) -> None:
        """`post` has a call made on the one thread that may use `sink`."""
        self.table = table
        self.watches = WatchFits(options.inspection.watches)
        self.replacer = Replacer(options.replacements, self._notify)
        self.printing: set[str] = set()  # the ids of the shaders that have a printf
        self.has_instrumented = False
        self.most_digest_targets = 0
        self.enabled: dict[str, Set[str]] = {}  # the features of each shader's device
        self.memories: dict[int, ShaderMemory] = {}  # by their modules' keys
        self._options = options
        self._sink = sink
        self._post = post
        self._proofs = proofs
        self._announced: set[tuple[str, str]] = set()
        self._uses: dict[tuple[str, str, int], Uses] = {}
        self._lock = threading.Lock()

    def admit(self, code: bytes, process: int) -> bool:
        """Looks at a shader when the program supplies it. False if its code is not needed."""
        options = self._options
        is_asked = options.inspection or options.lists_shaders or options.records_bindings
        if not (is_asked or PRINTF_SET.encode() in code):
            return False
        try:
            with malformed_as_error():
                shader = Shader(code)
                if shader.module.extended(PRINTF_SET):
                    self.printing.add(shader.id)
                self._list(shader)
        except DataGraphError as error:
            self._list_graph(code)
            # The driver computes its floats unchecked. It has no print, watch or assertion to miss.
            missed = [kind.name for kind in options.inspection.traps]
            if options.inspection.digests:
                missed.append(DIGEST.name)
            if missed:
                shader_name = f"shader-{shader_id(code)}"
                fields = {"process": process, "shader": shader_name, "error": str(error)}
                self._notify(codes.SHADER_UNCHANGED(checks=missed, **fields))
            return False
        except Error as error:
            if self._options.inspection or PRINTF_SET.encode() in code:
                self._refuse(code, "", process, error)
            return False
        return True

    def source_file(self, code: bytes) -> str:
        """The file in which its code begins. Empty if it does not say."""
        # Parsing every shader of a game would take seconds, and few have debug info.
        if has_strings(code):
            with suppress(Error), malformed_as_error():
                return min(Shader(code).entry_files(), default="")
        return ""

    def uses(self, code: bytes, entry_name: str, stage_bit: int) -> Uses | None:
        """What a stage uses of what is bound. None if its code does not tell."""
        from gpusonde.runtimes.vulkan.bindings.uses import uses_of

        key = shader_id(code), entry_name, stage_bit
        if key not in self._uses:
            with suppress(Error), malformed_as_error():
                module = Shader(code).module
                self._uses[key] = uses_of(module, entry_point(module, entry_name, stage_bit))
        return self._uses.get(key)

    def rename(self, code: bytes, name: str) -> None:
        if self._options.lists_shaders:
            self._list(Shader(code, name))

    def _list(self, shader: Shader) -> None:
        # A finding shows its code, with or without a trace.
        may_find = self._options.inspection.traps or ASSERTION.encode() in shader.code
        is_wanted = self._options.lists_shaders or may_find
        if is_wanted and (shader.id, shader.name) not in self._announced:
            self._announced.add((shader.id, shader.name))
            models = (each.model for each in shader.module.entry_points)
            stages = [STAGES[model].name.lower() for model in models if model in STAGES]
            sources = dict.fromkeys(shader.lines.files, "") | shader.sources
            code, has_lines = shader.code, bool(shader.lines.files)
            info = ShaderInfo(
                shader.id, shader.name, stages, len(code), has_lines, sources, code=code
            )
            self._post(partial(self._sink.shader, info))

    def _list_graph(self, code: bytes) -> None:
        if self._options.lists_shaders:
            kind = ["ARM data graph with nothing to instrument"]
            info = ShaderInfo(shader_id(code), "", kind, len(code), False, {}, code=code)
            self._post(partial(self._sink.shader, info))

    def instrument(
        self,
        code: bytes,
        names: ShaderNames,
        target: RingTarget,
        enabled: Set[str],
        process: int,
        device: int,
    ) -> bytes:
        """Empty if the driver should get the original. `enabled` is what the device has."""
        # The passes are slow to import, and a plain run of most programs needs none.
        from gpusonde.passes.instrument import instrument_for_ring

        options = self._options
        inspection = replace(
            options.inspection,
            has_robust_images=bool(enabled & ROBUST_IMAGES),
            has_robust_buffers=bool(enabled & ROBUST_BUFFERS),
            is_every_buffer_robust=enabled & ROBUST_BUFFERS == {"robustBufferAccess"},
            has_non_uniform="ShaderNonUniform" in enabled,
            features=frozenset(enabled),
            driver=next((each for each in Driver if each.value in enabled), None),
        )
        try:
            original = names.original.id if names.original else ""
            shader = Shader(code, names.debug_name, frozenset(names.kernels), original)
            result = instrument_for_ring(shader, target, options.filters, self.table, inspection)
        except Error as error:
            self._refuse(code, names.debug_name, process, error)
            return b""
        with self._lock:
            self.has_instrumented = True
            self.most_digest_targets = max(self.most_digest_targets, result.digest_targets)
            self.enabled[shader.id] = enabled
            if memory := result.memory:
                # On another device the same module may have stamps, which this one will ignore.
                known = self.memories.get(memory.module_key)
                self.memories[memory.module_key] = known if known and known.has_stamps else memory
            self._report_coverage(shader, result, process)
            self._proofs.note_checks(process, device, _checks_at_work(result))
            for notice in self.watches.note(shader, result.watches, process):
                self._notify(notice)
            for site in result.sites:
                if site.warning:
                    self._notify(codes.FORMAT_WARNING(warning=site.warning))
            return result.code

    def check_limits(
        self, code: bytes, stage: StageSpec, limits: Mapping[str, int], process: int
    ) -> None:
        """Reports each of the device's limits that the stage's workgroup passes."""
        fields = {"checks": [BOUNDS.name], "shader": stage.shader.id}
        try:
            with malformed_as_error():
                sites = excess_sites(code, stage, limits)
            numbers = self.table.add(sites)
        except Error as error:
            self._notify(codes.DEVICE_LIMITS_UNCHECKED(**fields, process=process, error=str(error)))
            return
        for number, site in zip(numbers, sites, strict=True):
            self._post(partial(self._sink.sites, self.table.sites))
            # Without its process, so that it is one finding however many make the pipeline.
            self._notify(
                codes.DEVICE_LIMIT_PASSED(
                    **fields, site=number, location=site.location, what=site.format, count=1
                )
            )

    def _report_coverage(self, shader: Shader, result: Rewritten, process: int) -> None:
        for kind, operations in result.tested.items():
            self._post(partial(self._sink.coverage, Tested(kind.name, shader.id, operations)))
        for kind, subject in result.out_of_scope:
            self._post(partial(self._sink.coverage, OutOfScope(kind.name, shader.id, subject)))
        for untested in result.untested:
            code = codes.CODE_UNCHECKED if untested.reason else codes.INSTRUCTIONS_UNTESTED
            self._notify(
                code(
                    checks=[kind.name for kind in untested.kinds],
                    process=process,
                    shader=shader.id,
                    location=untested.location,
                    instruction=untested.instruction,
                    count=untested.count,
                    reason=untested.reason,
                )
            )

    def _refuse(self, code: bytes, name: str, process: int, error: Error) -> None:
        shader = name or f"shader-{shader_id(code)}"
        self._notify(codes.SHADER_UNCHANGED(process=process, shader=shader, error=str(error)))

    def _notify(self, notice: Notice) -> None:
        self._post(partial(self._sink.notice, notice))
