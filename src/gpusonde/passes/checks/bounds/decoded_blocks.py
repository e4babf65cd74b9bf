"""The limit of what a decode function reads through the pointer to its block.

That address is in no list of live buffers, so the function works out how far its memory goes on:

    before the load:    note the tensor's strides, and the room after the load's own pointer
    in the function:    room after the block = that room - index of the block * size of a block

What is noted is uniform over the matrix's scope, so it does not matter which invocation decodes.
"""

from collections import defaultdict
from collections.abc import Sequence

from gpusonde.passes.checks.bounds.limits import Limit
from gpusonde.passes.device import saturating
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.offsets import position_of
from gpusonde.passes.device.tensor_addressing import block_index
from gpusonde.passes.device.words import WORD, declared_length, index_word
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import Access
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.decoding import BlockPointers
from gpusonde.spirv.analysis.layouts import Layouts
from gpusonde.spirv.ir.spec import Op
from gpusonde.spirv.ir.values import UInt, Variable


class DecodedBlocks:
    """Make it before any code is added to the decode functions."""

    def __init__(self, shader: Shader, emitter: Emitter) -> None:
        self._shader = shader
        self._module = shader.module
        self._code = emitter.code
        self._layouts = Layouts.of(shader.module)
        self._strides: defaultdict[int, Variable[UInt]] = defaultdict(emitter.variable)
        pointers = BlockPointers.of(shader.module)
        if pointers.decoders:
            self._tensor_room, self._block_room = emitter.variable(), emitter.variable()
        for decoder in filter(pointers.reads_block, pointers.decoders):
            self._measure_block(decoder)

    def note_load(self, room: UInt, strides: Sequence[UInt]) -> None:
        """Call it before each load that decodes. The largest room stands for no limit."""
        self._tensor_room.store(room)
        for axis, stride in enumerate(strides):
            self._strides[axis].store(stride)

    def limit(self, access: Access) -> Limit:
        """The access's path must begin at the block."""
        path, room = access.path, self._block_room.load()
        offset = position_of(self._code, path.pointer).offset
        end = saturating.add(offset, self._layouts.size(path.pointee))
        text = f"{access.mode.verb} a tensor's block up to byte %_, but its buffer has only %_ more"
        return Limit(end <= room, text, [WORD, WORD], [end, room])

    def _measure_block(self, decoder: int) -> None:
        code, module, calls = self._code, self._module, Calls.of(self._module)
        pointer, coordinates, _ = calls.parameters(decoder)
        array = module.declaration_of(coordinates)
        label = next(each for each in calls.body(decoder) if each.opcode == Op.Label)
        with code.before(self._shader.blocks.after(label)):
            axes = range(module.constant(array.length))
            own = [index_word(code.value(coordinates).part(e, array.part_type)) for e in axes]
            index = block_index(own, [self._strides[axis].load() for axis in axes])
            start = saturating.multiply(index, self._size(module.pointee(module.type_of(pointer))))
            room = self._tensor_room.load()
            is_unlimited = room == saturating.LARGEST
            self._block_room.store(is_unlimited.select(room, saturating.subtract(room, start)))

    def _size(self, type_id: int) -> UInt:
        """A block may end in an array whose length is a specialisation constant."""
        code, layouts, kind = self._code, self._layouts, self._module.types[type_id]
        if kind.opcode == Op.TypeArray:
            return declared_length(code, kind) * layouts.array_stride(type_id)
        if kind.opcode != Op.TypeStruct or not kind.member_types:
            return code.word(layouts.size(type_id))
        members = (layouts.member(type_id, place) for place in range(len(kind.member_types)))
        offset, last = max(members)
        return self._size(last.type_id) + offset
