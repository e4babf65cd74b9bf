"""Keeps a copy of each tensor layout and view, which are opaque to a shader.

A copy is an array of words. Beside each instruction that makes, moves or stores a layout or a view
goes one that does the same to its copy, by the rules of SPV_NV_tensor_addressing.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.saturating import LARGEST, at_least_one
from gpusonde.passes.device.words import index_word
from gpusonde.spirv.analysis.base import Analysis
from gpusonde.spirv.analysis.blocks import Blocks
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.flow import closure
from gpusonde.spirv.analysis.tensors import TensorAccess
from gpusonde.spirv.analysis.uses import used_values
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Op
from gpusonde.spirv.ir.values import UInt, Value, Variable

_TYPES = (Op.TypeTensorLayoutNV, Op.TypeTensorViewNV)
_CREATIONS = (Op.CreateTensorLayoutNV, Op.CreateTensorViewNV)
_LAYOUT_CHANGES = (
    *(Op.TensorLayoutSetBlockSizeNV, Op.TensorLayoutSetDimensionNV, Op.TensorLayoutSetStrideNV),
    *(Op.TensorLayoutSliceNV, Op.TensorLayoutSetClampValueNV),
)
_VIEW_CHANGES = (Op.TensorViewSetDimensionNV, Op.TensorViewSetStrideNV, Op.TensorViewSetClipNV)
_HOLDERS = (Op.Variable, Op.FunctionParameter, Op.Function)
_FOLLOWED = {
    *(*_CREATIONS, *_LAYOUT_CHANGES, *_VIEW_CHANGES, *_HOLDERS),
    *(Op.Load, Op.Phi, Op.Select, Op.CopyObject, Op.FunctionCall, Op.Undef),
}
_CLIP_WORDS = 4


class TensorLayout(NamedTuple):
    """Each list has a word for each dimension, outermost first."""

    blocks: Sequence[UInt]
    dimensions: Sequence[UInt]
    strides: Sequence[UInt]
    offsets: Sequence[UInt]
    spans: Sequence[UInt]

    @classmethod
    def of(cls, copy: Value, rank: int) -> "TensorLayout":
        words = copy.code.components(copy, len(cls._fields) * rank)
        return cls(*(words[start : start + rank] for start in range(0, len(words), rank)))


class TensorView(NamedTuple):
    dimensions: Sequence[UInt]
    strides: Sequence[UInt]
    clip: Sequence[UInt]  # the offset and the span of the rows, and then those of the columns

    @classmethod
    def of(cls, copy: Value, rank: int) -> "TensorView":
        words = copy.code.components(copy, 2 * rank + _CLIP_WORDS)
        return cls(words[:rank], words[rank : 2 * rank], words[2 * rank :])


def rank_of(module: Module, kind: Instruction) -> int:
    """Returns how many dimensions a layout's or a view's type has, or 0 if that is specialised."""
    return module.known_constant(kind.inputs[0]) or 0


class TensorValues(Analysis):
    """The layouts and views of a module, and which of them can have a copy."""

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        kinds = {each.result: each for each in module.all(*_TYPES)}
        kinds |= {
            e.result: kinds[e.pointee] for e in module.all(Op.TypePointer) if e.pointee in kinds
        }
        # The type of the layout or the view that each value is, or points to.
        self.kinds = {
            value: kinds[each.result_type]
            for value, each in (module.values.items() if kinds else ())
            if each.result_type in kinds
        }
        self._targets: defaultdict[int, list[int]] = defaultdict(list)
        self._lost = {value for value in self.kinds if not self._is_plain(value)}
        for each in module.code if kinds else ():
            self._add_edges(each)
        for value in closure(self._lost, self._targets.__getitem__):
            self.kinds.pop(value, None)

    def knows(self, access: TensorAccess) -> bool:
        return all(each in self.kinds for each in (access.layout, access.view) if each)

    def _is_plain(self, value: int) -> bool:
        """One in an array or a struct is not, and nor is a variable pointer to one."""
        module, definition = self.module, self.module.values[value]
        is_pointer = definition.result_type != self.kinds[value].result
        if definition.opcode == Op.Variable and definition.initializer:
            return False
        is_followed = definition.opcode in (_HOLDERS if is_pointer else _FOLLOWED)
        return is_followed and bool(rank_of(module, self.kinds[value]))

    def _add_edges(self, each: Instruction) -> None:
        module, calls = self.module, Calls.of(self.module)
        for callback in calls.callbacks_of(each):
            self._lost.update(e for e in calls.parameters(callback) if e in self.kinds)
        operands = [value for value in used_values(module, each) if value in self.kinds]
        if each.opcode == Op.FunctionCall:
            self._targets[each.function].append(each.result)
            pairs = zip(each.arguments, calls.parameters(each.function), strict=False)
            for argument, parameter in pairs:
                self._targets[argument].append(parameter)
                self._targets[parameter].append(argument)
        elif not operands:
            return
        elif each.opcode == Op.Store:
            self._targets[each.object].append(each.pointer)
        elif each.opcode == Op.ReturnValue:
            self._targets[each.value].append(calls.function_of(each))
        elif each.opcode == Op.CopyMemory:
            self._lost.add(each.target)
        elif module.has_result(each) and each.result in self.kinds:
            for value in operands:
                self._targets[value].append(each.result)
                if module.declaration_of(each.result).opcode == Op.TypePointer:
                    self._targets[each.result].append(value)


class TensorStates:
    """Get it with `Emitter.helper`."""

    def __init__(self, emitter: Emitter) -> None:
        code = self._code = emitter.code
        module = self._module = code.module
        self._kinds = TensorValues.of(module).kinds
        self._holders: dict[int, Variable[Value]] = {}
        self._copies: dict[int, Value] = {}
        for value in self._kinds:
            opcode, type_id = module.values[value].opcode, self.copy_type(self._kinds[value])
            if opcode in _HOLDERS:
                self._holders[value] = emitter.variable_of(type_id)
            # A phi may take a value that comes later, so each copy gets its id first.
            is_undefined = opcode == Op.Undef
            own = code.null(type_id) if is_undefined else code.value(code.editor.new_id(), type_id)
            self._copies[value] = own
        for each in module.code:
            self._follow(each)

    def copy_of(self, value: int) -> Value:
        return self._copies[value]

    def copy_type(self, kind: Instruction) -> int:
        editor, rank = self._code.editor, rank_of(self._module, kind)
        is_layout = kind.opcode == Op.TypeTensorLayoutNV
        length = len(TensorLayout._fields) * rank if is_layout else 2 * rank + _CLIP_WORDS
        return editor.type(Op.TypeArray, editor.uint, editor.u32(length))

    def _follow(self, each: Instruction) -> None:
        code, opcode = self._code, each.opcode
        if opcode == Op.FunctionCall:
            self._follow_call(each)
        elif opcode == Op.Store and each.pointer in self._kinds:
            with code.before(each):
                self._holders[each.pointer].store(self._copies[each.object])
        elif opcode == Op.ReturnValue:
            if (function := Calls.of(self._module).function_of(each)) in self._kinds:
                with code.before(each):
                    self._holders[function].store(self._copies[each.value])
        elif self._module.has_result(each) and each.result in self._kinds:
            self._follow_result(each)

    def _follow_call(self, call: Instruction) -> None:
        """What a pointer argument points to is copied in, and back afterwards."""
        code, parameters = self._code, Calls.of(self._module).parameters(call.function)
        pairs = zip(call.arguments, parameters, strict=False)
        passed = [(own, self._holders[to]) for own, to in pairs if to in self._kinds]
        with code.before(call):
            for own, holder in passed:
                is_pointer = self._is_pointer(own)
                holder.store(self._holders[own].load() if is_pointer else self._copies[own])
        with code.after(call):
            for own, holder in passed:
                if self._is_pointer(own):
                    self._holders[own].store(holder.load())
            if call.result in self._kinds:
                self._define(call.result, Op.Load, self._holders[call.function])

    def _follow_result(self, each: Instruction) -> None:
        code, blocks, copies = self._code, Blocks.of(self._module), self._copies
        opcode, result = each.opcode, each.result
        if opcode == Op.Phi:
            pairs = zip(each.inputs[::2], each.inputs[1::2], strict=True)
            by_block = {block: copies[value].id for value, block in pairs}
            own = copies[result]
            code.editor.add_phi(blocks.label_of(each), own.type, own.id, by_block)
        elif opcode == Op.FunctionParameter and not self._is_pointer(result):
            label = next(e for e in blocks.function_of(each) if e.opcode == Op.Label)
            with code.before(blocks.after(label)):
                self._define(result, Op.Load, self._holders[result])
        elif opcode not in (*_HOLDERS, Op.Undef):
            with code.before(each):
                self._compute(each)

    def _compute(self, each: Instruction) -> None:
        result, copies = each.result, self._copies
        if each.opcode == Op.Load:
            self._define(result, Op.Load, self._holders[each.pointer])
        elif each.opcode == Op.CopyObject:
            self._define(result, Op.CopyObject, copies[each.operand])
        elif each.opcode == Op.Select:
            condition, *choices = each.inputs
            self._define(result, Op.Select, condition, *(copies[own] for own in choices))
        else:
            words = [word for field in self._state_after(each) for word in field]
            self._define(result, Op.CompositeConstruct, *words)

    def _state_after(self, each: Instruction) -> TensorLayout | TensorView:
        code, rank = self._code, rank_of(self._module, self._kinds[each.result])
        zeros, ones = [code.word(0)] * rank, [code.word(1)] * rank
        if each.opcode == Op.CreateTensorLayoutNV:
            return TensorLayout(ones, zeros, zeros, zeros, zeros)
        if each.opcode == Op.CreateTensorViewNV:
            return TensorView(zeros, zeros, [code.word(0), code.word(LARGEST)] * 2)
        source, *operands = each.inputs
        words = [index_word(code.value(own)) for own in operands]
        if each.opcode in _VIEW_CHANGES:
            return _changed_view(each.opcode, TensorView.of(self._copies[source], rank), words)
        return _changed_layout(each.opcode, TensorLayout.of(self._copies[source], rank), words)

    def _define(self, value: int, opcode: int, *operands: Value | int) -> None:
        copy = self._copies[value]
        self._code.do(opcode, copy.type, copy, *operands)

    def _is_pointer(self, value: int) -> bool:
        return self._module.declaration_of(value).opcode == Op.TypePointer


def packed_strides(lengths: Sequence[UInt]) -> list[UInt]:
    """Returns the strides of a row-major array with no padding."""
    strides = [lengths[0].code.word(1)]
    for length in reversed(lengths[1:]):
        strides.insert(0, strides[0] * length)
    return strides


def _changed_layout(opcode: int, layout: TensorLayout, words: list[UInt]) -> TensorLayout:
    if opcode == Op.TensorLayoutSetBlockSizeNV:
        return layout._replace(blocks=words)
    if opcode == Op.TensorLayoutSetStrideNV:
        return layout._replace(strides=words)
    if opcode == Op.TensorLayoutSliceNV:
        offsets = [old + new for old, new in zip(layout.offsets, words[::2], strict=True)]
        return layout._replace(offsets=offsets, spans=words[1::2])
    if opcode == Op.TensorLayoutSetDimensionNV:
        pairs = zip(words, layout.blocks, strict=True)
        strides = packed_strides([(own + block - 1) // at_least_one(block) for own, block in pairs])
        zeros = [words[0].code.word(0)] * len(words)
        return layout._replace(dimensions=words, strides=strides, offsets=zeros, spans=words)
    # The clamp value has no part in an address.
    return layout


def _changed_view(opcode: int, view: TensorView, words: list[UInt]) -> TensorView:
    if opcode == Op.TensorViewSetDimensionNV:
        return view._replace(dimensions=words, strides=packed_strides(words))
    if opcode == Op.TensorViewSetStrideNV:
        return view._replace(strides=words)
    return view._replace(clip=words)
