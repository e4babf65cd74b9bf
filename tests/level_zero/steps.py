"""Runs tests/programs/level_zero_steps.c on the driver that keeps work in flight."""

import warnings
from dataclasses import dataclass

from running import cli

import gpusonde

# Then the loader has handles of its own, as it has with several drivers.
OTHER_HANDLES = {"ZE_ENABLE_LOADER_INTERCEPT": "1", "ZE_ENABLE_LOADER_DDI_PATH": "0"}


@dataclass
class Outcome:
    lines: list
    notices: list
    log: list
    groups: list
    milliseconds: list


def take(stack, steps, *options, env=None, status=0):
    env = stack.async_environment() | (env or {})
    program = stack.steps_program()
    result = cli("run", *options, "-o", "trace", "--", program, *steps.split(), env=env)
    assert result.status == status, result.stderr + result.stdout
    assert "fault:" not in result.stdout
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # they repeat the notices
        launches = gpusonde.open("trace").launches
    rows = sorted(launches.to_pylist(), key=lambda row: row["launch"])
    times = [None if row["duration"] is None else row["duration"] / 1_000_000 for row in rows]
    return Outcome(result.lines, result.notices, result.log, [row["x"] for row in rows], times)
