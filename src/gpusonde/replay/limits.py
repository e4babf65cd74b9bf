"""The limits of a device that a case may pass."""

import math
from collections import Counter
from collections.abc import Iterator

from gpusonde.cases.formats import FORMATS
from gpusonde.cases.manifest import Binding, Manifest, Range
from gpusonde.client.features import Offer
from gpusonde.spirv.analysis.demands import Demand, Demands

# For each type of descriptor, the ends of the names of the limits that count it.
_COUNTED_AS = {
    "sampler": ["Samplers"],
    "combined image sampler": ["Samplers", "SampledImages"],
    "sampled image": ["SampledImages"],
    "storage image": ["StorageImages"],
    "uniform texel buffer": ["SampledImages"],
    "storage texel buffer": ["StorageImages"],
    "uniform buffer": ["UniformBuffers"],
    "storage buffer": ["StorageBuffers"],
}
# What GLSL claims of a buffer reference by default.
_ADDRESS_ALIGNMENT = 16


def passed_limits(manifest: Manifest, shader: Demands, offer: Offer) -> Iterator[str]:
    limits = offer.limits
    for limit, amount, text in [*shader.all(), *_demands(manifest, shader)]:
        name, _, axis = limit.removesuffix("]").partition("[")
        allowed = getattr(limits, name)[int(axis)] if axis else getattr(limits, name)
        if amount < allowed if name.startswith("min") else amount > allowed:
            yield f"the case needs {text.format(f'{amount:,}')}, and its {limit} is {allowed:,.0f}"
    padding = buffer_padding(manifest, offer)
    for binding, own in _ranges(manifest):
        limit = _alignment_limit(binding, own)
        if (padding[own.buffer] + own.offset) % (alignment := getattr(limits, limit)):
            overlap = f"{binding} overlaps another range from byte {own.offset:,}"
            yield f"{overlap}, and its {limit} is {alignment}"


def buffer_padding(manifest: Manifest, offer: Offer) -> list[int]:
    """The bytes to leave before each buffer, so that its most demanding range is aligned.

    A case's buffer begins where its first range does, which may need less than a later one.
    """
    padding, strictest = [0] * len(manifest.buffers), [0] * len(manifest.buffers)
    for binding, own in _ranges(manifest):
        alignment = getattr(offer.limits, _alignment_limit(binding, own))
        needed = -own.offset % alignment
        spoils_addresses = manifest.buffers[own.buffer].address and needed % _ADDRESS_ALIGNMENT
        if alignment > strictest[own.buffer] and not spoils_addresses:
            padding[own.buffer], strictest[own.buffer] = needed, alignment
    return padding


def _alignment_limit(binding: Binding, own: Range) -> str:
    kind = "Texel" if own.format else binding.type.split()[0].title()
    return f"min{kind}BufferOffsetAlignment"


def _ranges(manifest: Manifest) -> list[tuple[Binding, Range]]:
    return [
        (own, each.range) for own in manifest.bindings for each in own.descriptors if each.range
    ]


def _demands(manifest: Manifest, shader: Demands) -> Iterator[Demand]:
    sides = [each.size for each in shader.workgroup_size()]
    yield Demand(
        "maxComputeWorkGroupInvocations", math.prod(sides), "{} invocations in a workgroup"
    )
    for axis, side in enumerate(sides):
        groups = manifest.base_group[axis] + manifest.groups[axis]
        yield Demand(f"maxComputeWorkGroupSize[{axis}]", side, "a workgroup with a side of {}")
        yield Demand(f"maxComputeWorkGroupCount[{axis}]", groups, "{} workgroups along one axis")
    yield Demand(
        "maxPushConstantsSize", len(manifest.push_constants) // 2, "{} bytes of push constants"
    )
    sets = max((each.set + 1 for each in manifest.bindings), default=0)
    yield Demand("maxBoundDescriptorSets", sets, "{} descriptor sets")
    counts: Counter[str] = Counter()
    for binding in manifest.bindings:
        counts.update(dict.fromkeys(_COUNTED_AS[binding.type], binding.count))
    for kind, count in counts.items():
        yield Demand(f"maxPerStageDescriptor{kind}", count, "{} descriptors of one kind")
    for binding, own in _ranges(manifest):
        if own.format:
            texels = own.size // FORMATS[own.format].block_bytes
            yield Demand("maxTexelBufferElements", texels, f"{{}} texels at {binding}")
        else:
            kind = binding.type.split()[0].title()
            yield Demand(f"max{kind}BufferRange", own.size, f"{{}} bytes at {binding}")
    for sampler in manifest.samplers:
        yield Demand("maxSamplerAnisotropy", math.floor(sampler.anisotropy), "an anisotropy of {}")
        yield Demand(
            "maxSamplerLodBias", math.floor(abs(sampler.lod_bias)), "a sampler's bias of {}"
        )
