"""Records the last values of a fragment shader's outputs, where it returns.

Each output has a private copy that starts as zeros. What a shader leaves unset is undefined, and
would make its digest differ from run to run. The copy has 32 bits in place of a smaller type that
the module may only store.
"""

from collections.abc import Iterator

from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.small_types import conversion, wide_type
from gpusonde.passes.digest.elements import declared_run, element_of
from gpusonde.passes.digest.recorder import Place, Recorder
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import Access, Mode
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.ir.module import EntryPoint, Instruction
from gpusonde.spirv.ir.spec import BuiltIn, Decoration, ExecutionModel, Op, StorageClass
from gpusonde.spirv.ir.values import Value, Variable


class FragmentOutputs:
    def __init__(self, shader: Shader, emitter: Emitter, recorder: Recorder) -> None:
        self._shader = shader
        self._module = shader.module
        self._emitter = emitter
        self._code = emitter.code
        self._recorder = recorder
        self._decorations = Decorations.of(shader.module)
        self._copies: dict[int, Variable[Value]] = {}  # by their output

    def record(self) -> list[Instruction]:
        """Returns the instructions that may write an output unseen by its copy."""
        entries = [e for e in self._module.entry_points if e.model == ExecutionModel.Fragment]
        wanted = {each for entry in entries for each in entry.interface if self._is_wanted(each)}
        accesses, last_stores = self._shader.accesses, {}
        for access in accesses.all:
            if access.mode is Mode.WRITE and access.path.variable in wanted:
                last_stores[access.path.variable] = access.instruction
                with self._code.before(access.instruction):
                    self._follow(access)
        for entry in entries:
            for variable in (each for each in entry.interface if each in last_stores):
                self._record_at_returns(entry, variable, last_stores[variable])
        return [each for each, path in accesses.escapes if path.variable in wanted]

    def _is_wanted(self, variable: int) -> bool:
        if self._module.values[variable].storage_class != StorageClass.Output:
            return False
        own = self._decorations.on(variable)
        return own.get(Decoration.BuiltIn) == BuiltIn.FragDepth or Decoration.Location in own

    def _copy_of(self, variable: int) -> Variable[Value]:
        if variable not in self._copies:
            type_id = wide_type(self._code.editor, self._module.declaration_of(variable).pointee)
            copy = self._copies[variable] = self._emitter.variable_of(type_id)
            self._emitter.at_start.append(lambda _: copy.store(self._code.null(type_id)))
        return self._copies[variable]

    def _follow(self, access: Access) -> None:
        code, store, path = self._code, access.instruction, access.path
        if store.opcode == Op.CopyMemory:
            value = code.op(Op.Load, path.pointee, store.source)
        else:
            value = code.value(store.object)
        wide = wide_type(code.editor, path.pointee)
        if wide != path.pointee:
            value = code.op(conversion(self._module, path.pointee), wide, value)
        pointer: Value = self._copy_of(path.variable)
        if path.steps:
            pointer_type = code.editor.pointer(StorageClass.Private, wide)
            pointer = code.op(Op.AccessChain, pointer_type, pointer, *(e.index for e in path.steps))
        code.do(Op.Store, pointer, value)

    def _record_at_returns(self, entry: EntryPoint, variable: int, at: Instruction) -> None:
        name = self._shader.names.name(variable)
        type_id = self._module.declaration_of(variable).pointee
        body = Calls.of(self._module).body(entry.function)
        for ending in (each for each in body if each.opcode == Op.Return):
            with self._code.before(ending):
                whole, pixel = self._copies[variable].load(), self._emitter.identity()[:2]
                for number, value in enumerate(self._locations(whole, type_id)):
                    text = self._text(variable, number)
                    place = Place(text, name, None, pixel, is_texel=True, is_output=True)
                    self._recorder.add(at, place, declared_run(value), is_load=False)

    def _locations(self, copied: Value, type_id: int) -> Iterator[Value]:
        """Yields what each location of an output has, in the output's own type."""
        code, module = self._code, self._module
        if element_of(module, type_id):
            is_wide = copied.type != type_id
            yield code.op(conversion(module, type_id), type_id, copied) if is_wide else copied
            return
        kind = module.types[type_id]
        is_array = kind.opcode == Op.TypeArray
        parts = [kind.part_type] * module.constant(kind.length) if is_array else kind.member_types
        for index, part in enumerate(parts):
            yield from self._locations(copied.part(index, wide_type(code.editor, part)), part)

    def _text(self, variable: int, number: int) -> str:
        own = self._decorations.on(variable)
        if Decoration.Location not in own:
            return "depth"
        text = f"output {own[Decoration.Location] + number}"
        for noun, decoration in (("index", Decoration.Index), ("component", Decoration.Component)):
            if value := own.get(decoration):
                text += f", {noun} {value}"
        return text
