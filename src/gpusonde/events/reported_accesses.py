"""Reads from a trap's record what its site's `Locator` describes."""

from typing import NamedTuple

import numpy as np

from gpusonde.events.firings import Firing
from gpusonde.events.locators import Locator, Sum
from gpusonde.events.messages import Messages
from gpusonde.events.site_kinds import NAN
from gpusonde.events.sites import Site
from gpusonde.printf.render import read_values


class ReportedAccess(NamedTuple):
    """One report. All but the first three are None if they do not apply, or are not known."""

    number: int  # of the site
    site: Site
    firing: Firing
    binding: tuple[int, int] | None
    element: int | None
    byte: int | None  # from the start of the bound range, or without a binding the address


def reported_access(message: Messages, has_values: bool) -> ReportedAccess:
    """Takes a batch of one message."""
    number = int(message.site[0])
    site = message.sites[number]
    locator, values = site.locator or Locator(site.binding), message if has_values else None
    byte = _evaluated(locator.byte, values)
    if byte is not None and locator.components:
        byte = byte + locator.components[_bad_component(message, locator)] if has_values else None
    element = _evaluated(locator.element, values)
    return ReportedAccess(number, site, message.firing(0), locator.binding, element, byte)


def _evaluated(formula: Sum | None, message: Messages | None) -> int | None:
    if formula is None:
        return None
    total = formula.constant
    for term in formula.terms:
        if message is None:
            return None
        value = read_values(term.scalar, message.words, message.starts, term.word)
        total += int(value[0]) * term.stride
    return total


def _bad_component(message: Messages, locator: Locator) -> int:
    """The first that is of the site's kind."""
    site = message.sites[message.site[0]]
    test = np.isnan if site.kind == NAN else np.isinf
    marks = np.concatenate([test(each[0]) for each in message.arguments(site, slice(None))])
    return int(marks[-len(locator.components) :].argmax())
