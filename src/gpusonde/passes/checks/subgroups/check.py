"""Reports what relies on other invocations that are not there, or that hold something else."""

from functools import partial
from typing import ClassVar

from gpusonde.events.site_kinds import SUBGROUPS
from gpusonde.events.sites import Site
from gpusonde.passes.checks.check import BlindSpots, CheckPass
from gpusonde.passes.checks.subgroups.absent_lanes import LANE_READS, QUAD_READS, AbsentLanes
from gpusonde.passes.checks.subgroups.lanes import Lanes
from gpusonde.passes.checks.subgroups.uniform_operands import (
    Operand,
    is_of_subgroup,
    uniform_operands,
)
from gpusonde.passes.device.emitter import Report
from gpusonde.passes.device.entry import PRE_RASTERIZATION_STAGES, STAGES, WORKGROUP_STAGES
from gpusonde.passes.device.needs import Needs
from gpusonde.passes.device.peers import has_true_ballots
from gpusonde.passes.device.words import WORD, index_word, to_words
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import MATRIX_ACCESSES
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.analysis.pointers import ARRAYS, CHAINS
from gpusonde.spirv.analysis.uniformity import Uniformity
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Capability, Decoration, Op, OpClass
from gpusonde.spirv.ir.values import Bool, UInt
from gpusonde.wire.ring import Stage

_MATRIX_OPERATIONS = (*MATRIX_ACCESSES, Op.CooperativeMatrixMulAddKHR)
_IMPLICIT_LEVELS = (
    *(Op.ImageSampleImplicitLod, Op.ImageSampleDrefImplicitLod, Op.ImageSampleProjImplicitLod),
    *(Op.ImageSampleProjDrefImplicitLod, Op.ImageSparseSampleImplicitLod),
    Op.ImageSparseSampleDrefImplicitLod,
)
_OF_QUADS = (*OpClass.Derivative, *_IMPLICIT_LEVELS, Op.ImageQueryLod)
# Invocations keep their lanes from start to end. A ray's may be regrouped at each call.
_WITH_FIXED_LANES = (*PRE_RASTERIZATION_STAGES, *WORKGROUP_STAGES, Stage.FRAGMENT)


def _demotes(shader: Shader) -> bool:
    """A demoted invocation still serves its quad, but a driver may drop it from ballots."""
    return bool(shader.module.all(Op.DemoteToHelperInvocation))


def _passes_descriptors(shader: Shader) -> bool:
    module, binding = shader.module, Decorations.of(shader.module).binding
    for argument in (each for call in module.all(Op.FunctionCall) for each in call.arguments):
        variable, *rest = shader.pointers.derivation(argument)
        if rest and rest[0].opcode in CHAINS and binding(variable.result):
            is_array = module.types[module.pointee(variable.result_type)].opcode in ARRAYS
            if is_array and not Uniformity.of(module).is_uniform(rest[0].inputs[1]):
                return True
    return False


