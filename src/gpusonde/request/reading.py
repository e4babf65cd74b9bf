"""From the values of the table's options to what the collector is to do.

The rules that join two options are here, so the command, the API and pytest refuse the same things.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpusonde.events.checks import LEAK, Checks
from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.events.log_filter import SAVED_BY_DEFAULT, LogFilter
from gpusonde.events.precision_losses import DEFAULT_PRECISION_LIMIT
from gpusonde.events.site_kinds import INF, LOOPS, NAN, PRECISION, TRAP_KINDS, SiteKind
from gpusonde.events.suppressions import Suppression
from gpusonde.passes.filters import Filters
from gpusonde.passes.inspection import DEFAULT_LOOP_LIMIT, Inspection
from gpusonde.request.options import Options
from gpusonde.request.parsers import ALL_GROUPS
from gpusonde.request.table import OPTIONS, Option, dump_without_launches
from gpusonde.runtimes.context import EventSelection

if TYPE_CHECKING:
    from gpusonde.request.replacement import Replacement

# By the name of every row of the table: what its parser returned, or else its default.
Values = Mapping[str, Any]


def read_keywords(keywords: Mapping[str, object]) -> Values:
    """Returns the values of a Python caller's options. Raises ValueError for a wrong one."""
    if unknown := keywords.keys() - OPTIONS.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    values = {}
    for name, option in OPTIONS.items():
        try:
            values[name] = _read_keyword(option, keywords.get(name))
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from error
    return values


def _read_keyword(option: Option, given: object) -> object:
    if option.parse is None:
        return bool(given)
    if given is None or (given is False and option.repeats):
        return option.default
    if not option.repeats:
        return option.parse(str(given))
    if isinstance(given, str) or not isinstance(given, Iterable):
        given = [] if given == "" else [given]
    return option.parse(given if isinstance(given, Mapping) else list(map(str, given)))


def chosen_traps(values: Values, others: Iterable[SiteKind] = ()) -> tuple[SiteKind, ...]:
    """Returns the traps and checks to turn on. `trap_outputs` alone traps NaNs."""
    chosen = {*values["check"], *others}
    if values["loop_limit"]:
        chosen.add(LOOPS)
    if values["precision_limit"]:
        chosen.add(PRECISION)
    if values["trap_inf"]:
        chosen.add(INF)
    if values["trap_nan"] or (values["trap_outputs"] and INF not in chosen):
        chosen.add(NAN)
    return tuple(kind for kind in TRAP_KINDS.values() if kind in chosen)


def suppressions_in(files: Sequence[str | Path]) -> tuple[Suppression, ...]:
    if not files:
        return ()
    # Slow to import.
    from gpusonde.request.suppressions import load_suppressions

    return load_suppressions(files)


def load_replacements(named: Sequence[tuple[str, str]]) -> tuple["Replacement", ...]:
    if not named:
        return ()
    # Slow to import.
    from gpusonde.request.replacement import load_replacement

    return tuple(load_replacement(name, file) for name, file in named)


def make_options(
    values: Values,
    spell: Callable[[str], str] = str,
    *,
    checks: Checks | None = None,
    is_saved: bool = True,
    shows_messages: bool = False,
    memory: bool = True,
    sync: bool = False,
) -> Options:
    """Returns what to collect. Raises ValueError if the options do not go together.

    `spell` writes an option's name as the user does. The rest is what only the command can
    choose, and the defaults are those of the API, which saves everything and prints nothing.
    """
    checks = checks or Checks()
    dumps = values["dump"] or values["dump_loads"]
    inspection = Inspection(
        watches=values["watch"],
        # A check that could not fail would be worse than none.
        traps=chosen_traps(values, checks.traps),
        outputs_only=values["trap_outputs"],
        when=values["when"],
        loop_limit=values["loop_limit"] or DEFAULT_LOOP_LIMIT,
        precision_limit=values["precision_limit"] or DEFAULT_PRECISION_LIMIT,
        suppressions=suppressions_in(values["suppress"]),
        digests=values["digest"] or dumps,
        dumps=dumps,
        dumps_loads=values["dump_loads"],
    )
    follows_all = values["group"] == ALL_GROUPS
    group = () if follows_all else values["group"]
    filters = Filters(values["only"], group, values["limit"], follows_all=follows_all)
    launch_filter = LaunchFilter(values["kernel"], values["launch"], values["frame"])
    if inspection.when and not inspection.watches:
        raise ValueError(f"{spell('when')} is a condition for {spell('watch')}, which is missing")
    if inspection.digests and not is_saved:
        raise ValueError(f"{spell('dump' if dumps else 'digest')} saves to a trace; add -o TRACE")
    if dumps and filters.limit is not None:
        raise ValueError(
            f"{spell('limit')} would leave holes in a dump; narrow it with {spell('only')}"
        )
    if dumps and not launch_filter:
        raise ValueError(dump_without_launches(spell))

    log, timing = values["log"], values["timing"]
    if log is None:
        log = SAVED_BY_DEFAULT if is_saved else LogFilter()
    needs_launches = timing or launch_filter or values["dispatch_ids"]
    needs_messages = shows_messages or is_saved or inspection or checks.fail_on - {LEAK}
    return Options(
        messages=bool(needs_messages or needs_launches or values["subgroup_size"]),
        subgroup_size=values["subgroup_size"] or 0,
        inspection=inspection,
        replacements=load_replacements(values["replace"]),
        lists_shaders=is_saved,
        checks=checks,
        has_other_purpose=bool(values["log"]) or checks.need_memory,
        filters=filters,
        launch_filter=launch_filter,
        ring_slots=values["ring_size"],
        sync=sync,
        dispatch_ids=values["dispatch_ids"],
        selection=EventSelection(
            log=log,
            memory=memory,
            memory_detail=is_saved and memory,
            launches=is_saved or timing,
            timing=timing,
        ),
    )
