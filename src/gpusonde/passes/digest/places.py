"""Which target an access goes to, and where in it."""

from gpusonde.passes.bindings import Bindings
from gpusonde.passes.device.addresses import address_of, has_known_address
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.live_buffers import BufferSearch
from gpusonde.passes.device.offsets import Layout, Layouts
from gpusonde.passes.device.phrase import storage_of
from gpusonde.passes.device.texels import Texel, texel_indexes
from gpusonde.passes.digest.gaps import UncoveredError
from gpusonde.passes.digest.notes import Place
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import CHAINS
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, StorageClass

_VARIABLES = (Op.Variable, Op.UntypedVariableKHR)
_INTERNAL = (StorageClass.Function, StorageClass.Private)
# The result of each is an address that comes from its first operand.
_MOVE_ADDRESSES = (
    *(*CHAINS, Op.PtrAccessChain, Op.CopyObject, Op.Bitcast, Op.ConvertUToPtr, Op.ConvertPtrToU),
    Op.IAdd,
)
_MOST_STEPS = 64


class Places:
    def __init__(self, shader: Shader, emitter: Emitter, layouts: Layouts) -> None:
        self._shader = shader
        self._module = shader.module
        self._emitter = emitter
        self._layouts = layouts
        self._bindings = Bindings(shader.module)

    def of_pointer(self, code: Code, pointer: int) -> tuple[Place, Layout]:
        pointed, storage = self._layouts.follow(code, pointer), storage_of(self._module, pointer)
        if storage == StorageClass.PhysicalStorageBuffer:
            return self._of_address(code, pointer), pointed.layout
        if pointed.root.opcode not in _VARIABLES:
            raise UncoveredError("gpusonde cannot tell which buffer their pointer is in")
        if storage == StorageClass.PushConstant:
            return Place("push constants", "", None, [pointed.offset]), pointed.layout
        indexes = [pointed.offset, pointed.descriptor] if pointed.descriptor else [pointed.offset]
        return self._bound(pointed.root.operands[1], indexes), pointed.layout

    def of_texel(self, code: Code, texel: Texel, through: int) -> Place:
        """`through` is the image, or the pointer to the texel."""
        indexes = texel_indexes(code, texel)
        if pointer := self._image_pointer(through):
            descriptor = self._layouts.follow(code, pointer).descriptor
            indexes += [descriptor] if descriptor else []
        variable = self._argument_for(self._bindings.root(through))
        return self._bound(variable, indexes)._replace(is_texel=True)

    def _bound(self, variable: int, indexes: list[int]) -> Place:
        binding, name = self._bindings.behind(variable), self._name(variable)
        text = "set {}, binding {}".format(*binding) if binding else "an unknown binding"
        return Place(text, name, binding, indexes)

    def _name(self, variable: int) -> str:
        """A block without a name of its own goes by its one member, or else by its type."""
        module, names = self._module, self._shader.names
        if name := names.name(variable):
            return name
        definition = module.values[variable]
        block = module.pointee(definition.operands[0]) if definition.opcode == Op.Variable else 0
        if not block or module.types[block].opcode != Op.TypeStruct:
            return ""
        has_one_member = len(module.types[block].operands) == 2
        return names.member(block, 0) if has_one_member else names.name(block)

    def _image_pointer(self, value: int) -> int:
        for _ in range(_MOST_STEPS):
            definition = self._module.values[value]
            if definition.opcode in (Op.Load, Op.ImageTexelPointer):
                return definition.operands[2]
            if definition.opcode not in (Op.CopyObject, Op.Image, Op.SampledImage):
                break
            value = definition.operands[2]
        return 0

    def _argument_for(self, value: int) -> int:
        """For a function's parameter, the variable that every call passes, if there is one."""
        module, definition = self._module, self._module.values[value]
        if definition.opcode != Op.FunctionParameter:
            return value
        function, *body = self._shader.blocks.function_of(definition)
        place = [each for each in body if each.opcode == Op.FunctionParameter].index(definition)
        passed = {
            self._bindings.root(call.operands[3 + place])
            for call in module.all(Op.FunctionCall)
            if call.operands[2] == function.operands[1]
        }
        return passed.pop() if len(passed) == 1 else value

    def _of_address(self, code: Code, pointer: int) -> Place:
        """An address differs from run to run, but its offset in its buffer does not."""
        pointee = self._module.pointee(self._module.type_of(pointer))
        if pointee and not has_known_address(self._module, pointee):
            raise UncoveredError(
                "an address of 8- or 16-bit values needs a shader with 64-bit integers"
            )
        address = code.components(address_of(code, pointer), 2)
        offset = self._emitter.helper(BufferSearch).offset(code, address)
        return Place(f"address {self._source_of(pointer)}".strip(), "", None, [offset])

    def _source_of(self, address: int) -> str:
        """Names the place that the address was loaded from. Empty if that cannot be told."""
        accesses = self._shader.accesses
        for _ in range(_MOST_STEPS):
            definition = self._module.values[address]
            if definition.opcode in _MOVE_ADDRESSES:
                address = definition.operands[2]
                continue
            if definition.opcode != Op.Load:
                break
            path = accesses.path(definition.operands[2])
            if path.storage not in _INTERNAL:
                return accesses.text(path).replace("%%", "%")
            if not (store := self._only_store(path.pointer)):
                break
            address = store.operands[1]
        return ""

    def _only_store(self, pointer: int) -> Instruction | None:
        stores = [each for each in self._module.all(Op.Store) if each.operands[0] == pointer]
        return stores[0] if len(stores) == 1 else None
