"""What every pass writes its records through."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar, cast

from gpusonde.events.site_kinds import SiteKind
from gpusonde.events.sites import Site
from gpusonde.passes.device.entry import Prologue, wrap_entry_points
from gpusonde.passes.device.memory import Memory
from gpusonde.passes.filters import Filters
from gpusonde.spirv.ir.builder import Builder, Function
from gpusonde.spirv.ir.editor import Editor
from gpusonde.spirv.ir.module import ModuleError
from gpusonde.spirv.ir.spec import StorageClass
from gpusonde.spirv.ir.values import Bool, UInt, Value, Variable, Word

# With its other parameters, a writer stays under SPIR-V's limit of 255.
MAX_VALUE_WORDS = 250


class Report(NamedTuple):
    condition: Bool
    site: Site
    words: Sequence[UInt] = ()


class SlotKey(NamedTuple):
    """An invocation keeps one report's values for each, so a suppressed site hides no other."""

    kind: SiteKind
    is_suppressed: bool


class Start(NamedTuple):
    """What is known where an invocation starts."""

    prologue: Prologue
    filters: Filters
    is_launch_kept: Bool
    keeps_traps: Variable[Bool]  # whether its deferred reports are written
    workspace: list[UInt]  # the two words of that memory's address
    marker: UInt
    sheet: list[UInt]  # where the slots of digests begin in the workspace, and how many there are
    table: list[UInt]  # of descriptors: `table_start` and `directory_base` of `LaunchWords`


# Takes the words that were remembered for a report, and returns those of its site's arguments.
Expansion = Callable[[list[UInt]], list[UInt]]
_Helper = TypeVar("_Helper")


class Emitter(ABC):
    """A subclass knows one kind of buffer: how to reach it, and how records lie in it."""

    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self.code = Builder(editor)
        self.memory = Memory(self.code)
        self.has_records = False
        # For a ring's emitter: code that runs before the shader, and after its reports are written.
        self.at_start: list[Callable[[Start], None]] = []
        self.before_reports: list[Callable[[], None]] = []
        self.at_end: list[Callable[[], None]] = []
        self.expansions: dict[SiteKind, Expansion] = {}
        self.may_be_suppressed: Callable[[Site], bool] = lambda _site: False
        self._helpers: dict[type, Any] = {}
        self._variables: list[int] = []

    def record(self, site: Site, words: Sequence[UInt] = ()) -> None:
        """Adds one call, which writes a record if there is room."""
        self._admit_site(site, words)
        self._call_writer(site, words)

    def defer(self, *reports: Report) -> None:
        """Adds code with no branch, which remembers those whose condition holds.

        Where an invocation ends, its first of each kind is written, and each site that fired is
        counted once. It is for checks of many instructions, for which `record` is far too large.
        A kind that is no finding is only counted.
        """
        raise NotImplementedError

    def defer_bits(self, word: int, bits: UInt, possible: int) -> None:
        """Defers findings without values. Bit `n` stands for site `word * 32 + n`."""
        raise NotImplementedError

    def defer_values(self, key: SlotKey, condition: Bool, head: UInt, words: list[UInt]) -> None:
        """Makes one of those the report of its kind that is written, if the condition holds."""
        raise NotImplementedError

    def slot_key(self, site: Site) -> SlotKey:
        return SlotKey(site.kind, self.may_be_suppressed(site))

    def number(self, site: Site) -> int:
        """Returns the number, within this shader, of a site that reports other than by records."""
        raise NotImplementedError

    def number_in_run(self, site: Word) -> UInt:
        """Takes a site's number within this shader, and returns the one that the host knows."""
        raise NotImplementedError

    def count(self, site: Word) -> None:
        """Counts a report that has no record. `site` is its number within this shader."""
        raise NotImplementedError

    def capture_round(self) -> UInt:
        """Returns a number that changes where a capture begins. It may read the host's memory."""
        raise NotImplementedError

    def identity(self) -> list[UInt]:
        """Returns the invocation's x, y and z."""
        raise NotImplementedError

    def helper(self, kind: type[_Helper], *arguments: object) -> _Helper:
        """Returns the one object of a class that all passes share, which the first call makes."""
        if kind not in self._helpers:
            self._helpers[kind] = kind(self, *arguments)  # type: ignore[call-arg]
        return cast(_Helper, self._helpers[kind])

    def variable(self) -> Variable[UInt]:
        """Returns a new word of which each invocation has its own."""
        return cast(Variable[UInt], self.variable_of(self.editor.uint))

    def flag(self) -> Variable[Bool]:
        return cast(Variable[Bool], self.variable_of(self.editor.bool))

    def variable_of(self, pointee: int, storage: int = StorageClass.Private) -> Variable[Value]:
        self._variables.append(result := self.editor.variable(storage, pointee))
        return Variable(self.code, result, self.editor.pointer(storage, pointee), pointee)

    def finish(self) -> None:
        wrap_entry_points(self.code, self._variables, self._write_prologue, self._add_epilogue())

    def _admit_site(self, site: Site, words: Sequence[UInt]) -> None:
        if len(words) > MAX_VALUE_WORDS:
            raise ModuleError(f"{site.location} prints over {MAX_VALUE_WORDS} words of values")
        self.has_records = True

    @abstractmethod
    def _call_writer(self, site: Site, words: Sequence[UInt]) -> None: ...

    @abstractmethod
    def _write_prologue(self, prologue: Prologue) -> None: ...

    def _add_epilogue(self) -> Function | None:
        """Returns a function to call after each entry point."""
        return None
