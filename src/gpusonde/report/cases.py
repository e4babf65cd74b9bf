"""The text of `replay` and `verify`."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from gpusonde.cases.manifest import Device, Manifest
from gpusonde.replay.comparing import Difference
from gpusonde.replay.devices import is_same_driver
from gpusonde.replay.replaying import Replayed
from gpusonde.replay.running import Ran
from gpusonde.shell import command_line
from gpusonde.text import counted, one_line

if TYPE_CHECKING:
    from gpusonde.collector.cutting.verify import Verified

_MOST_VARIABLES = 8
_MOST_KERNELS = 20


def _text(lines: Iterable[str]) -> str:
    return "".join(f"{one_line(each)}\n" for each in lines)


def _launches(count: int) -> str:
    return counted(count, "launch", "launches")


def _difference_lines(found: Sequence[Difference], indent: str) -> Iterator[str]:
    for each in found[:_MOST_VARIABLES]:
        size = "" if math.isnan(each.largest) else f", by at most {each.largest:.3g}"
        size += f", and {each.non_finite:,} by a NaN or an infinity" if each.non_finite else ""
        counts = f"{each.count:,} of {each.total:,} {each.type} differ{'s' * (each.count == 1)}"
        yield f"{indent}{each.variable} ({each.binding}): {counts}{size}"
        for place, recorded, replayed in each.elements:
            index = ", ".join(map(str, place))
            yield f"{indent}  [{index}]  recorded {recorded!s}, replayed {replayed!s}"
    if found[_MOST_VARIABLES:]:
        yield f"{indent}and {counted(len(found) - _MOST_VARIABLES, 'more variable')}"


def _subgroup_lines(recorded: Device, own: Device, where: str) -> Iterator[str]:
    sizes = recorded.subgroup_size, own.subgroup_size
    if all(sizes) and sizes[0] != sizes[1]:
        yield f"  subgroup sizes differ: {sizes[0]} in the program, and {sizes[1]} {where}"


def run_text(manifest: Manifest, ran: Ran) -> str:
    first = f"ran launch {manifest.launch} ({manifest.kernel}) on {ran.device}"
    return _text([first, *(_time_lines(ran) if ran.seconds else ())])


def replay_text(replayed: Replayed) -> str:
    return _text(_replay_lines(replayed))


def _replay_lines(replayed: Replayed) -> Iterator[str]:
    manifest, ran = replayed.contents.manifest, replayed.ran
    launch = f"launch {manifest.launch} ({manifest.kernel})"
    if replayed.state == "incomplete":
        yield f"incomplete: {launch} ended here but not in the program, so no outputs were recorded"
    elif replayed.state == "different":
        yield f"different: {launch} does not give what was recorded"
    elif not ran.outputs:
        yield f"same: {launch} ran, and writes to nothing"
    else:
        how = "to the bit" if replayed.is_identical else "within the tolerance"
        yield f"same: {launch} gives what was recorded, {how}"
    if not is_same_driver(manifest.device, ran.device):
        yield f"  recorded on {manifest.device}"
    yield f"  replayed on {ran.device}"
    size = manifest.required_subgroup_size or manifest.device.subgroup_size
    yield from _subgroup_lines(Device("", "", size), ran.device, "here")
    yield from _difference_lines(replayed.differences, "")
    if ran.seconds:
        yield from _time_lines(ran)


def _time_lines(ran: Ran) -> Iterator[str]:
    least, median, most = (f"{own(ran.seconds) * 1e3:.3f}" for own in (min, statistics.median, max))
    clock = "device time" if ran.is_timed_by_device else "host time, with the transfers,"
    runs = counted(len(ran.seconds), "run")
    yield f"{clock} of {runs}: median {median} ms, least {least} ms, greatest {most} ms"
    if ran.varied:
        yield f"{ran.varied:,} of them gave other outputs than the first; try gpusonde check"


def verify_text(verified: Verified, on: str | None) -> str:
    return _text(_verify_lines(verified, on))


def _verify_lines(verified: Verified, on: str | None) -> Iterator[str]:
    yield _verdict(verified)
    for recorded, reference in dict.fromkeys((str(a), str(b)) for a, b in verified.devices):
        yield f"  program:   {recorded}"
        yield f"  reference: {reference}"
        if recorded == reference:
            yield "  these are one driver, so its own faults cannot show; name another with --on"
    sizes = (
        line for pair in verified.devices for line in _subgroup_lines(*pair, "on the reference")
    )
    yield from dict.fromkeys(sizes)
    different = verified.different_in_order
    for each in different[:_MOST_KERNELS]:
        yield f"{each}:"
        yield from _difference_lines(each.differences, "  ")
    if rest := different[_MOST_KERNELS:]:
        yield f"these differ too: {', '.join(each.kernel for each in rest)}"
    yield from (f"gap: {each}" for each in verified.gap_texts)
    if verified.ended.passed.others and (verified.kernels or verified.gaps):
        yield f"not looked at: {_launches(verified.ended.passed.others)} that draw or trace rays"
    if verified.ended.status:
        yield f"the program exited with {verified.ended.status}"
    if verified.folder:
        folder = str(verified.folder)
        yield f"{folder} has the case of launch {different[0].first}, with the program's data:"
        yield f"  {command_line(['replay', folder, '--on', on or _reference_name(verified)])}"
        yield f"  gpusonde check -- {command_line(['replay', folder])}"
    if verified.case_failure:
        yield verified.case_failure


def _reference_name(verified: Verified) -> str:
    _, reference = next(iter(verified.devices))
    return reference.driver or reference.name


def _verdict(verified: Verified) -> str:
    differing, same = (
        sum(e.count for e in verified.different.values()),
        verified.identical + verified.near,
    )
    kernels = counted(len(verified.kernels), "kernel")
    if differing:
        launches = f"{differing:,} of {_launches(differing + same)}"
        return f"different: {len(verified.different):,} of {kernels}, in {launches}"
    agree = "agrees" if same == 1 else "agree"
    alike = f"{_launches(same)} of {kernels} {agree}, {verified.identical:,} to the bit"
    if verified.state == "same":
        return f"same: {alike}"
    unjudged = sum(each.count for each in verified.gaps.values())
    missing = f"{_launches(unjudged)} could not be judged" if unjudged else "not all could be seen"
    return f"incomplete: {missing}" + (f"; {alike}" if same else "")
