"""Every pass."""

from gpusonde.passes.base import Pass
from gpusonde.passes.checks.arithmetic import ArithmeticPass
from gpusonde.passes.checks.barrier import BarrierPass
from gpusonde.passes.checks.bounds.check import BoundsPass
from gpusonde.passes.checks.floats.trap import TrapPass
from gpusonde.passes.checks.loops import LoopsPass
from gpusonde.passes.checks.races.check import RacesPass
from gpusonde.passes.checks.scope import ScopePass
from gpusonde.passes.checks.uninit.check import UninitPass
from gpusonde.passes.device.completion import AttendancePass
from gpusonde.passes.digest.transfers import DigestPass
from gpusonde.passes.printf import PrintfPass
from gpusonde.passes.watches.instruction import InstructionWatchPass
from gpusonde.passes.watches.watch import WatchPass

# Where two passes add code at one place, it runs in this order.
PASSES: list[type[Pass]] = [
    WatchPass,
    InstructionWatchPass,
    TrapPass,
    PrintfPass,
    DigestPass,
    BoundsPass,
    BarrierPass,
    RacesPass,
    UninitPass,
    ArithmeticPass,
    LoopsPass,
    AttendancePass,
    ScopePass,
]
