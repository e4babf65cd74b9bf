"""What the decoders of host events have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping

from gpusonde.events.notices import Notice
from gpusonde.events.sink import Sink
from gpusonde.runtimes.context import RunContext
from gpusonde.runtimes.devices import Devices
from gpusonde.runtimes.process_link import ProcessLink
from gpusonde.runtimes.records import Group
from gpusonde.runtimes.stacks import Stacks


class EventDecoder(ABC):
    """For one process, whose probe writes to a ring of host events."""

    component: str
    # How the names begin of the libraries that lie between the program and the probe.
    plumbing: tuple[str, ...]

    def __init__(self, context: RunContext, link: ProcessLink) -> None:
        self._context = context
        self._link = link
        self._devices = Devices(context, link.process, self.component)
        self._stacks = Stacks(context, self.plumbing)

    def decode(self, groups: Mapping[str, Group], sink: Sink) -> None:
        """A subclass calls this first, since its other events refer to devices and libraries."""
        if group := groups.get("device"):
            self._add_devices(group, sink)
        if group := groups.get("library"):
            self._stacks.add_libraries(group)

    @property
    def has_open_device(self) -> bool:
        return self._devices.is_any_open

    def tick(self, sink: Sink) -> None:  # noqa: B027
        """Called a few times a second, when all events so far have been decoded."""

    @abstractmethod
    def finish(self, sink: Sink) -> None:
        """No more events will come."""

    @abstractmethod
    def unfinished_work(self) -> Iterable[Notice]:
        """Of what was handed to a device since `start_again`, and was not seen to end."""

    @abstractmethod
    def start_again(self) -> None: ...

    @abstractmethod
    def _add_devices(self, group: Group, sink: Sink) -> None: ...
