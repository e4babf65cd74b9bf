"""What a run's notices say of its --replace options."""

from collections.abc import Iterable

from gpusonde.events import codes
from gpusonde.events.notices import Notice
from gpusonde.runtimes.vulkan.codes import PROBLEMS
from gpusonde.wire.control import Problem

_FAILURES = {
    codes.REPLACEMENT_REFUSED,
    codes.REPLACEMENT_OUTDONE,
    codes.REPLACEMENT_UNUSED,
    codes.REPLACEMENT_TOO_LATE,
    codes.REPLACEMENT_UNMATCHED,
    PROBLEMS[Problem.REPLACEMENT_FAILED],
    # Whatever such a process made afterwards was not replaced.
    codes.PROCESS_DISCONNECTED,
    codes.PROCESS_UNOBSERVED,
}


def replaced(notices: Iterable[Notice]) -> list[Notice]:
    """One for each shader that was replaced, though several processes may have had it."""
    return list({e.text: e for e in notices if e.code == codes.SHADER_REPLACED}.values())


def failed_replacements(notices: Iterable[Notice]) -> list[Notice]:
    """Of a run that had --replace, those which say that a replacement may not have run."""
    return [each for each in notices if each.code in _FAILURES]
