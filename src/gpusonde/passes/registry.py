"""Every pass, and what asks for it. Each is imported only then, to keep a plain run short."""

from collections.abc import Callable
from pkgutil import resolve_name

from gpusonde.events.site_kinds import BARRIER, BOUNDS, INF, NAN, TRAP_KINDS, SiteKind
from gpusonde.passes.base import Pass
from gpusonde.passes.inspection import Inspection
from gpusonde.passes.printf import PRINTF_SET
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.module import malformed_as_error

_IsAsked = Callable[[Shader, Inspection], object]


def _check(kind: SiteKind) -> tuple[str, _IsAsked]:
    """The pass of the check `races` is `RacesPass`, in `checks.races`."""
    class_name = f"{kind.name.title().replace('_', '')}Pass"
    return f"checks.{kind.name}:{class_name}", lambda _, asked: kind in asked.traps


_FIRST_CHECKS = (BOUNDS, BARRIER)
_LATER_CHECKS = (e for e in TRAP_KINDS.values() if e not in (NAN, INF, *_FIRST_CHECKS))
# Where two passes add code at one place, it runs in this order.
PASSES: dict[str, _IsAsked] = {
    "watches.watch:WatchPass": lambda _, asked: asked.watches,
    "watches.instruction:InstructionWatchPass": lambda _, asked: asked.watches,
    "checks.floats.trap:TrapPass": lambda _, asked: NAN in asked.traps or INF in asked.traps,
    "printf:PrintfPass": lambda shader, _: shader.module.extended(PRINTF_SET),
    "digest.transfers:DigestPass": lambda _, asked: asked.digests,
    **dict(map(_check, (*_FIRST_CHECKS, *_LATER_CHECKS))),
    "completion:CompletionPass": lambda _, asked: asked.traps or asked.digests,
}


def passes_for(shader: Shader, asked: Inspection) -> list[type[Pass]]:
    with malformed_as_error():
        wanted = [name for name, is_asked in PASSES.items() if is_asked(shader, asked)]
    return [resolve_name(f"gpusonde.passes.{name}") for name in wanted]
