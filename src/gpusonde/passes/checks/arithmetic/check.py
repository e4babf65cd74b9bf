"""Reports an operation whose result is undefined for its operands, if that result is used.

rules.py lists the operations, origins.py tests them, and flow.py follows their results.
"""

from typing import ClassVar

from gpusonde.events.site_kinds import ARITHMETIC, NAN
from gpusonde.passes.checks.arithmetic.flow import MarkFlow
from gpusonde.passes.checks.arithmetic.origins import Origins, operations_of
from gpusonde.passes.checks.check import BlindSpots, CheckPass
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.ir.spec import GLSL_SET, Decoration, Glsl, Op

_LOST_NANS = "min or max of a NaN that goes to an array or another invocation"
_SATURATING_DOTS = (Op.SDotAccSat, Op.UDotAccSat, Op.SUDotAccSat)


def _inverts_matrices(shader: Shader) -> bool:
    return any(e.extended_opcode == Glsl.MatrixInverse for e in shader.module.extended(GLSL_SET))


def _has_undefined_overflow(shader: Shader) -> bool:
    targets = Decorations.of(shader.module).targets
    promises = targets(Decoration.NoSignedWrap) or targets(Decoration.NoUnsignedWrap)
    return bool(promises or shader.module.all(*_SATURATING_DOTS))


class ArithmeticPass(CheckPass):
    kind = ARITHMETIC
    blind_spots: ClassVar[BlindSpots] = {
        "matrices that are nearly singular": _inverts_matrices,
        "overflow of integers that must not wrap": _has_undefined_overflow,
    }

    def add_tests(self) -> int:
        origins = Origins(self.shader, self.code, self.inspection.features)
        operations = list(operations_of(self.shader))
        testable = list(filter(origins.can_test, operations))
        missed = [each.instruction for each in operations if not origins.can_test(each)]
        self.miss(missed, "operation", "their operands are cooperative matrices or vectors")
        found = {each.operation.instruction: each for each in map(origins.of, testable) if each}
        if found:
            flow = MarkFlow(self.shader, self.emitter, found, NAN in self.inspection.traps)
            flow.add()
            if flow.may_lose_nans:
                self.report.out_of_scope.append((ARITHMETIC, _LOST_NANS))
        return len(testable)
