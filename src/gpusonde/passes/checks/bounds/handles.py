"""Guards what uses an image, a sampler or an acceleration structure, and has no texel to test."""

from gpusonde.passes.checks.bounds.descriptor_reports import DescriptorReports
from gpusonde.passes.checks.bounds.descriptors import HANDLE_TYPES, Descriptors
from gpusonde.passes.checks.bounds.guards import Guards
from gpusonde.passes.checks.bounds.non_uniform import NonUniformDescriptors
from gpusonde.spirv.analysis.blocks import Blocks
from gpusonde.spirv.analysis.uses import used_values
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Op

# These only hand a descriptor on.
_PASSING = {
    *(Op.SampledImage, Op.Image, Op.CopyObject, Op.FunctionCall, Op.Phi, Op.Select, Op.Store),
    *(Op.ReturnValue, Op.CompositeConstruct, Op.CompositeInsert, Op.ExtInst),
}
_QUERIES = (
    *(Op.ImageQuerySize, Op.ImageQuerySizeLod, Op.ImageQueryLevels, Op.ImageQuerySamples),
    Op.ImageQueryLod,
)


def handle_uses(module: Module) -> dict[Instruction, list[int]]:
    """Returns each instruction that uses the descriptors of handles, with those handles."""
    types = {each.result for each in module.all(*HANDLE_TYPES)}
    handles = {value for value, each in module.values.items() if each.result_type in types}
    is_debug, found = Blocks.of(module).is_debug, {}
    for each in module.code if handles else ():
        if each.opcode in _PASSING or handles.isdisjoint(each.operands) or is_debug(each):
            continue
        if own := [value for value in used_values(module, each) if value in handles]:
            found[each] = own
    return found


class HandleGuards:
    """Call its method in the order of the module, with the code before the instruction."""

    def __init__(
        self,
        code: Builder,
        descriptors: Descriptors,
        reports: DescriptorReports,
        guards: Guards,
        non_uniform: NonUniformDescriptors,
    ) -> None:
        self._code = code
        self._descriptors = descriptors
        self._reports = reports
        self._guards = guards
        self._non_uniform = non_uniform

    def test(self, user: Instruction, handles: list[int]) -> bool:
        conditions = []
        for handle in handles:
            used = self._descriptors.used_by(handle)
            self._reports.add(user, used, "queried" if user.opcode in _QUERIES else "used")
            conditions += used.usable()
        copy = self._non_uniform.for_own_query(user)
        substitutes = {} if copy is None else {user.image: copy}
        is_ray_query = user.opcode == Op.RayQueryInitializeKHR
        otherwise = (lambda: self._begin_empty_query(user)) if is_ray_query else None
        self._guards.skip_unless(user, conditions, substitutes, otherwise)
        return bool(conditions)

    def _begin_empty_query(self, begin: Instruction) -> None:
        """The shader goes on to use the query. With no structure it hits nothing."""
        code, (query, structure, *rest) = self._code, begin.operands
        kind, address = code.module.type_of(structure), code.editor.u32_vector(0, 0)
        code.do(
            begin.opcode,
            query,
            code.op(Op.ConvertUToAccelerationStructureKHR, kind, address),
            *rest,
        )
