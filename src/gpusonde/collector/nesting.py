"""The runs that this one was started inside.

A probe has one collector for life. So an inner run tells the outer ones of each process that it
takes, which is a gap for them, and takes no process that it has no use for.
"""

from collections.abc import Iterator, Mapping
from contextlib import closing

from gpusonde.runtimes.connection import Client, socket_names
from gpusonde.wire.control import Message, OuterRunState, ProcessKey

# The messages that an inner run's collector begins with.
FROM_INNER_RUNS = (Message.PROCESS_TAKEN, Message.ASK_OUTER_RUN)
_PATIENCE_SECONDS = 10


class OuterRuns:
    def __init__(self, *environments: Mapping[str, str]) -> None:
        self._names = list(dict.fromkeys(n for each in environments for n in socket_names(each)))

    def report_taken(self, process: int) -> None:
        self._ask_all(Message.PROCESS_TAKEN, process)

    def is_any_recording(self) -> bool:
        return any(state.is_recording for state in self._states(0))

    def has_device_of(self, process: int) -> bool:
        return any(state.has_device for state in self._states(process))

    def _states(self, process: int) -> Iterator[OuterRunState]:
        answers = self._ask_all(Message.ASK_OUTER_RUN, process)
        return (OuterRunState.from_buffer_copy(answer) for answer in answers if answer)

    def _ask_all(self, kind: Message, process: int) -> list[bytes]:
        answers = []
        for name in self._names:
            with closing(Client(name, _PATIENCE_SECONDS)) as client:
                answers.append(client.ask(kind, bytes(ProcessKey(process))))
        return answers
