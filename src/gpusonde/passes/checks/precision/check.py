"""Measures how much of what a shader stores is the error of its 16-bit arithmetic.

Each float that may have been rounded to 16 bits has a mark beside it, which holds what 32-bit
arithmetic gives in its place. A load from a buffer or an image starts afresh. Each store adds the
squares of the value and of its error to the sums of its launch, and the host judges those.
"""

from collections import defaultdict

from gpusonde.events.site_kinds import PRECISION
from gpusonde.passes.checks.check import CheckPass
from gpusonde.passes.checks.precision.exits import Exits, TooLargeError
from gpusonde.passes.checks.precision.float_types import FloatTypes
from gpusonde.passes.checks.precision.marks import Lane, Mark, Marks
from gpusonde.passes.checks.precision.moves import Moves
from gpusonde.passes.checks.precision.operations import Role, packs_halves, role_of
from gpusonde.passes.checks.precision.reach import OWN_STORAGE, Exit, Reach
from gpusonde.passes.checks.precision.repeating import Repetition
from gpusonde.passes.checks.precision.shared_memory import SharedMarks
from gpusonde.passes.checks.precision.tiles import Tiles
from gpusonde.passes.checks.precision.variables import Variables
from gpusonde.passes.device.cells import Cells
from gpusonde.passes.device.emitter import Start
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import Access, Mode
from gpusonde.spirv.analysis.calls import CALLING_BACK
from gpusonde.spirv.analysis.pointers import Path
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op

DECISIONS = "branches, whole numbers and coordinates that rounded floats decide"
SUMS_IN_MEMORY = "errors that add up in a buffer"
SUMS_IN_INTEGERS = "errors that add up in halves that are packed into integers"
EXTENSIONS = "cooperative matrices and vectors of other types, and vendors' operations on them"
_OF_HALVES = "16-bit rounding loses the result"
_OF_RELAXED = "where RelaxedPrecision means 16 bits, rounding loses the result"


def _has_extensions(shader: Shader) -> bool:
    module = shader.module
    types = FloatTypes.of(module)
    found = module.all(Op.TypeCooperativeMatrixNV, Op.TypeVectorIdEXT, *CALLING_BACK)
    tiles = (e for e in module.all(Op.TypeCooperativeMatrixKHR) if not types.is_tile(e.result))
    has_other_tiles = any(types.is_narrow(each.part_type) for each in tiles)
    return has_other_tiles or (bool(found) and types.has_any_narrow())


_BLIND_SPOTS = {EXTENSIONS: _has_extensions}


