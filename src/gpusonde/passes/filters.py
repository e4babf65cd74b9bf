"""Which invocations to keep. The device applies these before it takes ring space."""

from dataclasses import dataclass

ANY = (0, (1 << 32) - 1)
# The lowest and highest value to keep on each of up to three axes. No axes means no filter.
Box = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Filters:
    only: Box = ()
    group: Box = ()
    limit: int | None = None
    # Whether the collector may let each trap keep its first few reports again, as a capture does.
    # The device must then ask the host's memory which round it is.
    has_rounds: bool = False
    # Whether the checks that follow a sample of the workgroups must follow them all.
    follows_all: bool = False

    @property
    def names_pixels(self) -> bool:
        """Whether `only` has two or more axes, which in a draw is a part of the image."""
        return len(self.only) >= 2
