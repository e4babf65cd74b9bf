"""Small shaders with one bug each, for the conformance cases and the proofs.

A launch works on the stretch of the buffer that starts at its argument.
"""

from collections.abc import Callable
from functools import partial

from gpusonde.doctor.conformance.job import GROUP_SIZE
from gpusonde.doctor.shader_builder import ShaderBuilder
from gpusonde.spirv.ir.spec import Capability, Decoration, MemorySemantics, Op, Scope, StorageClass
from gpusonde.spirv.ir.values import UInt

LAST = GROUP_SIZE - 1
# Halves as large as this are 32 apart.
ABSORBER = 32768

# Takes the shader and the invocation's place in its workgroup, and returns a word to store.
Work = Callable[[ShaderBuilder, UInt], UInt]


def with_itself(shader: ShaderBuilder, opcode: int) -> None:
    """Replaces each float with the result of an operation that has it for both operands."""
    element = shader.element(shader.argument() + shader.invocation())
    value = element.load()
    element.store(shader.op(opcode, value.type, value, value))


doubling = partial(with_itself, opcode=Op.FAdd)


def zero_by_zero(shader: ShaderBuilder) -> None:
    """Divides each float by its magnitude. A compiler would know that x / x is 1."""
    element = shader.element(shader.argument() + shader.invocation())
    value = element.load()
    bits = shader.uint(Op.Bitcast, value) & 0x7FFFFFFF
    element.store(shader.op(Op.FDiv, value.type, value, shader.op(Op.Bitcast, value.type, bits)))


def absorbing(shader: ShaderBuilder) -> None:
    """Adds a large number to each float and takes it away again, in relaxed floats.

    Every device has those, and the check gives them 16 bits on any.
    """
    element = shader.element(shader.argument() + shader.invocation())
    value = element.load()
    large = shader.value(shader.editor.f32(ABSORBER), value.type)
    total = shader.op(Op.FAdd, value.type, value, large)
    result = shader.op(Op.FSub, value.type, total, large)
    for each in (total, result):
        shader.editor.decorate(each.id, Decoration.RelaxedPrecision)
    element.store(result)


def branching(shader: ShaderBuilder) -> None:
    """Doubles each float that is not zero."""
    element = shader.element(shader.argument() + shader.invocation())
    value = element.load()
    with shader.when(shader.uint(Op.Bitcast, value) != 0):
        element.store(shader.op(Op.FAdd, value.type, value, value))


def copying(shader: ShaderBuilder, distance: int) -> None:
    index = shader.argument() + shader.invocation()
    shader.element(index + distance).store(shader.element(index).load())


def crowding(shader: ShaderBuilder) -> None:
    """Each pair of invocations stores to one element."""
    invocation = shader.invocation()
    shader.element(shader.argument() + invocation // 2).store(shader.to_float(invocation))


def storing(shader: ShaderBuilder, work: Work) -> None:
    invocation = shader.invocation()
    word = work(shader, invocation % GROUP_SIZE)
    shader.element(shader.argument() + invocation).store(shader.to_float(word))


def barrier(shader: ShaderBuilder) -> None:
    scope = shader.word(Scope.Workgroup)
    semantics = shader.word(MemorySemantics.AcquireRelease | MemorySemantics.WorkgroupMemory)
    shader.do(Op.ControlBarrier, scope, scope, semantics)


def mirror(shader: ShaderBuilder, own: UInt, waits: bool = True, writers: int = GROUP_SIZE) -> UInt:
    """Each invocation gets the place of the one opposite, through shared memory."""
    editor = shader.editor
    words = editor.type(Op.TypeArray, editor.uint, editor.u32(GROUP_SIZE))
    shared = editor.variable(StorageClass.Workgroup, words)
    pointer = editor.pointer(StorageClass.Workgroup, editor.uint)
    with shader.when(own < writers):
        shader.do(Op.Store, shader.op(Op.AccessChain, pointer, shared, own), own)
    if waits:
        barrier(shader)
    return shader.uint(Op.Load, shader.op(Op.AccessChain, pointer, shared, LAST - own))


race = partial(mirror, waits=False)
read_unset = partial(mirror, writers=LAST)


def divide(shader: ShaderBuilder, own: UInt) -> UInt:
    return shader.word(GROUP_SIZE) // own


def count(shader: ShaderBuilder, own: UInt) -> UInt:
    counter = shader.local(0)
    with shader.count_up(counter, own):
        pass
    return counter.load()


def read_inactive_lane(shader: ShaderBuilder, own: UInt) -> UInt:
    """Invocation 5 alone reads lane 2, which is not its own in a subgroup of any size."""
    shader.editor.require_version(1, 3)
    shader.editor.require_capability(Capability.GroupNonUniform)
    shader.editor.require_capability(Capability.GroupNonUniformBallot)
    result, scope = shader.local(0), shader.word(Scope.Subgroup)
    with shader.when(own == 5):
        result.store(shader.uint(Op.GroupNonUniformBroadcast, scope, own, shader.word(2)))
    return result.load()
