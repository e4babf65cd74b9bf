"""Joins digests with the table of bindings, to name the resource that each is of."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpusonde.analysis.launches.index import NOWHERE, LaunchIndex, find, launch_keys
from gpusonde.analysis.lookups import look_up
from gpusonde.analysis.saved_resources import saved_resources
from gpusonde.events.resource_ranges import BUFFER, IMAGE, Resource, ResourceRange
from gpusonde.events.sites import Site
from gpusonde.printf.cells import Array
from gpusonde.text import one_line
from gpusonde.trace.reader import TraceReader

RESOURCE_FIELDS = {
    "resource": pa.uint64(),
    "resource_name": pa.string(),
    "offset": pa.uint64(),
    "range": pa.uint64(),
    "bound": pa.string(),  # in words, with the call that made the resource
}
_PLACE = ["work", "set", "binding"]
_EXTENT = ("offset", "range", "level", "layer")
_HELD = ("resource", *_EXTENT)
_NO_BINDING = (-2, 0)


class DigestResources:
    """A digest names a resource only if all descriptors that it may have gone through hold it.

    Those are the elements of an array, in each draw of a render pass that has the digest's shader.
    """

    def __init__(self, reader: TraceReader, digests: Array, launches: LaunchIndex) -> None:
        self._reader = reader
        self._digests = digests
        self._launches = launches
        # For each digest, its row in `_columns`. Many share one.
        self._choice = np.full(len(digests), NOWHERE)
        self._columns = {name: pa.array([], kind) for name, kind in RESOURCE_FIELDS.items()}
        if len(launches) and (written := self._written()):
            self._describe(self._agreed(written))

    def columns(self, places: Array) -> dict[str, pa.Array]:
        """RESOURCE_FIELDS for the digests at these places."""
        choice = self._choice.take(places, mode="clip")
        rows = pa.array(choice, mask=choice == NOWHERE)
        return {name: column.take(rows) for name, column in self._columns.items()}

    def _work_and_kernels(self, processes: Array, launches: Array) -> tuple[Array, Array]:
        """The key of each one's render pass, or else of its launch; and its kernel."""
        places = find(launch_keys(processes, launches), self._launches.keys)
        known = self._launches.rows[["render_pass", "kernel"]].take(places, mode="clip")
        known[places == NOWHERE] = 0
        first = np.where(known["render_pass"], known["render_pass"], launches)
        return launch_keys(processes, first), np.ascontiguousarray(known["kernel"])

    def _written(self) -> pa.Table | None:
        parts = []
        for batch in self._reader.batches("bindings"):
            own = batch.filter(batch["writes"])
            launches = (own[name].to_numpy() for name in ("process", "launch"))
            work, kernels = self._work_and_kernels(*launches)
            columns = {name: own[name].cast(pa.int64()) for name in ("set", "binding")}
            columns |= {name: own[name] for name in (*_HELD, "name")}
            parts.append(pa.table({"work": work, "kernel": kernels, **columns}))
        return pa.concat_tables(parts) if parts else None

    def _agreed(self, written: pa.Table) -> pa.Table:
        """A row for each digest that has one resource, with the extremes of what was bound."""
        sites, numbers = self._reader.journal.sites, self._digests["site"]
        fields = dict.fromkeys(("set", "binding"), pa.int64())
        digests = {
            "digest": np.arange(len(numbers)),
            "site": np.ascontiguousarray(numbers),
            "work": self._work_and_kernels(self._digests["process"], self._digests["launch"])[0],
            **look_up(numbers, fields, lambda number: _binding_of(sites[number])),
        }
        pairs = pa.table(digests).join(written, _PLACE, join_type="inner", use_threads=False)
        pairs = pairs.filter(self._are_of_shader(pairs, sites))
        extremes = [(name, end) for name in (*_HELD, "site") for end in ("min", "max")]
        groups = pairs.group_by("digest", use_threads=False).aggregate([*extremes, ("name", "max")])
        is_one = pc.equal(groups["resource_min"], groups["resource_max"])
        return groups.filter(pc.and_(is_one, groups["resource_min"].cast(pa.bool_())))

    def _are_of_shader(self, pairs: pa.Table, sites: Sequence[Site]) -> Array:
        """A draw with shader objects is known by one of them, so with no match all count."""
        kernels = self._reader.journal.kernels

        def has_shader(key: int) -> list[bool]:
            site, kernel = divmod(key, 1 << 32)
            return [kernel in kernels and sites[site].shader in kernels[kernel].shaders]

        keys = pairs["site"].to_numpy().astype(np.int64) << 32 | pairs["kernel"].to_numpy()
        marks = look_up(keys, {"has": pa.bool_()}, has_shader)["has"].to_numpy(zero_copy_only=False)
        digests = pairs["digest"].to_numpy()
        kept: Array = marks | ~np.isin(digests, digests[marks])
        return kept

    def _describe(self, agreed: pa.Table) -> None:
        keys = [name for name in agreed.schema.names if name != "digest"]
        alike = agreed.group_by(keys, use_threads=False).aggregate([("digest", "list")])
        known = saved_resources(self._reader, set(alike["resource_min"].to_pylist()))
        rows = [self._row(each, known) for each in alike.select(keys).to_pylist()]
        self._columns = {
            name: pa.array([row[place] for row in rows], kind)
            for place, (name, kind) in enumerate(RESOURCE_FIELDS.items())
        }
        digests = alike["digest_list"].combine_chunks()
        self._choice[digests.flatten().to_numpy()] = digests.value_parent_indices().to_numpy()

    def _row(self, held: dict[str, Any], known: dict[int, Resource]) -> tuple[object, ...]:
        number, is_texel = (
            held["resource_min"],
            self._reader.journal.sites[held["site_min"]].is_texel,
        )
        kind = IMAGE if is_texel and not held["range_max"] else BUFFER
        resource = Resource(number, kind, one_line(held["name_max"]))
        least, greatest = ([held[f"{name}_{end}"] for name in _EXTENT] for end in ("min", "max"))
        bound = ResourceRange(resource, *least).with_facts(known.get(number))
        name = bound.resource.name or None
        if least != greatest or kind == IMAGE:
            return number, name, None, None, str(bound if least == greatest else bound.resource)
        return number, name, bound.offset, bound.length, str(bound)


def _binding_of(site: Site) -> tuple[int, int]:
    """An address from the push constants has a row in the table of bindings too."""
    return site.binding or (site.locator and site.locator.binding) or _NO_BINDING
