"""Applies --kernel, --launch and --frame to saved messages, whose origins may be known in part."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache

import numpy as np

from gpusonde.events.launch_filter import LaunchFilter, Span
from gpusonde.events.message_origins import run_starts
from gpusonde.events.messages import Messages
from gpusonde.events.origins import Kernel, Origin
from gpusonde.printf.cells import Array
from gpusonde.runtimes.launches.shader_users import Fit, ShaderUsers


def _fit_of_number(number: int, span: Span | None) -> Fit:
    if span is None:
        return Fit.YES
    if not number:
        return Fit.PERHAPS
    return Fit.YES if span[0] <= number <= span[1] else Fit.NO


class LaunchSieve:
    """Leaves a message out only if it is sure not to pass."""

    def __init__(
        self, wanted: LaunchFilter, kernels: Mapping[int, Kernel], launches: Iterable[Array]
    ) -> None:
        self.undecided = 0  # how many were kept that may not pass
        self._wanted = wanted
        self._launched: set[int] = set()
        self._last_draws: dict[tuple[int, int], int] = {}  # by process and render pass
        self._users: dict[int, ShaderUsers] = defaultdict(lambda: ShaderUsers(kernels, wanted))
        for kernel in kernels.values():
            self._users[kernel.process].add(kernel.number)
        for rows in launches:
            self._learn(rows)

    def apply(self, batch: Messages) -> Messages:
        choice = batch.origins.choice if batch.origins else np.zeros(len(batch), np.intp)
        starts = np.flatnonzero(
            run_starts(choice) | run_starts(batch.site) | run_starts(batch.process)
        )
        keys = list(
            zip(*(e[starts].tolist() for e in (batch.process, batch.site, choice)), strict=True)
        )
        known, fit_of_kernel = {}, cache(self._fit_of_kernel)
        for process, site, row in set(keys):
            origin = batch.origins.origin(row) if batch.origins else Origin()
            known[process, site, row] = min(
                fit_of_kernel(process, batch.sites[site].shader, origin.kernel),
                self._fit_of_launch(process, origin),
                _fit_of_number(origin.frame, self._wanted.frames),
            )
        fits = np.array([known[key] for key in keys], np.uint8)
        fits = np.repeat(fits, np.diff(starts, append=len(batch)))
        self.undecided += int(np.count_nonzero(fits == Fit.PERHAPS))
        return batch if fits.all() else batch.select(fits != Fit.NO)

    def _learn(self, rows: Array) -> None:
        self._launched.update(np.unique(rows["kernel"]).tolist())
        if self._wanted.launches:
            draws = rows[["process", "render_pass", "launch"]][rows["render_pass"] != 0]
            is_first = run_starts(draws["process"]) | run_starts(draws["render_pass"])
            for process, render_pass, last in draws[np.roll(is_first, -1)].tolist():
                self._last_draws[process, render_pass] = last

    def _fit_of_kernel(self, process: int, shader: str, kernel: int) -> Fit:
        if not self._wanted.kernels:
            return Fit.YES
        candidates = self._users[process].candidates(shader, kernel)
        # Had only one been launched, the message would name it. So the table lacks some, as it does
        # the shader objects that name no draw.
        if len(launched := candidates & self._launched) > 1:
            candidates = launched
        return self._users[process].fit(candidates)

    def _fit_of_launch(self, process: int, origin: Origin) -> Fit:
        span, first = self._wanted.launches, origin.render_pass
        if span is None or origin.launch or not first:
            return _fit_of_number(origin.launch, span)
        # An unfinished trace may not list the render pass yet.
        last = self._last_draws.get((process, first), float("inf"))
        if last < span[0] or span[1] < first:
            return Fit.NO
        return Fit.YES if span[0] <= first and last <= span[1] else Fit.PERHAPS
