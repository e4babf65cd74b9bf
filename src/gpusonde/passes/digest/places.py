"""Which target an access goes to, and where in it."""

from gpusonde.passes.device.addresses import UNKNOWN_ADDRESS, address_of, has_known_address
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.live_buffers import BufferSearch
from gpusonde.passes.device.offsets import position_of
from gpusonde.passes.device.texels import Texel
from gpusonde.passes.device.words import to_words, value_type
from gpusonde.passes.digest.gaps import UncoveredError
from gpusonde.passes.digest.recorder import Place
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.layouts import Layout
from gpusonde.spirv.analysis.pointers import Path
from gpusonde.spirv.analysis.positions import derive_position
from gpusonde.spirv.ir.spec import ImageOperands, Op, StorageClass
from gpusonde.spirv.ir.values import WORD_BITS, UInt
from gpusonde.spirv.source.places import place_texts, variable_name

_VARIABLES = (Op.Variable, Op.UntypedVariableKHR)
_INTERNAL = (StorageClass.Function, StorageClass.Private)
# The result of each is an address that comes from its first input.
_ADDRESS_ARITHMETIC = (Op.Bitcast, Op.ConvertUToPtr, Op.ConvertPtrToU, Op.IAdd)
_MOST_STEPS = 64
_ADDRESS_WORDS = 2


class Places:
    def __init__(self, shader: Shader, emitter: Emitter) -> None:
        self._shader = shader
        self._module = shader.module
        self._pointers = shader.pointers
        self._emitter = emitter
        self._code = emitter.code

    def of_pointer(self, pointer: int) -> tuple[Place, Layout]:
        origin, offset, layout, descriptor = position_of(self._code, pointer)
        storage = self._pointers.storage(pointer)
        if storage == StorageClass.PhysicalStorageBuffer:
            return self._of_address(pointer), layout
        if origin.opcode not in _VARIABLES:
            raise UncoveredError("gpusonde cannot tell which buffer their pointer is in")
        if storage == StorageClass.PushConstant:
            return Place("push constants", "", None, [offset]), layout
        return self._bound(origin.result, [offset], descriptor), layout

    def of_texel(self, texel: Texel, through: int) -> Place:
        """`through` is the image, or the pointer to the texel."""
        indexes, has_samples = texel.coordinates(), texel.image_type.is_multisampled
        bit = ImageOperands.Sample if has_samples else ImageOperands.Lod
        outer = texel.operands.get(bit)
        if outer and (has_samples or self._module.known_constant(outer) != 0):
            indexes.append(texel.number(bit))
        position = position_of(self._code, through)
        variable = self._argument_for(position.origin.result)
        return self._bound(variable, indexes, position.descriptor)._replace(is_texel=True)

    def _bound(self, variable: int, indexes: list[UInt], descriptor: UInt | None) -> Place:
        binding, name = self._pointers.binding(variable), variable_name(self._module, variable)
        text = "set {}, binding {}".format(*binding) if binding else "an unknown binding"
        return Place(text, name, binding, indexes if descriptor is None else [*indexes, descriptor])

    def _argument_for(self, value: int) -> int:
        """Returns the variable that every call passes for a parameter, or else the value."""
        definition = self._module.values[value]
        if definition.opcode != Op.FunctionParameter:
            return value
        calls = Calls.of(self._module)
        function = calls.function_of(definition)
        place = calls.parameters(function).index(value)
        passed = {self._pointers.origin(call.arguments[place]) for call in calls.to(function)}
        return passed.pop() if len(passed) == 1 else value

    def _of_address(self, pointer: int) -> Place:
        """An address differs from run to run, but its offset in its buffer does not."""
        pointee = self._module.pointee(self._module.type_of(pointer))
        if pointee and not has_known_address(self._module, pointee):
            raise UncoveredError(UNKNOWN_ADDRESS)
        address = self._code.components(address_of(self._code.value(pointer)), 2)
        offset = self._emitter.helper(BufferSearch).offset(address)
        if not (source := self._source_of(pointer)):
            return Place("address", "", None, [offset])
        text = "".join(place_texts(self._module, source, shown=()))
        pushed_at = self._pushed_at(source)
        base = None if pushed_at is None else self._offset_of_pushed(source)
        return Place(f"address {text}", "", None, [offset], pushed_at=pushed_at, base=base)

    def _offset_of_pushed(self, path: Path) -> UInt | None:
        """The address is loaded again, since the shader's own load need not dominate this code."""
        code, module = self._code, self._module
        if path.root.opcode != Op.Variable or not path.pointee:
            return None
        is_pointer = module.types[path.pointee].opcode == Op.TypePointer
        if is_pointer and not has_known_address(module, module.pointee(path.pointee)):
            return None
        if not is_pointer:
            kind = value_type(module, path.pointee)
            if not kind or kind.words != _ADDRESS_WORDS or kind.scalar.bits < WORD_BITS:
                return None
        pointer_type = code.editor.pointer(path.storage, path.pointee)
        indexes = [step.index for step in path.steps]
        chain = code.op(Op.AccessChain, pointer_type, path.root.result, *indexes)
        pushed = code.op(Op.Load, path.pointee, chain)
        words = code.components(address_of(pushed), 2) if is_pointer else to_words(pushed)
        return self._emitter.helper(BufferSearch).offset_of_base(words)

    def _pushed_at(self, path: Path) -> int | None:
        """Returns the offset of a place among the push constants, if it is a fixed one."""
        if path.storage != StorageClass.PushConstant:
            return None
        offset = 0
        for size, index in derive_position(self._module, path.pointer).distances:
            if (times := self._module.known_constant(index) if index else 1) is None:
                return None
            offset += size * times
        return offset % (1 << 32)

    def _source_of(self, address: int) -> Path | None:
        """Returns the place that the address was loaded from, if that is known."""
        for _ in range(_MOST_STEPS):
            definition = self._module.values[self._pointers.origin(address)]
            if definition.opcode in _ADDRESS_ARITHMETIC:
                address = definition.inputs[0]
                continue
            if definition.opcode != Op.Load:
                break
            path = self._pointers.path(definition.pointer)
            if path.storage not in _INTERNAL:
                return path
            if not (store := self._shader.accesses.only_store(path.pointer)):
                break
            address = store.object
        return None
