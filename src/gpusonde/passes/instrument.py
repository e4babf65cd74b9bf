"""Runs the passes over one shader."""

from collections.abc import Callable

from gpusonde.passes.buffer_emitter import BufferEmitter, BufferTarget
from gpusonde.passes.emitter import Emitter
from gpusonde.passes.filters import Filters
from gpusonde.passes.printf import emit_prints, find_prints, strip_prints
from gpusonde.passes.ring_emitter import RingEmitter, RingTarget
from gpusonde.passes.shader import Shader
from gpusonde.passes.sites import SiteTable
from gpusonde.spirv.editor import Editor
from gpusonde.spirv.module import malformed_as_error


def instrument_for_ring(
    shader: Shader, target: RingTarget, filters: Filters, sites: SiteTable
) -> bytes | None:
    """The shader as the driver should get it, or None if it has nothing to instrument."""
    return _instrument(shader, lambda editor: RingEmitter(editor, target, filters, sites))


def instrument_for_buffer(shader: Shader, target: BufferTarget) -> bytes:
    result = _instrument(shader, lambda editor: BufferEmitter(editor, target))
    return result or shader.module.words.tobytes()


def strip(shader: Shader) -> bytes:
    with malformed_as_error():
        editor = Editor(shader.module)
        strip_prints(editor)
        return editor.to_bytes()


def _instrument(shader: Shader, make_emitter: Callable[[Editor], Emitter]) -> bytes | None:
    with malformed_as_error():
        prints = find_prints(shader)
        if not prints:
            return None
        editor = Editor(shader.module)
        emitter = make_emitter(editor)
        emit_prints(emitter, prints)
        strip_prints(editor)
        emitter.finish()
        return editor.to_bytes()
