"""A sampler as a case has it."""

import struct
from typing import get_args

from gpusonde.cases.manifest import AddressMode, Border, CompareOp, Filter, Reduction, Sampler
from gpusonde.runtimes.vulkan.cutting.refusal import RefusalError
from gpusonde.wire.snapshots import SamplerFacts

# Vulkan's VK_LOD_CLAMP_NONE. JSON has no infinity.
_NO_CLAMP = 1000.0
# For a null image beside a sampler that is not known.
ANY_SAMPLER = Sampler("nearest", "nearest", "nearest", ("repeat", "repeat", "repeat"))


def case_sampler(facts: SamplerFacts, place: str) -> Sampler:
    refusal = RefusalError(f"the sampler of its {place} uses an extension that a case cannot hold")
    if facts.is_extended:
        raise refusal
    floats = struct.unpack("=4f", bytes(facts.floats))
    bias, anisotropy, least, greatest = (max(min(each, _NO_CLAMP), -_NO_CLAMP) for each in floats)
    try:
        x, y, z = (get_args(AddressMode)[each] for each in facts.address_modes)
        has_border = "clamp to border" in (x, y, z)
        return Sampler(
            mag_filter=get_args(Filter)[facts.mag_filter],
            min_filter=get_args(Filter)[facts.min_filter],
            mipmap_mode=get_args(Filter)[facts.mipmap_mode],
            address_modes=(x, y, z),
            border=get_args(Border)[facts.border if has_border else 0],
            compare_op=get_args(CompareOp)[facts.compare_op] if facts.compares else None,
            reduction=get_args(Reduction)[facts.reduction],
            is_unnormalised=bool(facts.is_unnormalised),
            lod_bias=bias,
            anisotropy=anisotropy,
            min_lod=least,
            max_lod=greatest,
        )
    except IndexError:
        raise refusal from None
