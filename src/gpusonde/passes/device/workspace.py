"""Reaches the device memory that `wire/workspace.py` lays out."""

from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.passes.device.memory import Region
from gpusonde.spirv.ir.values import Bool


class WorkspaceMemory(Region):
    """Its address is loaded, and not a constant, so that the driver's cache serves every run."""

    def __init__(self, emitter: Emitter) -> None:
        self._address = emitter.variable_of(emitter.editor.uvec(2))
        super().__init__(emitter.memory, self._address.load)
        emitter.at_start.append(self._note_address)

    def _note_address(self, start: Start) -> None:
        self._address.store(self._code.vector(start.workspace))

    def exists(self) -> Bool:
        """If it does not, the probe has reported a gap."""
        low, high = self._code.components(self.address(), 2)
        return (low | high) != 0
