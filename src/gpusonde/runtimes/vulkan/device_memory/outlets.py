"""Where one process's checks of device memory get their facts, and send what they have to say."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from gpusonde.events.coverage import CoverageEntry, OutOfScope
from gpusonde.events.hazards import CountedHazard
from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.events.memory_uses import ShaderMemory
from gpusonde.events.notices import Notice
from gpusonde.events.site_kinds import HAZARDS, RACES, SiteKind
from gpusonde.runtimes.kernel_book import KernelBook
from gpusonde.runtimes.vulkan import codes


@dataclass
class Outlets:
    process: int
    kernels: KernelBook
    notify: Callable[[Notice], None]
    checks: frozenset[SiteKind] = frozenset()  # all the traps that are on
    shaders: Mapping[int, ShaderMemory] = field(default_factory=dict)  # by their modules' keys
    launch_filter: LaunchFilter = LaunchFilter()  # noqa: RUF009
    cover: Callable[[CoverageEntry], None] = lambda _: None
    report: Callable[[list[CountedHazard]], None] = lambda _: None

    def __post_init__(self) -> None:
        self.memory_checks = [each for each in (RACES, HAZARDS) if each in self.checks]
        self._said: set[tuple[SiteKind, str]] = set()

    def start_again(self) -> None:
        """Each capture has its own gaps."""
        self._said.clear()

    def is_news(self, check: SiteKind, text: str) -> bool:
        is_news = (check, text) not in self._said
        self._said.add((check, text))
        return is_news

    def gap(self, check: SiteKind, reason: str) -> None:
        if check in self.checks and self.is_news(check, reason):
            fields = {"process": self.process, "reason": reason}
            self.notify(codes.MEMORY_UNCHECKED(checks=[check.name], **fields))

    def out_of_scope(self, subject: str, *only: SiteKind) -> None:
        for check in only or self.memory_checks:
            if check in self.checks and self.is_news(check, subject):
                self.cover(OutOfScope(check.name, "", subject))

    def kernel_name(self, kernel_id: int) -> str:
        kernel = self.kernels.declared(kernel_id)
        return kernel.name if kernel else "a kernel"
