"""Compares what two runs printed. A print is known by its format, since its line may have moved."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpusonde.analysis.comparison.hashes import scrambled
from gpusonde.analysis.comparison.tolerance import Tolerance
from gpusonde.events.messages import ROW_COLUMNS, Messages
from gpusonde.events.sites import Site
from gpusonde.printf.cells import Array
from gpusonde.printf.types import Scalar, ValueType
from gpusonde.trace.reader import TraceReader

# Past this many in a run, prints that differ are not held in memory to find where.
_MOST_HELD = 4_000_000
_Print = tuple[str, str, tuple[ValueType, ...]]


@dataclass(frozen=True)
class PrintDifference:
    location: str
    counts: tuple[int, int]
    # The first message that differs, by invocation. Empty if the counts differ, or are too large.
    lines: tuple[str, ...]


class _Total(NamedTuple):
    site: Site
    count: int  # type: ignore[assignment]
    hash: int


def _key(site: Site) -> _Print:
    return site.kind.name, site.format, site.arguments


def _by_site(reader: TraceReader) -> Iterator[tuple[Site, Messages]]:
    """A trap keeps whichever reports come first, so its sites are left out."""
    for batch in reader.messages(large=True):
        for number, rows in batch.by_site():
            if not batch.sites[number].kind.is_trap:
                yield batch.sites[number], batch.select(rows)


def _words(site: Site, batch: Messages) -> list[Array]:
    """Who printed each message, and its values. An address differs from run to run."""
    columns, start = [batch.x, batch.y, batch.z], 0
    for argument in site.arguments:
        if argument.scalar is not Scalar.POINTER:
            columns += [batch.words[start + n :].take(batch.starts) for n in range(argument.words)]
        start += argument.words
    return columns


def _totals(reader: TraceReader) -> dict[_Print, _Total]:
    totals = {_key(site): _Total(site, 0, 0) for site in reversed(reader.journal.sites)}
    for site, batch in _by_site(reader):
        known = totals[_key(site)]
        own_hash = (known.hash + int(scrambled(*_words(site, batch)).sum())) % (1 << 64)
        totals[_key(site)] = _Total(
            known.site if known.count else site, known.count + len(batch), own_hash
        )
    return totals


def compare_prints(
    first: TraceReader, second: TraceReader, tolerance: Tolerance
) -> tuple[int, list[PrintDifference], list[str]]:
    """Compares the prints that both programs have and that either run reached.

    Returns their count, those that differ, and the locations of those that could not be compared.
    """
    own, other = _totals(first), _totals(second)
    shared = [key for key in own if key in other and (own[key].count or other[key].count)]
    unequal = [key for key in shared if own[key][1:] != other[key][1:]]
    alike = {key for key in unequal if own[key].count == other[key].count}
    too_many = alike if sum(own[key].count for key in alike) > _MOST_HELD else set()
    held, other_held = (_in_order(each, alike - too_many) for each in (first, second))
    differences, undecided = [], []
    for key in unequal:
        site, lines = own[key].site, []
        if key in held:
            rows = _disagreeing(site, held[key], other_held[key], tolerance)[:1]
            if not len(rows):
                continue
            for batch in (held[key], other_held[key]):
                lines += [e.decode(errors="replace") for e in batch.select(rows).each_line(True)]
        elif key in too_many and tolerance and any(e.scalar.is_float for e in site.arguments):
            undecided.append(site.location)
            continue
        counts = own[key].count, other[key].count
        differences.append(PrintDifference(site.location, counts, tuple(lines)))
    return len(shared), differences, undecided


def _disagreeing(site: Site, own: Messages, other: Messages, tolerance: Tolerance) -> Array:
    """The rows that differ. None do if an invocation's messages only came in another order."""
    rows = np.flatnonzero(~_agree(site, own, other, tolerance))
    if len(rows) and _agree(site, _by_value(site, own), _by_value(site, other), tolerance).all():
        return rows[:0]
    return rows


def _by_value(site: Site, batch: Messages) -> Messages:
    """By invocation, then by the integers, which no rounding reorders, and then by the floats."""
    floats: list[Array] = []
    integers: list[Array] = []
    for argument, values in zip(site.arguments, batch.arguments(site, slice(None)), strict=True):
        if argument.scalar is not Scalar.POINTER:
            (floats if argument.scalar.is_float else integers).extend(values.T)
    return batch.select(np.lexsort((*reversed(floats), *integers, batch.x, batch.y, batch.z)))


def _in_order(reader: TraceReader, keys: Collection[_Print]) -> dict[_Print, Messages]:
    """Each print's messages by invocation, and for each invocation as they came."""
    parts: defaultdict[_Print, list[Messages]] = defaultdict(list)
    for site, batch in _by_site(reader) if keys else ():
        if _key(site) in keys:
            parts[_key(site)].append(batch)
    return {key: _sorted(batches) for key, batches in parts.items()}


def _sorted(batches: list[Messages]) -> Messages:
    first = batches[0]
    columns = {name: np.concatenate([getattr(e, name) for e in batches]) for name in ROW_COLUMNS}
    columns["starts"] = np.arange(len(columns["site"])) * first.sites[first.site[0]].words
    words = np.concatenate([each.packed_words()[0] for each in batches])
    whole = Messages(first.sites, **columns, words=words, has_ids=first.has_ids, origins=None)
    return whole.select(np.lexsort((whole.x, whole.y, whole.z)))


def _agree(site: Site, own: Messages, other: Messages, tolerance: Tolerance) -> Array:
    agree: Array = (own.x == other.x) & (own.y == other.y) & (own.z == other.z)
    values = (each.arguments(site, slice(None)) for each in (own, other))
    for argument, own_values, other_values in zip(site.arguments, *values, strict=True):
        if argument.scalar.is_float:
            agree &= tolerance.admits_values(own_values, other_values).all(axis=1)
        elif argument.scalar is not Scalar.POINTER:
            agree &= (own_values == other_values).all(axis=1)
    return agree
