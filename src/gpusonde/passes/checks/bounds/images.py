"""The part of the bounds check for images: their texels, and indexes into arrays of them."""

from gpusonde.passes.checks.bounds.guards import Guards
from gpusonde.passes.checks.bounds.index_limits import IndexLimits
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
from gpusonde.spirv.ir.values import Bool


def is_descriptor_argument(instruction: Instruction, path: Path) -> bool:
    """Whether it gives a function an image or a sampler, by a pointer."""
    return instruction.opcode == Op.FunctionCall and path.storage == StorageClass.UniformConstant


class ImageBounds:
    """Call its methods in the order of the module, with the code before the instruction.

    Each returns whether it added a test. No image is zero, so the first of an array stands in for
    one that is past its end.
    """

    def __init__(
        self,
        shader: Shader,
        inspection: Inspection,
        emitter: Emitter,
        limits: IndexLimits,
        non_uniform: NonUniformDescriptors,
    ) -> None:
        self._shader = shader
        self._is_robust = inspection.has_robust_images
        self._code = emitter.code
        self._limits = limits
        self._guards = Guards(emitter.code)
        self._reports = BoundsReports(shader, emitter)
        self._non_uniform = non_uniform
        # By the id of an image that was loaded from an array: the conditions that it is in there.
        self._is_in_array: dict[int, list[Bool]] = {}
        self.unmeasured: list[Instruction] = []

    def test_descriptor_load(self, access: Access) -> bool:
        load, path = access.instruction, access.path
        limits, indexes, _ = self._limits.of(access)
        if not limits:
            return False
        self._reports.add(load, limits, path.pointer)
        with self._code.instead_of(load):
            _, *memory_access = load.inputs
            safe = self._limits.chain(path, indexes, path.pointee)
            self._code.do(Op.Load, load.result_type, load.result, safe, *memory_access)
        self._is_in_array[load.result] = [each.holds for each in limits]
        return True

    def test_argument(self, call: Instruction, path: Path) -> bool:
        access = Access(call, Mode.READ, path)
        limits = self._limits.of(access).limits
        if not limits:
            return False
        self._reports.add(call, limits, path.pointer)
        # The pointer is made again, and not the call, which may have several such arguments.
        links = self._shader.pointers.derivation(path.pointer)
        chain = next(each for each in reversed(links) if each.opcode != Op.CopyObject)
        with self._code.instead_of(chain):
            indexes = self._limits.of(access).indexes
            self._code.do(Op.AccessChain, chain.result_type, chain.result, path.variable, *indexes)
        return True

    def test_atomic(self, access: Access) -> bool:
        atomic, texel_pointer = access.instruction, access.path.root
        path = self._shader.pointers.path(texel_pointer.image)
        limits, indexes, _ = self._limits.of(access._replace(path=path))
        self._reports.add(atomic, limits, path.pointer)
        safe = self._limits.chain(path, indexes, path.pointee)
        texel = pointed_texel(self._code, texel_pointer, safe)
        return self._guard(atomic, texel, access.mode, path.pointer, [e.holds for e in limits])

    def test_texel(self, access: Instruction) -> bool:
        mode = Mode.WRITE if access.opcode == Op.ImageWrite else Mode.READ
        links = self._shader.pointers.derivation(access.image)
        is_in_array = [each for link in links for each in self._is_in_array.get(link.result, ())]
        texel = accessed_texel(self._code, access)
        return self._guard(access, texel, mode, access.image, is_in_array)

    def _guard(
        self, access: Instruction, texel: Texel, mode: Mode, through: int, is_in_array: list[Bool]
    ) -> bool:
        limits = reported = self._texel_limits(access, texel, mode, through)
        if not limits and not is_in_array:
            return False
        if is_in_array:
            # The size of an image that only stands in means nothing.
            stands_in = ~self._code.all(is_in_array)
            reported = [each._replace(holds=each.holds | stands_in) for each in limits]
        self._reports.add(access, reported, through, is_texel=True)
        # Robust access defines a texel outside an image, but not an image outside its array.
        conditions = is_in_array + ([] if self._is_robust else [each.holds for each in limits])
        if conditions:
            self._guards.skip_unless(access, self._code.all(conditions))
        return True

    def _texel_limits(
        self, access: Instruction, texel: Texel, mode: Mode, through: int
    ) -> list[Limit]:
        if not self._non_uniform.can_measure_image(through):
            self.unmeasured.append(access)
            return []
        name = self._shader.names.name(self._shader.pointers.origin(through)).replace("%", "%%")
        image = self._non_uniform.for_query(texel.image, through)
        return texel_limits(texel._replace(image=image), mode.verb, name or "an image")