class SubgroupsPass(CheckPass):
    kind = SUBGROUPS
    blind_spots: ClassVar[BlindSpots] = {
        "quads in a shader that demotes invocations": lambda shader: (
            _demotes(shader) and shader.module.all(*_OF_QUADS, *QUAD_READS)
        ),
        "cooperative matrices of a whole workgroup": lambda shader: any(
            not is_of_subgroup(shader, each) for each in shader.module.all(*_MATRIX_OPERATIONS)
        ),
        "the index of a descriptor that is passed to a function": _passes_descriptors,
    }

    def add_tests(self) -> int:
        module, uniformity = self.module, Uniformity.of(self.module)
        self._lanes = Lanes(self.emitter)
        stages = {STAGES.get(each.model) for each in module.entry_points}
        operands = [
            each for each in uniform_operands(self.shader) if self._may_vote(each.instruction)
        ]
        has_quads = not _demotes(self.shader)
        reads = [e for e in module.all(*LANE_READS) if has_quads or e.opcode not in QUAD_READS]
        matrices = [e for e in module.all(*_MATRIX_OPERATIONS) if is_of_subgroup(self.shader, e)]
        derivatives = module.all(*_OF_QUADS) if has_quads else []
        count = len(operands) + len(reads) + len(matrices) + len(derivatives)

        operands = [each for each in operands if not uniformity.is_uniform(each.value)]
        matrices, derivatives = (
            [each for each in own if not uniformity.is_reached_by_all(each)]
            for own in (matrices, derivatives)
        )
        of_lanes = [*reads, *matrices, *derivatives]
        if not all(has_true_ballots(module, each, self.inspection) for each in module.entry_points):
            missed = [*(each.instruction for each in operands), *of_lanes]
            self.miss(missed, "operation", "the device has no subgroup ballots in this stage")
            return count - len(missed)
        self._test_operands(operands)
        if not stages.issubset(_WITH_FIXED_LANES):
            self.miss(of_lanes, "operation", "the invocations of a ray's stages may change lanes")
            return count - len(of_lanes)
        for each in matrices:
            self._test_matrix(each)
        self._test_derivatives(derivatives)
        if reads:
            has_helpers = Stage.FRAGMENT in stages
            absent = AbsentLanes(self.shader, self.emitter, self._lanes, reads, has_helpers)
            absent.add_tests()
            self.report.out_of_scope += [(SUBGROUPS, each) for each in absent.blind_spots()]
        return count

    def _may_vote(self, instruction: Instruction) -> bool:
        """A cooperative matrix's callback may hold no subgroup operation."""
        calls = Calls.of(self.module)
        return not any(
            calls.function_of(instruction) in calls.reached_from(e) for e in calls.callbacks
        )

    def _test_operands(self, operands: list[Operand]) -> None:
        """One test serves a block, since its instructions have the same active invocations."""
        label_of = self.shader.blocks.label_of
        distinct = {
            (label_of(each.instruction), each.value, each.text): each for each in reversed(operands)
        }
        for instruction, value, text in sorted(
            distinct.values(), key=lambda each: each.instruction.index
        ):
            site = self.shader.site(
                SUBGROUPS,
                instruction,
                f"{text}: %_ here, and %_ in another invocation",
                (WORD, WORD),
            )
            with self.code.before(instruction):
                self.emitter.defer(
                    *map(partial(self._if_varying, instruction, site), self._words(value))
                )

    def _words(self, value: int) -> list[UInt]:
        is_scalar = self.module.declaration_of(value).opcode == Op.TypeInt
        return (
            [index_word(self.code.value(value))] if is_scalar else to_words(self.code.value(value))
        )

    def _if_varying(self, instruction: Instruction, site: Site, own: UInt) -> Report:
        lanes = self._lanes
        if instruction.opcode != Op.GroupNonUniformQuadBroadcast:
            first = lanes.of_first(own)
            return Report(own != first, site, [own, first])
        first, is_there = lanes.of_first_in_quad(own), lanes.in_own_quad(lanes.active()) & 1 != 0
        return Report(is_there & (own != first), site, [own, first])

    def _test_matrix(self, operation: Instruction) -> None:
        text = "only part of the subgroup reached this operation on a cooperative matrix"
        with self.code.before(operation):
            is_partial = self._lanes.has_any(self._lanes.departed())
            self.emitter.defer(Report(is_partial, self.shader.site(SUBGROUPS, operation, text, ())))

    def _test_derivatives(self, operations: list[Instruction]) -> None:
        diverged: dict[Instruction, Bool] = {}  # by block
        for each in operations:
            needs, label = Needs(self.shader).of(each), self.shader.blocks.label_of(each)
            if not needs:
                continue
            with self.code.before(each):
                if label not in diverged:
                    diverged[label] = self._lanes.in_own_quad(self._lanes.departed()) != 0
                is_undefined = diverged[label]
                if each.opcode in _IMPLICIT_LEVELS:
                    is_undefined &= self._has_several_levels(each.inputs[0])
            what = (
                "a derivative"
                if each.opcode in OpClass.Derivative
                else "an implicit level of detail"
            )
            site = self.shader.site(SUBGROUPS, each, f"{what} where the quad has diverged", ())
            for need in needs:
                with self.code.before(need.place):
                    self.emitter.defer(Report(need.narrow(self.code, [is_undefined]), site))

    def _has_several_levels(self, sampled_image: int) -> Bool:
        """An image with one level gives that, whatever the level of detail is."""
        code, decorations = self.code, Decorations.of(self.module)
        code.editor.require_capability(Capability.ImageQuery)
        image_type = self.module.declaration_of(sampled_image).part_type
        image = code.op(Op.Image, image_type, code.value(sampled_image))
        links = self.shader.pointers.derivation(sampled_image)
        if any(Decoration.NonUniform in decorations.on(each.result) for each in links):
            code.editor.decorate(image.id, Decoration.NonUniform)
        return code.uint(Op.ImageQueryLevels, image) > 1
