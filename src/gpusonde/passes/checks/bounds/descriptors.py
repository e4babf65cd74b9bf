"""Finds the descriptors that an instruction uses, and whether it may use them.

An index into an array of descriptors is tested where the shader makes its pointer. One that must
not be used is replaced there by that of a stand-in, since lavapipe may read a descriptor in a
branch that no invocation takes. A function learns the status of each argument from a variable.
"""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from gpusonde.passes.checks.bounds.descriptor_table import DescriptorTable, Limits
from gpusonde.passes.checks.bounds.non_uniform import NonUniformDescriptors
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.saturating import least
from gpusonde.passes.device.words import declared_length, index_word
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.descriptor_slots import DESCRIPTOR_CLASSES, DescriptorSlots
from gpusonde.spirv.analysis.pointers import ARRAYS, CHAINS, Path
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, StorageClass
from gpusonde.spirv.ir.values import Bool, UInt, Value, Variable
from gpusonde.wire.descriptor_tables import Status

HANDLE_TYPES = (
    *(Op.TypeImage, Op.TypeSampledImage, Op.TypeSampler),
    *(Op.TypeAccelerationStructureKHR, Op.TypeTensorARM),
)
# The result of each lies in the same descriptor as its first input.
_LINKS = (*CHAINS, Op.PtrAccessChain, Op.CopyObject, Op.ImageTexelPointer, Op.Image)


class Descriptor(NamedTuple):
    path: Path  # to it, from a variable or a parameter
    status: UInt
    range: Limits | None = None  # in bytes, of a uniform buffer


class Element(NamedTuple):
    descriptor: Descriptor
    length: UInt  # of its array
    safe_index: Value


class Used(NamedTuple):
    """The descriptors behind a pointer or an image. A sampled image may have two."""

    descriptors: list[Descriptor]
    # Whether there may be another, which gpusonde could not follow to here.
    is_partial: bool = False

    def usable(self) -> list[Bool]:
        return [each.status < Status.PAST_THE_END for each in self.descriptors]

    def excuses(self) -> list[Bool]:
        """Where one of these holds, the size of a buffer or an image means nothing."""
        return [each.status >= Status.NULL for each in self.descriptors]


