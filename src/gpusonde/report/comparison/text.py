"""A comparison of two runs as text."""

import textwrap
from collections.abc import Iterator, Sequence

from gpusonde.analysis.comparison.blind_spots import FEW_ELEMENTS
from gpusonde.analysis.comparison.costs import Cost
from gpusonde.analysis.comparison.elements import ChannelDifference, Moved
from gpusonde.analysis.comparison.result import Comparison, Parting, Run, Strays
from gpusonde.events import operations
from gpusonde.report.comparison.bindings import binding_paragraphs, cause_lines, launch_text
from gpusonde.report.comparison.float_types import jump_headline, jump_lines
from gpusonde.report.digests import SUMMARY_COLUMNS, summary_cells
from gpusonde.report.excerpts import excerpt_text
from gpusonde.report.kernels import readable_time
from gpusonde.report.shortening import short_name
from gpusonde.report.text_table import text_table
from gpusonde.text import counted, one_line, place_text, printable, readable_size

_FUNCTION_WIDTH = 80
_SHOWN_FRAMES = 6
_SHOWN_GAPS = 5
_SHOWN_PRINTS = 5
_SHOWN_TIMES = 5


def comparison_text(result: Comparison, next_commands: Sequence[str]) -> str:
    """Paragraphs, with the verdict first and the next step last."""
    paragraphs = ["\n".join(verdict_lines(result))]
    paragraphs += binding_paragraphs(result)
    if result.parting:
        paragraphs += _parting(result.runs, result.parting)
    if len(result.growth) > 1:
        paragraphs.append(_growth(result))
    paragraphs += (_strays(result, each) for each in result.strays)
    paragraphs += ("\n".join(_prints(result)), _costs(result))
    if next_commands:
        paragraphs.append(f"{_why_next(result)}\n{_indented(*next_commands)}")
    return "\n\n".join(each.rstrip("\n") for each in paragraphs if each) + "\n"


def _indented(*texts: str) -> str:
    return textwrap.indent("\n".join(texts), "  ")


def verdict_lines(result: Comparison) -> Iterator[str]:
    (first, second), launches = result.runs, counted(result.compared, "launch")
    both = f"{first.name} and {second.name}"
    if result.parting:
        if result.jump:
            yield jump_headline(both, result.jump)
        else:
            yield f"{both} first differ at {launch_text(result.parting.launches[0])}."
        yield from jump_lines(result)
        yield f"{result.differing:,} of {launches} stored something else."
        if _has_earlier_stray(result, result.parting):
            yield "Before that, they already differ in what they launch; see below."
    elif result.has_difference:
        where = " in what they bind" if result.bindings.differing else ""
        yield f"{both} differ{where}, though {launches} that both have stored the same."
        if result.swapped:
            yield (
                "Launches of one kernel or of one render pass have changed places, so another "
                "may have been the last to write their memory."
            )
    elif result.gaps:
        yield f"{both} cannot be compared in full. No difference was seen in {launches}."
    elif result.admitted or result.bindings.admitted:
        yield f"{both} are the same within the tolerance, in {launches}."
    else:
        same = "the same launch by launch" if result.moved else "the same"
        places = " of their bindings" if result.bindings.placed_otherwise else ""
        yield f"{both} are {same}: {launches} stored the same values in the same places{places}."
    if not result.parting:
        yield from jump_lines(result)
    if result.is_across_types:
        yield "They use different float types, so launches are paired by what they stored."
    yield from cause_lines(result)
    if result.moved and not result.has_difference:
        yield f"Only their order changed: {counted(result.moved, 'launch')} moved; see below."
    if result.tolerance:
        options = f"--rtol {result.tolerance.rtol:g} --atol {result.tolerance.atol:g}"
        if result.admitted:
            count, farthest = counted(result.admitted, "launch"), result.farthest_admitted
            yield f"{count} passed only by {options}, with a difference of up to {farthest:.2g}."
            if result.parting and FEW_ELEMENTS in result.blind_spots:
                yield f"A summary cannot see {FEW_ELEMENTS}."
        if result.bindings.admitted:
            count = counted(result.bindings.admitted, "launch")
            yield f"The push constants of {count} passed only by {options}."
        elif not (result.admitted or result.has_difference):
            yield f"No launch needed {options} to pass."
    if first.devices != second.devices:
        yield from (
            f"{e.name} ran on {one_line(', '.join(e.devices))}." for e in result.runs if e.devices
        )
    elif first.devices:
        yield f"Both ran on {one_line(', '.join(first.devices))}."
    have_same_filters = first.plan.filters == second.plan.filters
    if have_same_filters and first.plan.filters:
        yield f"Both have only {one_line(' '.join(first.plan.filters))}."
    for run in result.runs:
        if run.plan.filters and not have_same_filters:
            yield f"{run.name} has only {one_line(' '.join(run.plan.filters))}."
        if run.status:
            yield f"The program of {run.name} ended with status {run.status}."
    yield from (f"Incomplete: {one_line(gap)}" for gap in result.gaps[:_SHOWN_GAPS])
    if len(result.gaps) > _SHOWN_GAPS:
        yield f"Incomplete: and {counted(len(result.gaps) - _SHOWN_GAPS, 'more gap')}"
    yield from (f"Not compared: {each}." for each in result.not_compared)
    if not result.parting:
        yield from (f"Not seen: {each}." for each in result.blind_spots)


