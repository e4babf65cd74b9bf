"""The interface of a pass, and what a pass tells of its work."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gpusonde.events.memory_uses import ShaderMemory
from gpusonde.events.site_kinds import SiteKind
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.inspection import Inspection, Outcome, Watch
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.module import Instruction


class Untested(NamedTuple):
    """Instructions of one sort that a check should have tested, and could not."""

    kinds: tuple[SiteKind, ...]
    instruction: str  # its name in the specification, such as OpFoo, or else a noun
    count: int  # type: ignore[assignment]
    location: str  # of the first
    reason: str = ""  # if it is not that gpusonde has no test for such an instruction


@dataclass
class PassReport:
    """What the passes covered in one shader. Each pass adds its part."""

    watches: dict[Watch, Outcome] = field(default_factory=dict)  # those that name this shader
    tested: dict[SiteKind, int] = field(default_factory=dict)  # how many operations each tests
    untested: list[Untested] = field(default_factory=list)
    # What the shader holds that a check does not look at.
    out_of_scope: list[tuple[SiteKind, str]] = field(default_factory=list)
    digest_targets: int = 0
    # If a check follows its buffers and images. Each is itself a key, and so equals no other.
    memory: ShaderMemory | None = field(default=None, compare=False)

    def miss(
        self, shader: Shader, kind: SiteKind, missed: Sequence[Instruction], noun: str, reason: str
    ) -> None:
        if missed:
            location = shader.site(kind, missed[0], "", ()).location
            self.untested.append(Untested((kind,), noun, len(missed), location, reason))


class Pass(ABC):
    """One way to instrument a shader. It sees the module as the program supplied it."""

    def __init__(
        self, shader: Shader, inspection: Inspection, emitter: Emitter, report: PassReport
    ) -> None:
        self.shader = shader
        self.module = shader.module
        self.inspection = inspection
        self.emitter = emitter
        self.code = emitter.code
        self.report = report

    @abstractmethod
    def rewrite(self) -> None:
        """Inserts code that writes records, and reports what that covers and what it misses."""
