"""Records what a shader stores or loads: in a digest, and with --dump in a message too."""

from dataclasses import replace
from typing import NamedTuple

from gpusonde.events import operations
from gpusonde.events.bindings import PUSHED
from gpusonde.events.locators import Locator
from gpusonde.events.site_kinds import DIGEST, DUMP
from gpusonde.events.sites import Site
from gpusonde.events.targets import Target
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.sheet import Sheet
from gpusonde.passes.digest.accumulator import Accumulator
from gpusonde.passes.digest.elements import Run
from gpusonde.passes.shader import Shader
from gpusonde.printf.types import Scalar, ValueType
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, opcode_name
from gpusonde.spirv.ir.values import UInt

# One for each index of a place. Traces hold hashes that were made with these.
_INDEX_FACTORS = (1, 0x85EBCA6B, 0xC2B2AE35, 0x27D4EB2F, 0x165667B1)
_COMPONENT_FACTOR = 0x61C88647
_REPLACING_ATOMICS = (
    *(Op.AtomicStore, Op.AtomicExchange),
    *(Op.AtomicCompareExchange, Op.AtomicCompareExchangeWeak),
)


class Place(NamedTuple):
    text: str  # of the target
    name: str
    binding: tuple[int, int] | None
    # Innermost first. In a buffer it is an offset in bytes, and in an image it is x, y and so on.
    # An index in an array of descriptors comes last.
    indexes: list[UInt]
    is_texel: bool = False
    is_output: bool = False
    pushed_at: int | None = None  # for an address from the push constants, its offset there
    # That address's own offset in the buffer. A digest counts from it, as from a binding's start.
    base: UInt | None = None


def _operation(store: Instruction, place: Place) -> str:
    if place.is_output:
        return operations.OUTPUT
    if store.opcode in _REPLACING_ATOMICS:
        return operations.EXCHANGE
    # These two are recorded with an operand of 1 or -1.
    is_step = store.opcode in (Op.AtomicIIncrement, Op.AtomicIDecrement)
    _, is_atomic, name = opcode_name(Op.AtomicIAdd if is_step else store.opcode).partition("Atomic")
    return name if is_atomic else operations.STORE


class Recorder:
    def __init__(self, shader: Shader, emitter: Emitter, dumps: bool) -> None:
        self._shader = shader
        self._emitter = emitter
        self._dumps = dumps
        self._accumulators: dict[tuple[str, str], Accumulator] = {}

    @property
    def target_count(self) -> int:
        return len(self._accumulators)

    def add(self, at: Instruction, place: Place, run: Run, is_load: bool) -> None:
        indexes = [place.indexes[0] + run.offset, *place.indexes[1:]]
        site = replace(
            self._shader.site(DIGEST, at, "", ()),
            binding=place.binding,
            is_load=is_load,
            is_texel=place.is_texel,
            target=Target(place.text, place.name, run.element.name),
        )
        if place.pushed_at is not None:
            site = replace(site, locator=Locator((PUSHED, place.pushed_at)))
        if not is_load:
            first = indexes[0] if place.base is None else indexes[0] - place.base
            self._digest(site, [first, *indexes[1:]], run)
        if self._dumps:
            words = [word for bits in run.values for word in bits]
            types = (ValueType(Scalar.UINT32, len(indexes)), ValueType(Scalar.UINT32, len(words)))
            operation = operations.LOAD if is_load else _operation(at, place)
            site = replace(
                site, kind=DUMP, format=operations.dump_format(operation), arguments=types
            )
            self._emitter.record(site, [*indexes, *words])

    def _digest(self, site: Site, indexes: list[UInt], run: Run) -> None:
        assert site.target
        if site.target.key not in self._accumulators:
            sheet = self._emitter.helper(Sheet)
            self._accumulators[site.target.key] = Accumulator(self._emitter, site.target.element)
            sheet.add_target(site, self._accumulators[site.target.key])
        first = indexes[0]
        for index, factor in zip(indexes[1:], _INDEX_FACTORS[1:], strict=False):
            first += index * factor
        step = _COMPONENT_FACTOR if site.is_texel else run.element.size
        for number, bits in enumerate(run.values):
            self._accumulators[site.target.key].add(first + number * step % (1 << 32), bits)