class Descriptors:
    """Make it before any other code of the check is added."""

    def __init__(
        self, shader: Shader, emitter: Emitter, non_uniform: NonUniformDescriptors
    ) -> None:
        self._module = module = shader.module
        self._pointers = shader.pointers
        self._emitter = emitter
        self._code = emitter.code
        self._non_uniform = non_uniform
        self._slots = DescriptorSlots.of(module).by_variable
        self._arguments: defaultdict[int, Variable[UInt]] = defaultdict(emitter.variable)
        self._partial: dict[int, bool] = {}  # by parameter
        self._elements: dict[int, Element] = {}  # by the chain that chooses each
        for chain in module.all(*CHAINS):
            if self._chooses_element(chain):
                self._choose_safely(chain)

    @cached_property
    def table(self) -> DescriptorTable:
        return self._emitter.helper(DescriptorTable)

    def may_have(self, value: int) -> bool:
        """Whether the value is a pointer or a handle that may stand for a descriptor."""
        if not self._slots:
            return False
        storage = self._pointers.storage(value)
        if storage is None:
            return self._module.declaration_of(value).opcode in HANDLE_TYPES
        return storage in (*DESCRIPTOR_CLASSES, StorageClass.Image)

    def element_of(self, path: Path) -> Element | None:
        """Returns the element of an array of descriptors that the path's first step chooses."""
        links = self._pointers.derivation(path.pointer) if self._elements and path.steps else ()
        own = (e for e in links if e.result in self._elements and e.index > path.root.index)
        return next((self._elements[each.result] for each in own), None)

    def used_by(self, value: int) -> Used:
        """Adds code that gives their statuses."""
        if not self.may_have(value):
            return Used([])
        origins = self._origins(value)
        found = [each for own in origins if (each := self._descriptor(own))]
        return Used(found, any(map(self._is_partial, origins)))

    def pass_arguments(self, call: Instruction) -> None:
        """Call it with the code before the call. Vulkan has no recursion."""
        parameters = Calls.of(self._module).parameters(call.function)
        for parameter, argument in zip(parameters, call.inputs[1:], strict=True):
            if self.may_have(argument):
                status = self._code.word(Status.FINE)
                for each in self.used_by(argument).descriptors:
                    is_bad = status >= Status.PAST_THE_END
                    is_worse = each.status >= Status.PAST_THE_END
                    joined = is_worse.select(each.status, status | each.status)
                    status = is_bad.select(status, joined)
                self._arguments[parameter].store(status)

    def _origins(self, value: int) -> list[Instruction]:
        """Each is a variable, a parameter, the chain to an element, or else unknown."""
        values = self._module.values
        link = values[value]
        while link.result not in self._elements:
            if link.opcode == Op.SampledImage:
                return [each for part in link.inputs for each in self._origins(part)]
            is_load = link.opcode == Op.Load and self._pointers.storage(link.result) is None
            if not is_load and link.opcode not in _LINKS:
                break
            source = values[link.inputs[0]]
            if source.index >= link.index:
                raise link.error("uses a pointer before it is defined")
            # An image that is taken out again has no use for the sampler.
            is_parted = link.opcode == Op.Image and source.opcode == Op.SampledImage
            link = values[source.inputs[0]] if is_parted else source
        return [link]

    def _descriptor(self, origin: Instruction) -> Descriptor | None:
        if element := self._elements.get(origin.result):
            return element.descriptor
        slot = self._slots.get(origin.result)
        if slot and not slot.length:
            return Descriptor(self._pointers.path(origin.result), *self.table.single(slot))
        if origin.opcode == Op.FunctionParameter:
            path = Path(origin.result, origin, StorageClass.UniformConstant, (), 0)
            return Descriptor(path, self._arguments[origin.result].load())
        return None

    def _is_partial(self, origin: Instruction) -> bool:
        if element := self._elements.get(origin.result):
            return element.descriptor.path.variable not in self._slots
        if origin.opcode != Op.FunctionParameter:
            slot = self._slots.get(origin.result)
            return not slot or bool(slot.length)
        if origin.result not in self._partial:
            self._partial[origin.result] = False
            calls = Calls.of(self._module)
            function = calls.function_of(origin)
            place = 1 + calls.parameters(function).index(origin.result)
            origins = (e for call in calls.to(function) for e in self._origins(call.inputs[place]))
            self._partial[origin.result] = any(map(self._is_partial, origins))
        return self._partial[origin.result]

    def _chooses_element(self, chain: Instruction) -> bool:
        if not chain.indexes or self._pointers.storage(chain.result) not in DESCRIPTOR_CLASSES:
            return False
        base = self._pointers.path(chain.base)
        is_array = not base.steps and self._module.types[base.pointee].opcode in ARRAYS
        is_of_handles = base.storage == StorageClass.UniformConstant
        return is_array and (base.variable in self._slots or is_of_handles)

    def _choose_safely(self, chain: Instruction) -> None:
        code, path = self._code, self._pointers.path(chain.result)
        path = path._replace(steps=path.steps[:1])
        if (
            path.steps[0].container.opcode == Op.TypeRuntimeArray
            and path.variable not in self._slots
        ):
            return
        with code.before(chain):
            element = self._elements[chain.result] = self._look_up(path)
        with code.instead_of(chain):
            indexes = [element.safe_index.id, *chain.indexes[1:]]
            code.do(chain.opcode, chain.result_type, chain.result, chain.base, *indexes)
        self._non_uniform.keep_decoration(chain.result)

    def _look_up(self, path: Path) -> Element:
        code, (step,) = self._code, path.steps
        own = code.value(step.index)
        index, slot = index_word(own), self._slots.get(path.variable)
        is_sized = step.container.opcode == Op.TypeArray
        if slot:
            (status, limits), bound = self.table.element(slot, index), self.table.length(slot)
            is_doubtful = (index >= bound.least) & (status < Status.PAST_THE_END)
            status = is_doubtful.select(status | Status.IN_DOUBT, status)
            length, stand_in = bound.most, self.table.stand_in(slot)
            if is_sized:
                length = least(length, declared_length(code, step.container))
        else:
            status, limits, stand_in = code.word(Status.FINE), None, code.word(0)
            length = declared_length(code, step.container)
        status = (index < length).select(status, Status.PAST_THE_END)
        # A device may allow only constant indexes.
        is_fixed = step.is_surely_inside(self._module)
        safe = own if is_fixed else (status < Status.PAST_THE_END).select(index, stand_in)
        return Element(Descriptor(path, status, limits), length, safe)
