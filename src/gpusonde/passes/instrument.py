"""Runs the passes over one shader."""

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
    with malformed_as_error():
        prints = find_prints(shader)
        if not prints:
            return None
        editor = Editor(shader.module)
        emitter = RingEmitter(editor, target, filters, sites)
        emit_prints(emitter, prints)
        strip_prints(editor)
        emitter.finish()
        return editor.to_bytes()
