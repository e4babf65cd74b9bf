"""Instruments the shaders that probes hand over."""

import threading
from collections.abc import Callable

from gpusonde.collector.options import Options
from gpusonde.collector.tally import Tally
from gpusonde.errors import Error
from gpusonde.events.notices import Notice, Weight
from gpusonde.passes.instrument import instrument_for_ring
from gpusonde.passes.printf import PRINTF_SET
from gpusonde.passes.ring_emitter import RingTarget
from gpusonde.passes.shader import Shader
from gpusonde.passes.sites import SiteTable, shader_id
from gpusonde.spirv.module import malformed_as_error


class ShaderService:
    """Shared by the threads of all connections, so that a run has one site table."""

    def __init__(self, options: Options, tally: Tally, notify: Callable[[Notice], None]) -> None:
        self.table = SiteTable()
        self._options = options
        self._tally = tally
        self._notify = notify
        self._lock = threading.Lock()

    def admit(self, code: bytes) -> bool:
        """Looks at a shader when the program supplies it. False if there is nothing to do."""
        try:
            with malformed_as_error():
                prints = bool(Shader(code).module.extended(PRINTF_SET))
        except Error as error:
            self._refuse(code, "", error)
            return False
        if prints:
            self._tally.printing_shaders.add(shader_id(code))
        return prints

    def instrument(self, code: bytes, name: str, target: RingTarget) -> bytes:
        """Empty if the driver should get the original."""
        with self._lock:
            known = len(self.table.sites)
            try:
                shader = Shader(code, name)
                result = instrument_for_ring(shader, target, self._options.filters, self.table)
            except Error as error:
                self._refuse(code, name, error)
                return b""
            for site in self.table.sites[known:]:
                if site.warning:
                    self._notify(Notice(Weight.ADVICE, site.warning))
            return result or b""

    def _refuse(self, code: bytes, name: str, error: Error) -> None:
        self._tally.explained = True
        shader = name or f"shader-{shader_id(code)}"
        self._notify(Notice(Weight.PROBLEM, f"{shader} goes to the driver unchanged: {error}"))
