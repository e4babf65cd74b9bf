"""--check finds each planted bug, finds none in a sound shader, and changes no result.

No case has a barrier that only some invocations reach, since that can hang a GPU.
"""

from array import array
from collections.abc import Callable
from functools import partial

from gpusonde.cli.conformance.bench import Bench, require
from gpusonde.cli.conformance.job import GROUP_SIZE, Job, Launch
from gpusonde.cli.conformance.shader_builder import ShaderBuilder
from gpusonde.events.site_kinds import CHECK_KINDS
from gpusonde.spirv.ir.spec import MemorySemantics, Op, Scope, StorageClass

_LAST = GROUP_SIZE - 1
# More launches than there are shadows, so that each is used again.
_GROUPS, _LAUNCHES = 8, 24

# Takes the shader and the invocation's place in its workgroup, and returns a word to store.
_Work = Callable[[ShaderBuilder, int], int]


def _shader(kernel: str, work: _Work) -> bytes:
    shader = ShaderBuilder(kernel)
    invocation = shader.invocation()
    word = work(shader, shader.by(Op.UMod, invocation, GROUP_SIZE))
    element = shader.element(shader.uint(Op.IAdd, shader.argument(), invocation))
    shader.do(Op.Store, element, shader.value(Op.ConvertUToF, shader.editor.float32(), word))
    return shader.finish()


def _mirror(shader: ShaderBuilder, own: int, waits: bool = True, writers: int = GROUP_SIZE) -> int:
    """Each invocation gets the place of the one opposite, through shared memory."""
    editor, u32 = shader.editor, shader.editor.u32
    words = editor.type(Op.TypeArray, editor.uint, u32(GROUP_SIZE))
    shared = editor.variable(StorageClass.Workgroup, words)
    at = partial(
        shader.value, Op.AccessChain, editor.pointer(StorageClass.Workgroup, editor.uint), shared
    )
    with shader.when(shader.test(Op.ULessThan, own, u32(writers))):
        shader.do(Op.Store, at(own), own)
    if waits:
        semantics = MemorySemantics.AcquireRelease | MemorySemantics.WorkgroupMemory
        shader.do(Op.ControlBarrier, u32(Scope.Workgroup), u32(Scope.Workgroup), u32(semantics))
    return shader.uint(Op.Load, at(shader.uint(Op.ISub, u32(_LAST), own)))


def _read_next(shader: ShaderBuilder, own: int) -> int:
    element = shader.element(shader.by(Op.IAdd, own, GROUP_SIZE + 1))
    return shader.uint(Op.ConvertFToU, shader.value(Op.Load, shader.editor.float32(), element))


def _divide(shader: ShaderBuilder, own: int) -> int:
    return shader.uint(Op.UDiv, shader.editor.u32(GROUP_SIZE), own)


def _count(shader: ShaderBuilder, own: int) -> int:
    counter = shader.editor.variable(StorageClass.Private, shader.editor.uint)
    shader.do(Op.Store, counter, shader.editor.u32(0))
    with shader.count_up(counter, own):
        pass
    return shader.uint(Op.Load, counter)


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
    for check, verdict in seen.trace.verdicts(list(CHECK_KINDS)).items():
        reasons = "; ".join(verdict.findings + verdict.gaps)
        require(verdict.state == "clean", f"the {check} verdict is {verdict.state}: {reasons}")
    require(seen.result.buffer == expected.tobytes(), "the checked shader's results are wrong")
    return f"clean, and all {len(expected):,} results are right"
