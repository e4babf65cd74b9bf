"""Notes the last values of a fragment shader's outputs, where it returns.

Each output has a private copy that starts as zeros. What a shader leaves unset is undefined, and
would make its digest differ from run to run. The copy has 32 bits in place of a smaller type that
the module may only store.
"""

from collections.abc import Iterator
from functools import partial

from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.passes.digest.elements import declared_run, element_of
from gpusonde.passes.digest.notes import Notes, Place
from gpusonde.passes.digest.small_types import converted, is_limited, wide_type
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import Access, Mode
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.module import EntryPoint, Instruction
from gpusonde.spirv.ir.spec import BuiltIn, Decoration, ExecutionModel, Op, StorageClass


class FragmentOutputs:
    def __init__(self, shader: Shader, emitter: Emitter, notes: Notes) -> None:
        self._shader = shader
        self._module = shader.module
        self._emitter = emitter
        self._notes = notes
        self._decorations = {
            tuple(each.operands[:2]): each.operands[2:] for each in self._module.all(Op.Decorate)
        }
        # Instructions that write an output in a way that its copy does not follow.
        self.missed: list[Instruction] = []

    def note(self) -> None:
        entries = [e for e in self._module.entry_points if e.model == ExecutionModel.Fragment]
        wanted = {each for entry in entries for each in entry.interface if self._is_wanted(each)}
        accesses, stores = self._shader.accesses, {}
        self.missed += [each for each, path in accesses.escapes if path.variable in wanted]
        copies: dict[int, int] = {}
        covered = [e for e in accesses.all if e.mode is Mode.WRITE and e.path.variable in wanted]
        for access in covered:
            variable = access.path.variable
            if variable not in copies:
                copies[variable] = self._new_copy(variable)
            stores[variable] = access.instruction
            self._follow(access, copies[variable])
        for entry in entries:
            for variable in (each for each in entry.interface if each in copies):
                self._note_at_returns(entry, variable, copies[variable], stores[variable])

    def _is_wanted(self, variable: int) -> bool:
        if self._module.values[variable].operands[2] != StorageClass.Output:
            return False
        is_depth = self._decorations.get((variable, Decoration.BuiltIn)) == [BuiltIn.FragDepth]
        return is_depth or (variable, Decoration.Location) in self._decorations

    def _type_of(self, variable: int) -> int:
        return self._module.pointee(self._module.type_of(variable))

    def _new_copy(self, variable: int) -> int:
        editor = self._emitter.editor
        type_id = wide_type(editor, self._type_of(variable))
        copy = self._emitter.variable(type_id)
        self._emitter.at_start.append(partial(self._clear, copy, type_id))
        return copy

    def _clear(self, copy: int, type_id: int, start: Start) -> None:
        start.prologue.code.do(Op.Store, copy, self._emitter.editor.null(type_id))

    def _follow(self, access: Access, copy: int) -> None:
        editor, path = self._emitter.editor, access.path
        code, source = Code(editor), access.instruction.operands[1]
        if access.instruction.opcode == Op.CopyMemory:
            source = code.value(Op.Load, path.pointee, source)
        copy_type = wide_type(editor, path.pointee)
        if copy_type != path.pointee:
            source = converted(code, source, path.pointee, copy_type)
        if path.steps:
            pointer_type = editor.pointer(StorageClass.Private, copy_type)
            copy = code.value(Op.AccessChain, pointer_type, copy, *(e.index for e in path.steps))
        code.do(Op.Store, copy, source)
        editor.insert_before(access.instruction, code.words)

    def _note_at_returns(
        self, entry: EntryPoint, variable: int, copy: int, at: Instruction
    ) -> None:
        editor, name = self._emitter.editor, self._shader.names.name(variable)
        body = self._shader.blocks.function_of(self._module.values[entry.function])
        for ending in (each for each in body if each.opcode == Op.Return):
            code = Code(editor)
            whole = code.value(Op.Load, wide_type(editor, self._type_of(variable)), copy)
            pixel = self._emitter.identity(code)[:2]
            parts = self._parts(code, whole, self._type_of(variable))
            for number, (value, type_id) in enumerate(parts):
                text = self._text(variable, number)
                place = Place(text, name, None, pixel, is_texel=True, is_output=True)
                self._notes.add(code, at, place, declared_run(code, value, type_id), is_load=False)
            editor.insert_before(ending, code.words)

    def _parts(self, code: Code, value: int, type_id: int) -> Iterator[tuple[int, int]]:
        """The value and the output's type at each location. `value` is from its copy."""
        if element_of(self._module, type_id):
            is_widened = is_limited(self._module, type_id)
            yield converted(code, value, type_id, type_id) if is_widened else value, type_id
            return
        declaration = self._module.types[type_id]
        parts = declaration.operands[1:]
        if declaration.opcode == Op.TypeArray:
            parts = parts[:1] * self._module.constant(parts[1])
        for index, part in enumerate(parts):
            piece = code.value(Op.CompositeExtract, wide_type(code.editor, part), value, index)
            yield from self._parts(code, piece, part)

    def _text(self, variable: int, number: int) -> str:
        if (variable, Decoration.Location) not in self._decorations:
            return "depth"
        text = f"output {self._decorations[variable, Decoration.Location][0] + number}"
        for noun, decoration in (("index", Decoration.Index), ("component", Decoration.Component)):
            if value := self._decorations.get((variable, decoration), [0])[0]:
                text += f", {noun} {value}"
        return text
