"""Marks, which say from which undefined results a scalar was computed.

On the device a mark is a word. A site whose result is undefined sets the bit of its number, modulo
32, and a result's mark is the OR of its operands'. Here a mark is the set of the words that are yet
to be ORed, so most arithmetic needs no code, and a scalar that no site reaches has the empty set.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_

from gpusonde.passes.checks.arithmetic.reach import Reach
from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.passes.device.words import index_word
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.spec import StorageClass
from gpusonde.spirv.ir.values import Bool, UInt, Variable

Mark = frozenset[int]
DEFINED: Mark = frozenset()
_MOST_PENDING = 4
_INTERNAL_STORAGE = (StorageClass.Function, StorageClass.Private, StorageClass.Workgroup)


def joined(marks: Iterable[Mark]) -> Mark:
    return DEFINED.union(*marks)


def mark_of(word: UInt) -> Mark:
    return frozenset([word.id])


class Marks:
    """Adds the code that computes marks, keeps them beside variables, and notes their use."""

    def __init__(self, shader: Shader, emitter: Emitter, reach: Reach) -> None:
        self._shader = shader
        self._code = emitter.code
        self._reach = reach
        self.used = emitter.variable()  # the OR of the marks of all that the invocation has used
        self.lost = emitter.variable()  # likewise of what went where marks cannot follow
        self._cells: defaultdict[tuple[int, int], Variable[UInt]] = defaultdict(emitter.variable)
        self.loses_any = False
        # Of the current block.
        self._words: dict[Mark, UInt] = {}
        self._noted: defaultdict[int, set[int]] = defaultdict(set)  # by `used` or `lost`
        emitter.at_start.append(self._clear)

    def begin_block(self) -> None:
        self._words.clear()
        self._noted.clear()

    def word(self, mark: Mark) -> UInt:
        code = self._code
        if mark not in self._words:
            words = [UInt(code, each, code.editor.uint) for each in sorted(mark)]
            self._words[mark] = reduce(or_, words) if words else code.word(0)
        return self._words[mark]

    def shortened(self, mark: Mark) -> Mark:
        return mark if len(mark) <= _MOST_PENDING else mark_of(self.word(mark))

    def chosen(self, condition: Bool, if_true: Mark, if_false: Mark) -> Mark:
        if if_true == if_false:
            return if_true
        return mark_of(condition.select(self.word(if_true), self.word(if_false)))

    def use(self, marks: Iterable[Mark]) -> None:
        self._note(self.used, joined(marks))

    def lose(self, marks: Iterable[Mark]) -> None:
        mark = joined(marks)
        self.loses_any |= bool(mark)
        self._note(self.lost, mark)

    def _note(self, variable: Variable[UInt], mark: Mark) -> None:
        if new := mark - self._noted[variable.id]:
            self._noted[variable.id] |= new
            variable.store(variable.load() | self.word(new))

    def held(self, holder: int, cells: Iterable[int]) -> list[Mark]:
        """Reads the marks of a variable, a parameter or a function's result."""
        return [mark_of(self._cells[holder, each].load()) for each in cells]

    def hold(self, holder: int, marks: Sequence[Mark]) -> None:
        for cell, mark in enumerate(marks):
            self._cells[holder, cell].store(self.word(mark))

    def load(self, pointer: int) -> list[Mark]:
        """Empty if no site reaches what it points to."""
        variable, size = self._reach.variable_of(pointer), self._size(pointer)
        marks: list[Mark] = []
        for condition, start in self._places(pointer) if variable in self._reach.reached else ():
            held = self.held(variable, range(start, start + size))
            if condition is not None and marks:
                held = [self.chosen(condition, *each) for each in zip(held, marks, strict=True)]
            marks = held
        return marks

    def store(self, pointer: int, marks: Sequence[Mark]) -> None:
        """An empty list stands for cells that are all defined."""
        variable = self._reach.variable_of(pointer)
        if variable not in self._reach.reached:
            is_internal = self._shader.pointers.storage(pointer) in _INTERNAL_STORAGE
            (self.lose if is_internal else self.use)(marks)
            return
        for condition, start in self._places(pointer):
            for cell, mark in enumerate(marks or [DEFINED] * self._size(pointer), start):
                word, own = self.word(mark), self._cells[variable, cell]
                own.store(word if condition is None else condition.select(word, own.load()))

    def _size(self, pointer: int) -> int:
        return self._reach.shapes.size(self._shader.pointers.path(pointer).pointee)

    def _places(self, pointer: int) -> list[tuple[Bool | None, int]]:
        """Returns each cell at which it may begin, and if an index varies, when it does so."""
        shapes = self._reach.shapes
        places: list[tuple[Bool | None, int]] = [(None, 0)]
        for container, index in self._shader.pointers.path(pointer).steps:
            indexes = range(len(shapes.parts(container.result)))
            known = self._shader.module.known_constant(index)
            if known is not None and known in indexes:
                offset = shapes.start(container.result, [known])
                places = [(condition, start + offset) for condition, start in places]
                continue
            word, stride = index_word(self._code.value(index)), shapes.size(container.part_type)
            places = [
                (word == each if outer is None else outer & (word == each), start + each * stride)
                for outer, start in places
                for each in indexes
            ]
        return places

    def _clear(self, _: Start) -> None:
        self.used.store(0)
        self.lost.store(0)
        for (holder, _cell), variable in self._cells.items():
            if self._shader.pointers.storage(holder) == StorageClass.Private:
                variable.store(0)
