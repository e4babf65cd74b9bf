"""Messages from a dump of a buffer that an engine bound itself. Nothing in it is trusted."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from gpusonde.errors import Error
from gpusonde.events import codes
from gpusonde.events.messages import Messages
from gpusonde.events.notices import Notice
from gpusonde.events.sites import Site
from gpusonde.passes.device.buffer_emitter import record_key
from gpusonde.passes.device.entry import STAGES, TESSELLATION_SCALE
from gpusonde.passes.printf import find_prints
from gpusonde.passes.shader import Shader
from gpusonde.printf.cells import Array
from gpusonde.spirv.ir.module import malformed_as_error
from gpusonde.spirv.source.optimizer_order import optimizer_ordinals
from gpusonde.text import counted
from gpusonde.wire.bound_buffer import EXECUTION_MODEL, LAYOUTS, LENGTH, ORDINAL, SHADER_ID
from gpusonde.wire.ring import WORD_BYTES, Stage

MAX_BUFFER_BYTES = 1 << 30
_BATCH_ROWS = 1 << 15
_SCAN_WORDS = 1 << 20

_Numbers = dict[tuple[int, int, int, int], int]


class Dump:
    def __init__(self, data: bytes, shaders: Mapping[int, Shader], layout: str) -> None:
        if layout not in LAYOUTS:
            raise Error(f"{layout!r} is not a layout; choose from {', '.join(LAYOUTS)}")
        self._layout = LAYOUTS[layout]
        if len(data) > MAX_BUFFER_BYTES:
            raise Error(f"the buffer is over the limit of {MAX_BUFFER_BYTES >> 30} GiB")
        words = np.frombuffer(data, "<u4", len(data) // WORD_BYTES)
        if len(words) <= self._layout.counter:
            raise Error(f"the buffer's {counted(len(data), 'byte')} do not even hold its counter")
        self._wanted = int(words[self._layout.counter])
        self._words = words[self._layout.counter + 1 :][: self._wanted]
        self._has_data = bool(words.any())
        self.sites: list[Site] = []
        # Each site's number, by the words that name it in our records and in spirv-opt's.
        self._numbers: _Numbers = {}
        self._optimizer_numbers: _Numbers = {}
        self._first_stages: list[int] = []
        if not shaders or not all(0 <= each < 1 << 32 for each in shaders):
            raise Error("give at least one shader, each with an id that fits in 32 bits")
        for shader_id, shader in shaders.items():
            self._add_sites(shader_id, shader)
        if not self.sites:
            raise Error("no shader has a printf; give each as it was before instrumenting")
        self._starts, self._site = self._chain(*self._candidates(self._likelier_numbers()))
        end = int(self._starts[-1] + self._words[self._starts[-1]]) if len(self._starts) else 0
        kept = end if self._is_full_at(end) else len(self._words)
        # With no record found, the counter may well be no counter at all.
        self.missing_words = self._wanted - kept if end > 0 or kept == 0 else 0

    def _add_sites(self, shader_id: int, shader: Shader) -> None:
        with malformed_as_error():
            prints = find_prints(shader)
            stage = STAGES[shader.module.entry_points[0].model]
            ordinals = optimizer_ordinals(shader.module)

        for _, site, _ in prints:
            ordinal, format_id = record_key(shader.module, site)
            length = self._layout.format_word + 1 + site.words
            self._numbers[length, shader_id, ordinal, format_id] = len(self.sites)
            self._optimizer_numbers[length, shader_id, ordinals[ordinal], format_id] = len(
                self.sites
            )
            self.sites.append(site)
            self._first_stages.append(stage)

    def _likelier_numbers(self) -> _Numbers:
        """For each shader, whichever way of counting fits more of its records."""
        if self._optimizer_numbers == self._numbers:
            return self._numbers
        ours, theirs = (
            np.bincount(self._candidates(each)[1], minlength=len(self.sites))
            for each in (self._numbers, self._optimizer_numbers)
        )
        lead: Counter[int] = Counter()
        for key, site in self._numbers.items():
            lead[key[SHADER_ID]] += int(ours[site] - theirs[site])
        return {key: site for key, site in self._numbers.items() if lead[key[SHADER_ID]] >= 0} | {
            key: site for key, site in self._optimizer_numbers.items() if lead[key[SHADER_ID]] < 0
        }

    def _candidates(self, numbers: _Numbers) -> tuple[Array, Array]:
        """Every place that reads as the start of a known record, and that record's site."""
        words, columns = self._words, [LENGTH, SHADER_ID, ORDINAL, self._layout.format_word]
        keys = np.array(list(numbers), "<u4")
        known = keys.view("V16")[:, 0]
        order = np.argsort(known)
        places, sites = [np.zeros(0, np.intp)], [np.zeros(0, np.intp)]
        for first in range(0, len(words), _SCAN_WORDS):
            found = first + np.flatnonzero(np.isin(words[first : first + _SCAN_WORDS], keys[:, 0]))
            found = found[found + words[found] <= len(words)]
            heads = words[found[:, None] + columns].view("V16")[:, 0]
            site = order.take(np.searchsorted(known[order], heads), mode="clip")
            matches = known[site] == heads
            if self._layout.has_stage:
                matches &= np.isin(words[found + EXECUTION_MODEL], list(STAGES))
            places.append(found[matches])
            sites.append(np.array(list(numbers.values()))[site[matches]])
        return np.concatenate(places), np.concatenate(sites)

    def _chain(self, places: Array, sites: Array) -> tuple[Array, Array]:
        """Drops the candidates that lie inside a record: values that only look like a start."""
        ends = places + self._words[places]
        kept = np.ones(len(places), bool)
        for index in np.flatnonzero(places[1:] < ends[:-1]).tolist():
            if kept[index]:
                kept[index + 1 : np.searchsorted(places, ends[index])] = False
        return places[kept], sites[kept]

    def _is_full_at(self, end: int) -> bool:
        """Whether what follows the last record is one that did not fit, or was cut off."""
        rest = self._words[end:]
        is_cut = len(rest) < self._layout.format_word or int(rest[LENGTH]) > len(rest)
        longest = max(length for length, *_ in self._numbers)
        return (
            self._wanted > len(self._words) and len(rest) < longest and (is_cut or not rest.any())
        )

    def messages(self) -> Iterator[Messages]:
        for first in range(0, len(self._starts), _BATCH_ROWS):
            starts = self._starts[first : first + _BATCH_ROWS]
            site = self._site[first : first + _BATCH_ROWS].astype(np.uint32)
            zeros = np.zeros(len(starts), np.uint32)
            stage, ids = np.array(self._first_stages, np.uint8)[site], [zeros] * 3
            if self._layout.has_stage:
                stage, ids = self._identities(starts)
            values = starts + self._layout.format_word + 1
            x, y, z = ids
            who = (zeros, site, stage, x, y, z, zeros)
            yield Messages(self.sites, *who, values, self._words, self._layout.has_stage)

    def _identities(self, starts: Array) -> tuple[Array, list[Array]]:
        models, *ids = (self._words[starts + EXECUTION_MODEL + word] for word in range(4))
        stage = np.zeros(len(starts), np.uint8)
        for model, each in STAGES.items():
            stage[models == model] = each
        # As under the layer: a pixel, and a tessellation coordinate in thousandths.
        for which, axes, scale, half in (
            (Stage.FRAGMENT, (0, 1), 1, 0),
            (Stage.TESSELLATION_EVALUATION, (1, 2), TESSELLATION_SCALE, 0.5),
        ):
            for axis in axes:
                with np.errstate(all="ignore"):
                    whole = (ids[axis].view(np.float32) * scale + half).astype(np.uint32)
                ids[axis] = np.where(stage == which, whole, ids[axis])
        return stage, ids

    def notices(self) -> Iterator[Notice]:
        decoded = int(self._words[self._starts].sum())
        if unknown := min(self._wanted - self.missing_words, len(self._words)) - decoded:
            if others := self._other_shader_ids():
                yield codes.DUMP_OF_OTHER_SHADERS(count=unknown, ids=others)
            else:
                yield codes.DUMP_UNREADABLE(count=unknown)
        if self.missing_words:
            lengths = {length for length, *_ in self._numbers}
            fewest, most = (-(-self.missing_words // each) for each in (max(lengths), min(lengths)))
            size = (self._layout.counter + 1 + self._wanted) * WORD_BYTES
            if fewest == most:
                yield codes.DUMP_FULL(count=most, size=size)
            else:
                yield codes.DUMP_FULL_OF_MIXED(fewest=fewest, count=most, size=size)
        if not self._wanted:
            yield codes.DUMP_WITHOUT_COUNTER() if self._has_data else codes.DUMP_OF_ZEROS()

    def _other_shader_ids(self) -> list[int]:
        """Those with which the stretches that could not be read begin."""
        ends = np.append(0, self._starts + self._words[self._starts])
        gaps = ends[ends != np.append(self._starts, len(self._words))]
        gaps = gaps[gaps + SHADER_ID < len(self._words)]
        lengths = self._words[gaps]
        gaps = gaps[(lengths > self._layout.format_word) & (gaps + lengths <= len(self._words))]
        given = {shader_id for _, shader_id, *_ in self._numbers}
        return sorted(set(self._words[gaps + SHADER_ID].tolist()) - given)
