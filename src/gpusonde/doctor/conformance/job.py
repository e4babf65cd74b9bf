"""What a case asks of the test program, and what comes back. Both travel as pickles."""

from collections.abc import Sequence
from dataclasses import dataclass

GROUP_SIZE = 64
# Of the square that a draw covers, in pixels.
SIDE = 8
# Neither is 0, so that a report cannot have them by default.
BUFFER_SET, BUFFER_BINDING = 1, 2


@dataclass(frozen=True)
class Launch:
    shader: bytes
    groups: int = 1
    argument: int = 0  # the shader's push constant
    fragment_shader: bytes = b""  # with one, it is a draw, and `shader` is for its vertices
    bound: range | None = None  # the bytes of the buffer that it gets, if not all
    has_barrier: bool = True  # after it


@dataclass(frozen=True)
class Job:
    submits: Sequence[Sequence[Launch]]  # the program waits for each
    buffer: bytes = bytes(4)  # what the storage buffer starts with
    features: Sequence[str] = ()
    is_killed: bool = False  # by SIGKILL, in place of the last wait
    unwritten_bytes: int = 0  # by which the buffer is longer than what it starts with


@dataclass(frozen=True)
class JobResult:
    buffer: bytes
    submit_nanoseconds: list[int]  # by the host's clock, from each submit to the end of its wait
