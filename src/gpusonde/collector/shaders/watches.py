"""How well each watch has fitted the shaders so far."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from gpusonde.events import codes
from gpusonde.events.notices import Code, Notice, Weight
from gpusonde.events.origins import Kernel
from gpusonde.passes.inspection import Fit, Outcome, Watch
from gpusonde.passes.shader import Shader
from gpusonde.text import some_of


def _when_untestable(
    watch: str, shader: str, name: str, problem: str, known: list[str], **_: object
) -> str:
    reason = f"{name} {problem}"
    if not problem:
        reason = f"it has no {name} there; in scope: {some_of(known, _MOST_NAMES) or 'nothing'}"
    return f"{watch}: --when cannot be tested in shader {shader}, so nothing prints: {reason}"


_MOST_NAMES = 30
WHEN_UNTESTABLE = Code("when_untestable", Weight.PROBLEM, _when_untestable, lasts=True)
WATCH_OBSTRUCTED = Code(
    "watch_obstructed",
    Weight.PROBLEM,
    "{watch}: shader {shader} cannot be watched so: {obstacle}",
    lasts=True,
)
WATCH_WITHOUT_KERNEL = Code(
    "watch_without_kernel",
    Weight.PROBLEM,
    "{watch}: no shader or kernel with that name was instrumented; the kernels are {kernels:list}",
)
WATCH_NAMED_LATE = Code(
    "watch_named_late",
    Weight.PROBLEM,
    "{watch}: kernel {kernel} got that name only after its shader had gone to the driver; "
    "write {shaders} in its place",
)


class WatchFits:
    def __init__(self, watches: Sequence[Watch]) -> None:
        self._watches = watches
        self._best: dict[Watch, Fit] = {}
        self._said: set[tuple[Watch, object]] = set()
        self._postponed: dict[Watch, Notice] = {}
        self._seen: set[str] = set()
        self._files: dict[str, None] = {}
        self._without_lines: set[str] = set()

    @property
    def is_watching(self) -> bool:
        return Fit.WATCHED in self._best.values()

    def note(
        self, shader: Shader, outcomes: Mapping[Watch, Outcome], process: int
    ) -> Iterator[Notice]:
        """A watch that misses is reported at once, since the program may run for long.

        One on a function that the shader lacks waits for the end: a later shader may have it.
        """
        if not self._watches:
            return
        name = shader.name or shader.id
        self._seen.add(shader.id)
        self._files |= dict.fromkeys(file or name for file in shader.lines.files)
        if not shader.lines.files:
            self._without_lines.add(shader.id)
        for watch, outcome in outcomes.items():
            where = {"watch": str(watch), "shader": name, "process": process}
            if outcome.fit > self._best.get(watch, Fit.OTHER_FILE):
                self._best[watch] = outcome.fit
                self._postponed.pop(watch, None)
                if outcome.fit is Fit.OTHER_FUNCTION:
                    self._postponed[watch] = _miss(outcome, **where)
                elif outcome.fit < Fit.NO_CONDITION:
                    yield _miss(outcome, **where)
            is_partial = outcome.missing and outcome.fit >= Fit.NO_CONDITION
            if is_partial and (watch, outcome.missing) not in self._said:
                self._said.add((watch, outcome.missing))
                yield _miss(outcome, **where)
            # Said even if the watch prints elsewhere, since this silence would pass for "false".
            if (why := outcome.untestable) and (watch, why) not in self._said:
                self._said.add((watch, why))
                yield WHEN_UNTESTABLE(
                    name=why.name, problem=why.problem, known=list(why.known), **where
                )

    def unmatched(self, kernels: Collection[Kernel]) -> Iterator[Notice]:
        yield from self._postponed.values()
        for watch in self._watches:
            if watch in self._best:
                continue
            name = watch.file.removesuffix(".glsl")
            kernel = next((each for each in kernels if each.is_called(name)), None)
            if kernel and self._seen.intersection(kernel.shaders):
                shaders = " or ".join(f"shader-{each}" for each in kernel.shaders)
                yield WATCH_NAMED_LATE(watch=str(watch), kernel=name, shaders=shaders)
            elif not watch.line and kernels:
                names = sorted({each.name for each in kernels})
                yield WATCH_WITHOUT_KERNEL(watch=str(watch), kernels=names)
            else:
                yield codes.WATCH_WITHOUT_SHADER(
                    watch=str(watch),
                    files=list(self._files),
                    without_lines=len(self._without_lines),
                )


def _miss(outcome: Outcome, **where: object) -> Notice:
    if outcome.obstacle:
        return WATCH_OBSTRUCTED(obstacle=outcome.obstacle, **where)
    if outcome.fit is Fit.NO_DEBUG_INFO:
        return codes.WATCH_WITHOUT_LINES(**where)
    if outcome.fit in (Fit.OTHER_FUNCTION, Fit.NO_CODE):
        return codes.WATCH_WITHOUT_CODE(nearest=list(outcome.choices), **where)
    return codes.WATCH_WITHOUT_VARIABLE(name=outcome.missing, known=list(outcome.choices), **where)
