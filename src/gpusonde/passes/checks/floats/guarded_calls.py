"""Finds the calls that do nothing but compute a result, which the caller may discard.

An optimiser inlines `s = shade(v); x > 0 ? s : 0`, and then the select is seen to guard the sinks
in `shade`. Without it, whatever arrives at those during the call must wait for the select.
"""

from collections.abc import Iterator

from gpusonde.passes.device.needs import Need, Needs
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import Mode
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.pointers import CHAINS
from gpusonde.spirv.analysis.uses import is_pure
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, StorageClass

_HAVE_NO_EFFECT = frozenset(
    [
        *(Op.Function, Op.FunctionParameter, Op.FunctionEnd, Op.Variable, Op.Undef, Op.Nop),
        *(Op.Label, Op.Branch, Op.BranchConditional, Op.Switch, Op.SelectionMerge, Op.LoopMerge),
        *(Op.Phi, Op.Return, Op.ReturnValue, Op.Unreachable, Op.Load, Op.ArrayLength, *CHAINS),
        # A sample with an implicit level is not here: the neighbours take its coordinate.
        *(Op.Image, Op.SampledImage, Op.ImageFetch, Op.ImageRead, Op.ImageGather),
        *(Op.ImageSampleExplicitLod, Op.ImageSampleDrefExplicitLod, Op.ImageDrefGather),
        *(Op.ImageQuerySize, Op.ImageQuerySizeLod, Op.ImageQueryLevels),
    ]
)


class GuardedCalls:
    def __init__(self, shader: Shader) -> None:
        self._shader = shader
        self._module = shader.module
        self._calls = Calls.of(shader.module)
        self._written: dict[int, set[int] | None] = {}

    def needs(self, call: Instruction) -> list[Need] | None:
        """Returns where the call's result is needed, or None if the call itself always is."""
        written = self._written_arguments(call)
        if written is None or not all(self._is_never_read(each, call) for each in written):
            return None
        needs = Needs(self._shader).of(call)
        return None if any(each.place is call for each in needs) else needs

    def _is_never_read(self, pointer: int, call: Instruction) -> bool:
        """So it is with the copy of an `in` argument, which the function may change."""
        path, accesses = self._shader.pointers.path(pointer), self._shader.accesses
        if path.root.opcode != Op.Variable or path.storage != StorageClass.Function:
            return False
        users = [each for each, own in accesses.escapes if own.variable == path.variable]
        modes = {each.mode for each in accesses.all if each.path.variable == path.variable}
        return users == [call] and modes <= {Mode.WRITE}

    def _written_arguments(self, call: Instruction) -> list[int] | None:
        """Returns None if the call may have any other effect."""
        function = call.function
        if function not in self._written:
            # A function that calls itself, which Vulkan forbids, finds this.
            self._written[function] = None
            self._written[function] = self._written_parameters(function)
        if (written := self._written[function]) is None:
            return None
        pairs = zip(call.arguments, self._calls.parameters(function), strict=False)
        return [argument for argument, parameter in pairs if parameter in written]

    def _written_parameters(self, function: int) -> set[int] | None:
        written = set()
        for pointer in self._written_pointers(function):
            if pointer is None:
                return None
            path = self._shader.pointers.path(pointer)
            if path.root.opcode == Op.FunctionParameter:
                written.add(path.variable)
            elif path.root.opcode != Op.Variable or path.storage != StorageClass.Function:
                return None
        return written

    def _written_pointers(self, function: int) -> Iterator[int | None]:
        """Yields None for an effect that is no store."""
        shader = self._shader
        for each in self._calls.body(function):
            if each.opcode == Op.Store:
                yield each.pointer
            elif each.opcode == Op.CopyMemory:
                yield each.target
            elif each.opcode == Op.FunctionCall:
                written = self._written_arguments(each)
                yield from [None] if written is None else written
            elif is_pure(self._module, each):
                # `modf` and `frexp` store through an argument.
                arguments = each.arguments if each.opcode == Op.ExtInst else ()
                yield from filter(shader.pointers.storage, arguments)
            elif each.opcode not in _HAVE_NO_EFFECT and not shader.blocks.is_debug(each):
                yield None
