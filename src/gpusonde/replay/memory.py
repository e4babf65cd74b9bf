"""A case's buffers and images in a device's own memory, and the transfers to and from them."""

import ctypes

import numpy as np

from gpusonde.cases.addresses import AddressRanges
from gpusonde.cases.contents import Bytes, Piece, Pieces, piece_sizes, written_pieces
from gpusonde.cases.formats import FORMATS
from gpusonde.cases.manifest import Manifest
from gpusonde.client import vk
from gpusonde.client.device import MAPPABLE, Device
from gpusonde.client.ffi import Struct
from gpusonde.replay.images import ASPECTS, extent, image_info
from gpusonde.wire.snapshots import SNAPSHOT_ALIGNMENT

_TRANSFERS = vk.BUFFER_USAGE_TRANSFER_SRC_BIT | vk.BUFFER_USAGE_TRANSFER_DST_BIT
_USAGES = {
    "uniform texel buffer": vk.BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT,
    "storage texel buffer": vk.BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT,
    "uniform buffer": vk.BUFFER_USAGE_UNIFORM_BUFFER_BIT,
    "storage buffer": vk.BUFFER_USAGE_STORAGE_BUFFER_BIT,
}
_OWN_MEMORY = vk.MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0
_READABLE_MEMORY = MAPPABLE | vk.MEMORY_PROPERTY_HOST_CACHED_BIT, MAPPABLE


class CaseMemory:
    def __init__(self, device: Device, manifest: Manifest, padding: list[int]) -> None:
        """`padding` has the bytes to leave before each buffer's own."""
        self.padding = padding
        self._device = device
        self._manifest = manifest
        self._sizes = piece_sizes(manifest)
        self.written = written_pieces(manifest)
        usages = [_TRANSFERS] * len(manifest.buffers)
        for binding in manifest.bindings:
            for own in (each.range for each in binding.descriptors if each.range):
                usages[own.buffer] |= _USAGES[binding.type]
        self.buffers = [self._case_buffer(number, usage) for number, usage in enumerate(usages)]
        self.images = [self._image(number) for number in range(len(manifest.images))]
        sizes = [each.size for each in manifest.buffers]
        self._recorded = AddressRanges([each.address for each in manifest.buffers], sizes)
        self._actual = AddressRanges([self._address(each) for each in range(len(sizes))], sizes)
        self._inputs, self._outputs = (
            _Staging(self, self._sizes),
            _Staging(self, {e: self._sizes[e] for e in self.written}),
        )

    def buffer(self, size: int, usage: int, *flags: int) -> tuple[int, int]:
        """Returns a new one, and its memory, which has the first of these flags that it can."""
        device = self._device
        handle = device.create(
            vk.CreateBuffer, vk.DestroyBuffer, vk.BufferCreateInfo(size=size, usage=usage)
        )
        needs = vk.GetBufferMemoryRequirements.get(device.handle, handle)
        chain = None
        if usage & vk.BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT:
            chain = vk.MemoryAllocateFlagsInfo(flags=vk.MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT)
        memory = device.allocate(needs.size, device.memory_type(needs, *flags), chain)
        vk.BindBufferMemory(device.handle, handle, memory, 0)
        return handle, memory

    def mapped(self, memory: int, size: int) -> Bytes:
        address = vk.MapMemory.get(self._device.handle, memory, 0, size, 0)
        return np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(address))

    def _case_buffer(self, number: int, usage: int) -> int:
        own = self._manifest.buffers[number]
        if own.address:
            usage |= vk.BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT | vk.BUFFER_USAGE_STORAGE_BUFFER_BIT
        handle, _ = self.buffer(self.padding[number] + own.size, usage, *_OWN_MEMORY)
        self._device.name(vk.OBJECT_TYPE_BUFFER, handle, own.name or str(Piece(False, number)))
        return handle

    def _address(self, number: int) -> int:
        if not self._manifest.buffers[number].address:
            return 0
        info = vk.BufferDeviceAddressInfo(buffer=self.buffers[number])
        return int(vk.GetBufferDeviceAddress(self._device.handle, info)) + self.padding[number]

    def _image(self, number: int) -> int:
        device = self._device
        handle = device.create(vk.CreateImage, vk.DestroyImage, image_info(self._manifest, number))
        needs = vk.GetImageMemoryRequirements.get(device.handle, handle)
        memory = device.allocate(needs.size, device.memory_type(needs, *_OWN_MEMORY))
        vk.BindImageMemory(device.handle, handle, memory, 0)
        device.name(
            vk.OBJECT_TYPE_IMAGE, handle, self._manifest.images[number].name or f"image-{number}"
        )
        return handle

    def push_constants(self) -> bytes:
        data = np.frombuffer(bytes.fromhex(self._manifest.push_constants), np.uint8).copy()
        offsets = np.array([each.offset for each in self._manifest.pushed_addresses])
        self._recorded.move(data, self._actual, only=offsets)
        return data.tobytes()

    def set_inputs(self, inputs: Pieces) -> None:
        for piece, data in inputs.items():
            staged = self._inputs.bytes_of(piece)
            staged[:] = data
            if not piece.is_image and self._manifest.buffers[piece.number].holds_addresses:
                self._recorded.move(staged, self._actual)

    def outputs(self, recorded: Pieces) -> Pieces:
        """With each address as it would have been in the program.

        A number that only looks like an address is told by being in the `recorded` outputs too.
        """
        found = {piece: self._outputs.bytes_of(piece).copy() for piece in self.written}
        for piece, data in found.items():
            if not piece.is_image:
                self._actual.move(data, self._recorded, unless_in=recorded.get(piece))
        return found

    def record_upload(self, commands: int, is_first: bool) -> None:
        """Later runs need only what a run may have changed."""
        for image, handle in zip(
            self._manifest.images if is_first else (), self.images, strict=False
        ):
            aspects = sum(ASPECTS[each] for each in FORMATS[image.format].aspects)
            _make_general(commands, handle, aspects, image.levels[-1] + 1, image.layers)
        staging = self._inputs
        for piece in self._sizes if is_first else self.written:
            if piece.is_image:
                target = self.images[piece.number], vk.IMAGE_LAYOUT_GENERAL
                vk.CmdCopyBufferToImage(
                    commands, staging.handle, *target, 1, self._region(piece, staging)
                )
            else:
                region = vk.BufferCopy(
                    srcOffset=staging.offsets[piece],
                    dstOffset=self.padding[piece.number],
                    size=self._sizes[piece],
                )
                vk.CmdCopyBuffer(commands, staging.handle, self.buffers[piece.number], 1, region)

    def record_download(self, commands: int) -> None:
        staging = self._outputs
        for piece in self.written:
            if piece.is_image:
                source = self.images[piece.number], vk.IMAGE_LAYOUT_GENERAL
                vk.CmdCopyImageToBuffer(
                    commands, *source, staging.handle, 1, self._region(piece, staging)
                )
            else:
                region = vk.BufferCopy(
                    srcOffset=self.padding[piece.number],
                    dstOffset=staging.offsets[piece],
                    size=self._sizes[piece],
                )
                vk.CmdCopyBuffer(commands, self.buffers[piece.number], staging.handle, 1, region)

    def _region(self, piece: Piece, staging: "_Staging") -> Struct:
        image = self._manifest.images[piece.number]
        layers = vk.ImageSubresourceLayers(
            aspectMask=ASPECTS[image.aspect], mipLevel=piece.level, layerCount=image.layers
        )
        region: Struct = vk.BufferImageCopy(
            bufferOffset=staging.offsets[piece],
            imageSubresource=layers,
            imageExtent=extent(image.extent_of(piece.level)),
        )
        return region


