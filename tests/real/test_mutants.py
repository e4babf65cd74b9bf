"""Spoils one barrier of a real program at a time. -s shows the scores. See `make real`."""

import random
from collections import Counter

import llama
import ncnn_branches
import pytest
from building import mutating_layer
from dependences import Barrier, dependences, read_commands, unordered
from limits import run_limited
from running import GPUSONDE, VALIDATION

import gpusonde

pytestmark = [pytest.mark.timeout(3600), pytest.mark.filterwarnings("ignore:gpusonde")]

MUTANTS = 50  # of each program
HARMS = ("drop", "drop", "unavailable", "invisible")
PROGRAMS = {
    "llama.cpp": lambda: (llama.miniature_command(), llama.ENVIRONMENT),
    "ncnn": lambda: (ncnn_branches.command("result"), ncnn_branches.ENVIRONMENT),
}
WITH_HEURISTIC = {
    "VK_INSTANCE_LAYERS": VALIDATION,
    "VK_LAYER_VALIDATE_SYNC": "1",
    "VK_LAYER_SYNCVAL_SHADER_ACCESSES_HEURISTIC": "1",
    "VK_LAYER_ENABLE_MESSAGE_LIMIT": "0",
    "VK_LAYER_VALIDATE_CORE": "0",
}


@pytest.mark.parametrize("program", PROGRAMS)
def test_each_broken_dependence_is_found_and_nothing_else(program):
    command, environment = PROGRAMS[program]()

    def run(*prefix, mutation="0", **more):
        own = {"XDG_CONFIG_DIRS": str(mutating_layer()), "MUTATION": mutation}
        return run_limited(*prefix, *command, env=environment | own | more, seconds=300)

    def found(mutation):
        options = ("--checks", "hazards", "-o", "trace", "--force", "--")
        done = run(GPUSONDE, "check", *options, mutation=mutation)
        assert done.status in (0, 1), done.stderr[-3000:]
        hazards = (e.hazard for own in gpusonde.open("trace").findings for e in own.occurrences)
        return {(each.earlier.launch, each.later.launch) for each in hazards}

    def validation_reports(mutation):
        done = run(mutation=mutation, **WITH_HEURISTIC)
        return (done.stdout + done.stderr).count("SYNC-HAZARD")

    dumping = ("--dump-loads", "--launch", "1..100000", "--no-messages", "-o", "dump", "--")
    assert run(GPUSONDE, "run", *dumping, COMMAND_LOG="log").status == 0
    commands = read_commands("log", "dump")
    every = list(dependences(commands))
    assert every
    assert unordered(commands, every) == found("0") == set()
    baseline = validation_reports("0")

    places = [place for place, each in enumerate(commands) if isinstance(each, Barrier)]
    choices, scores, wrong = random.Random(1), Counter(), []
    for place in choices.sample(places, MUTANTS):
        harm = choices.choice(HARMS)
        mutation = f"{commands[place].number} {harm}"
        mutant = [*commands[:place], commands[place].harmed(harm), *commands[place + 1 :]]
        expected = unordered(mutant, [each for each in every if each[0] < place < each[1]])
        pairs = found(mutation)
        if not pairs <= expected or bool(pairs) != bool(expected):
            wrong.append((mutation, expected, pairs))
        sort = "broken" if expected else "harmless"
        scores[sort] += 1
        scores[f"{sort}, reported by gpusonde"] += bool(pairs)
        scores[f"{sort}, reported by the validation layer"] += (
            validation_reports(mutation) > baseline
        )
    print(f"\n{program}, {len(places)} barriers: {dict(sorted(scores.items()))}")
    print(f"with no mutation, the validation layer has {baseline} reports")
    assert not wrong
    assert scores["broken"] >= 10
