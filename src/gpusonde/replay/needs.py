"""What a case needs of a device, and what that lacks of it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from gpusonde.cases.formats import FORMATS
from gpusonde.cases.manifest import Manifest
from gpusonde.client import vk
from gpusonde.client.features import Offer
from gpusonde.client.ffi import VulkanError
from gpusonde.client.instance import VULKAN_1_0, VULKAN_1_1, VULKAN_1_2, VULKAN_1_3, Instance
from gpusonde.errors import Error
from gpusonde.replay.images import image_info
from gpusonde.replay.limits import passed_limits
from gpusonde.replay.matrices import unsupported_matrices
from gpusonde.spirv.analysis.demands import Demands
from gpusonde.spirv.analysis.modes import modes_of
from gpusonde.spirv.ir.spec import Capability, ExecutionMode, Op, StorageClass

# These only allow more. No capability tells whether a shader needs one.
_ALLOWANCES = (
    *("scalarBlockLayout", "uniformBufferStandardLayout", "maintenance4"),
    *("shaderSubgroupExtendedTypes", "subgroupBroadcastDynamicId"),
)
_ALLOWED_BY_CAPABILITY = {
    Capability.VulkanMemoryModel: "vulkanMemoryModelAvailabilityVisibilityChains",
    Capability.WorkgroupMemoryExplicitLayoutKHR: "workgroupMemoryExplicitLayoutScalarBlockLayout",
}
_COMPRESSIONS = {
    "BC": "textureCompressionBC",
    "ETC2": "textureCompressionETC2",
    "EAC": "textureCompressionETC2",
    "ASTC": "textureCompressionASTC_LDR",
}
_FOR_SPIRV = (
    ((1, 0), VULKAN_1_0),
    ((1, 3), VULKAN_1_1),
    ((1, 5), VULKAN_1_2),
    ((1, 6), VULKAN_1_3),
)


class CannotRunError(Error):
    """The device lacks something. The message is a phrase about "it"."""


@dataclass
class Needs:
    enabled: set[str] = field(default_factory=set)  # features and extensions
    required_subgroup_size: int = 0  # for the pipeline to state
    stage_flags: int = 0


def needs_of(
    manifest: Manifest, shader: Demands, instance: Instance, offer: Offer, subgroup_size: int
) -> Needs:
    """`subgroup_size` is the one that must be used, or 0. Raises CannotRunError."""
    needs = Needs({each for each in _allowances(shader) if offer.has_feature(each)})
    lacks = [
        *_of_code(shader, offer, needs),
        *_of_subgroups(manifest, shader, offer, subgroup_size, needs),
    ]
    for feature in dict.fromkeys(_features(manifest, shader)):
        needs.enabled.add(feature)
        if not offer.has_feature(feature):
            lacks.append(feature)
    if not lacks:
        lacks = [*_of_formats(manifest, offer), *unsupported_matrices(shader, instance, offer)]
    if lacks:
        raise CannotRunError(f"it lacks {', '.join(dict.fromkeys(lacks))}")
    if passed := next(passed_limits(manifest, shader, offer), ""):
        raise CannotRunError(passed)
    return needs


def _allowances(shader: Demands) -> list[str]:
    own = (
        name for each, name in _ALLOWED_BY_CAPABILITY.items() if each in shader.module.capabilities
    )
    return [*_ALLOWANCES, *own]


def _of_code(shader: Demands, offer: Offer, needs: Needs) -> Iterator[str]:
    module = shader.module
    version = next((vulkan for spirv, vulkan in _FOR_SPIRV if module.version <= spirv), math.inf)
    if offer.version < version:
        yield f"SPIR-V {module.version[0]}.{module.version[1]}"
    # A capability may have several names, of which Vulkan's registry knows one.
    names = {value: name for name, value in vars(Capability).items() if name in vk.ENABLER_TABLE}
    wanted = [names.get(each, f"capability {each}") for each in sorted(module.capabilities)]
    for name in [*wanted, *(each.string(0) for each in module.all(Op.Extension))]:
        enablers = offer.enablers(name)
        needs.enabled.update(enablers or ())
        if enablers is None:
            ways = vk.ENABLER_TABLE.get(name, ())
            yield next((way for kind, way in ways if kind in ("feature", "extension")), name)


def _features(manifest: Manifest, shader: Demands) -> Iterator[str]:
    yield from manifest.features
    if "robustBufferAccess2" in manifest.features:
        yield "robustBufferAccess"
    if ExecutionMode.LocalSizeId in modes_of(shader.module, shader.entry):
        yield "maintenance4"
    shared = (
        e for e in shader.module.all(Op.Variable) if e.storage_class == StorageClass.Workgroup
    )
    if any(each.inputs[1:] for each in shared):
        yield "shaderZeroInitializeWorkgroupMemory"
    if any(each.address for each in manifest.buffers):
        yield "bufferDeviceAddress"
    for binding in manifest.bindings:
        if len(binding.descriptors) < binding.count:
            yield "descriptorBindingPartiallyBound"
        for each in binding.descriptors:
            if binding.type != "sampler" and not (each.range or each.view):
                yield "nullDescriptor"
            if each.view and each.view.type == "cube array":
                yield "imageCubeArray"
    for image in manifest.images:
        yield from (name for start, name in _COMPRESSIONS.items() if image.format.startswith(start))
    for sampler in manifest.samplers:
        if sampler.anisotropy:
            yield "samplerAnisotropy"
        if sampler.reduction != "weighted average":
            yield "samplerFilterMinmax"
        if "mirror clamp to edge" in sampler.address_modes:
            yield "samplerMirrorClampToEdge"


def _of_subgroups(
    manifest: Manifest, shader: Demands, offer: Offer, size: int, needs: Needs
) -> Iterator[str]:
    control, usual = offer.subgroup_control, offer.subgroups.subgroupSize
    can_choose = control.requiredSubgroupSizeStages & vk.SHADER_STAGE_COMPUTE_BIT
    least, most = (
        (control.minSubgroupSize, control.maxSubgroupSize) if can_choose else (usual, usual)
    )
    sides = [each.size for each in shader.workgroup_size()]
    if size and not least <= size <= most:
        yield f"subgroups of {size} (it has {least if least == most else f'{least} to {most}'})"
    elif size and can_choose:
        needs.required_subgroup_size = size
        needs.enabled.add("subgroupSizeControl")
        if math.prod(sides) > size * control.maxComputeWorkgroupSubgroups:
            yield f"room for {math.prod(sides)} invocations in subgroups of {size}"
    elif manifest.subgroup_size_may_vary and offer.has_feature("subgroupSizeControl"):
        needs.stage_flags |= vk.PIPELINE_SHADER_STAGE_CREATE_ALLOW_VARYING_SUBGROUP_SIZE_BIT
        needs.enabled.add("subgroupSizeControl")
        usual = control.maxSubgroupSize
    if manifest.has_full_subgroups:
        needs.stage_flags |= vk.PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT
        needs.enabled.add("computeFullSubgroups")
        if not offer.has_feature("computeFullSubgroups"):
            yield "computeFullSubgroups"
        elif sides[0] % (size or usual):
            yield f"full subgroups for a workgroup that is {sides[0]} wide"


def _of_formats(manifest: Manifest, offer: Offer) -> Iterator[str]:
    for number, image in enumerate(manifest.images):
        info = image_info(manifest, number)
        query = offer.physical, info.format, info.imageType, info.tiling, info.usage, info.flags
        try:
            most = vk.GetPhysicalDeviceImageFormatProperties.get(*query)
        except VulkanError:
            yield f"images of the format {image.format}"
            continue
        sides = most.maxExtent.width, most.maxExtent.height, most.maxExtent.depth
        is_small = all(own <= side for own, side in zip(image.extent, sides, strict=True))
        if not is_small or image.layers > most.maxArrayLayers or info.mipLevels > most.maxMipLevels:
            yield f"images of {'x'.join(map(str, image.extent))} with {image.layers} layers"
        if image.aspect != "color" and not offer.facts.can_draw:
            yield "a queue that copies depth images"
    for binding in manifest.bindings:
        is_storage = binding.type.startswith("storage")
        bit = (
            vk.FORMAT_FEATURE_STORAGE_TEXEL_BUFFER_BIT
            if is_storage
            else vk.FORMAT_FEATURE_UNIFORM_TEXEL_BUFFER_BIT
        )
        for name in {e.range.format for e in binding.descriptors if e.range and e.range.format}:
            offered = vk.GetPhysicalDeviceFormatProperties.get(offer.physical, FORMATS[name].value)
            if not offered.bufferFeatures & bit:
                yield f"{binding.type}s of the format {name}"
