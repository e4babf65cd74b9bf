"""Runs gpusonde, and gives the device's count for each note's site."""

import json
import sys
from pathlib import Path

import pytest
from running import _LACKS_FEATURE, VALIDATION, execute

from gpusonde.cli.main import main
from gpusonde.collector.loop import Collector

_FILE = Path("notes.json")


def with_notes(program, *options, status):
    """Returns the result, and the line, sentence and count of each note."""
    tests = str(Path(__file__).parent)
    env = {"PYTHONPATH": f"{tests}:{tests}/..", "VK_INSTANCE_LAYERS": VALIDATION}
    result = execute(sys.executable, __file__, "run", *options, "--", *program, env=env)
    if result.status == _LACKS_FEATURE:
        pytest.skip(result.stderr)
    assert result.status == status, result.stderr
    assert not result.validation_errors, result.stderr
    return result, sorted(map(tuple, json.loads(_FILE.read_text())))


def _account_and_save(collector, account=Collector.account):
    sites, counts = collector.context.sites.sites, collector.tally.over_limit
    notes = [(sites[n].line, sites[n].format, counts[n]) for n in counts if sites[n].kind.note_of]
    _FILE.write_text(json.dumps(notes))
    return account(collector)


if __name__ == "__main__":
    Collector.account = _account_and_save
    main()
