"""Runs the passes over one shader."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from gpusonde.events.sites import Site, SiteTable
from gpusonde.events.suppressions import CodePlace, Suppression
from gpusonde.passes.base import Pass, PassReport
from gpusonde.passes.device.buffer_emitter import BufferEmitter, BufferTarget
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.peers import voting_for
from gpusonde.passes.device.ring_emitter import RingEmitter
from gpusonde.passes.filters import Filters
from gpusonde.passes.inspection import Inspection
from gpusonde.passes.linking import Patch, RingTarget, link
from gpusonde.passes.printf import strip_prints
from gpusonde.passes.registry import passes_for
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.editor import Editor
from gpusonde.spirv.ir.module import malformed_as_error
from gpusonde.spirv.source.expressions import Expressions

_NOTHING_ASKED = Inspection()


@dataclass
class Rewritten(PassReport):
    code: bytes = b""  # empty if the driver should get the original
    sites: tuple[Site, ...] = ()
    patches: dict[Patch, list[int]] = field(default_factory=dict)  # the places of their words


def rewrite(
    shader: Shader, filters: Filters, inspection: Inspection, numbers: Mapping[Site, int] = {}
) -> Rewritten:
    """The result depends on nothing but the arguments. Its code must be linked before it runs.

    Sites are numbered from 0 in their order, unless `numbers` has a number for each.
    """
    result = Rewritten()
    if passes := passes_for(shader, inspection):
        with malformed_as_error():
            voting = voting_for(shader.module, inspection)
            emitter = RingEmitter(Editor(shader.module), filters, numbers, voting)
            emitter.may_be_suppressed = partial(_may_be_suppressed, shader, inspection.suppressions)
            result.code = _run(passes, shader, inspection, emitter, result)
            result.sites = tuple(emitter.sites)
            for patch, constants in emitter.placeholders.items() if result.code else ():
                result.patches[patch] = list(map(emitter.editor.place_of, constants))
    return result


def _may_be_suppressed(shader: Shader, entries: Sequence[Suppression], site: Site) -> bool:
    """The host decides in the end, since a kernel may get its name later."""

    def places() -> Iterator[CodePlace]:
        yield CodePlace(site.file_name, site.line, site.source)
        module = shader.module
        expression = Expressions.of(module).text(module.instructions[site.instruction])
        yield CodePlace(site.file_name, site.line, expression)

    for_findings = (e for e in entries if not e.gap and e.fits_check(site.kind.name))
    return any(each.names_a_place and each.fits_places(places()) for each in for_findings)


def instrument_for_ring(
    shader: Shader,
    target: RingTarget,
    filters: Filters,
    sites: SiteTable,
    inspection: Inspection = _NOTHING_ASKED,
) -> Rewritten:
    """Rewrites the shader, adds its sites to the table, and links it."""
    result = rewrite(shader, filters, inspection)
    in_run = sites.add(result.sites)
    first = min(in_run, default=0)
    numbers = [each - first for each in in_run]
    if numbers != list(range(len(numbers))):
        # The module was rewritten before with other sites, and those that both have are shared.
        result = rewrite(shader, filters, inspection, dict(zip(result.sites, numbers, strict=True)))
    return replace(result, code=link(result.code, result.patches, target, first))


def instrument_for_buffer(shader: Shader, target: BufferTarget) -> bytes:
    """Returns the original if the shader has nothing to report."""
    code = b""
    if passes := passes_for(shader, _NOTHING_ASKED):
        with malformed_as_error():
            emitter = BufferEmitter(Editor(shader.module), target)
            code = _run(passes, shader, _NOTHING_ASKED, emitter, PassReport())
    return code or shader.module.words.tobytes()


def strip(shader: Shader) -> bytes:
    """Returns the shader without the instructions that are meant for gpusonde."""
    with malformed_as_error():
        return _write_stripped(Editor(shader.module))


def _run(
    passes: list[type[Pass]],
    shader: Shader,
    inspection: Inspection,
    emitter: Emitter,
    report: PassReport,
) -> bytes:
    for pass_class in passes:
        pass_class(shader, inspection, emitter, report).rewrite()
    if not emitter.has_records:
        return b""
    emitter.finish()
    return _write_stripped(emitter.editor)


def _write_stripped(editor: Editor) -> bytes:
    strip_prints(editor)
    return editor.to_bytes()