class _Staging:
    """Memory of the host's, with room for some pieces."""

    def __init__(self, owner: CaseMemory, sizes: dict[Piece, int]) -> None:
        self._sizes = sizes
        self.offsets: dict[Piece, int] = {}
        end = 0
        for piece, size in sizes.items():
            self.offsets[piece] = end
            end += -(-size // SNAPSHOT_ALIGNMENT) * SNAPSHOT_ALIGNMENT
        self.handle, memory = owner.buffer(max(end, 1), _TRANSFERS, *_READABLE_MEMORY)
        self._bytes = owner.mapped(memory, max(end, 1))

    def bytes_of(self, piece: Piece) -> Bytes:
        return self._bytes[self.offsets[piece] :][: self._sizes[piece]]


def _make_general(commands: int, image: int, aspects: int, levels: int, layers: int) -> None:
    barrier = vk.ImageMemoryBarrier(
        dstAccessMask=vk.ACCESS_TRANSFER_WRITE_BIT,
        oldLayout=vk.IMAGE_LAYOUT_UNDEFINED,
        newLayout=vk.IMAGE_LAYOUT_GENERAL,
        srcQueueFamilyIndex=vk.QUEUE_FAMILY_IGNORED,
        dstQueueFamilyIndex=vk.QUEUE_FAMILY_IGNORED,
        image=image,
        subresourceRange=vk.ImageSubresourceRange(
            aspectMask=aspects, levelCount=levels, layerCount=layers
        ),
    )
    stages = vk.PIPELINE_STAGE_TOP_OF_PIPE_BIT, vk.PIPELINE_STAGE_ALL_COMMANDS_BIT
    vk.CmdPipelineBarrier(commands, *stages, 0, 0, None, 0, None, 1, barrier)
