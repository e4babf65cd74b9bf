"""Numbers the invocations of a launch, so that a stamp can hold one and a report can name it."""

from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.passes.device.saturating import multiply
from gpusonde.passes.device.sizes import Sizes
from gpusonde.spirv.ir.spec import BuiltIn, ExecutionModel
from gpusonde.spirv.ir.values import Bool, UInt

# In any other stage an id may stand for several invocations.
NUMBERED_MODELS = (
    *(ExecutionModel.GLCompute, ExecutionModel.Vertex, ExecutionModel.Fragment),
    ExecutionModel.RayGenerationKHR,
)
_INSTANCE_BITS = 8


class Invocations:
    """Those of one workgroup have consecutive numbers. Outside compute each is a group of one.

    A workgroup's id counts modulo twice its axis's count, less one. So the ids need not start from
    0, as with vkCmdDispatchBase, and another's can still be told from the invocation's own.
    """

    def __init__(self, emitter: Emitter, bits: int) -> None:
        self._code = emitter.code
        self._bits = bits
        self._own = emitter.variable()
        self._fits = emitter.flag()
        self._group_size = emitter.variable()
        self._sizes = [emitter.variable() for _ in range(3)]
        self._moduli = [emitter.variable() for _ in range(3)]
        self._lowest = [emitter.variable() for _ in range(3)]  # that an id may be
        emitter.at_start.append(self._start)

    def own(self) -> UInt:
        return self._own.load()

    def fits(self) -> Bool:
        """Whether the invocation has a number."""
        return self._fits.load()

    def is_in_own_group(self, number: UInt) -> Bool:
        size = self._group_size.load()
        return number - self.own() // size * size < size

    def global_id(self, number: UInt) -> list[UInt]:
        size, axes = self._group_size.load(), []
        group, local = number // size, number % size
        for variables in zip(self._sizes, self._moduli, self._lowest, strict=True):
            size, modulus, lowest = (each.load() for each in variables)
            place = lowest + (group % modulus + modulus - lowest % modulus) % modulus
            axes.append(place * size + local % size)
            group, local = group // modulus, local // size
        return axes

    def _start(self, start: Start) -> None:
        code, prologue = self._code, start.prologue
        zero, one = code.word(0), code.word(1)
        if prologue.model == ExecutionModel.GLCompute:
            sizes = Sizes(code).of_workgroup(prologue.entry)
            group, counts = map(prologue.load, (BuiltIn.WorkgroupId, BuiltIn.NumWorkgroups))
            [local] = prologue.load(BuiltIn.LocalInvocationIndex)
            moduli = [2 * count - 1 for count in counts]
            lowest = [(e < n).select(0, e - (n - 1)) for e, n in zip(group, counts, strict=True)]
            fits = code.boolean(True)
        else:
            sizes, local, lowest = [one] * 3, zero, [zero] * 3
            group = start.identity
            is_vertex = prologue.model == ExecutionModel.Vertex
            high_bits = _INSTANCE_BITS if is_vertex else self._bits // 2
            moduli = [code.word(1 << self._bits - high_bits), code.word((1 << high_bits) - 1), one]
            fits = code.all(axis < end for axis, end in zip(group, moduli, strict=True))
        size = total = sizes[0] * sizes[1] * sizes[2]
        number = zero
        for axis, modulus in zip(reversed(group), reversed(moduli), strict=True):
            number, total = number * modulus + axis % modulus, multiply(total, modulus)
        self._own.store(number * size + local)
        self._fits.store(fits & (total <= 1 << self._bits))
        self._group_size.store(size)
        variables = (*self._sizes, *self._moduli, *self._lowest)
        for variable, value in zip(variables, (*sizes, *moduli, *lowest), strict=True):
            variable.store(value)
