"""Traces of launches that store given arrays, with the digests that a device would make of them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from digesting import hashed_places
from written_launches import launches
from written_runs import PROCESS, writing

from gpusonde.events.bindings import BindingRows, PushConstants
from gpusonde.events.coverage import Plan, Use
from gpusonde.events.digests import DIGEST_ROW
from gpusonde.events.origins import Device, Kernel
from gpusonde.events.sink import Sink
from gpusonde.events.site_kinds import DIGEST
from gpusonde.events.sites import Site
from gpusonde.events.targets import Target
from gpusonde.spirv.source.push_member import PushMember
from gpusonde.trace.writer import TraceWriter

_TARGETS = [(n, name) for n in range(2) for name in ("float16", "float32", "float64", "uint32")]
_SITES = [
    Site(DIGEST, "0" * 8, n, "", (), binding=(0, b), target=Target(f"set 0, binding {b}", "", name))
    for n, (b, name) in enumerate(_TARGETS)
]
_CONSTANT = PushMember("stride", 0, "uint32", 1, 4, True)


@dataclass
class Store:
    """A launch. Its output follows the one before in memory, so its offset depends on the types."""

    kernel: str
    values: np.ndarray
    binding: int = 0
    constant: int = 0


def write_stores(folder, run, has_bindings=True):
    writer = TraceWriter(Path(folder), ["app"], False, Sink())
    writer.start()
    writer.coverage(Plan(digests=True, bindings=has_bindings))
    writer.coverage(Use("vulkan", PROCESS, runs_shaders=True, has_launched=True))
    writer.device(Device(0, PROCESS, "vulkan", "one"))
    numbers = {name: n for n, name in enumerate(dict.fromkeys(e.kernel for e in run), 1)}
    for name, number in numbers.items():
        writer.kernel(Kernel(number, PROCESS, name, (name,), (), push_members=(_CONSTANT,)))
    writer.launches(launches(len(run), kernel=[numbers[each.kernel] for each in run]))
    rows, offset = BindingRows(), 0
    for number, store in enumerate(run, 1):
        bound = writing(offset, store.values.nbytes, launch=number, binding=store.binding)
        rows.bindings.append(bound)
        constant = store.constant.to_bytes(4, "little")
        rows.push_constants.append(PushConstants(PROCESS, number, constant))
        offset += store.values.nbytes
    if has_bindings:
        writer.bindings(rows)
    digests = [(PROCESS, number, *_digest(store)) for number, store in enumerate(run, 1)]
    writer.digests(np.array(digests, DIGEST_ROW), _SITES)
    writer.close()


def _digest(store):
    values = store.values
    places = hashed_places(np.arange(len(values)), values.itemsize)
    bits = values.view(f"u{values.itemsize}").astype(np.uint32)
    is_finite = np.isfinite(values)
    finite = values[is_finite].astype(np.float64)
    weights = (places & np.uint32(0x807FFFFF) | np.uint32(0x3F000000)).view(np.float32)[is_finite]
    fits = np.abs(finite) < 2.0**60
    sums = [finite.mean(), np.sqrt(np.mean(finite**2))] if fits.all() else [np.nan, np.nan]
    return (
        _TARGETS.index((store.binding, values.dtype.name)),
        ((places | 1) * bits).sum(dtype=np.uint32),
        places.sum(dtype=np.uint32),
        len(values),
        np.isnan(values).sum(),
        np.isinf(values).sum(),
        finite.min(),
        finite.max(),
        *sums,
        (weights * finite)[fits].sum() / np.sqrt(len(finite)),
    )
