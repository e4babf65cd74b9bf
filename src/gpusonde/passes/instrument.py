"""Runs the passes over one shader."""

from collections.abc import Sequence
from typing import NamedTuple

from gpusonde.events.site_kinds import SiteKind
from gpusonde.events.sites import SiteTable
from gpusonde.passes.base import Pass, PassReport, Untested
from gpusonde.passes.device.buffer_emitter import BufferEmitter, BufferTarget
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.ring_emitter import RingEmitter, RingTarget
from gpusonde.passes.filters import Filters
from gpusonde.passes.inspection import Inspection, Outcome, Watch
from gpusonde.passes.printf import PrintfPass
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.editor import Editor
from gpusonde.spirv.ir.module import malformed_as_error

__all__ = ["Instrumented", "Untested", "instrument_for_buffer", "instrument_for_ring", "strip"]

_NOTHING_ASKED = Inspection()
# The passes that a shader asks for itself, with instructions that no driver may get.
_ASKED_BY_SHADERS: list[type[Pass]] = [PrintfPass]


class Instrumented(NamedTuple):
    code: bytes  # empty if the driver should get the original
    watches: dict[Watch, Outcome]  # those that name this shader
    tested: dict[SiteKind, int]  # how many operations each check tests
    untested: list[Untested]
    digest_targets: int = 0
    out_of_scope: Sequence[tuple[SiteKind, str]] = ()


def instrument_for_ring(
    shader: Shader,
    target: RingTarget,
    filters: Filters,
    sites: SiteTable,
    inspection: Inspection = _NOTHING_ASKED,
) -> Instrumented:
    with malformed_as_error():
        passes = _passes_for(shader, inspection)
        if not passes:
            return Instrumented(b"", {}, {}, [])
        return _run(shader, passes, RingEmitter(Editor(shader.module), target, filters, sites))


def instrument_for_buffer(shader: Shader, target: BufferTarget) -> bytes:
    """Returns the original if the shader has nothing to report."""
    original = shader.module.words.tobytes()
    with malformed_as_error():
        passes = _passes_for(shader, _NOTHING_ASKED)
        if not passes:
            return original
        return _run(shader, passes, BufferEmitter(Editor(shader.module), target)).code or original


def strip(shader: Shader) -> bytes:
    """Returns the shader without the instructions that are meant for gpusonde."""
    with malformed_as_error():
        return _write_stripped(shader, Editor(shader.module))


def _passes_for(shader: Shader, inspection: Inspection) -> list[Pass]:
    candidates = _ASKED_BY_SHADERS
    if inspection:
        # Importing every pass would hold up the program's first pipeline.
        from gpusonde.passes.registry import PASSES

        candidates = PASSES
    passes = [pass_class(shader, inspection) for pass_class in candidates]
    return [each for each in passes if each.concerns_module()]


def _run(shader: Shader, passes: Sequence[Pass], emitter: Emitter) -> Instrumented:
    report = PassReport()
    for each in passes:
        each.rewrite(emitter, report)
    code = b""
    if emitter.has_records:
        emitter.finish()
        code = _write_stripped(shader, emitter.editor)
    return Instrumented(
        code,
        report.watches,
        report.tested,
        report.untested,
        report.digest_targets,
        report.out_of_scope,
    )


def _write_stripped(shader: Shader, editor: Editor) -> bytes:
    for pass_class in _ASKED_BY_SHADERS:
        pass_class(shader, _NOTHING_ASKED).strip(editor)
    return editor.to_bytes()
