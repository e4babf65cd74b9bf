"""--check finds each planted bug, finds none in a sound shader, and changes no result.

No case has a barrier that only some invocations reach, since that can hang a GPU.
"""

from array import array
from collections.abc import Callable
from functools import partial

from gpusonde.doctor.conformance.bench import Bench, require
from gpusonde.doctor.conformance.job import GROUP_SIZE, Job, Launch
from gpusonde.doctor.shader_builder import ShaderBuilder, build_shader
from gpusonde.events.site_kinds import FINDING_KINDS
from gpusonde.spirv.ir.spec import MemorySemantics, Op, Scope, StorageClass
from gpusonde.spirv.ir.values import UInt

_LAST = GROUP_SIZE - 1
# More launches than there are shadows, so that each is used again.
_GROUPS, _LAUNCHES = 8, 24

# Takes the shader and the invocation's place in its workgroup, and returns a word to store.
_Work = Callable[[ShaderBuilder, UInt], UInt]


def _shader(kernel: str, work: _Work) -> bytes:
    def body(shader: ShaderBuilder) -> None:
        invocation = shader.invocation()
        word = work(shader, invocation % GROUP_SIZE)
        shader.element(shader.argument() + invocation).store(shader.to_float(word))

    return build_shader(kernel, body)


def _mirror(
    shader: ShaderBuilder, own: UInt, waits: bool = True, writers: int = GROUP_SIZE
) -> UInt:
    """Each invocation gets the place of the one opposite, through shared memory."""
    editor = shader.editor
    words = editor.type(Op.TypeArray, editor.uint, editor.u32(GROUP_SIZE))
    shared = editor.variable(StorageClass.Workgroup, words)
    pointer = editor.pointer(StorageClass.Workgroup, editor.uint)
    with shader.when(own < writers):
        shader.do(Op.Store, shader.op(Op.AccessChain, pointer, shared, own), own)
    if waits:
        scope = shader.word(Scope.Workgroup)
        semantics = shader.word(MemorySemantics.AcquireRelease | MemorySemantics.WorkgroupMemory)
        shader.do(Op.ControlBarrier, scope, scope, semantics)
    return shader.uint(Op.Load, shader.op(Op.AccessChain, pointer, shared, _LAST - own))


def _read_next(shader: ShaderBuilder, own: UInt) -> UInt:
    return shader.uint(Op.ConvertFToU, shader.element(own + (GROUP_SIZE + 1)).load())


def _divide(shader: ShaderBuilder, own: UInt) -> UInt:
    return shader.word(GROUP_SIZE) // own


def _count(shader: ShaderBuilder, own: UInt) -> UInt:
    counter = shader.local(0)
    with shader.count_up(counter, own):
        pass
    return counter.load()


# For each check, a shader with its bug, and the invocation at fault, or None if that may vary.
_BUGS: dict[str, tuple[_Work, int | None]] = {
    "bounds": (_read_next, _LAST),
    "races": (partial(_mirror, waits=False), None),
    "uninit": (partial(_mirror, writers=_LAST), 0),
    "arithmetic": (_divide, 0),
    "loops": (_count, _LAST),
}


def finds_bugs(bench: Bench) -> str:
    launches = [Launch(_shader(check, work)) for check, (work, _) in _BUGS.items()]
    job = Job([launches], array("f", range(2 * GROUP_SIZE)).tobytes())
    trace = bench.observe(job, "--check=all", f"--loop-limit={_LAST - 1}").trace
    rows = trace.messages.select(["kernel", "kind", "x"]).to_pylist()
    for check, (_, culprit) in _BUGS.items():
        found = [row["x"] for row in rows if row["kernel"] == row["kind"] == check]
        require(found, f"{check} found nothing, though a bug was planted")
        require(culprit is None or found == [culprit], f"{check} names {found[:3]}, not {culprit}")
    return f"{', '.join(_BUGS)}: each found its planted bug"


def calls_clean(bench: Bench) -> str:
    stretch, shader = _GROUPS * GROUP_SIZE, _shader("mirror", _mirror)
    launches = [Launch(shader, _GROUPS, at * stretch) for at in range(_LAUNCHES)]
    expected = array("f", reversed(range(GROUP_SIZE))) * (_GROUPS * _LAUNCHES)
    seen = bench.observe(Job([launches], bytes(len(expected.tobytes()))), "--check", "all")
    seen.require_clean(list(FINDING_KINDS))
    require(seen.result.buffer == expected.tobytes(), "the checked shader's results are wrong")
    return f"clean, and all {len(expected):,} results are right"
