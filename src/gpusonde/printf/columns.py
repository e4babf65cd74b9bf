"""Text for a column of values. Rows that the fast paths cannot get exactly right go one by one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpusonde.printf import cells
from gpusonde.printf.cells import DECIMAL, Array, Cells
from gpusonde.printf.general import format_float, format_integer, positive_sign
from gpusonde.printf.grammar import FLOAT_CONVERSIONS, Specifier
from gpusonde.printf.template import CHOICE, SHORTEST, TRUTH
from gpusonde.printf.types import PHRASE_SEPARATOR
from gpusonde.text import printable

_HEX = "0123456789abcdef"
_ALPHABETS = {"x": _HEX, "p": _HEX, "X": _HEX.upper(), "o": "01234567", "b": "01"}
_POWERS = np.array([float(10**power) for power in range(301)])
_INTEGER_POWERS = 10 ** np.arange(19, dtype=np.uint64)
_MAX_FAST_PRECISION = 14
# 24 bits of mantissa times 5^12 fit in a double's 53, so scaling a float that far is exact.
_MAX_EXACT_POWER = 12
# Below this many rows the fixed cost of the array calls outweighs their speed.
MIN_FAST_ROWS = 8


def format_column(specifier: Specifier, values: Array) -> Cells:
    with np.errstate(all="ignore"):
        if specifier.conversion == TRUTH:
            return cells.choose(["false", "true"], values.astype(np.intp))
        if specifier.conversion == CHOICE:
            # A shader may have written over the record.
            phrases = [*printable(specifier.source).split(PHRASE_SEPARATOR), "?"]
            return cells.choose(phrases, np.minimum(values, len(phrases) - 1).astype(np.intp))
        if specifier.conversion == "s":
            return _pad(specifier, [], _strings(values))
        if specifier.conversion == SHORTEST:
            return _shortest(specifier, values)
        if specifier.conversion in FLOAT_CONVERSIONS:
            return _floats(specifier, values)
        return _integers(specifier, _as_integers(specifier.conversion, values))


def _as_integers(conversion: str, values: Array) -> Array:
    # As in C, the specifier says how to read a full-sized integer. A smaller one would have been
    # promoted first, so it keeps its own sign.
    signed = conversion in "di" and (values.itemsize >= 4 or values.dtype.kind == "i")
    return values.view(f"{'i' if signed else 'u'}{values.itemsize}")


def _one_by_one(
    format_value: Callable[[Specifier, Any], str], specifier: Specifier, values: Array
) -> Cells:
    bits = values.view(f"u{values.itemsize}")
    if len(values) < MIN_FAST_ROWS:
        distinct, choice = bits, np.arange(len(values))
    else:
        distinct, choice = np.unique(bits, return_inverse=True)
    typed = distinct.view(values.dtype)
    each = typed if values.dtype.kind == "f" else typed.tolist()
    return cells.choose([format_value(specifier, value) for value in each], choice)


def _integers(specifier: Specifier, values: Array) -> Cells:
    conversion, flags = specifier.conversion, specifier.flags
    unusual = conversion == "c" or "#" in flags or specifier.precision is not None
    if unusual or len(values) < MIN_FAST_ROWS:
        return _one_by_one(format_integer, specifier, values)
    alphabet = _ALPHABETS.get(conversion, DECIMAL)
    lead = cells.literal("0x") if conversion == "p" else []
    if conversion in "di":
        lead = _sign(specifier, values < 0)
        values = np.abs(values).view(f"u{values.itemsize}")
    zero_filled = "0" in flags and "-" not in flags and specifier.width > 0 and not lead
    if zero_filled and int(values.max()) < len(alphabet) ** specifier.width:
        return cells.fixed_digits(values, specifier.width, alphabet)
    return _pad(specifier, lead, cells.whole_number(values, alphabet))


def _strings(values: Array) -> Cells:
    characters = values.view(np.uint8)
    if (((characters < ord(" ")) & (characters != 0)) | (characters > ord("~"))).any():
        distinct, choice = np.unique(values, return_inverse=True)
        texts = [printable(each.decode(errors="backslashreplace")) for each in distinct.tolist()]
        return cells.choose(texts, choice)
    return [column for column in cells.from_bytes(values) if column.any()]


def _shortest(specifier: Specifier, values: Array) -> Cells:
    texts = np.abs(values).astype("S24")
    is_whole = np.strings.endswith(texts, b".0")
    texts[is_whole] = np.strings.rstrip(np.strings.rstrip(texts[is_whole], b"0"), b".")
    body = [column for column in cells.from_bytes(texts) if column.any()]
    return _pad(specifier, _sign(specifier, np.signbit(values) & (values == values)), body)


def _floats(specifier: Specifier, values: Array) -> Cells:
    style = _FLOAT_STYLES.get(specifier.conversion.lower())
    precision = 6 if specifier.precision is None else specifier.precision
    unusual = "#" in specifier.flags or precision > _MAX_FAST_PRECISION
    if style is None or unusual or len(values) < MIN_FAST_ROWS:
        return _one_by_one(format_float, specifier, values)
    scaler = _Scaler(values)
    body = style(scaler, precision, "E" if specifier.conversion.isupper() else "e")
    fast = _pad(specifier, _sign(specifier, np.signbit(values)), body)
    if scaler.certain.all():
        return fast
    doubtful = np.flatnonzero(~scaler.certain)
    slow = _one_by_one(format_float, specifier, values[doubtful])
    merged = np.zeros((max(len(fast), len(slow)), len(values)), np.uint32)
    merged[: len(fast)] = cells.to_matrix(fast, len(values)).T * scaler.certain
    merged[: len(slow), doubtful] = slow
    return list(merged)


class _Scaler:
    """Rounds magnitudes to integers at a power of ten, and remembers where that is sure."""

    def __init__(self, values: Array) -> None:
        self.magnitudes = np.abs(values).astype(np.float64)
        self.certain = np.ones(len(values), bool)
        self._narrow = values.itemsize < 8

    def round(self, power: Array | int) -> Array:
        scaled = self.magnitudes * _POWERS[np.maximum(power, 0)]
        if np.min(power) < 0:
            scaled /= _POWERS[np.maximum(-power, 0)]
        rounded = np.rint(scaled)
        exact = self._narrow & (power >= 0) & (power <= _MAX_EXACT_POWER)
        self.certain &= scaled < 2.0**63
        if not np.all(exact):
            # The power and the product are each rounded once, which matters only near a tie.
            self.certain &= exact | (0.5 - np.abs(scaled - rounded) > scaled * 2.0**-51)
        if not self.certain.all():
            rounded[~self.certain] = 0
        integers: Array = rounded.astype(np.int64).view(np.uint64)
        return integers

    def significant(self, digits: int) -> tuple[Array, Array]:
        """The first `digits` digits as an integer, and the decimal exponent of the first."""
        ordinary = (self.magnitudes > 1e-280) & (self.magnitudes < 1e280)
        self.certain &= ordinary | (self.magnitudes == 0)
        logarithm = np.log10(np.where(ordinary, self.magnitudes, 1))
        exponent = np.floor(logarithm).astype(np.intp)
        if not self._narrow:
            # A double just below a power of ten can have that power as its logarithm.
            nearest = np.rint(logarithm)
            is_power = self.magnitudes == _POWERS[np.clip(nearest, 0, 22).astype(np.intp)]
            self.certain &= (np.abs(logarithm - nearest) > 1e-12) | is_power | ~ordinary
        mantissa = self.round(digits - 1 - exponent)
        carried = mantissa == 10**digits
        mantissa[carried] = 10 ** (digits - 1)
        return mantissa, exponent + carried


def _with_decimals(scaled: Array, decimals: int) -> Cells:
    if not decimals:
        return cells.whole_number(scaled)
    whole = scaled // 10**decimals
    fraction = cells.fixed_digits(scaled - whole * 10**decimals, decimals)
    point = cells.literal(".")
    if decimals % 4:
        # The fraction's first cell has room for the point.
        fraction[0] |= point.pop()
    return [*cells.whole_number(whole), *point, *fraction]


def _exponent(letter: str, exponent: Array) -> Cells:
    lowest = int(exponent.min())
    texts = [f"{letter}{each:+03d}" for each in range(lowest, int(exponent.max()) + 1)]
    return cells.choose(texts, exponent - lowest)


def _fixed(scaler: _Scaler, precision: int, _letter: str) -> Cells:
    return _with_decimals(scaler.round(precision), precision)


def _scientific(scaler: _Scaler, precision: int, letter: str) -> Cells:
    mantissa, exponent = scaler.significant(precision + 1)
    return _with_decimals(mantissa, precision) + _exponent(letter, exponent)


def _shorter(scaler: _Scaler, precision: int, letter: str) -> Cells:
    digits = max(precision, 1)
    mantissa, exponent = scaler.significant(digits)
    scientific = (exponent < -4) | (exponent >= digits)
    decimals = digits - 1 - np.where(scientific, 0, exponent)
    most = int(decimals.max())
    whole, fraction = np.divmod(mantissa, _INTEGER_POWERS[decimals])
    return [
        *cells.whole_number(whole),
        *cells.only(cells.literal("."), fraction != 0),
        *cells.fixed_digits(fraction * _INTEGER_POWERS[most - decimals], most, trim_zeros=True),
        *cells.only(_exponent(letter, exponent), scientific),
    ]


_FLOAT_STYLES = {"f": _fixed, "e": _scientific, "g": _shorter}


def _sign(specifier: Specifier, negative: Array) -> Cells:
    if positive := positive_sign(specifier):
        return cells.choose([positive, "-"], negative.view(np.uint8))
    return cells.only(cells.literal("-"), negative)


def _pad(specifier: Specifier, lead: Cells, body: Cells) -> Cells:
    if not specifier.width:
        return lead + body
    missing = np.maximum(specifier.width - cells.lengths(lead + body).astype(np.intp), 0)
    zeros = "0" in specifier.flags and "-" not in specifier.flags
    fills = [("0" if zeros else " ") * count for count in range(int(missing.max()) + 1)]
    fill = cells.choose(fills, missing)
    if "-" in specifier.flags:
        return lead + body + fill
    return lead + fill + body if zeros else fill + lead + body
