"""The commands that take a comparison one step further."""

from collections.abc import Sequence

from gpusonde.analysis.comparison.result import Comparison, Parting, Run
from gpusonde.shell import command_line
from gpusonde.text import one_line


def _running(run: Run, words: Sequence[str]) -> str:
    """A masked or shortened command would not run as it did. A shell refuses what stands for it."""
    line = command_line([*words, "--", *run.command], run.plan.environment)
    return line if run.command else f"{line} <the command of {one_line(run.name)}>"


def _dump_options(result: Comparison, parting: Parting, side: int) -> list[str]:
    """A shader's id selects its kernels however late they get their names."""
    options = ["--dump" if parting.stores is None else "--dump-loads"]
    if parting.shaders[side]:
        options += ["--kernel", f"shader-{parting.shaders[side]}"]
        if result.moved:
            # The launch may have another number in the next run.
            return options
    return [*options, "--launch", str(parting.launches[side]["launch"])]


def _tolerance_options(result: Comparison) -> list[str]:
    given = {"--rtol": result.tolerance.rtol, "--atol": result.tolerance.atol}
    return [word for name, value in given.items() if value for word in (name, repr(value))]


def after_traces(result: Comparison) -> list[str]:
    """Empty if there is no more to learn."""
    parting = result.parting
    if parting is None or parting.loads is not None:
        return []
    if result.jump and result.jump.rounding:
        # Each element of a dump would be as near as its type allows.
        return []
    if any(run.plan.is_capture for run in result.runs):
        option = "dump" if parting.stores is None else "dump_loads"
        return [f"gpusonde.capture({option}=True, launch={e['launch']})" for e in parting.launches]
    suffix, lines = ".dump" if parting.stores is None else ".loads", []
    paths: list[str] = []
    for side, run in enumerate(result.runs):
        stem = str(run.folder).removesuffix(".trace").removesuffix(".dump")
        taken = {*paths, *(str(each.folder) for each in result.runs)}
        names = (f"{stem}{suffix}{number}.trace" for number in ("", *range(2, 5)))
        paths.append(next(name for name in names if name not in taken))
        options = [*_dump_options(result, parting, side), *run.plan.options]
        lines.append(_running(run, ["run", *options, "--force", "-o", paths[-1]]))
    return [*lines, command_line(["diff", *_tolerance_options(result), *paths])]


def after_repeats(result: Comparison, count: int) -> list[str]:
    parting = result.parting
    if parting is None or parting.loads is not None:
        return []
    options = [*_dump_options(result, parting, 0), *_tolerance_options(result)]
    return [_running(result.runs[0], ["diff", "--repeat", str(count), *options])]
