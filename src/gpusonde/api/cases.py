"""A case in Python: its arrays, and runs of it with other ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import fspath
from pathlib import Path
from typing import Literal, NoReturn

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from gpusonde.analysis.comparison.tolerance import Tolerance
from gpusonde.api.paths import PathName
from gpusonde.cases.contents import Contents, Pieces
from gpusonde.cases.reading import read_case
from gpusonde.cases.variables import Variable, variables_of
from gpusonde.errors import Error
from gpusonde.replay.comparing import Difference
from gpusonde.replay.replaying import compared, run_on
from gpusonde.replay.shaders import with_shader
from gpusonde.report.cases import replay_text
from gpusonde.text import one_line, some_of


def _names(named: Mapping[str, object]) -> str:
    return one_line(some_of(list(named))) or "none"


class _Arrays(dict[str, np.ndarray]):
    def __missing__(self, name: str) -> NoReturn:
        raise KeyError(f"there is no {name!r}; the names are: {_names(self)}")


@dataclass(frozen=True)
class Replay:
    """What `Case.replay` has found."""

    state: Literal["same", "different", "incomplete"]
    differences: list[Difference]
    text: str = field(repr=False)  # as `gpusonde replay` prints it
    outputs: Mapping[str, np.ndarray] = field(repr=False)
    seconds: list[float] = field(repr=False)  # of each repetition, on the device

    def __bool__(self) -> bool:
        """So that a bare `assert` cannot pass on outputs that differ."""
        return self.state == "same"


class Case:
    """One dispatch with all that it needs, and what it produced."""

    def __init__(self, contents: Contents, path: Path | None) -> None:
        manifest = contents.manifest
        self.path = path
        self.kernel = manifest.kernel
        self.launch = manifest.launch
        self.device = str(manifest.device)
        self.groups = manifest.groups
        self.push_constants = bytes.fromhex(manifest.push_constants)
        self._contents = contents

    def __repr__(self) -> str:
        return f"<Case of launch {self.launch} ({one_line(self.kernel)})>"

    @cached_property
    def _variables(self) -> dict[str, Variable]:
        return {each.name: each for each in variables_of(self._contents)}

    @property
    def inputs(self) -> Mapping[str, np.ndarray]:
        """Each variable before the launch, those that it writes too. The arrays are read-only."""
        before = self._contents.before
        return _Arrays({name: _read_only(e, before) for name, e in self._variables.items()})

    @property
    def outputs(self) -> Mapping[str, np.ndarray]:
        """Each variable that the shader may write, after the launch."""
        if not self._contents.manifest.has_outputs:
            raise Error(f"launch {self.launch} never ended, so its case has no outputs")
        after = self._contents.after
        return _Arrays({e.name: _read_only(e, after) for e in self._written})

    @property
    def _written(self) -> list[Variable]:
        return [each for each in self._variables.values() if each.is_written]

    def run(
        self,
        inputs: Mapping[str, ArrayLike] | None = None,
        *,
        push_constants: bytes | None = None,
        groups: Sequence[int] | None = None,
        shader: PathName | None = None,
        on: PathName | None = None,
        subgroup_size: int | None = None,
    ) -> Mapping[str, np.ndarray]:
        """Runs it in this process, with these in place of the recorded, and returns its outputs."""
        own = self._contents
        manifest = replace(
            own.manifest,
            push_constants=self._checked_constants(push_constants).hex(),
            groups=self.groups if groups is None else _three(groups),
        )
        changed = Contents(manifest, own.code, self._with_inputs(inputs or {}), own.after)
        ran = run_on(_with_any_shader(changed, shader), _text(on), subgroup_size)
        return self._arrays_in(ran.outputs)

    def replay(
        self,
        *,
        rtol: float = 0,
        atol: float = 0,
        shader: PathName | None = None,
        on: PathName | None = None,
        subgroup_size: int | None = None,
        repeat: int = 0,
    ) -> Replay:
        """Does what `gpusonde replay` does, in this process."""
        tolerance, contents = Tolerance(rtol, atol), _with_any_shader(self._contents, shader)
        ran = run_on(contents, _text(on), subgroup_size, repeat)
        result = compared(contents, ran, tolerance)
        outputs = self._arrays_in(ran.outputs)
        return Replay(result.state, result.differences, replay_text(result), outputs, ran.seconds)

    def _arrays_in(self, outputs: Pieces) -> _Arrays:
        return _Arrays({each.name: each.array_in(outputs) for each in self._written})

    def _checked_constants(self, given: bytes | None) -> bytes:
        data = self.push_constants if given is None else memoryview(given).tobytes()
        if len(data) != len(self.push_constants):
            sizes = f"{len(data)} bytes, and the case has {len(self.push_constants)}"
            raise Error(f"push_constants has {sizes}")
        return data

    def _with_inputs(self, inputs: Mapping[str, ArrayLike]) -> Pieces:
        pieces = dict(self._contents.before)
        for name, given in inputs.items():
            if (variable := self._variables.get(name)) is None:
                raise Error(f"there is no input {name!r}; the names are: {_names(self._variables)}")
            pieces[variable.piece] = pieces[variable.piece].copy()
            _assign(variable.array_in(pieces), np.asarray(given), one_line(name))
        return pieces


def _assign(target: np.ndarray, given: np.ndarray, name: str) -> None:
    """Any shape with the right number of elements will do, and so will one number for all."""
    if given.ndim and given.size != target.size:
        raise Error(f"{name} has {target.size:,} elements, and {given.size:,} were given")
    values = given.reshape(target.shape) if given.ndim else given
    is_number = target.dtype.names is None and given.dtype.kind in "biuf"
    if not (is_number or given.dtype == target.dtype):
        raise Error(f"{name} is of the type {target.dtype}, and {given.dtype} was given")
    with np.errstate(invalid="ignore"):
        target[...] = values
    if target.dtype.kind in "iu" and (target != values).any():
        raise Error(f"{name} is of the type {target.dtype}, which cannot hold the values given")


def _three(groups: Sequence[int]) -> tuple[int, int, int]:
    counts = np.asarray(groups)
    if counts.shape not in ((1,), (2,), (3,)) or counts.dtype.kind not in "iu" or counts.min() < 0:
        raise Error(f"groups is {groups!r}; give one to three counts, such as (4, 1, 1)")
    x, y, z = (*map(int, groups), 1, 1)[:3]
    return x, y, z


def _read_only(variable: Variable, pieces: Pieces) -> np.ndarray:
    array = variable.array_in(pieces)
    array.flags.writeable = False
    return array


def _text(name: PathName | None) -> str | None:
    return None if name is None else fspath(name)


def _with_any_shader(contents: Contents, shader: PathName | None) -> Contents:
    return contents if shader is None else with_shader(contents, fspath(shader))


def open_case(path: PathName) -> Case:
    """Opens a folder that `cut` or `verify` has written."""
    return Case(read_case(Path(path)), Path(path))
