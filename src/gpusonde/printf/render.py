"""Text for many messages that share one template."""

import numpy as np

from gpusonde.printf import cells
from gpusonde.printf.cells import Array, Cells
from gpusonde.printf.columns import format_column
from gpusonde.printf.template import Field, Template
from gpusonde.printf.types import Scalar


def read_values(scalar: Scalar, words: Array, starts: Array, word: int) -> Array:
    """One component of every message, in its own type. `starts` says where their values begin."""
    if scalar is Scalar.STRING:
        texts: Array = words.take(starts[:, None] + np.arange(word, word + scalar.words))
        return texts.view(f"S{4 * scalar.words}")[:, 0]
    low = words[word:].take(starts)
    if scalar.words == 2:
        bits: Array = words[word + 1 :].take(starts).astype(np.uint64) << np.uint64(32) | low
        return bits if scalar is Scalar.POINTER else bits.view(scalar.value)
    with np.errstate(all="ignore"):
        return (low.view(np.float32) if scalar.is_float else low).astype(scalar.value, copy=False)


def render(template: Template, words: Array, starts: Array, end: str = "") -> Cells:
    pieces = list(template.pieces)
    if pieces and isinstance(pieces[-1], str):
        pieces[-1] += end
    else:
        pieces.append(end)
    return [
        column
        for piece in pieces
        for column in (
            cells.literal(piece) if isinstance(piece, str) else _field(piece, words, starts)
        )
    ]


def _field(field: Field, words: Array, starts: Array) -> Cells:
    if field.word is None:
        values = read_values(field.scalar, np.zeros(2, np.uint32), np.zeros(1, np.intp), 0)
    else:
        values = read_values(field.scalar, words, starts, field.word)
    return format_column(field.specifier, values)


def widest(template: Template) -> int:
    """An estimate of a row's bytes, to keep the working memory of a batch small."""
    return sum(
        len(piece)
        if isinstance(piece, str)
        else 16 + piece.specifier.width + (piece.specifier.precision or 0)
        for piece in template.pieces
    )
