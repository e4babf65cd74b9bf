"""One of the two runs, in numbers that mean the same in the other."""

from collections import Counter
from collections.abc import Hashable
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpusonde.analysis.comparison.hashes import hash_sums, scrambled
from gpusonde.analysis.comparison.kernel_keys import plain_name
from gpusonde.analysis.comparison.pairing import NOT_DIGESTED
from gpusonde.analysis.launches.index import NOWHERE, LaunchIndex
from gpusonde.analysis.saved_run import SavedRun
from gpusonde.events.digests import COUNTS
from gpusonde.events.message_origins import run_starts
from gpusonde.printf.cells import Array
from gpusonde.text import one_line
from gpusonde.trace.reader import TraceReader

_Key = TypeVar("_Key", bound=Hashable)
TARGET_BITS = 20
TARGET_MASK = (1 << TARGET_BITS) - 1


class Numbering(Generic[_Key]):
    def __init__(self) -> None:
        self.numbers: dict[_Key, int] = {}

    def __call__(self, key: _Key) -> int:
        return self.numbers.setdefault(key, len(self.numbers))


class Vocabulary:
    """What both sides number alike."""

    def __init__(self) -> None:
        self.kernels: Numbering[str] = Numbering()
        self.targets: Numbering[tuple[str, str]] = Numbering()


class Side:
    def __init__(self, reader: TraceReader, name: str, vocabulary: Vocabulary) -> None:
        self.reader = reader
        self.name = one_line(name)
        self.run = SavedRun(reader)
        self.plan = reader.journal.coverage.plan_or_default
        self.launches = LaunchIndex(reader)
        self.vocabulary = vocabulary
        rows = reader.digests()
        places = self.launches.places(rows)
        if (places == NOWHERE).any():
            rows, places = rows[places != NOWHERE], places[places != NOWHERE]
        of_sites = [
            vocabulary.targets(e.target.key) if e.target else 0 for e in reader.journal.sites
        ]
        keys = places << TARGET_BITS | np.array(of_sites, np.int64)[rows["site"]]
        # Sorted by the launch's place and the target's number, which are in `digest_keys`.
        self.digests, self.digest_keys = _merged(rows, keys)
        # For each digest, a hash of what was left in its target. Zeros unless both runs have dumps.
        self.final_hashes = np.zeros(len(self.digests), np.uint64)

    @cached_property
    def names(self) -> Array:
        """The number of each launch's kernel's name."""
        numbers, choice = np.unique(self.launches.rows["kernel"], return_inverse=True)
        known = (self.reader.journal.kernels.get(number) for number in numbers.tolist())
        return np.array([self.vocabulary.kernels(plain_name(e)) for e in known], np.int64)[choice]

    @cached_property
    def contents(self) -> Array:
        """A hash of each launch's kernel's name and all that it stored."""
        contents = scrambled(self.names) + self.stored
        return np.where(self.is_digested, contents.view(np.int64), NOT_DIGESTED)

    @property
    def stored(self) -> Array:
        """A hash of all that each launch stored, or 0 if it has no digest."""
        targets = self.digest_keys & TARGET_MASK
        own = scrambled(targets, self.digests["hash"], self.digests["count"], self.final_hashes)
        return hash_sums(self.digest_keys >> TARGET_BITS, own, len(self.launches))

    @cached_property
    def threaded_processes(self) -> set[int]:
        """The ids of those that submit from several threads, as far as the log tells."""
        threads: set[tuple[int, int]] = set()
        for batch in self.reader.batches("log"):
            submits = pa.table(batch.filter(pc.equal(batch["event"], "submit")))
            own = submits.group_by(["process", "thread"]).aggregate([])
            threads.update(zip(own["process"].to_pylist(), own["thread"].to_pylist(), strict=True))
        counts = Counter(process for process, _ in threads)
        return {process for process, count in counts.items() if count > 1}

    @cached_property
    def is_digested(self) -> Array:
        """Marks the launches that the run's filter kept."""
        kept = self.plan.launch_filter.keeps(self.launches.rows, self.reader.journal.kernels)
        # A filter keeps a render pass whole.
        kept[self.digest_keys >> TARGET_BITS] = True
        return kept & self.plan.digests

    @cached_property
    def processes(self) -> list[slice]:
        """Where each one's launches lie, in the order in which they began to launch."""
        rows = self.launches.rows
        starts = np.flatnonzero(run_starts(rows["process"])).tolist()
        spans = map(slice, starts, [*starts[1:], len(rows)])
        return sorted(spans, key=lambda span: int(rows["submitted"][span.start]))


def _merged(rows: Array, keys: Array) -> tuple[Array, Array]:
    """Two shaders of one launch may write to one target."""
    order = np.argsort(keys, kind="stable")
    rows, keys = rows[order], keys[order]
    starts = np.flatnonzero(run_starts(keys))
    if len(starts) == len(rows):
        return rows, keys
    merged, finite = rows[starts], rows["count"] - rows["nans"] - rows["infinities"]
    for name in ("hash", "places", *COUNTS):
        merged[name] = np.add.reduceat(rows[name], starts, dtype=rows[name].dtype)
    merged["least"] = np.fmin.reduceat(rows["least"], starts)
    merged["greatest"] = np.fmax.reduceat(rows["greatest"], starts)

    def total(sums: Array) -> Array:
        return np.add.reduceat(np.where(finite > 0, sums, 0), starts)

    with np.errstate(invalid="ignore"):
        merged["mean"] = total(rows["mean"] * finite) / total(finite)
        merged["rms"] = np.sqrt(total(rows["rms"] ** 2 * finite) / total(finite))
        merged["projection"] = total(rows["projection"] * np.sqrt(finite)) / np.sqrt(total(finite))
    return merged, keys[starts]
