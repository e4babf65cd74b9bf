"""What the markers and the configuration file ask for."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from gpusonde.errors import Error
from gpusonde.events.checks import Checks, parse_checks
from gpusonde.events.site_kinds import CHECK_KINDS, SiteKind
from gpusonde.events.suppressions import Suppression
from gpusonde.pytest_plugin import NAME
from gpusonde.request.parsers import parse_replacement
from gpusonde.request.reading import suppressions_in
from gpusonde.request.table import OPTIONS

_SWITCHES = {"true": True, "false": False}


def _folder(config: pytest.Config) -> Path:
    """Files are named from here, since a test may change the working folder."""
    return config.inipath.parent if config.inipath else config.rootpath


def _lines(config: pytest.Config) -> Iterator[tuple[str, str]]:
    for line in config.getini("gpusonde_options"):
        name, _, value = line.partition("=")
        yield name.strip(), value.strip()


def capture_options(config: pytest.Config) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for name, value in _lines(config):
        if (option := OPTIONS.get(name)) is None:
            raise Error(f"{name!r} is not one of gpusonde_options: {', '.join(OPTIONS)}")
        if option.parse is None:
            if (switch := _SWITCHES.get(value.lower() or "true")) is None:
                raise Error(f"{name} in gpusonde_options is {value!r}; write true or false")
            options[name] = switch
        elif option.repeats:
            # Level 1 of the log is what shows that a test used its device.
            texts = options.setdefault(name, ["all"] if name == "log" else [])
            if name == "replace":
                texts.append(_replacement(value, _folder(config)))
            else:
                texts.append(_suppression_file(value, config) if name == "suppress" else value)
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


def _suppression_file(name: object, config: pytest.Config) -> str:
    """One file has one name, so that the tests agree on which of its entries matched."""
    if not isinstance(name, str | os.PathLike) or not name:
        raise Error(f"suppress takes the name of a file, and not {name!r}")
    # Path.expanduser raises for a user who does not exist.
    return os.path.normpath(_folder(config) / os.path.expanduser(name))  # noqa: PTH111


def suite_suppressions(config: pytest.Config) -> tuple[Suppression, ...]:
    names = [value for name, value in _lines(config) if name == "suppress"]
    return suppressions_in([_suppression_file(each, config) for each in names])


def marked_suppressions(item: pytest.Item) -> tuple[Suppression, ...]:
    names: list[object] = []
    for marker in item.iter_markers(NAME):
        own = marker.kwargs.get("suppress", ())
        names += own if isinstance(own, list | tuple) else [own]
    return suppressions_in([_suppression_file(each, item.config) for each in names])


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
    suppress: object = (),  # for `marked_suppressions`
) -> Checks:
    return replace(parse_checks(fail_on, max_memory), allow_incomplete=bool(allow_incomplete))
