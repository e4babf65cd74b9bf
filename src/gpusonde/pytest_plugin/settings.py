"""What the markers and the configuration file ask for."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from gpusonde.errors import Error
from gpusonde.events.checks import Checks, parse_checks
from gpusonde.events.site_kinds import CHECK_KINDS, SiteKind
from gpusonde.pytest_plugin import NAME
from gpusonde.request.parsers import parse_replacement
from gpusonde.request.table import OPTIONS

_SWITCHES = {"true": True, "false": False}


def capture_options(lines: Iterable[str], folder: Path) -> dict[str, Any]:
    """Files are named from `folder`, since a test may change the working one."""
    options: dict[str, Any] = {}
    for line in lines:
        name, _, value = (each.strip() for each in line.partition("="))
        if (option := OPTIONS.get(name)) is None:
            raise Error(f"{name!r} is not one of gpusonde_options: {', '.join(OPTIONS)}")
        if option.parse is None:
            if (switch := _SWITCHES.get(value.lower() or "true")) is None:
                raise Error(f"{name} in gpusonde_options is {value!r}; write true or false")
            options[name] = switch
        elif option.repeats:
            # Level 1 of the log is what shows that a test used its device.
            texts = options.setdefault(name, ["all"] if name == "log" else [])
            texts.append(_replacement(value, folder) if name == "replace" else value)
        elif name in options:
            raise Error(f"{name} is in gpusonde_options twice; {option.advice_if_repeated}")
        else:
            options[name] = value
    return options


def with_traps(options: dict[str, Any], traps: Iterable[SiteKind]) -> dict[str, Any]:
    """Returns the options with these turned on too."""
    names = [*options.get("check", ()), *(trap.name for trap in traps)]
    return options | {"check": list(dict.fromkeys(names))}


def option_line(trap: SiteKind) -> str:
    """The line of gpusonde_options that turns it on."""
    return f"check={trap.name}" if trap.name in CHECK_KINDS else f"trap_{trap.name}"


def _replacement(text: str, folder: Path) -> str:
    try:
        name, file = parse_replacement(text, folder)
    except ValueError as error:
        raise Error(f"replace in gpusonde_options: {error}") from error
    return f"{name}={file if file.startswith('~') else folder / file}"


def marked_checks(item: pytest.Item) -> Checks:
    return _combined(item.iter_markers(NAME))


def own_checks(item: pytest.Item) -> Checks:
    """Those written on the test itself: not on its class or its module, nor added by a hook."""
    on_function = getattr(getattr(item, "function", None), "pytestmark", ())
    on_parameters = getattr(getattr(item, "callspec", None), "marks", ())
    return _combined(each for each in (*on_function, *on_parameters) if each.name == NAME)


def _combined(markers: Iterable[pytest.Mark]) -> Checks:
    """Findings add up over a test's markers. The nearest limit holds."""
    try:
        marked = [_checks(*each.args, **each.kwargs) for each in markers]
    except ValueError as error:
        raise Error(f"the marker is wrong: {error}") from error
    except TypeError as error:
        raise Error('write the marker like gpusonde(fail_on="leak", max_memory="8M")') from error
    limits = [each.max_memory for each in marked if each.max_memory is not None]
    return Checks(
        frozenset().union(*(each.fail_on for each in marked)),
        limits[0] if limits else None,
        any(each.allow_incomplete for each in marked),
    )


def _checks(
    *,
    fail_on: str | Sequence[str] = (),
    max_memory: str | int | None = None,
    allow_incomplete: bool = False,
) -> Checks:
    return replace(parse_checks(fail_on, max_memory), allow_incomplete=bool(allow_incomplete))
