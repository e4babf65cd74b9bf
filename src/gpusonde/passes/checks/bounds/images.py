"""The part of the bounds check for images: their texels, and indexes into arrays of them."""

from collections.abc import Sequence

from gpusonde.passes.bindings import Bindings
from gpusonde.passes.checks.bounds.index_limits import IndexLimits
from gpusonde.passes.checks.bounds.non_uniform import NonUniformDescriptors
from gpusonde.passes.checks.bounds.reports import BoundsReports
from gpusonde.passes.device.guards import Guards
from gpusonde.passes.device.limits import Limit
from gpusonde.passes.device.texels import (
    Texel,
    accessed_texel,
    pointed_texel,
    texel_limits,
)
from gpusonde.passes.inspection import Inspection
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import Access, Mode, Path
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.editor import Editor
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, StorageClass

# The image of each is that of its first operand.
_SAME_IMAGE = (Op.CopyObject, Op.SampledImage, Op.Image)


def is_descriptor_argument(instruction: Instruction, path: Path) -> bool:
    """Whether it gives a function an image or a sampler, by a pointer."""
    return instruction.opcode == Op.FunctionCall and path.storage == StorageClass.UniformConstant


class ImageBounds:
    """Call its methods in the order of the module. Each returns whether it added a test.

    No image is zero, so the first of an array stands in for one that is past its end.
    """

    def __init__(
        self,
        shader: Shader,
        inspection: Inspection,
        editor: Editor,
        limits: IndexLimits,
        guards: Guards,
        reports: BoundsReports,
        non_uniform: NonUniformDescriptors,
    ) -> None:
        self._shader = shader
        self._module = shader.module
        self._is_robust = inspection.has_robust_images
        self._editor = editor
        self._limits = limits
        self._guards = guards
        self._reports = reports
        self._non_uniform = non_uniform
        self._bindings = Bindings(shader.module)
        # By the id of an image that was loaded from an array: the conditions that it is in there.
        self._is_in_array: dict[int, list[int]] = {}
        self.unmeasured: list[Instruction] = []

    def test_descriptor_load(self, access: Access) -> bool:
        code, load, path = Code(self._editor), access.instruction, access.path
        limits, indexes, _ = self._limits.of(code, access)
        if not limits:
            return False
        self._reports.add(code, load, limits, path.pointer)
        safe = self._limits.chain(code, path, indexes, path.pointee)
        code.do(Op.Load, *load.operands[:2], safe, *load.operands[3:])
        self._editor.replace(load, code.words)
        self._is_in_array[load.operands[1]] = [each.holds for each in limits]
        return True

    def test_argument(self, call: Instruction, path: Path) -> bool:
        code, access = Code(self._editor), Access(call, Mode.READ, path)
        limits = self._limits.of(code, access).limits
        if not limits:
            return False
        self._reports.add(code, call, limits, path.pointer)
        self._editor.insert_before(call, code.words)
        # The pointer is made again, and not the call, which may have several such arguments.
        chain = self._module.values[path.pointer]
        while chain.opcode == Op.CopyObject:
            chain = self._module.values[chain.operands[2]]
        code = Code(self._editor)
        indexes = self._limits.of(code, access).indexes
        code.do(Op.AccessChain, *chain.operands[:2], path.variable, *indexes)
        self._editor.replace(chain, code.words)
        return True

    def test_atomic(self, access: Access) -> bool:
        code, atomic, texel_pointer = Code(self._editor), access.instruction, access.path.root
        path = self._shader.accesses.path(texel_pointer.operands[2])
        limits, indexes, _ = self._limits.of(code, access._replace(path=path))
        self._reports.add(code, atomic, limits, path.pointer)
        safe = self._limits.chain(code, path, indexes, path.pointee)
        texel = pointed_texel(code, texel_pointer, safe)
        is_in_array = [each.holds for each in limits]
        return self._guard(code, atomic, texel, access.mode, path.pointer, is_in_array)

    def test_texel(self, instruction: Instruction) -> bool:
        code, texel = Code(self._editor), accessed_texel(self._module, instruction)
        mode = Mode.WRITE if instruction.opcode == Op.ImageWrite else Mode.READ
        is_in_array = self._is_in_array.get(self._origin(texel.image), [])
        return self._guard(code, instruction, texel, mode, texel.image, is_in_array)

    def _origin(self, image: int) -> int:
        definition = self._module.values[image]
        while definition.opcode in _SAME_IMAGE:
            source = self._module.values[definition.operands[2]]
            if source.index >= definition.index:
                raise definition.error("uses an image before it is defined")
            definition = source
        return definition.operands[1]

    def _guard(
        self,
        code: Code,
        instruction: Instruction,
        texel: Texel,
        mode: Mode,
        through: int,
        is_in_array: Sequence[int],
    ) -> bool:
        limits = self._texel_limits(code, instruction, texel, mode, through)
        if not limits and not is_in_array:
            return False
        reported = limits
        if is_in_array:
            # The size of an image that only stands in means nothing.
            stands_in = code.negated(code.all(is_in_array))
            reported = [each._replace(holds=code.any([each.holds, stands_in])) for each in limits]
        self._reports.add(code, instruction, reported, through, is_texel=True)
        # Robust access defines a texel outside an image, but not an image outside its array.
        conditions = list(is_in_array)
        if not self._is_robust:
            conditions += [each.holds for each in limits]
        if conditions:
            self._guards.skip_unless(instruction, code, code.all(conditions))
        else:
            self._editor.insert_before(instruction, code.words)
        return True

    def _texel_limits(
        self, code: Code, instruction: Instruction, texel: Texel, mode: Mode, through: int
    ) -> list[Limit]:
        if not self._non_uniform.can_measure_image(through):
            self.unmeasured.append(instruction)
            return []
        name = self._shader.names.name(self._bindings.root(through)).replace("%", "%%")
        image = self._non_uniform.for_query(
            code, texel.image, texel.image_type.operands[0], through
        )
        return texel_limits(code, texel._replace(image=image), mode.verb, name or "an image")
