"""The planted bugs. Each is a launch or two of one workgroup, and none can hang or fault a GPU."""

import math
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from gpusonde.doctor import bugs
from gpusonde.doctor.conformance.job import GROUP_SIZE, Job, Launch
from gpusonde.doctor.shader_builder import ShaderBuilder, build_shader
from gpusonde.events.site_kinds import ASSERTION, DIGEST, FINDING_KINDS
from gpusonde.passes.checks.races.blind_spots import NO_LONG_ATOMICS
from gpusonde.spirv.ir.spec import Op
from gpusonde.wire.unwritten import UNWRITTEN_WORD

_CULPRIT = 5
_LARGE = 3e38
_UNWRITTEN = array("f", array("I", [UNWRITTEN_WORD]).tobytes())[0]
LOOP_LIMIT = bugs.LAST - 1
# The digest is of these.
DIGESTED = [float(2 * each) for each in range(1, GROUP_SIZE + 1)]


@dataclass(frozen=True)
class Plant:
    kernel: str
    check: str
    body: Callable[[ShaderBuilder], None]
    planted: float = 1  # what the culprit loads. The others load their place, counted from 1
    # How many invocations are at fault, or None if that may vary.
    culprits: int | None = 1
    # Whether the culprit's result shows the bug. Vulkan promises no operation a NaN or an infinity.
    has_happened: Callable[[float], bool] = lambda _: True
    stand_in: str = ""  # the check whose bug this is, if `check` has none of its own
    runs_twice: bool = False  # with no barrier between
    excuse: str = ""  # what the check may put outside its scope, in place of finding it
    planted_words: int = 1  # how many hold that, from the culprit's on

    @property
    def finder(self) -> str:
        return self.stand_in or self.check

    @cached_property
    def shader(self) -> bytes:
        return build_shader(self.kernel, self.body)


def _asserting(shader: ShaderBuilder) -> None:
    """Many fail at once, so that the atomics which one makes for its subgroup are tried too."""
    with shader.when(shader.invocation() != _CULPRIT):
        shader.printf(f"{ASSERTION} planted")


def _reading_next(shader: ShaderBuilder) -> None:
    index = shader.argument() + shader.invocation()
    shader.element(index).store(shader.element(index + 1).load())


def _divergent_barrier(shader: ShaderBuilder) -> None:
    with shader.when(shader.invocation() != _CULPRIT):
        bugs.barrier(shader)


_MULTIPLYING = partial(bugs.with_itself, opcode=Op.FMul)
_DIVIDING = partial(bugs.storing, work=bugs.divide)
_UNSET = partial(bugs.storing, work=bugs.read_unset)
_PLANTS = (
    Plant("assert", "assert", _asserting, culprits=GROUP_SIZE - 1),
    Plant("loaded_nan", "nan", bugs.doubling, math.nan),
    Plant("made_nan", "nan", bugs.zero_by_zero, 0, has_happened=math.isnan),
    Plant("inf", "inf", _MULTIPLYING, _LARGE, has_happened=math.isinf),
    Plant("races", "races", partial(bugs.storing, work=bugs.race), culprits=None),
    Plant("buffer_race", "races", bugs.crowding, culprits=None, excuse=NO_LONG_ATOMICS),
    Plant("hazards", "hazards", bugs.doubling, culprits=None, runs_twice=True),
    Plant("uninit", "uninit", _UNSET),
    Plant("unwritten", "uninit", bugs.branching, _UNWRITTEN, culprits=2, planted_words=2),
    Plant("arithmetic", "arithmetic", _DIVIDING),
    Plant("subgroups", "subgroups", partial(bugs.storing, work=bugs.read_inactive_lane)),
    Plant("loops", "loops", partial(bugs.storing, work=bugs.count)),
    Plant("precision", "precision", bugs.absorbing),
    Plant("digest", DIGEST.name, bugs.doubling, _CULPRIT + 1),
    # It reads past the end of its stretch, so it comes last.
    Plant("bounds", "bounds", _reading_next),
)
_BARRIER_ON_A_CPU = Plant("barrier", "barrier", _divergent_barrier, culprits=None)
# A divergent barrier can hang a GPU. What the check needs of the driver is what `uninit` needs:
# that one invocation's atomic store to a shadow reaches another's atomic load, across a barrier.
_BARRIER_ON_A_GPU = Plant("unset_across_barrier", "barrier", _UNSET, stand_in="uninit")
CHECKS = (*FINDING_KINDS, DIGEST.name)


def plants_for(checks: Sequence[str], is_cpu: bool) -> list[Plant]:
    every = (_BARRIER_ON_A_CPU if is_cpu else _BARRIER_ON_A_GPU, *_PLANTS)
    # Of a check that has no bug here, at least the way by which every check reports is tried.
    others = [
        Plant(check, check, _DIVIDING, stand_in="arithmetic")
        for check in checks
        if not any(each.check == check for each in every)
    ]
    return others + [each for each in every if each.check in checks]


def job_of(plants: Sequence[Plant]) -> Job:
    """Each plant has a stretch of the buffer to itself."""
    values = array("f")
    launches = []
    for plant in plants:
        if plant.runs_twice:
            launches.append(Launch(plant.shader, 1, len(values), has_barrier=False))
        launches.append(Launch(plant.shader, 1, len(values)))
        places = range(_CULPRIT, _CULPRIT + plant.planted_words)
        values.extend(plant.planted if at in places else at + 1 for at in range(GROUP_SIZE))
    return Job([launches], values.tobytes())


def culprits_results(buffer: bytes) -> Sequence[float]:
    """Returns one for each plant of the job."""
    return array("f", buffer)[_CULPRIT::GROUP_SIZE]
