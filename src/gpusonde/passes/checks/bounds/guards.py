"""Keeps an instruction from running where a condition fails. Its result is then zero.

That splits its block in three. The last part takes the block's place in the phis that follow.

    before:  ...; if the condition holds, go to body, or else to merge
    body:    value = the instruction
    merge:   result = phi(value from body, zero from before); the rest of the block
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import cast

from gpusonde.passes.device.small_types import conversion, scalar_of, wide_type
from gpusonde.passes.inspection import Driver
from gpusonde.spirv.analysis.alignment import with_claim
from gpusonde.spirv.analysis.blocks import Blocks
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.analysis.uses import Uses, used_values
from gpusonde.spirv.ir.builder import Builder, Operand
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import NO_CONTROL, Decoration, Op
from gpusonde.spirv.ir.values import Bool, V, Value

_LEAVES = (Op.TypeInt, Op.TypeFloat, Op.TypeBool, Op.TypeVector)
_FLATTEN, _DONT_FLATTEN = 1, 2  # selection controls


class Guards:
    """Call its methods in the order of the module."""

    def __init__(
        self, code: Builder, guarded: Collection[Instruction], driver: Driver | None
    ) -> None:
        """Each of `guarded` will be given to `skip_unless`, which makes its sampled image again."""
        self._code = code
        self._editor = code.editor
        self._module = module = code.module
        self._blocks = Blocks.of(module)
        # lavapipe compiles a masked instruction much faster than a jump over it.
        self._control_of_values = _FLATTEN if driver is Driver.LAVAPIPE else NO_CONTROL
        self._claims: dict[Instruction, int] = {}
        self._non_uniform = Decorations.of(module).targets(Decoration.NonUniform)
        # A sampled image must be used in the block that makes it.
        self._unsplittable: set[int] = set()
        for made in module.all(Op.SampledImage):
            users = Uses.of(module).users(made.result)
            others = (
                e for e in users if e not in guarded and made.result in used_values(module, e)
            )
            end = max((each.index for each in others), default=made.index)
            self._unsplittable.update(range(made.index + 1, end + 1))

    def lower_claim(self, instruction: Instruction, alignment: int) -> None:
        """Has the replacement of a load or a store claim only this alignment."""
        self._claims[instruction] = alignment

    def load_or_zero(self, load: Instruction, condition: Bool, pointer: Value) -> None:
        """Replaces the load. `pointer` must be safe to read wherever the condition fails."""
        code, kind = self._code, self._module.types[load.result_type]
        _, *memory_access = self._inputs(load, {})
        if kind.opcode not in _LEAVES:
            self.skip_unless(load, [condition], {load.pointer: pointer})
            return
        with code.instead_of(load):
            loaded = self._widened(code.op(Op.Load, load.result_type, pointer, *memory_access))
            is_vector = kind.opcode == Op.TypeVector
            keeps = code.vector([condition] * kind.part_count) if is_vector else condition
            self._give_result(load, loaded.type, Op.Select, keeps, loaded, code.null(loaded.type))

    def skip_unless(
        self,
        instruction: Instruction,
        conditions: Sequence[Bool],
        substitutes: Mapping[int, Value] = {},
        otherwise: Callable[[], None] | None = None,
    ) -> None:
        """Replaces the instruction. `substitutes` take the places of some of its inputs.

        For one that has no result, `otherwise` may add what is to run in its stead.
        """
        code, has_result = self._code, self._module.has_result(instruction)
        with code.instead_of(instruction):
            if not conditions or not self._can_split(instruction):
                # Then it is reported, and runs as it is.
                head = instruction.operands[:2] if has_result else ()
                code.do(instruction.opcode, *head, *self._inputs(instruction, substitutes))
                return
            condition = code.all(conditions)
            zero = self._zero(instruction.result_type) if has_result else None
            control = self._control_of_values if has_result else NO_CONTROL
            with self._branch(instruction, condition, control) as (before, body):
                inputs = self._inputs(instruction, substitutes)
                if has_result:
                    value = self._widened(
                        code.op(instruction.opcode, instruction.result_type, *inputs)
                    )
                else:
                    code.do(instruction.opcode, *inputs)
            if zero is not None:
                self._give_result(instruction, value.type, Op.Phi, value, body, zero, before)
            if otherwise:
                with self._branch(instruction, ~condition):
                    otherwise()

    def jump_over_unless(
        self, load: Instruction, condition: Bool, pointer: Value, unknown: Bool
    ) -> None:
        """Replaces a load from a uniform buffer, on lavapipe.

        lavapipe runs a branch that is one short block under a mask, which such a load ignores. It
        jumps over a branch that has another in it, but first merges the two if the inner has only
        one arm. So the inner has two, which do the same, and a condition that it cannot foresee.
        """
        if not self._can_split(load):
            return
        code, new_id = self._code, self._editor.new_id
        with code.instead_of(load):
            zero, arms, merge = self._zero(load.result_type), (new_id(), new_id()), new_id()
            with self._branch(load, condition, _DONT_FLATTEN) as (before, _):
                code.do(Op.SelectionMerge, merge, _DONT_FLATTEN)
                code.do(Op.BranchConditional, unknown, *arms)
                loaded: list[Operand] = []
                for arm in arms:
                    code.do(Op.Label, arm)
                    value = code.op(Op.Load, load.result_type, pointer, *load.inputs[1:])
                    loaded += [self._widened(value), arm]
                    code.do(Op.Branch, merge)
                code.do(Op.Label, merge)
                value = code.op(Op.Phi, zero.type, *loaded)
            self._give_result(load, zero.type, Op.Phi, value, merge, zero, before)

    def computed_if(self, at: Instruction, conditions: Sequence[Bool], add: Callable[[], V]) -> V:
        """Returns what `add` computes, or else zero. Call it with the code before `at`."""
        if not conditions or not self._can_split(at):
            return add()
        code = self._code
        with self._branch(at, code.all(conditions), self._control_of_values) as (before, body):
            value = add()
        return cast(V, code.op(Op.Phi, value.type, value, body, code.null(value.type), before))

    @contextmanager
    def _branch(
        self, at: Instruction, condition: Bool, control: int = NO_CONTROL
    ) -> Iterator[tuple[int, int]]:
        """Gives the labels of the part before the branch, and of the body."""
        code, editor, label = self._code, self._editor, self._blocks.label_of(at).result
        if label not in editor.last_parts:
            self._end_loop_header(at, label)
        before = editor.last_parts.get(label, label)
        body, merge = editor.new_id(), editor.new_id()
        editor.last_parts[label] = merge
        code.do(Op.SelectionMerge, merge, control)
        code.do(Op.BranchConditional, condition, body, merge)
        code.do(Op.Label, body)
        yield before, body
        code.do(Op.Branch, merge)
        code.do(Op.Label, merge)

    def _inputs(self, instruction: Instruction, substitutes: Mapping[int, Value]) -> list[int]:
        code, module = self._code, self._module
        inputs = list(instruction.operands[2 if module.has_result(instruction) else 0 :])
        for value in used_values(module, instruction):
            made, new = module.values[value], substitutes.get(value)
            if new is None and made.opcode == Op.SampledImage:
                new = code.op(made.opcode, made.result_type, *made.inputs)
                if value in self._non_uniform:
                    self._editor.decorate(new.id, Decoration.NonUniform)
            if new is not None:
                inputs[inputs.index(value)] = new.id
        if instruction in self._claims:
            return with_claim(instruction.opcode, inputs, self._claims[instruction])
        return inputs

    def _zero(self, type_id: int) -> Value:
        """No constant can hold a device address, a tensor layout or a view."""
        code, editor = self._code, self._editor
        if self._module.types[type_id].opcode == Op.TypePointer:
            return code.op(Op.Bitcast, type_id, editor.u32_vector(0, 0))
        if self._has_no_null(type_id):
            return code.value(editor.constant(Op.Undef, type_id), type_id)
        return code.null(self._selectable(type_id))

    def _has_no_null(self, type_id: int) -> bool:
        kind = scalar_of(self._module, type_id)
        if kind.opcode == Op.TypeStruct:
            return any(map(self._has_no_null, kind.member_types))
        return kind.opcode in (Op.TypePointer, Op.TypeTensorLayoutNV, Op.TypeTensorViewNV)

    def _selectable(self, type_id: int) -> int:
        """Returns the type in which a value of this type can go through a select or a phi."""
        is_leaf = self._module.types[type_id].opcode in _LEAVES
        return wide_type(self._editor, type_id) if is_leaf else type_id

    def _widened(self, value: Value) -> Value:
        wide = self._selectable(value.type)
        if wide == value.type:
            return value
        return self._code.op(conversion(self._module, value.type), wide, value)

    def _give_result(
        self, instruction: Instruction, wide: int, opcode: int, *operands: Operand
    ) -> None:
        code, type_id, result = self._code, instruction.result_type, instruction.result
        if wide == type_id:
            code.do(opcode, type_id, result, *operands)
        else:
            value = code.op(opcode, wide, *operands)
            code.do(conversion(self._module, type_id), type_id, result, value)

    def _end_loop_header(self, instruction: Instruction, label: int) -> None:
        """A loop's merge instruction has to stay in the block that the loop comes back to."""
        merge = self._blocks.exit_of(instruction)
        if merge.opcode != Op.LoopMerge:
            return
        rest = self._editor.last_parts[label] = self._editor.new_id()
        end, step, *controls = merge.operands
        self._editor.replace(merge)
        self._code.do(Op.LoopMerge, end, rest if step == label else step, *controls)
        self._code.do(Op.Branch, rest)
        self._code.do(Op.Label, rest)

    def _can_split(self, instruction: Instruction) -> bool:
        module, start = self._module, self._blocks.label_of(instruction)
        end = self._blocks.exit_of(instruction)
        if end.opcode == Op.LoopMerge:
            following = islice(module.instructions, end.index + 1, None)
            branch = next(each for each in following if not self._blocks.is_debug(each))
            # Away from its merge instruction, a branch must leave the loop or go on with it.
            if branch.opcode == Op.BranchConditional:
                _, if_true, if_false, *_ = branch.operands
                if not {if_true, if_false} & {end.merge_block, end.continue_target, start.result}:
                    return False
        return instruction.index not in self._unsplittable
