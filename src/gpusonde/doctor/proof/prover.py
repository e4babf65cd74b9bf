"""Observes the planted bugs as a run would.

It reads a pickled target and its checks, and writes an `Answer`. Its argument is a private folder.
"""

from __future__ import annotations

import math
import os
import pickle
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from gpusonde.analysis.record import RunRecord
from gpusonde.analysis.verdicts import recorded_gaps
from gpusonde.collector.observing import observe
from gpusonde.collector.proofs.proving import Answer
from gpusonde.collector.proofs.target import Target
from gpusonde.collector.run import Wish, run_program
from gpusonde.doctor.conformance.job import Job, Launch
from gpusonde.doctor.proof import plants, program
from gpusonde.doctor.proof.plants import Plant
from gpusonde.doctor.shader_builder import ShaderBuilder, build_shader
from gpusonde.errors import Error
from gpusonde.events import codes
from gpusonde.events.sink import Sink
from gpusonde.events.site_kinds import DIGEST, TRAP_KINDS
from gpusonde.events.sites import Site, shader_id
from gpusonde.passes.inspection import Inspection
from gpusonde.request.options import Options
from gpusonde.runtimes.context import EventSelection
from gpusonde.tuning import own_python, tune
from gpusonde.wire.control import Sharing
from gpusonde.wire.ring import TRAP_SLOTS

if TYPE_CHECKING:
    from gpusonde.printf.cells import Array


class _Digests(Sink):
    def __init__(self) -> None:
        self.right: set[str] = set()  # the shaders whose digest is that of the planted one

    def digests(self, rows: Array, sites: Sequence[Site]) -> None:
        stored = plants.DIGESTED
        right = (len(stored), min(stored), max(stored), sum(stored) / len(stored))
        for row in rows:
            figures = (row[name] for name in ("count", "least", "greatest", "mean"))
            if all(map(partial(math.isclose, rel_tol=1e-5), figures, right)):
                self.right.add(sites[row["site"]].shader)


def _mark(shader: ShaderBuilder) -> None:
    one = shader.editor.f32(1)
    shader.element(shader.word(0)).store(shader.value(one, shader.editor.float32()))


def _options(target: Target, planted: Sequence[Plant]) -> Options:
    finders = {each.finder for each in planted}
    inspection = Inspection(
        traps=tuple(kind for name, kind in TRAP_KINDS.items() if name in finders),
        loop_limit=plants.LOOP_LIMIT,
        digests=DIGEST.name in finders,
    )
    return Options(
        inspection=inspection,
        # The program may still hold most of the device's memory.
        ring_slots=TRAP_SLOTS,
        selection=EventSelection(memory=False),
        first_sharing=Sharing(target.first_sharing),
        proves_drivers=False,
    )


def _prove(target: Target, checks: Sequence[str], folder: Path) -> Answer:
    planted = plants.plants_for(checks, target.identity.is_cpu)
    # It shows that the device executes anything at all.
    control = Job([[Launch(build_shader("control", _mark, 1))]])
    question = (target.identity, control, plants.job_of(planted))
    (folder / program.QUESTION).write_bytes(pickle.dumps(question))
    around, options, digests = target.surroundings, _options(target, planted), _Digests()
    command = [*around.launcher, *own_python(program.__name__), str(folder)]
    os.chdir(around.folder)
    source = partial(run_program, command, around.environment, options, lambda: Wish.GO_ON)
    record = observe(source, options.plan(around.environment), None, digests).record
    if not (folder / program.ANSWER).exists():
        obstacle = f"its program ended with status {record.status}"
        return Answer(obstacle=obstacle, may_reach_otherwise=not record.coverage.uses)
    left: bytes | Answer = pickle.loads((folder / program.ANSWER).read_bytes())
    if isinstance(left, Answer):
        return left
    if not record.coverage.has_launched:
        return Answer(obstacle="the layer was not loaded in its program", may_reach_otherwise=True)
    missed = {
        plant.check
        for plant, result in zip(planted, plants.culprits_results(left), strict=True)
        if plant.has_happened(result) and not _is_found(plant, record, digests)
    }
    return _judge(planted, missed, record)


def _is_found(plant: Plant, record: RunRecord, digests: _Digests) -> bool:
    shader = shader_id(plant.shader)
    if plant.check == DIGEST.name:
        return shader in digests.right
    if any(each.subject == plant.excuse for each in record.coverage.out_of_scope):
        return True
    counts = [
        each.fields["count"]
        for each in record.notices
        if each.code == codes.SITE_FINDINGS
        and each.checks == [plant.finder]
        and each.fields["shader"] == shader
    ]
    return bool(counts) and plant.culprits in (None, max(counts))


def _judge(planted: Sequence[Plant], missed: set[str], record: RunRecord) -> Answer:
    """A miss that a gap explains, such as a lack of memory, says nothing lasting of the driver."""
    results, obstacle = {}, ""
    for plant in planted:
        gaps = recorded_gaps(record, plant.finder)
        if plant.check in missed and gaps:
            obstacle = gaps[0].text
        else:
            results[plant.check] = plant.check not in missed
    return Answer(results, obstacle)


def main() -> None:
    tune()
    target, checks = pickle.load(sys.stdin.buffer)
    with os.fdopen(os.dup(sys.stdout.fileno()), "wb") as output:
        # The program inherits this, and a driver may print.
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        try:
            answer = _prove(target, checks, Path(sys.argv[1]).absolute())
        except (Error, OSError) as error:
            answer = Answer(obstacle=str(error), may_reach_otherwise=True)
        pickle.dump(answer, output)
