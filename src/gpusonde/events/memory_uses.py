"""How a shader accesses buffers and images, as both its added code and the collector see it."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import accumulate

from gpusonde.events.sites import Site
from gpusonde.spirv.analysis.accesses import Mode
from gpusonde.wire.device_memory import FOOTPRINT_PAGE

# What the check of races cannot stamp.
WHOLE_VALUES = "races on tensors, matrices of a workgroup and multisampled images"
_WORD_BITS = 32


class Medium(Enum):
    STORAGE_BUFFER = auto()
    UNIFORM_BUFFER = auto()
    ADDRESS = auto()
    STORAGE_TEXELS = auto()  # of an image or a texel buffer
    SAMPLED_TEXELS = auto()

    @property
    def has_texels(self) -> bool:
        return self in (Medium.STORAGE_TEXELS, Medium.SAMPLED_TEXELS)


@dataclass(frozen=True, eq=False)
class Pattern:
    """The accesses of one line that differ only in where they begin.

    Each begins at `remainder` past a multiple of `stride`, and that multiple is its bit in a
    footprint. All is in bytes, or in texels.
    """

    site: Site  # of the first of them
    stride: int  # 0 if they all begin at `remainder`
    remainder: int
    spans: tuple[tuple[int, int], ...]  # what one touches, from its beginning; empty if not known
    entries: frozenset[int]  # the functions of the entry points that may come to it
    is_sure: bool = True  # that it touches anything, once it has been come to

    @property
    def words_per_page(self) -> int:
        return -(-FOOTPRINT_PAGE // (self.stride * _WORD_BITS)) if self.stride else 0


@dataclass(frozen=True, eq=False)
class MemoryUse:
    """All that a shader does in one way to one binding, or through device addresses.

    Its footprint has a bitmap for each pattern in turn, each one word longer than its pages need.
    """

    binding: tuple[int, int] | None
    medium: Medium
    mode: Mode
    is_list: bool  # an access chooses its window
    patterns: tuple[Pattern, ...]
    cell: int  # as wide as its narrowest store, so that neighbouring bytes do not race
    also_reads: bool = False  # it writes, by an atomic that reads first

    @cached_property
    def page_words_before(self) -> list[int]:
        return list(accumulate((each.words_per_page for each in self.patterns), initial=0))

    def bitmap_start(self, pattern: int, pages: int) -> int:
        return pages * self.page_words_before[pattern] + pattern

    def footprint_words(self, pages: int) -> int:
        return self.bitmap_start(len(self.patterns), pages)

    @cached_property
    def entries(self) -> frozenset[int]:
        return frozenset().union(*(each.entries for each in self.patterns))

    @cached_property
    def can_be_exact(self) -> bool:
        return any(each.spans for each in self.patterns)


@dataclass(eq=False)
class ShaderMemory:
    module_key: int  # as in its record of descriptors
    uses: tuple[MemoryUse, ...]
    has_footprints: bool = False
    has_stamps: bool = False
    has_barriers: bool = False
    has_interlock: bool = False  # which orders fragments, also those of different draws

    def least_cell(self, use: MemoryUse) -> int:
        """The narrowest cell that the use can get, since any of the bindings may overlap."""
        alike = (each for each in self.uses if each.medium.has_texels == use.medium.has_texels)
        return min(each.cell for each in alike)

    @property
    def key(self) -> int:
        """That of its record. It is never 0, and never that of the module's descriptors."""
        return self.module_key ^ 1 or 2
