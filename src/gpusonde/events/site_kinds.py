"""The kinds of site. All that is particular to a kind stands in its row."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from gpusonde.printf.c_format import c_template
from gpusonde.printf.template import Template, make_template, natural_template
from gpusonde.printf.types import ValueType


@dataclass(frozen=True, eq=False)
class SiteKind:
    name: str  # in traces, and for a finding also its name for --fail-on
    parse_format: Callable[[str, tuple[ValueType, ...]], Template] = field(
        default=natural_template, repr=False
    )
    noun: str = "message"
    plural: str = "messages"
    # What a site of this kind shows to be wrong with the program. Empty if it is no finding.
    finding: str = ""
    # A trap's sites exist only when the user asks for them, and keep a few reports each.
    is_trap: bool = False
    # What to try when the check finds nothing.
    advice: str = ""
    is_in_shader: bool = True
    # The option that turns a trap on.
    option: str = ""
    # Whether its check follows whole workgroups, and so sees only a sample of them.
    follows_workgroups: bool = False
    # For a note, which is only counted, its check. A note's format is a sentence with no values.
    note_of: str = ""
    is_between_commands: bool = False  # so no invocation is to blame
    judges_launches: bool = False  # as wholes, so again none is

    @property
    def counts(self) -> str:
        """An assertion counts each failure, and a trap each invocation once."""
        if self.judges_launches:
            return "launch"
        return "invocation" if self.is_trap and not self.is_between_commands else "time"

    def __eq__(self, other: object) -> bool:
        """By name, since options are copied to the collector's process."""
        return isinstance(other, SiteKind) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)


_TRY_OUTPUTS = "a test can keep one from arising, so try --trap-outputs too"

PRINTF = SiteKind("printf", make_template)
WATCH = SiteKind("watch")
TENSOR = SiteKind("tensor", is_in_shader=False)
FIRMWARE = SiteKind("firmware", c_template, is_in_shader=False)
# A printf whose format begins with this is an assertion.
ASSERTION = "assert:"
ASSERT = SiteKind(
    "assert",
    make_template,
    noun="failed assertion",
    plural="failed assertions",
    finding="an assertion failed",
)
NAN = SiteKind(
    "nan",
    noun="NaN",
    plural="NaNs",
    finding="a shader made or loaded a NaN",
    is_trap=True,
    option="--trap-nan",
    advice=_TRY_OUTPUTS,
)
INF = SiteKind(
    "inf",
    noun="infinity",
    plural="infinities",
    finding="a shader made an infinity and used it",
    is_trap=True,
    option="--trap-inf",
    advice=_TRY_OUTPUTS,
)


# What --check all turns on.
CHECK_KINDS: dict[str, SiteKind] = {}


def _check(name: str, noun: str, finding: str, follows_workgroups: bool = False) -> SiteKind:
    CHECK_KINDS[name] = SiteKind(
        name,
        noun=noun,
        finding=finding,
        is_trap=True,
        option=f"--check {name}",
        follows_workgroups=follows_workgroups,
    )
    return CHECK_KINDS[name]


BOUNDS = _check("bounds", "access out of bounds", "a shader read or wrote out of bounds")
# How the formats of the sites begin whose faults robust access does not excuse.
BAD_DESCRIPTOR, MISALIGNED = NEVER_ROBUST = "bad descriptor: ", "misaligned: "
# Likewise of a site that is judged for a pipeline, before any invocation runs.
TOO_LARGE = "too large: "
RACES = _check("races", "race", "two invocations raced on memory", follows_workgroups=True)
UNINIT = _check(
    "uninit",
    "use of an unset value",
    "a shader used a value that nothing had set",
    follows_workgroups=True,
)
BARRIER = _check(
    "barrier",
    "divergent barrier",
    "only some of a workgroup reached a barrier",
    follows_workgroups=True,
)
ARITHMETIC = _check(
    "arithmetic", "undefined arithmetic", "a shader's arithmetic had no defined result"
)
SUBGROUPS = _check(
    "subgroups",
    "misuse of a subgroup",
    "a shader relied on invocations that were absent, or that held something else",
)
LOOPS = _check("loops", "runaway loop", "a shader's loop passed the limit of turns")
PRECISION = CHECK_KINDS["precision"] = replace(
    _check("precision", "loss of precision", "16-bit arithmetic lost a shader's result"),
    plural="losses of precision",
    follows_workgroups=True,
    judges_launches=True,
)
HAZARDS = CHECK_KINDS["hazards"] = replace(
    _check("hazards", "hazard", "nothing ordered two commands that share memory"),
    plural="hazards",
    is_between_commands=True,
)
# These are only ever counted. Invocations wrote one value to one place, which does no harm:
SAME_WRITES = SiteKind("same_writes", is_trap=True)
# A workgroup that had to be followed could not be. The site's format says why.
UNFOLLOWED = SiteKind("unfollowed", is_trap=True)
# An invocation came to something that a check cannot judge. The format says what.
UNDECIDED = SiteKind("undecided", is_trap=True)
# What a check has seen, and judged to be no finding.
UNUSED_NAN = SiteKind("unused_nan", is_trap=True, note_of="nan")
HARMLESS_INF = SiteKind("harmless_inf", is_trap=True, note_of="inf")
UNUSED_READ = SiteKind("unused_read", is_trap=True, note_of="bounds")
# Invocations that --only and --group keep; that began and ended; and whose loops were cut short.
CHOSEN, BEGUN, ENDED, CUT_SHORT = (
    SiteKind(name, is_trap=True) for name in ("chosen", "begun", "ended", "cut_short")
)

# Workgroups that had a shadow, and that had none. The format names the checks that use it.
FOLLOWED, PASSED_OVER = (SiteKind(name, is_trap=True) for name in ("followed", "passed_over"))

# These two stand for a target of stores, and have tables of their own.
DIGEST = SiteKind("digest")
DUMP = SiteKind("dump", noun="dumped value", plural="dumped values")

# A target of stores whose rounding errors are summed. It has a table of its own too.
ROUNDED = SiteKind("rounded", is_trap=True)
SITE_KINDS = {
    kind.name: kind
    for kind in (
        *(PRINTF, WATCH, TENSOR, FIRMWARE, ASSERT, NAN, INF),
        *(*CHECK_KINDS.values(), SAME_WRITES, UNFOLLOWED, UNDECIDED, DIGEST, DUMP),
        *(UNUSED_NAN, HARMLESS_INF, UNUSED_READ, ROUNDED),
    )
}
FINDING_KINDS = {name: kind for name, kind in SITE_KINDS.items() if kind.finding}
TRAP_KINDS = {name: kind for name, kind in FINDING_KINDS.items() if kind.is_trap}

# The workgroups that a check always follows, unless --group or --only chooses others. In a trace
# that does not count workgroups, it followed no more.
FIRST_GROUPS = 2
SAMPLE = f"the first {FIRST_GROUPS} workgroups and the last of each launch"


def kind_named(name: str) -> SiteKind:
    """A kind that a later release has added reads as a plain message."""
    return SITE_KINDS.get(name) or SiteKind(name)
