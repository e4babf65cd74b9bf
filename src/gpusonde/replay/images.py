"""How a case's images, views and samplers are made."""

from typing import get_args

from gpusonde.cases import manifest as case
from gpusonde.cases.formats import COLOR, DEPTH, FORMATS, STENCIL
from gpusonde.client import vk
from gpusonde.client.ffi import Struct

ASPECTS = {
    COLOR: vk.IMAGE_ASPECT_COLOR_BIT,
    DEPTH: vk.IMAGE_ASPECT_DEPTH_BIT,
    STENCIL: vk.IMAGE_ASPECT_STENCIL_BIT,
}


def _usage(binding: case.Binding) -> int:
    return int(
        vk.IMAGE_USAGE_STORAGE_BIT
        if binding.type == "storage image"
        else vk.IMAGE_USAGE_SAMPLED_BIT
    )


def extent(sides: tuple[int, int, int]) -> Struct:
    made: Struct = vk.Extent3D(width=sides[0], height=sides[1], depth=sides[2])
    return made


def image_info(manifest: case.Manifest, number: int) -> Struct:
    image, flags = manifest.images[number], 0
    usage = vk.IMAGE_USAGE_TRANSFER_SRC_BIT | vk.IMAGE_USAGE_TRANSFER_DST_BIT
    for binding in manifest.bindings:
        for view in (e.view for e in binding.descriptors if e.view and e.view.image == number):
            usage |= _usage(binding)
            if view.type.startswith("cube"):
                flags |= vk.IMAGE_CREATE_CUBE_COMPATIBLE_BIT
            if view.format != image.format:
                flags |= vk.IMAGE_CREATE_MUTABLE_FORMAT_BIT | vk.IMAGE_CREATE_EXTENDED_USAGE_BIT
    info: Struct = vk.ImageCreateInfo(
        flags=flags,
        imageType=image.dimensions - 1,
        format=FORMATS[image.format].value,
        extent=extent(image.extent),
        mipLevels=image.levels[-1] + 1,
        arrayLayers=image.layers,
        samples=1,
        tiling=vk.IMAGE_TILING_OPTIMAL,
        usage=usage,
    )
    return info


def view_info(binding: case.Binding, view: case.View, image: case.Image, handle: int) -> Struct:
    swizzles = dict(zip("rgba", map(case.SWIZZLES.index, view.swizzle), strict=True))
    info: Struct = vk.ImageViewCreateInfo(
        # Another view's format may allow a use that this one's does not.
        pNext=vk.ImageViewUsageCreateInfo(usage=_usage(binding)),
        image=handle,
        viewType=get_args(case.ViewType).index(view.type),
        format=FORMATS[view.format].value,
        components=vk.ComponentMapping(**swizzles),
        subresourceRange=vk.ImageSubresourceRange(
            aspectMask=ASPECTS[image.aspect],
            baseMipLevel=view.level,
            levelCount=view.levels,
            baseArrayLayer=view.layer,
            layerCount=view.layers,
        ),
    )
    return info


def sampler_info(sampler: case.Sampler) -> Struct:
    filters = get_args(case.Filter)
    u, v, w = map(get_args(case.AddressMode).index, sampler.address_modes)
    reduction = get_args(case.Reduction).index(sampler.reduction)
    info: Struct = vk.SamplerCreateInfo(
        pNext=vk.SamplerReductionModeCreateInfo(reductionMode=reduction) if reduction else None,
        magFilter=filters.index(sampler.mag_filter),
        minFilter=filters.index(sampler.min_filter),
        mipmapMode=filters.index(sampler.mipmap_mode),
        addressModeU=u,
        addressModeV=v,
        addressModeW=w,
        mipLodBias=sampler.lod_bias,
        anisotropyEnable=bool(sampler.anisotropy),
        maxAnisotropy=sampler.anisotropy,
        compareEnable=sampler.compare_op is not None,
        compareOp=get_args(case.CompareOp).index(sampler.compare_op or "never"),
        minLod=sampler.min_lod,
        maxLod=sampler.max_lod,
        borderColor=get_args(case.Border).index(sampler.border),
        unnormalizedCoordinates=sampler.is_unnormalised,
    )
    return info
