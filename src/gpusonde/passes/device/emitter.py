"""What every pass writes its records through."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar, cast

from gpusonde.events.site_kinds import SiteKind
from gpusonde.events.sites import Site
from gpusonde.passes.device.entry import Prologue, wrap_entry_points
from gpusonde.passes.filters import Filters
from gpusonde.spirv.ir.code import Code, Function
from gpusonde.spirv.ir.editor import Editor
from gpusonde.spirv.ir.module import ModuleError
from gpusonde.spirv.ir.spec import (
    Decoration,
    MemoryAccess,
    MemoryModel,
    MemorySemantics,
    Op,
    Scope,
    StorageClass,
)

# With its other parameters, a writer stays under SPIR-V's limit of 255.
MAX_VALUE_WORDS = 250


class Report(NamedTuple):
    condition: int
    site: Site
    words: Sequence[int]


class Start(NamedTuple):
    """What is known where an invocation starts."""

    prologue: Prologue
    filters: Filters
    is_launch_kept: int
    keeps_traps: int  # the variable that says whether its deferred reports are written
    workspace: list[int]  # the two words of that memory's address
    marker: int
    sheet: list[int]  # where the slots of digests begin in the workspace, and how many there are


# Takes the words that were remembered for a report, and returns those of its site's arguments.
Expansion = Callable[[Function, list[int]], list[int]]
_Helper = TypeVar("_Helper")


class Emitter(ABC):
    """A subclass knows one kind of buffer: how to reach it, and how records lie in it.

    No code that an emitter adds has a barrier, an acquire or a release. Inside a divergent loop
    those stop invocations early on lavapipe 22.3, which changes the program's results.
    """

    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self.has_records = False
        # For a ring's emitter: code that runs before the shader, and after its reports are written.
        self.at_start: list[Callable[[Start], None]] = []
        self.at_end: list[Callable[[Function], None]] = []
        self.expansions: dict[SiteKind, Expansion] = {}
        self._helpers: dict[type, Any] = {}
        self._variables: list[int] = []
        self.has_vulkan_model = (
            editor.module.all(Op.MemoryModel)[0].operands[1] == MemoryModel.Vulkan
        )
        # Under the Vulkan memory model, Device scope would need one more feature.
        self.device_scope = editor.u32(Scope.QueueFamily if self.has_vulkan_model else Scope.Device)

    def record(self, code: Code, site: Site, words: Sequence[int]) -> None:
        """Adds one call, which writes a record if there is room."""
        self._admit_site(site, words)
        self._call_writer(code, site, words)

    def defer(self, code: Code, reports: Sequence[Report]) -> None:
        """Adds code with no branch, which remembers those whose condition holds.

        Where an invocation ends, its first of each kind is written, and each site that fired is
        counted once. It is for checks of many instructions, for which `record` is far too large.
        A kind that is no finding is only counted.
        """
        raise NotImplementedError

    def number(self, site: Site) -> int:
        """Returns the number of a site that reports in some other way than by records."""
        raise NotImplementedError

    def count(self, code: Function, site: int) -> None:
        """Counts a report that has no record. `site` is a word."""
        raise NotImplementedError

    def identity(self, code: Code) -> list[int]:
        """Returns the invocation's x, y and z."""
        raise NotImplementedError

    def helper(self, kind: type[_Helper], *arguments: object) -> _Helper:
        """Returns the one object of a class that all passes share, which the first call makes."""
        if kind not in self._helpers:
            self._helpers[kind] = kind(self, *arguments)  # type: ignore[call-arg]
        return cast(_Helper, self._helpers[kind])

    def _admit_site(self, site: Site, words: Sequence[int]) -> None:
        if len(words) > MAX_VALUE_WORDS:
            raise ModuleError(f"{site.location} prints over {MAX_VALUE_WORDS} words of values")
        self.has_records = True

    @abstractmethod
    def _call_writer(self, code: Code, site: Site, words: Sequence[int]) -> None: ...

    @abstractmethod
    def _write_prologue(self, prologue: Prologue) -> None: ...

    def finish(self) -> None:
        epilogue = self._add_epilogue()
        wrap_entry_points(self.editor, self._variables, self._write_prologue, epilogue)

    def _add_epilogue(self) -> int:
        """Returns a function to call after each entry point, or 0."""
        return 0

    def variable(self, pointee: int, storage: int = StorageClass.Private) -> int:
        self._variables.append(self.editor.variable(storage, pointee))
        return self._variables[-1]

    def array_block(self, element: int, stride: int, kind: int = Decoration.Block) -> int:
        """The type of a buffer that holds one array, whose writes other agents can see."""
        editor = self.editor
        array = editor.distinct_type(Op.TypeRuntimeArray, element)
        block = editor.distinct_type(Op.TypeStruct, array)
        editor.decorate(array, Decoration.ArrayStride, stride)
        editor.decorate(block, kind)
        editor.decorate_member(block, 0, Decoration.Offset, 0)
        if not self.has_vulkan_model:
            editor.decorate_member(block, 0, Decoration.Coherent)
        return block

    def _load(self, code: Code, pointer: int, value_type: int, alignment: int) -> int:
        """For what was written before the launch, which a barrier has made visible."""
        return code.value(Op.Load, value_type, pointer, MemoryAccess.Aligned, alignment)

    def _store(self, code: Code, pointer: int, value: int, alignment: int = 4) -> None:
        access = [MemoryAccess.Aligned, alignment]
        if self.has_vulkan_model:
            available = MemoryAccess.MakePointerAvailable | MemoryAccess.NonPrivatePointer
            access = [MemoryAccess.Aligned | available, alignment, self.device_scope]
        code.do(Op.Store, pointer, value, *access)

    def atomic(self, code: Code, opcode: int, pointer: int, *value: int) -> int:
        relaxed = self.editor.u32(MemorySemantics.Relaxed)
        return code.uint(opcode, pointer, self.device_scope, relaxed, *value)
