"""Which of a program's commands depend on each other, and which of those nothing orders.

It shares nothing with the check of hazards: the commands come from programs/mutating_layer.c, what
launches touch comes from a dump of every load and store, and each pair is followed byte by byte.
It knows one queue, with dispatches, copies, fills, barriers and fences.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow.compute
import pyarrow.parquet
from ordering_scripts import ALL, BOTTOM, COMPUTE, COPY_READ, COPY_WRITE, READ, TOP, TRANSFER, WRITE
from running import cli

import gpusonde

_ANY_READ, _ANY_WRITE = 1 << 15, 1 << 16
_READS = {COMPUTE: READ | _ANY_READ, TRANSFER: COPY_READ | _ANY_READ}
_WRITES = {COMPUTE: WRITE | _ANY_WRITE, TRANSFER: COPY_WRITE | _ANY_WRITE}
# A byte's number has its buffer's above this many bits.
_OFFSET_BITS = 32
_NONE = np.zeros(0, np.int64)


@dataclass
class Work:
    stage: int
    launch: int | None = None
    reads: np.ndarray = field(default_factory=_NONE.copy)
    writes: np.ndarray = field(default_factory=_NONE.copy)
    after: int = 0  # the host had waited for so many commands when it was submitted


@dataclass
class Barrier:
    number: int
    source: int
    target: int
    parts: list  # each with its two access masks, its first byte and its end

    def harmed(self, harm):
        if harm == "drop":
            return replace(self, source=0, target=0, parts=[])
        keeps = (0, 1) if harm == "unavailable" else (1, 0)
        return replace(self, parts=[(a * keeps[0], b * keeps[1], *e) for a, b, *e in self.parts])


def read_commands(log, trace):
    """In the order of their submits. `trace` is of the same run, and has a dump with loads."""
    recorded, spans, fences, commands, reached = {}, {}, {}, [], 0
    resources = [e for e in gpusonde.open(trace).resources.to_pylist() if e["kind"] == "buffer"]
    numbers = iter(sorted(each["resource"] for each in resources))

    def span(buffer, offset, size):
        start, length = spans.get(buffer, (0, 1 << 62))
        return start + offset, start + min(offset + size, length) if buffer else length

    for line in Path(log).read_text().splitlines():
        name, handle, *words = (int(e) if e.isdigit() else e for e in line.split())
        if name == "buffer":
            spans[handle] = next(numbers) << _OFFSET_BITS, words[0]
        elif name == "begin":
            recorded[handle] = []
        elif name == "dispatch":
            recorded[handle].append(Work(COMPUTE))
        elif name in ("copy", "fill"):
            reads = np.arange(*span(*words[3:], words[2])) if name == "copy" else _NONE
            recorded[handle].append(Work(TRANSFER, None, reads, np.arange(*span(*words[:3]))))
        elif name == "barrier":
            parts = [words[at : at + 5] for at in range(3, len(words), 5)]
            recorded[handle].append(Barrier(*words[:3], [(*e[:2], *span(*e[2:])) for e in parts]))
        elif name == "submit":
            own = recorded[handle]
            commands += [replace(e, after=reached) if isinstance(e, Work) else e for e in own]
        elif name == "signal":
            fences[handle] = len(commands)
        else:
            reached = max(reached, fences[handle])
    launches = [each for each in commands if isinstance(each, Work) and each.stage == COMPUTE]
    touched = _touched(trace)
    for number, each in enumerate(launches, 1):
        each.launch = number
        each.reads, each.writes = (
            np.unique(np.concatenate([_NONE, *touched[number, is_load]]))
            for is_load in (True, False)
        )
    return commands


def _touched(trace):
    """By launch and whether they are loads, arrays of bytes."""
    starts = {
        (row["launch"], row["set"], row["binding"]): (row["resource"] << _OFFSET_BITS)
        + row["offset"]
        for row in gpusonde.open(trace).bindings.to_pylist()
        if row["resource"]
    }
    assert cli("kernels", trace, "--dump", "-o", "dump.parquet").status == 0
    keys = ["launch", "access", "set", "binding", "type"]
    dump = pyarrow.parquet.read_table("dump.parquet", columns=[*keys, "index"])
    dump = dump.set_column(len(keys), "index", pyarrow.compute.list_element(dump["index"], 0))
    touched = defaultdict(list)
    for row in dump.group_by(keys).aggregate([("index", "distinct")]).to_pylist():
        if start := starts.get((row["launch"], row["set"], row["binding"])):
            size = int(re.search(r"\d+", row["type"])[0]) // 8
            firsts = start + np.array(row["index_distinct"], np.int64) * size
            touched[row["launch"], row["access"] == "load"].append(
                (firsts[:, None] + np.arange(size)).ravel()
            )
    return touched


def dependences(commands):
    """Each is the places of two commands, whether each writes, and the bytes that they share."""
    work = [(place, each) for place, each in enumerate(commands) if isinstance(each, Work)]
    for second, later in work:
        for first, earlier in (each for each in work if later.after <= each[0] < second):
            for writes in ((True, False), (False, True), (True, True)):
                own = (
                    e.writes if w else e.reads
                    for e, w in zip((earlier, later), writes, strict=True)
                )
                if len(common := np.intersect1d(*own, assume_unique=True)):
                    yield first, second, writes, common


def unordered(commands, every):
    """Returns the launches of each pair among `every` dependence. A transfer has None."""
    return {
        (commands[first].launch, commands[second].launch)
        for first, second, writes, common in every
        if not _is_ordered(commands[first : second + 1], writes, common)
    }


def _is_ordered(stretch, writes, common):
    first, second = stretch[0].stage, stretch[-1].stage
    # For each stage: whether it comes after the first command, and after which of its bytes' flush.
    executed = dict.fromkeys((COMPUTE, TRANSFER, BOTTOM), False)
    available = {each: np.zeros(len(common), bool) for each in executed}
    visible = np.zeros(len(common), bool)
    for barrier in (each for each in stretch if isinstance(each, Barrier) and each.source):
        sources = [each for each in executed if barrier.source & (each | ALL | BOTTOM)]
        targets = [
            each for each in executed if barrier.target & (each | ALL | TOP) or each == BOTTOM
        ]
        if first not in sources and not any(executed[each] for each in sources):
            continue
        flushed = np.logical_or.reduce([available[each] for each in sources])
        later = flushed.copy()
        for made, seen, start, end in barrier.parts:
            inside = (start <= common) & (common < end)
            own = inside & bool(barrier.source & (first | ALL) and made & _WRITES[first])
            later |= own
            if barrier.target & (second | ALL) and seen & _READS[second]:
                visible |= inside & (flushed | own)
        for each in targets:
            executed[each], available[each] = True, available[each] | later
        if (available[second] if writes[1] else visible).all() if writes[0] else executed[second]:
            return True
    return False