def _has_earlier_stray(result: Comparison, parting: Parting) -> bool:
    return any(
        stray and stray["process"] == launch["process"] and stray["launch"] < launch["launch"]
        for strays in result.strays
        if strays.kind not in ("renamed", "cast")
        for stray, launch in zip(strays.first[0], parting.launches, strict=True)
    )


def _parting(runs: Sequence[Run], parting: Parting) -> Iterator[str]:
    own, other = map(launch_text, parting.launches)
    lines = [] if own == other else [f"In {runs[1].name} it is {other}."]
    if parting.stack:
        places = (
            place_text(short_name(function, _FUNCTION_WIDTH), file, line)
            for function, file, line in parting.stack[:_SHOWN_FRAMES]
        )
        lines += ["It was recorded by:", _indented(*places)]
    yield "\n".join(lines)
    for target in parting.targets:
        assert target.site.target
        rows = [
            [run.name, *summary_cells(digest), f"{digest['hash']:08x}" if digest else ""]
            for run, digest in zip(runs, target.digests, strict=True)
        ]
        columns = (*SUMMARY_COLUMNS, "hash")
        table = text_table(("run", *columns), columns, rows)
        types = " and ".join(dict.fromkeys(each["type"] for each in target.digests if each))
        heading = f"What it stored in {target.site.target}, as {types}:"
        if rows[0][1:] == rows[1][1:]:
            table += "The values are the same, but their order or their operations are not."
        elif rows[0][1:-1] == rows[1][1:-1]:
            table += "These figures hide it: it is in places, low digits or the sign of a zero."
        yield f"{heading}\n{_indented(table)}"
    yield from (_elements(runs, each) for each in parting.stores or ())
    if parting.code:
        yield excerpt_text(parting.code)
    yield from _loads(runs, parting.loads)


def _loads(runs: Sequence[Run], loads: list[ChannelDifference] | None) -> Iterator[str]:
    if loads is None:
        yield (
            "Copies and the host's writes are not seen, so this may only be the first launch to "
            "read different input."
        )
    elif unequal := [each for each in loads if each.differing]:
        yield "It read different input, from a copy, the host, or a launch that was not compared."
        yield from (_elements(runs, each) for each in unequal)
    else:
        shared = sum(each.total - each.one_sided for each in loads)
        yield (
            f"It read the same values from the {counted(shared, 'element')} that both runs read, "
            "so the difference arises in this kernel, or in what no dump has: sampled textures, "
            "stage inputs and specialisation constants."
        )
        yield from (_elements(runs, each) for each in loads if each.one_sided)


def _elements(runs: Sequence[Run], difference: ChannelDifference) -> str:
    channel, verb = difference.channel, "loaded" if difference.channel.is_load else "stored"
    total = counted(difference.total, "element")
    heading = f"Of {total} {verb} at {one_line(channel.text)}, {difference.differing:,} "
    heading += "differs" if difference.differing == 1 else "differ"
    if difference.one_sided:
        heading += f", and only one run {verb} {difference.one_sided:,}"
    rows = []
    sources: dict[str, None] = {}
    for element in difference.first:
        index = f"[{','.join(map(str, element.index))}]"
        for run, moved in zip(runs, element.sides, strict=True):
            rows.append([index, run.name, *_moved_cells(run, moved, verb)])
            index = ""
            if moved and (site := run.sites[moved.site]).source:
                sources[f"{site.location}: {one_line(site.source)}"] = None
    table = text_table(("element", "run", "value", "invocation", "line"), ("value",), rows)
    return f"{heading}:\n{_indented(table.rstrip(), *sources)}"


