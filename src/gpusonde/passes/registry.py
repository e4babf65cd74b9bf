"""Every pass."""

from gpusonde.passes.base import Pass
from gpusonde.passes.digest.transfers import DigestPass
from gpusonde.passes.printf import PrintfPass
from gpusonde.passes.sanitizer.arithmetic import ArithmeticPass
from gpusonde.passes.sanitizer.attendance import AttendancePass
from gpusonde.passes.sanitizer.barrier import BarrierPass
from gpusonde.passes.sanitizer.bounds import BoundsPass
from gpusonde.passes.sanitizer.loops import LoopsPass
from gpusonde.passes.sanitizer.races import RacesPass
from gpusonde.passes.sanitizer.scope import ScopePass
from gpusonde.passes.sanitizer.uninit import UninitPass
from gpusonde.passes.traps.trap import TrapPass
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
