from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, compress

import numpy as np
import pyarrow as pa

from gpusonde.analysis.message_table import MESSAGE_SCHEMA, DispatchLabels, message_table
from gpusonde.analysis.placing import place_values, to_image
from gpusonde.analysis.queries import require_sites
from gpusonde.errors import Error
from gpusonde.events.messages import Messages
from gpusonde.events.site_kinds import TENSOR
from gpusonde.events.sites import Site
from gpusonde.printf.cells import Array
from gpusonde.text import counted


class MessageSet(ABC):
    """What a trace and a decoded buffer have in common."""

    @abstractmethod
    def _sites(self) -> Sequence[Site]: ...

    @abstractmethod
    def _batches(self) -> Iterable[Messages]: ...

    def _unshown(self) -> Iterable[Messages]:
        return ()

    def _labels(self) -> DispatchLabels:
        return DispatchLabels()

    @cached_property
    def messages(self) -> pa.Table:
        labels = self._labels()
        batches = (
            message_table(batch, labels) for batch in chain(self._batches(), self._unshown())
        )
        return pa.Table.from_batches(batches, MESSAGE_SCHEMA)

    def arguments(self, site: str) -> tuple[Array, ...]:
        """One array for each argument of a site such as `blur.comp:14`, in the shader's type.

        Rows are in the order of that site's rows in `messages`. A vector has a column for each
        component.
        """
        first, named = self._find(site)
        parts = [batch.arguments(first, named[batch.site]) for batch in self._batches()]
        if not parts:
            raise Error(f"there are no messages, so {site!r} has no values")
        arrays = (np.concatenate(each) for each in zip(*parts, strict=True))
        return tuple(each[:, 0] if each.shape[1] == 1 else each for each in arrays)

    def image(self, site: str, argument: int = 0, *, z: int = 0) -> "np.ma.MaskedArray":
        """One of `arguments(site)`, indexed by y and x, and then by component if it has several.

        A place that printed nothing is masked. One that printed several times has its last value.
        """
        first, named = self._find(site)
        count = len(first.arguments)
        if not -count <= argument < count:
            raise Error(f"{site!r} has {counted(count, 'argument')}, which are numbered from 0")
        parts = []
        for batch in self._batches():
            if len(rows := np.flatnonzero(named[batch.site] & (batch.z == z))):
                if not batch.has_ids:
                    raise Error(f"the messages of {site!r} have no x and y; use arguments()")
                parts.append(place_values(batch, first, rows))
        if not parts:
            raise Error(f"{site!r} has no message with z = {z}")
        return to_image(parts, argument)

    def _find(self, site: str) -> tuple[Site, Array]:
        """A site of that name, and which of all the sites have it."""
        sites = self._sites()
        require_sites([site], sites)
        named = np.array([each.is_named(site) for each in sites])
        if len({(each.format, each.arguments) for each in compress(sites, named)}) > 1:
            # A trap may share the line, and a process's earlier captures leave their sites.
            is_used = np.zeros(len(sites), bool)
            for batch in self._batches():
                is_used[batch.site] = True
            for preferred in (is_used, [not each.kind.is_trap for each in sites]):
                named = named & preferred if (named & preferred).any() else named
        first, *others = compress(sites, named)
        if any((each.format, each.arguments) != (first.format, first.arguments) for each in others):
            choices = ", ".join(map(_as_choice, (first, *others)))
            raise Error(f"{site!r} names different prints; choose one of {choices}")
        return first, named


def _as_choice(site: Site) -> str:
    if site.kind == TENSOR:
        return site.exact_name
    return f"{site.exact_name} ({site.format!r})"
