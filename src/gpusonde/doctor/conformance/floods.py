"""Every message of a flood is delivered or counted, however the ring is shared or the run ends."""

import numpy as np

from gpusonde.doctor.bugs import doubling
from gpusonde.doctor.conformance.bench import Bench, NotOffered, Observation, require
from gpusonde.doctor.conformance.job import GROUP_SIZE, Job, Launch
from gpusonde.doctor.shader_builder import ShaderBuilder, build_shader
from gpusonde.events import codes
from gpusonde.printf.cells import Array
from gpusonde.request.options import SHARING_VARIABLE
from gpusonde.runtimes.vulkan.codes import WORK_UNFINISHED
from gpusonde.runtimes.vulkan.names import sharing_name
from gpusonde.wire.control import Sharing
from gpusonde.wire.ring import SLOT_BYTES

_KERNEL = "flood"
# A launch is short, so that no driver takes it for a hang where atomics on the ring are slow.
_LAUNCHES, _GROUPS, _PRINTS = 4, 256, 4
_INVOCATIONS = _GROUPS * GROUP_SIZE
_EACH_LAUNCH = _INVOCATIONS * _PRINTS
_WRITTEN = _LAUNCHES * _EACH_LAUNCH
# A message is its serial number, then that times each of these. It spans two slots.
_FACTORS = (0x9E3779B1, 0x85EBCA6B, 0xC2B2AE35, 0x27D4EB2F, 0x165667B1)
_MESSAGE_BYTES = 2 * SLOT_BYTES
_NAN_GROUPS = 1024
_SMALL_RING_BYTES = 1 << 20


def _flooding(shader: ShaderBuilder) -> None:
    first = shader.argument() + shader.invocation() * _PRINTS
    with shader.count_up(shader.local(0), _PRINTS) as index:
        serial = first + index
        shader.printf("%u" + " %x" * len(_FACTORS), serial, *(serial * each for each in _FACTORS))


def _job(is_killed: bool = False) -> Job:
    code = build_shader(_KERNEL, _flooding)
    submits = [[Launch(code, _GROUPS, first)] for first in range(0, _WRITTEN, _EACH_LAUNCH)]
    return Job(submits, is_killed=is_killed)


def _delivered(seen: Observation) -> Array:
    """The messages' serial numbers. Fails if one is torn, repeated or out of order."""
    messages = seen.trace.messages
    require(len(messages), "no message arrived")
    serials, *products = seen.trace.arguments(_KERNEL)
    is_torn = serials >= _WRITTEN
    is_torn |= messages["x"].to_numpy() != serials % _EACH_LAUNCH // _PRINTS
    for factor, product in zip(_FACTORS, products, strict=True):
        is_torn |= product != serials * np.uint32(factor)
    require(not is_torn.any(), f"{is_torn.sum():,} messages are torn")
    repeated = len(serials) - len(np.unique(serials))
    require(not repeated, f"{repeated:,} messages are repeated")
    by_invocation = serials[np.argsort(serials // _PRINTS, kind="stable")]
    is_in_order = (by_invocation[:-1] < by_invocation[1:]).all()
    require(is_in_order, "an invocation's messages are out of order")
    return serials


def _account(seen: Observation, at_least: int) -> str:
    delivered, dropped = len(_delivered(seen)), seen.count(codes.MESSAGES_DROPPED)
    sums = f"{delivered:,} delivered + {dropped:,} dropped"
    require(delivered + dropped == _WRITTEN, f"{sums} is not the {_WRITTEN:,} written")
    require(delivered >= at_least, f"{sums}, though the ring had room for {at_least:,}")
    return f"{sums} = {_WRITTEN:,} written"


def _way(seen: Observation) -> str:
    rings = seen.log("ring")
    require(rings, "no ring was made")
    return rings[0].partition("shared by ")[2]


def flood_that_fits(bench: Bench) -> str:
    seen = bench.observe(_job())
    return f"{_account(seen, at_least=_WRITTEN)}, by {_way(seen)}, {_rate(seen, _EACH_LAUNCH)}"


def flood_of_nans(bench: Bench) -> str:
    """Every invocation has a finding, as in a frame that has gone bad."""
    launch, found = Launch(build_shader(_KERNEL, doubling), _NAN_GROUPS), _NAN_GROUPS * GROUP_SIZE
    nans = np.full(found, np.nan, np.float32)
    seen = bench.observe(Job([[launch]] * _LAUNCHES, nans.tobytes()), "--trap-nan")
    counted, loaded = seen.count(codes.SITE_FINDINGS), _LAUNCHES * found
    require(counted == loaded, f"{counted:,} NaNs are counted, not the {loaded:,} loaded")
    return f"all {loaded:,} are counted, {_rate(seen, found)}"


def _rate(seen: Observation, each_launch: int) -> str:
    """As the program feels it. The first launch is left out, since the driver may compile then."""
    waits = seen.result.submit_nanoseconds[1:]
    return f"at {each_launch * len(waits) * 1e3 / max(sum(waits), 1):,.2f} million a second"


def overflow(way: Sharing, bench: Bench) -> str:
    seen = bench.observe(
        _job(),
        f"--ring-size={_SMALL_RING_BYTES}",
        environment={SHARING_VARIABLE: way.name.lower().replace("_", "-")},
        expected=[codes.MESSAGES_DROPPED, codes.RING_FULL],
    )
    if _way(seen) != sharing_name(way):
        refusals = seen.log("sharing_failed")
        require(refusals, f"the ring was shared by {_way(seen)}, for no stated reason")
        raise NotOffered(f"{refusals[0]}; the layer fell back to {_way(seen)}")
    # Each launch starts with a ring that is nearly empty.
    return _account(seen, at_least=_LAUNCHES * _SMALL_RING_BYTES // _MESSAGE_BYTES // 2)


def kill(bench: Bench) -> str:
    """What was waited for must arrive, and the launch that was in flight must be a gap."""
    expected = [codes.PROGRAM_KILLED, codes.RING_UNCOPIED, codes.SLOTS_LOST, WORK_UNFINISHED]
    seen = bench.observe(_job(is_killed=True), expected=expected)
    reported = {each.code for each in seen.notices}
    serials, finished = _delivered(seen), _WRITTEN - _EACH_LAUNCH
    arrived = int((serials < finished).sum())
    of_finished = f"{arrived:,} of {finished:,} messages of finished work arrived"
    # A copying thread dies with the program, and promises only to say so.
    require(arrived == finished or codes.RING_UNCOPIED in reported, of_finished)
    require(WORK_UNFINISHED in reported, "the launch that was in flight is not reported")
    state = seen.trace.verdicts("drop")["drop"].state
    require(state != "clean", "the killed run is called clean")
    in_flight = f"{len(serials) - arrived:,} of {_EACH_LAUNCH:,} in flight"
    return f"{of_finished}, and {in_flight}; the gap is reported"
