"""The part of the bounds check for the texels of images."""

from functools import partial

from gpusonde.passes.checks.bounds.descriptor_reports import DescriptorReports
from gpusonde.passes.checks.bounds.descriptors import Descriptors
from gpusonde.passes.checks.bounds.guards import Guards
from gpusonde.passes.checks.bounds.limits import Limit, texel_limits
from gpusonde.passes.checks.bounds.non_uniform import NonUniformDescriptors
from gpusonde.passes.checks.bounds.reports import BoundsReports
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.texels import Texel, accessed_texel, pointed_texel
from gpusonde.passes.inspection import Inspection
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import Access, Mode
from gpusonde.spirv.analysis.pointers import Path
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, StorageClass
from gpusonde.spirv.ir.values import Bool, Value


def is_descriptor_argument(instruction: Instruction, path: Path) -> bool:
    """Whether it gives a function an image or a sampler, by a pointer."""
    return instruction.opcode == Op.FunctionCall and path.storage == StorageClass.UniformConstant


class ImageBounds:
    """Call its methods in the order of the module, with the code before the instruction.

    Each returns whether it added a test.
    """

    def __init__(
        self,
        shader: Shader,
        inspection: Inspection,
        emitter: Emitter,
        descriptors: Descriptors,
        descriptor_reports: DescriptorReports,
        guards: Guards,
        non_uniform: NonUniformDescriptors,
    ) -> None:
        self._shader = shader
        self._is_robust = inspection.has_robust_images
        self._code = emitter.code
        self._descriptors = descriptors
        self._descriptor_reports = descriptor_reports
        self._guards = guards
        self._reports = BoundsReports(shader, emitter)
        self._non_uniform = non_uniform
        self.unmeasured: list[Instruction] = []

    def test_atomic(self, access: Access) -> bool:
        texel_pointer = access.path.root
        texel = pointed_texel(self._code, texel_pointer)
        return self._guard(access.instruction, texel, access.mode, texel_pointer.image)

    def test_texel(self, access: Instruction) -> bool:
        mode = Mode.WRITE if access.opcode == Op.ImageWrite else Mode.READ
        return self._guard(access, accessed_texel(self._code, access), mode, access.image)

    def _guard(self, access: Instruction, texel: Texel, mode: Mode, through: int) -> bool:
        used = self._descriptors.used_by(through)
        self._descriptor_reports.add(access, used, mode.verb)
        usable = used.usable()
        limits = self._texel_limits(access, texel, mode, through, usable)
        reported = self._descriptor_reports.excused(access, used, limits)
        self._reports.add(access, reported, through, is_texel=True)
        # Robust access defines a texel outside an image, and Vulkan one of a null descriptor.
        conditions = usable + ([] if self._is_robust else [each.holds for each in reported])
        self._guards.skip_unless(access, conditions)
        return bool(limits or usable)

    def _texel_limits(
        self, access: Instruction, texel: Texel, mode: Mode, through: int, usable: list[Bool]
    ) -> list[Limit]:
        if not self._non_uniform.can_measure_image(through):
            self.unmeasured.append(access)
            return []
        name = self._shader.names.name(self._shader.pointers.origin(through)).replace("%", "%%")
        image = self._non_uniform.for_query(texel.image, through)

        def query(opcode: int, type_id: int, *operands: Value) -> Value:
            add = partial(self._code.op, opcode, type_id, image, *operands)
            return self._guards.computed_if(access, usable, add)

        return texel_limits(texel, mode.verb, name or "an image", query)
