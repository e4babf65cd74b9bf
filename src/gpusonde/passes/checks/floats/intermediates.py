"""The values that a function computes on its way, and whose overflow its result would not show.

`normalize` gives zeros once the sum of squares has overflowed. Vulkan defines each of these
functions' precision by such a formula, so any driver may compute the value in the operands' type.
"""

from gpusonde.events.site_kinds import INF, NAN
from gpusonde.passes.checks.floats.float_operations import GLSL_COMPUTES
from gpusonde.passes.checks.floats.float_types import FloatTypes
from gpusonde.passes.checks.floats.overflows import constant_floats
from gpusonde.passes.checks.floats.sinks import is_glsl
from gpusonde.passes.checks.floats.suspect import Derived, Role, Suspect
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Glsl, Op

_FUNCTIONS = (Glsl.Normalize, Glsl.FaceForward, Glsl.MatrixInverse, Glsl.SmoothStep)


def intermediate_of(shader: Shader, types: FloatTypes, call: Instruction) -> Suspect | None:
    if not is_glsl(shader.module, call) or call.extended_opcode not in _FUNCTIONS:
        return None
    function, arguments = call.extended_opcode, tuple(call.arguments)
    scalar = types.innermost(call.result_type)
    is_scalar = scalar == call.result_type
    if not types.fits_in_message(call.result_type):
        return None

    def suspect(noun: str, value: Derived, type_id: int = scalar) -> Suspect:
        name = GLSL_COMPUTES[function].name if function in GLSL_COMPUTES else "faceforward"
        # Where the result shows a NaN, that is reported.
        kinds = (INF,) if function in GLSL_COMPUTES else (NAN, INF)
        made = Suspect(call, Role.COMPUTED, value, type_id, name, arguments)
        return made._replace(intermediate=noun, kinds=kinds)

    if function == Glsl.MatrixInverse:
        determinant = Derived(Op.ExtInst, (call.instruction_set, Glsl.Determinant, *arguments))
        return suspect("determinant", determinant)
    if function == Glsl.SmoothStep:
        low, high, _ = arguments
        if constant_floats(shader, low) and constant_floats(shader, high):
            return None
        return suspect("range", Derived(Op.FSub, (high, low)), call.result_type)
    # Of scalars these two need only signs.
    if is_scalar:
        return None
    if function == Glsl.Normalize:
        return suspect("sum of squares", Derived(Op.Dot, arguments * 2))
    return suspect("dot product", Derived(Op.Dot, arguments[1:]))