def value_text(run: Run, moved: Moved) -> str:
    """An atomic's operand comes after its operation, as in `IAdd 3`."""
    operation = operations.operation_of(run.sites[moved.site])
    return (
        f"{one_line(operation)} {moved.value!s}"
        if operations.combines(operation)
        else str(moved.value)
    )


def _moved_cells(run: Run, moved: Moved | None, verb: str) -> list[str]:
    if moved is None:
        return [f"not {verb}", "", ""]
    invocation = "[{},{},{}]".format(*moved.invocation)
    if moved.accesses > 1:
        invocation += f", one of {moved.accesses:,}"
    return [value_text(run, moved), invocation, run.sites[moved.site].location]


def _growth(result: Comparison) -> str:
    rows = []
    for step in result.growth:
        distance = "places" if step.distance is None else f"{step.distance:.2g}"
        note = "within the tolerance" if step.is_admitted else ""
        launch, target = step.launch, str(step.site.target)
        rows.append([str(launch["launch"]), distance, launch["kernel"] or "", target, note])
    columns = ("launch", "difference", "kernel", "target", "")
    heading = "How the difference grows, as a share of the values' size:"
    return f"{heading}\n{_indented(text_table(columns, columns[:2], rows))}"


def _strays(result: Comparison, strays: Strays) -> str:
    count, (first, second) = counted(strays.count, "launch"), (run.name for run in result.runs)
    pairing = "order and values" if result.is_across_types else "place alone"
    heading = {
        "missing": f"{count} only in {first}:",
        "extra": f"{count} only in {second}:",
        "moved": f"{count} in another order:",
        "renamed": f"{count} paired by {pairing}, with another kernel:",
        "cast": f"{count} that only one run has, to cast or copy floats:",
    }[strays.kind]
    lines = []
    for own, other in strays.first:
        if own and other:
            lines.append(f"{launch_text(own)} is {launch_text(other)} in {second}")
        elif strays.kind == "cast":
            named = ((own, first), (other, second))
            lines += [f"{launch_text(each)} in {name}" for each, name in named if each]
        else:
            lines += [launch_text(each) for each in (own, other) if each]
    if strays.count > len(lines):
        lines.append(f"and {strays.count - len(lines):,} more")
    return f"{heading}\n{_indented(*lines)}"


def _prints(result: Comparison) -> Iterator[str]:
    if not result.shared_prints:
        return
    shared = counted(result.shared_prints, "print")
    reached = "both runs reached" if all(all(e.counts) for e in result.prints) else "either reached"
    yield f"Of {shared} that {reached}, {len(result.prints):,} gave other values."
    for each in result.prints[:_SHOWN_PRINTS]:
        texts = each.lines or [f"{each.location}: {counted(n, 'message')}" for n in each.counts]
        for run, text in zip(result.runs, texts, strict=True):
            yield _indented(f"{run.name}: {printable(text)}")


def _costs(result: Comparison) -> str:
    rows = [[f"peak of {e.name}", *map(readable_size, e.amounts)] for e in result.peaks]
    if result.times:
        own, other = (sum(each.amounts[side] for each in result.times) for side in (0, 1))
        times = [Cost("all kernels", (own, other)), *result.times[:_SHOWN_TIMES]]
        rows += [[f"time of {one_line(e.name)}", *map(readable_time, e.amounts)] for e in times]
    # A trace may be compared with itself, and the columns need two names.
    names = (result.runs[0].name, f"{result.runs[1].name} ")
    table = text_table(("", *names), names, rows)
    if result.times and result.untimed:
        table += f"The times leave out {counted(result.untimed, 'launch')} that could not be timed."
    return table


def _why_next(result: Comparison) -> str:
    aim = "To see the elements, the invocations and the line"
    if result.parting and result.parting.stores is not None:
        aim = "To see whether it read different input"
    return f"{aim}, with any other variables and files as each run had them, run:"
