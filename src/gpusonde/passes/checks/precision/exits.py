"""Adds the floats that leave an invocation to the sums of their target."""

from collections.abc import Iterator
from dataclasses import replace

from gpusonde.events.site_kinds import ROUNDED
from gpusonde.events.targets import Target
from gpusonde.passes.checks.precision.error_sums import ErrorSums, Invocation
from gpusonde.passes.checks.precision.float_types import FloatTypes
from gpusonde.passes.checks.precision.marks import Lane, Mark, Marks
from gpusonde.passes.checks.precision.reach import Exit
from gpusonde.passes.checks.precision.tiles import Tiles
from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.passes.device.entry import WORKGROUP_STAGES
from gpusonde.passes.device.shadow import Shadow
from gpusonde.passes.device.sheet import Sheet
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.ir.spec import Decoration, Op, StorageClass
from gpusonde.spirv.ir.values import Value
from gpusonde.spirv.source.places import variable_name

_MOST_ELEMENTS = 64
_Leaf = tuple[list[int], int]  # its indexes in the whole, and its type


class TooLargeError(Exception):
    """An array is stored whole that is too long to be taken apart, or of unknown length."""


class Exits:
    def __init__(
        self, shader: Shader, emitter: Emitter, marks: Marks, tiles: Tiles, shadow: Shadow | None
    ) -> None:
        """`shadow` is given if marks lie in it."""
        self._shader = shader
        self._module = shader.module
        self._types = FloatTypes.of(shader.module)
        self._emitter = emitter
        self._code = emitter.code
        self._marks = marks
        self._tiles = tiles
        self._shadow = shadow
        self._invocation = Invocation(emitter.flag(), emitter.variable())
        self.sums: dict[str, ErrorSums] = {}  # by their target's text
        emitter.at_start.append(self._start)

    def _start(self, start: Start) -> None:
        stage, is_measured = start.prologue.stage, self._code.boolean(True)
        if self._shadow and stage in WORKGROUP_STAGES:
            is_measured = self._shadow.is_followed()
        self._invocation.is_measured.store(is_measured)
        self._invocation.stage.store(int(stage))

    def measure(self, place: Exit) -> None:
        """Raises TooLargeError, before it adds any code."""
        code, whole = self._code, self._code.value(place.value)
        leaves = list(self._leaves([], whole.type))
        sums = self._sums_of(place)
        for indexes, type_id in leaves:
            value = code.op(Op.CompositeExtract, type_id, whole, *indexes) if indexes else whole
            mark = self._marks.part(self._marks.of(place.value), indexes, type_id)
            if self._types.is_tile(type_id):
                self._add_tile(sums, value, mark)
            else:
                self._add(sums, value, mark)

    def _leaves(self, indexes: list[int], type_id: int) -> Iterator[_Leaf]:
        kind = self._module.types[type_id]
        if type_id not in self._types.bits:
            return
        if self._types.is_leaf(type_id) or self._types.is_tile(type_id):
            yield indexes, type_id
            return
        if kind.opcode == Op.TypeStruct:
            parts = kind.member_types
        else:
            is_array = kind.opcode == Op.TypeArray
            count = self._module.known_constant(kind.length) if is_array else kind.part_count
            if not count or count > _MOST_ELEMENTS:
                raise TooLargeError
            parts = [kind.part_type] * count
        for index, part in enumerate(parts):
            yield from self._leaves([*indexes, index], part)

    def _add(self, sums: ErrorSums, leaf: Value, mark: Mark) -> None:
        code, size = self._code, self._types.size(leaf.type)
        _, narrow, exact, blame = self._marks.read(leaf, mark)
        words = [code.op(Op.Bitcast, blame.type, narrow), code.op(Op.Bitcast, blame.type, exact)]
        words.append(blame)
        if size == 1:
            sums.add(*words)
            return
        for component in zip(*(code.components(each, size) for each in words), strict=True):
            sums.add(*component)

    def _add_tile(self, sums: ErrorSums, tile: Value, mark: Mark) -> None:
        tiles = self._tiles
        values, errors = tiles.copy(tile.type, "values"), tiles.copy(tile.type, "errors")
        values.store(tile)
        errors.store(mark[Lane.EXACT])
        with self._code.function() as add_each:
            (blame,) = add_each.words(1)
            with tiles.each_index(tile.type) as index:
                value, error = (tiles.element(each, index).load() for each in (values, errors))
                self._add(sums, value, tiles.mark_of_element(value, error, blame))
        add_each(mark[Lane.BLAME])

    def _sums_of(self, place: Exit) -> ErrorSums:
        pointers = self._shader.pointers
        binding = pointers.binding(place.through) if place.through else None
        text, name = self._describe(place)
        if text not in self.sums:
            bits = self._types.bits[self._module.type_of(place.value)]
            site = self._shader.site(ROUNDED, place.instruction, "", ())
            site = replace(site, binding=binding, target=Target(text, name, f"float{bits}"))
            self.sums[text] = ErrorSums(self._emitter, self._invocation)
            self._emitter.helper(Sheet).add_target(site, self.sums[text])
        return self.sums[text]

    def _describe(self, place: Exit) -> tuple[str, str]:
        """Returns the target's text, and the shader's own name for it."""
        pointers, through = self._shader.pointers, place.through
        if not through:
            return "doubles" if place.instruction.opcode == Op.FConvert else "packed integers", ""
        if pointers.storage(through) == StorageClass.PhysicalStorageBuffer:
            return "address", ""
        variable = pointers.origin(through)
        name = variable_name(self._module, variable)
        if binding := pointers.binding(variable):
            return "set {}, binding {}".format(*binding), name
        location = Decorations.of(self._module).on(variable).get(Decoration.Location)
        if pointers.storage(through) == StorageClass.Output and location is not None:
            return f"output {location}", name
        return f"variable %{variable}", name
