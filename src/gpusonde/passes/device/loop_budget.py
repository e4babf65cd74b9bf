"""Tells whether the driver has ended a shader's loops early.

lavapipe 22.3.6 does once all loops have made 65,535 iterations together, gpusonde's own included.
From then on each loop has only one, which a loop of two at the invocation's end shows.
"""

from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.spirv.ir.values import Bool


class LoopBudget:
    """Get it with `Emitter.helper`."""

    def __init__(self, emitter: Emitter) -> None:
        self._code = emitter.code
        self._bits = emitter.variable()
        emitter.at_start.append(self._start)
        emitter.at_end.append(self._try_a_loop)

    def is_spent(self) -> Bool:
        """For code at the end."""
        return self._bits.load() != 0

    def _start(self, start: Start) -> None:
        # Two bits, from a value that no compiler knows, so that the loop stays one.
        self._bits.store(start.workspace[0] & 4 | 3)

    def _try_a_loop(self) -> None:
        with self._code.each_set_bit(self._bits):
            pass
