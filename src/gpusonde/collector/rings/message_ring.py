"""One device's ring, as messages and as counts of those that it did not keep."""

from dataclasses import replace

import numpy as np

from gpusonde.collector.rings.attribution import Attribution
from gpusonde.collector.rings.files import RingFiles
from gpusonde.collector.rings.reader import CHUNK_SLOTS, Records, RingReader
from gpusonde.collector.rings.relays import RelayFilter
from gpusonde.collector.tally import FirstFinding, Tally
from gpusonde.events.messages import Messages
from gpusonde.events.sightings import Sighting
from gpusonde.events.sink import Sink
from gpusonde.events.site_kinds import DUMP
from gpusonde.events.sites import Site
from gpusonde.passes.linking import RingTarget
from gpusonde.printf.cells import Array
from gpusonde.wire import ring
from gpusonde.wire.ring import IDENTITY_WORDS

_MOST_CHUNKS = 12


class MessageRing:
    poll_seconds = 0.03

    def __init__(
        self,
        files: RingFiles,
        target: RingTarget,
        process: int,
        sites: list[Site],
        attribution: Attribution,
    ) -> None:
        self.reader = RingReader(files, target.slots)
        self._attribution = attribution
        self._firsts: dict[int, FirstFinding] = {}
        self._process = process
        self._sites = sites
        self._chunk_slots = CHUNK_SLOTS
        self._delivered = np.zeros(0, np.int64)
        self._site_words = np.zeros(0, np.intp)
        self._is_dump = np.zeros(0, bool)
        self._is_trap = np.zeros(0, bool)
        self._unshown: dict[int, FirstFinding] = {}
        self._sightings: list[tuple[int, Sighting]] = []
        self._has_relays = False
        self._relays = RelayFilter()
        self._device_counts = np.ctypeslib.as_array(self.reader.counters.sites)
        self._counted = self._device_counts[:0].copy()

    def read(self, sink: Sink, writer_gone: bool = False) -> bool:
        """Passes on the next messages. False if there were none to read."""
        records = self.reader.read(writer_gone, self._chunk_slots)
        if records is None:
            return False
        batch, markers = self._decode(records)
        unshown = None
        if self._is_trap.any() and (is_bare := batch.stage == ring.WITHOUT_VALUES).any():
            unshown = self._note_unshown(batch.select(is_bare), markers[is_bare])
            sink.sites(self._sites)
            batch, markers = batch.select(~is_bare), markers[~is_bare]
        if self._is_dump.any():
            is_dump = self._is_dump.take(batch.site)
            dump = self._attribution.apply(batch.select(is_dump), markers[is_dump], is_dump=True)
            if len(dump):
                sink.dump(dump)
            batch, markers = batch.select(~is_dump), markers[~is_dump]
        batch = self._attribution.apply(batch, markers)
        if self._has_relays:
            batch = self._relays.drop_explained(batch, self.reader.counters.trap_round)
        counts = np.bincount(batch.site, minlength=len(self._delivered))
        self._delivered += counts
        # Each site in a batch has a fixed cost, so a mixture is worth reading in larger chunks.
        self._chunk_slots = CHUNK_SLOTS * min(2 + int(np.count_nonzero(counts)) // 3, _MOST_CHUNKS)
        self._note_first_findings(batch, np.flatnonzero(counts))
        self._sightings += self._attribution.sightings(batch, unshown)
        if len(batch):
            sink.messages(batch)
        return True

    def _decode(self, records: Records) -> tuple[Messages, Array]:
        """The messages, and their markers."""
        headers, slots, starts, words = records
        if new_sites := self._sites[len(self._site_words) :]:
            sizes = [IDENTITY_WORDS + site.words for site in new_sites]
            self._site_words = np.append(self._site_words, sizes)
            self._is_dump = np.append(self._is_dump, [site.kind == DUMP for site in new_sites])
            self._is_trap = np.append(self._is_trap, [site.kind.is_trap for site in new_sites])
            self._has_relays |= any(site.is_relayed for site in new_sites)
            self._delivered = np.append(self._delivered, np.zeros(len(sizes), np.int64))
        site = headers & (ring.MAX_SITES - 1)
        stage = (headers >> ring.STAGE_SHIFT & ring.STAGE_MASK).astype(np.uint8)
        size = np.append(self._site_words, -ring.MAX_SLOTS).take(site, mode="clip")
        is_known_stage = stage < ring.Stage.TENSOR
        if self._is_trap.any() and not is_known_stage.all():
            is_bare = (stage == ring.WITHOUT_VALUES) & (site < len(self._is_trap))
            is_bare &= self._is_trap.take(site, mode="clip")
            is_bare &= words.take(starts + IDENTITY_WORDS) < ring.Stage.TENSOR
            size = np.where(is_bare, IDENTITY_WORDS + 1, size)
            is_known_stage |= is_bare
        spare = slots * ring.PAYLOAD_WORDS - size
        # A marker takes a slot of its own only where the last one is full.
        sound = (spare >= 0) & (spare <= ring.PAYLOAD_WORDS) & is_known_stage
        if not sound.all():
            self.reader.damaged = True
            self.reader.lost_slots += int(slots[~sound].sum())
            site, stage, starts, size, spare = (
                e[sound] for e in (site, stage, starts, size, spare)
            )
        x, y, z = (words[axis:].take(starts) for axis in range(IDENTITY_WORDS))
        markers = np.zeros(len(site), np.uint32)
        if self._attribution.has_markers:
            markers = np.where(spare > 0, words.take(starts + size, mode="clip"), markers)
        process = np.full(len(site), self._process, np.uint32)
        who = (process, site, stage, x, y, z, np.zeros(len(site), np.uint32))
        return Messages(self._sites, *who, starts + IDENTITY_WORDS, words), markers

    def _note_first_findings(self, batch: Messages, sites: Array) -> None:
        new = [n for n in sites.tolist() if self._sites[n].kind.finding and n not in self._firsts]
        for row in sorted(int((batch.site == number).argmax()) for number in new):
            self._firsts[int(batch.site[row])] = FirstFinding(
                batch.origin_of(row),
                self._process,
                batch.launch_of(row),
            )

    def _note_unshown(self, batch: Messages, markers: Array) -> Messages:
        """Returns them with their origins, and their stage, which is where values would be."""
        batch = replace(batch, stage=batch.words.take(batch.starts).astype(np.uint8))
        batch = self._attribution.apply(batch, markers)
        for row, number in enumerate(batch.site.tolist()):
            self._unshown[number] = FirstFinding(
                batch.origin_of(row), self._process, batch.launch_of(row), batch.firing(row)
            )
        return batch

    def count(self, tally: Tally) -> None:
        """Moves the device's counts to the tally. Call it often enough that none wraps twice."""
        now = self._device_counts[: len(self._sites)].copy()
        before = np.zeros_like(now)
        before[: len(self._counted)] = self._counted
        self._counted = now
        reader = self.reader
        for totals, added in (
            (tally.delivered, self._delivered),
            (tally.dropped, now["dropped"] - before["dropped"]),
            (tally.over_limit, now["over_limit"] - before["over_limit"]),
        ):
            for site in np.flatnonzero(added).tolist():
                if not self._attribution.is_left_out(self._sites[site].shader):
                    is_mixed = self._attribution.has_foreign_findings(self._sites[site])
                    is_sure = totals is tally.delivered or not is_mixed
                    (totals if is_sure else tally.unattributed)[site] += int(added[site])
        for number, first in (*self._firsts.items(), *self._unshown.items()):
            tally.note_first_finding(number, first)
        for number, sighting in self._sightings:
            tally.note_sighting(number, sighting)
        self._firsts, self._unshown, self._sightings = {}, {}, []
        if reader.counters.refused:
            tally.largest_burst = max(tally.largest_burst, reader.largest_burst())
            tally.full_ring_slots = max(tally.full_ring_slots, reader.capacity)
        tally.lost_slots += reader.lost_slots
        tally.damaged |= reader.damaged
        self._delivered[:] = reader.lost_slots = 0
