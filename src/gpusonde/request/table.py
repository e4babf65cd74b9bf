"""The options of a run. A row here is a flag, a keyword of the API and a line for pytest."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Annotated, Any, TypedDict, get_args

from gpusonde.events.log_filter import FILTER_VARIABLE, LLVM_FILTER_VARIABLE
from gpusonde.events.precision_losses import DEFAULT_PRECISION_LIMIT
from gpusonde.events.site_kinds import TRAP_KINDS
from gpusonde.passes.inspection import DEFAULT_LOOP_LIMIT
from gpusonde.passes.watches.condition import parse_condition
from gpusonde.request import parsers
from gpusonde.wire.ring import DEFAULT_SLOTS


class Group(Enum):
    """The headings of `gpusonde run --help`, in their order."""

    FIND = "Find a bug"
    LOOK = "Look inside a shader"
    COMPARE = "Compare runs, or time one"
    NARROW = "Narrow it down"
    SAVE = "Save the run"
    FAIL = "Fail a build"
    PRINT = "Choose what is printed"
    OTHER = "Other options"


@dataclass(frozen=True)
class Option:
    group: Group
    help: str
    metavar: str = ""
    # Raises ValueError. An option without one is a switch.
    parse: Callable[[Any], object] | None = None
    # Whether it may be given several times. `parse` then gets all of its texts at once.
    repeats: bool = False
    default: object = None
    advice_if_repeated: str = "give it once"
    completions: Sequence[str] = ()
    is_for_shaders: bool = True


_ONE_RANGE = "give one range, such as 1..2"


# A row has the type that a Python caller passes, and then the rest. A TypedDict is the one kind of
# table that a type checker can hold keyword arguments to.
# fmt: off
class Keywords(TypedDict, total=False):
    """Each is written as the option of the same name is for `gpusonde run`."""

    trap_nan: Annotated[bool, Option(Group.FIND, "Report each operation that makes a NaN.")]
    trap_inf: Annotated[bool, Option(Group.FIND, "Report each infinity that is made and used.")]
    trap_outputs: Annotated[bool, Option(
        Group.FIND, "Trap only values that leave the shader, which changes its arithmetic least.",
    )]
    check: Annotated[str | Sequence[str], Option(
        Group.FIND,
        f"Report these bugs of shaders, separated by commas: {', '.join(TRAP_KINDS)}; or all.",
        "CHECKS", parsers.parse_check_kinds, repeats=True, default=(),
        completions=parsers.CHECK_NAMES,
    )]
    loop_limit: Annotated[int, Option(
        Group.FIND,
        "Report a loop that goes past N turns. It turns --check loops on. "
        f"[default: {DEFAULT_LOOP_LIMIT}]",
        "N", parsers.count_from(1),
    )]

    precision_limit: Annotated[str | float, Option(
        Group.FIND,
        "Report a launch whose 16-bit rounding error is over this share of its values, such as 1% "
        f"or 0.01. It turns --check precision on. [default: {DEFAULT_PRECISION_LIMIT:.0%}]",
        "SHARE", parsers.parse_share,
    )]
    watch: Annotated[str | Sequence[str], Option(
        Group.LOOK,
        "Print the values at this place, or the variables named. It is FILE:LINE, "
        "SHADER#INSTRUCTION, SHADER.glsl:LINE of the decompiled text, or a kernel, for all that it "
        "stores. May be repeated.",
        "PLACE[:A,B]", parsers.parse_watches, repeats=True, default=(),
    )]
    when: Annotated[str, Option(
        Group.LOOK, "Let watches print only where this holds, such as 'i == 7 && x > 1e4'.",
        "EXPR", parse_condition, advice_if_repeated="join conditions with && or ||",
    )]
    replace: Annotated[str | Sequence[str] | Mapping[str, str | os.PathLike[str]], Option(
        Group.LOOK,
        "Run this GLSL or .spv file in place of the shader with this id, debug name, source file "
        "or kernel name. May be repeated.",
        "NAME=FILE", parsers.parse_replacements, repeats=True, default=(),
    )]

    digest: Annotated[bool, Option(
        Group.COMPARE,
        "Save a summary of what each launch stores in each buffer or image, for gpusonde diff.",
    )]
    dump: Annotated[bool, Option(
        Group.COMPARE, "Save every value that the launches of --launch, --kernel or --frame store.",
    )]
    dump_loads: Annotated[bool, Option(
        Group.COMPARE, "Do as --dump does, and save what they read too.",
    )]
    timing: Annotated[bool, Option(
        Group.COMPARE,
        "Measure each launch on the device, and end with a table of the time by kernel.",
    )]
    subgroup_size: Annotated[int, Option(
        Group.COMPARE,
        "Run compute shaders with subgroups of this size, if the device allows it. "
        "lavapipe has 4, 8 and 16.",
        "N", parsers.parse_subgroup_size,
    )]

    kernel: Annotated[str | Sequence[str], Option(
        Group.NARROW,
        "Keep the kernels that have a name like this, or with '!GLOB' leave them out. May be "
        "repeated.",
        "GLOB", tuple, repeats=True, default=(),
    )]
    launch: Annotated[str | int, Option(
        Group.NARROW,
        "Keep these launches, which count from 1 in each process. Also N, A.. or ..B.",
        "A..B", parsers.parse_span, advice_if_repeated=_ONE_RANGE,
    )]
    frame: Annotated[str | int, Option(
        Group.NARROW,
        "Keep these frames. Frame 1 is all that is submitted before the first present.",
        "A..B", parsers.parse_span, advice_if_repeated=_ONE_RANGE,
    )]
    only: Annotated[str | int, Option(
        Group.NARROW,
        "Keep these global invocations or pixels. Each part is N, A..B or empty for any.",
        "X[,Y[,Z]]", parsers.parse_box, default=(), advice_if_repeated=_ONE_RANGE,
    )]
    group: Annotated[str | int, Option(
        Group.NARROW,
        "Keep these workgroups, written as for --only. With 'all', the checks of shared memory "
        "and barriers follow every workgroup, and not a sample.",
        "X[,Y[,Z]]", parsers.parse_groups, default=(), advice_if_repeated=_ONE_RANGE,
    )]
    limit: Annotated[int, Option(
        Group.NARROW, "Keep the first N messages of each site.", "N", parsers.count_from(0),
    )]

    suppress: Annotated[str | os.PathLike[str] | Sequence[str | os.PathLike[str]], Option(
        Group.FAIL, "Set aside the findings and gaps that this TOML file lists. May be repeated.",
        "FILE", tuple, repeats=True, default=(),
    )]

    no_shaders: Annotated[bool, Option(
        Group.SAVE,
        "Keep the program's shaders and their source out of the trace, so that it can be shared.",
        is_for_shaders=False,
    )]
    dispatch_ids: Annotated[bool, Option(
        Group.PRINT,
        "Show which launch made each message. This puts a barrier before every dispatch and "
        "render pass, which can hide one that the program is missing.",
    )]
    log: Annotated[str, Option(
        Group.PRINT,
        "Print the runtime log: all, or types such as Alloc,Kernel:2,-Sync. May be repeated. "
        f"[default: ${FILTER_VARIABLE}, or else ${LLVM_FILTER_VARIABLE}]",
        "FILTER", parsers.parse_log_filters, repeats=True, is_for_shaders=False,
    )]
    ring_size: Annotated[str | int, Option(
        Group.OTHER,
        "Room for unread messages on each device. A short message takes 32 bytes. "
        f"[default: {parsers.ring_size_option(DEFAULT_SLOTS)}]",
        "SIZE", parsers.parse_ring_size,
    )]
# fmt: on


OPTIONS: dict[str, Option] = {
    name: get_args(row)[1] for name, row in Keywords.__annotations__.items()
}


def flag(name: str) -> str:
    """Returns an option's name as the command line spells it."""
    return "--" + name.replace("_", "-")


def dump_without_launches(spell: Callable[[str], str]) -> str:
    """Returns the refusal of a dump of everything, which `diff --repeat` gives as well as a run."""
    filters = f"{spell('launch')}, {spell('kernel')} or {spell('frame')}"
    return f"{spell('dump')} needs {filters}, since it saves so much"
