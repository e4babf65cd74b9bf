"""Everything about a print that is the same each time stays on the host, in a site."""

import hashlib
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import PurePosixPath

from gpusonde.errors import Error
from gpusonde.events.locators import Locator
from gpusonde.events.site_kinds import TENSOR, SiteKind
from gpusonde.events.targets import Target
from gpusonde.printf.template import Template
from gpusonde.printf.types import ValueType
from gpusonde.text import one_line
from gpusonde.wire.ring import MAX_SITES


def shader_id(code: bytes) -> str:
    """A short name that is the same in every run."""
    return hashlib.sha256(code).hexdigest()[:8]


@dataclass(frozen=True)
class Site:
    kind: SiteKind
    shader: str  # see shader_id
    instruction: int  # its ordinal in the shader as the program supplied it
    format: str
    arguments: tuple[ValueType, ...]
    file: str = ""
    line: int = 0
    shader_name: str = ""
    source: str = ""  # the text of its line, for a site that is not a plain printf
    binding: tuple[int, int] | None = None  # the set and the binding that it loads or stores
    is_load: bool = False  # a trap's value came in, and was not made here
    is_shared: bool = False  # it takes other invocations' operands, so it may only pass theirs on
    is_relayed: bool = False  # a store whose NaN may be one that another invocation has reported
    is_texel: bool = False  # it reads or writes an image
    missed_check: str = ""  # for a site that counts a gap
    target: Target | None = None  # for a digest, a dump or a sum of rounding errors
    # Where a trap's value came from: buffer, uniform, image, input, payload or shared.
    memory: str = ""
    locator: Locator | None = None  # for a trap that accesses a buffer or an image

    @cached_property
    def template(self) -> Template:
        return self.kind.parse_format(self.format, self.arguments)

    @cached_property
    def words(self) -> int:
        extra = self.locator.extra_words if self.locator else 0
        return sum(argument.words for argument in self.arguments) + extra

    @cached_property
    def location(self) -> str:
        """`blur.comp:14`; with no line, the shader and the instruction: `shader-5e1f09ab#57`."""
        shader = self.shader_name or f"shader-{self.shader}"
        if not self.line and self.kind.is_between_commands and not self.shader:
            return one_line(shader)
        if not self.line:
            return one_line(f"{shader}#{self.instruction}")
        base_name = self.file.replace("\\", "/").rpartition("/")[2]
        return one_line(f"{base_name or shader}:{self.line}")

    @property
    def file_name(self) -> str:
        """Its file, or else what stands for that in its location."""
        return self.file or self.shader_name or f"shader-{self.shader}"

    @property
    def watch_name(self) -> str:
        """What --watch takes for it."""
        return self.location if self.line else self.exact_name

    @property
    def lacks_source(self) -> bool:
        return self.kind.is_in_shader and bool(self.shader) and not self.source

    @property
    def binding_text(self) -> str:
        return "set {}, binding {}".format(*self.binding) if self.binding else ""

    @property
    def warning(self) -> str:
        """Empty if the format is sound and suits its arguments."""
        if self.kind.is_trap or not self.template.problems:
            return ""
        return f"{self.location}: warning: {'; '.join(self.template.problems)}"

    @property
    def exact_name(self) -> str:
        if self.kind == TENSOR:
            # A tensor whose shape is dynamic is a site for each shape.
            return f"{self.location}:{self.format.partition('=')[0]}"
        return f"shader-{self.shader}#{self.instruction}"

    def is_named(self, name: str) -> bool:
        """By its location; or by its shader or the end of its path, with or without a line."""
        if self.target:
            return False
        if name in (self.location, self.exact_name):
            return True
        place = name.removesuffix(f":{self.line}")
        shaders = (self.shader, f"shader-{self.shader}", self.shader_name)
        return bool(place) and (place in shaders or path_ends_with(self.file, place))


def shader_id_in(place: str) -> str:
    """The id in a name such as `shader-d0fba8ed#770` or `shader-d0fba8ed.glsl:239`."""
    return place.partition("#")[0].partition(".glsl")[0].removeprefix("shader-")


def path_ends_with(path: str, end: str) -> bool:
    whole, part = (PurePosixPath(each.replace("\\", "/")).parts for each in (path, end))
    return bool(part) and whole[-len(part) :] == part


class SiteTable:
    """Numbers the sites of a run. A site that is seen again gets the same number."""

    def __init__(self) -> None:
        # Only ever appended to, so another thread may read it.
        self.sites: list[Site] = []
        self._numbers: dict[Site, int] = {}
        self._lock = threading.Lock()

    def add(self, sites: Sequence[Site]) -> list[int]:
        """Returns their numbers. Those that are new get consecutive ones."""
        keys = [replace(each, shader_name="") if each.shader_name else each for each in sites]
        with self._lock:
            new = {key: e for key, e in zip(keys, sites, strict=True) if key not in self._numbers}
            if len(self.sites) + len(new) > MAX_SITES:
                raise Error(f"the run is over the limit of {MAX_SITES:,} print sites")
            self._numbers.update(zip(new, count(len(self.sites))))
            self.sites += new.values()
            return [self._numbers[key] for key in keys]

    def number(self, site: Site) -> int:
        return self.add([site])[0]