class PrecisionPass(CheckPass):
    kind = PRECISION
    blind_spots = _BLIND_SPOTS

    def add_tests(self) -> int:
        self._types = FloatTypes.of(self.module)
        packings = (each for each in self.module.all(Op.ExtInst) if packs_halves(self.module, each))
        if not (self._types.has_any_narrow() or next(packings, None)):
            return 0
        shared = self.emitter.helper(Cells, self.shader).accesses
        self._reach = reach = Reach(self.shader, shared)
        self._report_ends()
        if not reach.exits:
            return 0
        roundings = [each for result, each in reach.roundings.items() if result in reach.marked]
        self._marks = Marks(self.emitter, any(map(self._types.is_relaxed, roundings)))
        self._tiles = Tiles(self.emitter, self._marks)
        self._moves = Moves(self.code, self._marks, self._tiles)
        self._variables = Variables(self.emitter, self._marks)
        shadow = None
        if shared := [each for each in shared if each.path.variable in reach.marked]:
            self._shared = SharedMarks(self.shader, self.emitter, self._marks, self._tiles, shared)
            shadow = self._shared.shadow
        self._exits = Exits(self.shader, self.emitter, self._marks, self._tiles, shadow)
        self._blames: dict[object, int] = {}
        self._follow_module()
        self.report.digest_targets += len(self._exits.sums)
        return len(roundings)

    def _report_ends(self) -> None:
        reason = "gpusonde cannot follow the rounding errors of their floats"
        unknown = [*self._reach.ends(Role.IS_UNKNOWN), *self._reach.unknown_roundings]
        self.miss(list(dict.fromkeys(unknown)), "instruction", reason)
        if self._reach.sums_in_memory():
            self.report.out_of_scope.append((PRECISION, SUMS_IN_MEMORY))
        if self._reach.sums_in_integers():
            self.report.out_of_scope.append((PRECISION, SUMS_IN_INTEGERS))
        for role, subject in ((Role.DECIDES, DECISIONS), (Role.IS_OPAQUE, EXTENSIONS)):
            if self._reach.ends(role):
                self.report.out_of_scope.append((PRECISION, subject))

    def _is_marked(self, instruction: Instruction) -> bool:
        return self.module.has_result(instruction) and instruction.result in self._reach.marked

    def _blame_of(self, instruction: Instruction) -> int:
        """Returns 0 if it does not round. The roundings of one line share a site."""
        if instruction.result not in self._reach.roundings:
            return 0
        text = _OF_RELAXED if self._types.is_relaxed(instruction) else _OF_HALVES
        site = self.shader.site(PRECISION, instruction, text, ())
        key = (site.file, site.line, text) if site.line else instruction.index
        if key not in self._blames:
            self._blames[key] = self.emitter.number(site) + 1
        return self._blames[key]

    def _follow_module(self) -> None:
        self._exits_at: defaultdict[Instruction, list[Exit]] = defaultdict(list)
        for each in self._reach.exits:
            self._exits_at[each.instruction].append(each)
        # Such as `modf`, which stores through a pointer.
        self._written_unseen: defaultdict[Instruction, list[Path]] = defaultdict(list)
        for instruction, path in self.shader.accesses.escapes:
            if instruction.opcode != Op.FunctionCall and self._has_marks(path):
                self._written_unseen[instruction].append(path)
        self._unmeasured: list[Instruction] = []
        self.emitter.at_start.append(self._clear_variables)
        for function in self.module.all(Op.Function):
            self._follow_function(self.shader.blocks.function_of(function))
        self.miss(self._unmeasured, "store", "each is of a whole array that is too long")

    def _clear_variables(self, _: Start) -> None:
        for each in filter(self._is_marked, self.module.all(Op.Variable)):
            if each.storage_class in OWN_STORAGE:
                self._variables.clear(each.result)

    def _follow_function(self, body: list[Instruction]) -> None:
        code, marks = self.code, self._marks
        # A phi may take a value that comes later, so its mark gets its ids now and operands last.
        phis = [each for each in body if each.opcode == Op.Phi and self._is_marked(each)]
        for phi in phis:
            types = (marks.type(phi.result_type, lane) for lane in marks.lanes)
            marks.known[phi.result] = tuple(code.value(code.editor.new_id(), e) for e in types)
        self._enter(body)
        for each in body[1:]:
            if each.opcode not in (Op.Phi, Op.Variable, Op.FunctionParameter):
                self._follow(each, body[0].result)
        for phi in phis:
            label = self.shader.blocks.label_of(phi)
            pairs = list(zip(phi.inputs[::2], phi.inputs[1::2], strict=True))
            for lane, own in enumerate(marks.known[phi.result]):
                by_block = {block: marks.of(value)[lane].id for value, block in pairs}
                code.editor.add_phi(label, own.type, own.id, by_block)

    def _enter(self, body: list[Instruction]) -> None:
        variables = self._variables
        label = next(each for each in body if each.opcode == Op.Label)
        with self.code.before(self.shader.blocks.after(label)):
            for each in filter(self._is_marked, body):
                if each.opcode == Op.FunctionParameter and each.result_type in self._types.bits:
                    self._marks.known[each.result] = variables.holder(each.result).load()
                elif each.opcode == Op.Variable and each.initializer:
                    variables.clear(each.result)

    def _follow(self, each: Instruction, function: int) -> None:
        code, marks = self.code, self._marks
        for place in self._exits_at.get(each, ()):
            try:
                with code.before(each):
                    self._exits.measure(place)
            except TooLargeError:
                self._unmeasured.append(each)
        for path in self._written_unseen.get(each, ()):
            with code.before(each):
                self._variables.at(path).store(marks.none(path.pointee))
        if each in self._reach.accesses:
            self._follow_access(each, self._reach.accesses[each])
        elif each.opcode == Op.FunctionCall:
            self._follow_call(each)
        elif each.opcode == Op.ReturnValue and function in self._reach.marked:
            with code.before(each):
                self._variables.holder(function).store(marks.of(each.value))
        elif self._is_marked(each):
            with code.after(each):
                marks.known[each.result] = self._mark_of_result(each)

    def _mark_of_result(self, instruction: Instruction) -> Mark:
        role, blame = role_of(self.module, instruction), self._blame_of(instruction)
        if role is Role.MOVES:
            return self._moves.mark_of(instruction)
        if self._types.is_tile(instruction.result_type):
            return self._tiles.of_operation(instruction, blame)
        repetition = Repetition(self.code, self._marks, instruction)
        if role is Role.COMPUTES:
            return repetition.of_operation(blame)
        return repetition.of_relaxed_read(None, blame)

    def _has_marks(self, path: Path) -> bool:
        return path.variable in self._reach.marked and path.pointee in self._types.bits

    def _follow_access(self, instruction: Instruction, accesses: list[Access]) -> None:
        """A copy has two accesses, and writes the mark that it reads."""
        code, marks, first, last = self.code, self._marks, accesses[0], accesses[-1]
        if last.mode is Mode.WRITE and self._has_marks(last.path):
            with code.before(instruction):
                if instruction.opcode != Op.CopyMemory:
                    self._store(last, marks.of(instruction.object))
                else:
                    self._store(last, self._load(first) or marks.none(last.path.pointee))
        elif last.mode is Mode.READ and self._is_marked(instruction):
            with code.after(instruction):
                mark = self._load(first)
                if blame := self._blame_of(instruction):
                    mark = Repetition(code, marks, instruction).of_relaxed_read(mark, blame)
                if mark:
                    marks.known[instruction.result] = mark

    def _load(self, access: Access) -> Mark | None:
        path = access.path
        if not self._has_marks(path):
            return None
        if path.storage not in OWN_STORAGE:
            return self._shared.load(access)
        if not self._variables.is_in_tile(path):
            return self._variables.at(path).load()
        error, blame = self._variables.element_of_tile(path)
        value = self.code.value(access.instruction.result)
        return self._tiles.mark_of_element(value, error.load(), blame.load())

    def _store(self, access: Access, mark: Mark) -> None:
        path = access.path
        if path.storage not in OWN_STORAGE:
            self._shared.store(access, mark)
        elif not self._variables.is_in_tile(path):
            self._variables.at(path).store(mark)
        else:
            error, blame = self._variables.element_of_tile(path)
            error.store(self._tiles.error_of(self.code.value(access.instruction.object), mark))
            blame.store(self._tiles.first_blame([mark[Lane.BLAME], blame.load()]))

    def _follow_call(self, call: Instruction) -> None:
        """The marks of what a pointer argument points to are copied in, and back afterwards."""
        variables, marks, marked = self._variables, self._marks, self._reach.marked
        passed = [(e, variables.holder(to)) for e, to in self._reach.passed(call) if to in marked]
        with self.code.before(call):
            for each, holder in passed:
                holder.store(
                    variables.at(each).load() if isinstance(each, Path) else marks.of(each)
                )
        with self.code.after(call):
            for each, holder in passed:
                if isinstance(each, Path):
                    variables.at(each).store(holder.load())
            if call.result in marked:
                marks.known[call.result] = variables.holder(call.function).load()
