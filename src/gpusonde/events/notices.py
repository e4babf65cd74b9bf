"""What gpusonde itself has to tell the user: a code and its fields, from which text is made last.

The codes are the rows of `events/codes.py`. A runtime keeps those that only it can raise in its
own package.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from string import Formatter
from typing import Any

from gpusonde.text import counted, readable_size, size_option, some_of


class Weight(str, Enum):
    ADVICE = "advice"  # -q hides it
    PROBLEM = "problem"  # something could not be observed
    LOSS = "loss"  # something that was observed did not arrive
    FINDING = "finding"  # something is wrong in the program


class Missed(str, Enum):
    """What a run's record lacks. A notice whose code has any of these is a gap in coverage."""

    # Shader code ran unchecked, did not get to run, or its reports may not have arrived.
    SHADER_WORK = "shader_work"
    # Some allocations, together with their frees. What was seen is true.
    ALLOCATIONS = "allocations"
    # All that came after some moment, so memory that seems leaked may have been freed later.
    ENDING = "ending"
    # Any allocation or free, so a figure may be too high as well as too low.
    EVENTS = "events"


class _Sentences(Formatter):
    """Adds `{n:count noun}`, `{n:size}`, `{n:size_option}` and `{items:list}` to `str.format`."""

    def format_field(self, value: Any, format_spec: str) -> str:
        style, _, noun = format_spec.partition(" ")
        if style == "count":
            return counted(value, noun)
        if style == "size":
            return readable_size(value)
        if style == "size_option":
            return size_option(value)
        if style == "list":
            return some_of([str(each) for each in value])
        return format(value, format_spec)


def sentence_of(template: str, fields: Mapping[str, Any]) -> str:
    return _Sentences().vformat(template, (), fields)


@dataclass(frozen=True)
class Code:
    """One thing that gpusonde can say. Call it with the fields of its sentence for a `Notice`."""

    name: str
    weight: Weight = field(compare=False)
    # A template, or a function that takes all the fields as keywords.
    sentence: str | Callable[..., str] = field(compare=False, repr=False)
    misses: tuple[Missed, ...] = field(default=(), compare=False)
    # It holds for as long as its process lives, so each later capture repeats it.
    lasts: bool = field(default=False, compare=False)
    explains_silence: bool = field(default=False, compare=False)
    # It says why the run does not end, so it cannot wait for the end.
    is_urgent: bool = field(default=False, compare=False)
    only_for: tuple[str, ...] = field(default=(), compare=False)  # its notices' `checks`

    def __call__(self, **fields: object) -> "Notice":
        return Notice(self, {"checks": list(self.only_for), **fields} if self.only_for else fields)


@dataclass(frozen=True)
class Notice:
    """Fields are JSON values. These mean the same under every code:

    `process` and `shader` say where; `count` how many; `site` is a site's number; `checks` names
    the checks that a finding is of, or the only ones that a gap touches.
    """

    code: Code
    fields: Mapping[str, Any]

    @property
    def weight(self) -> Weight:
        return self.code.weight

    @property
    def text(self) -> str:
        sentence = self.code.sentence
        if isinstance(sentence, str):
            return sentence_of(sentence, self.fields)
        return sentence(**self.fields)

    @property
    def is_trouble(self) -> bool:
        """Whether the run's record is the worse for it."""
        return self.weight in (Weight.PROBLEM, Weight.LOSS)

    @property
    def process(self) -> int | None:
        return self.fields.get("process")

    @property
    def checks(self) -> list[str]:
        return list(self.fields.get("checks", ()))

    @property
    def key(self) -> tuple[str, str]:
        """Equal for notices that say the same thing."""
        return self.code.name, repr(self.fields)
