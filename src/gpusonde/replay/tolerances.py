"""How far two devices' results may lie apart."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from gpusonde.analysis.comparison.tolerance import Tolerance
from gpusonde.cases.contents import Contents
from gpusonde.replay.comparing import Admits, Values
from gpusonde.spirv.analysis.accesses import BUFFERS, Accesses
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.analysis.slices import Slices
from gpusonde.spirv.analysis.uses import Uses
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Decoration, Glsl, Op, OpClass

# By the bits of a float. Vulkan lets a 32-bit sine be off by 2^-11, and sums round in any order.
_SHARES = {16: 2e-2, 32: 1e-3, 64: 1e-9}
# Devices weigh texels with 8 bits or fewer.
_FILTERED_SHARE = 1e-2
# Two steps of a float of 10 bits.
_SMALL_FLOAT_SHARE = 2**-4
_TYPICAL_PERCENTILE, _TYPICAL_SAMPLES = 90, 1 << 16
_MOST_ROUNDED_SHARE = 0.25
_ORDERED_ATOMICS = (Op.AtomicStore, Op.AtomicExchange, Op.AtomicCompareExchange)
_PACKED_INTEGERS: dict[int, type[np.generic]] = {
    Glsl.PackUnorm4x8: np.uint8,
    Glsl.PackSnorm4x8: np.int8,
    Glsl.PackUnorm2x16: np.uint16,
    Glsl.PackSnorm2x16: np.int16,
}


def given(tolerance: Tolerance) -> Admits | None:
    """Normalised texels count as the floats that they stand for. Other integers must be equal."""

    def admits(values: Values) -> np.ndarray:
        if values.recorded.dtype.kind == "f":
            return tolerance.admits_values(values.recorded, values.replayed)
        if (scale := _steps(values)) is None:
            return np.zeros(values.recorded.shape, bool)
        return tolerance.admits_values(values.recorded / scale, values.replayed / scale)

    return admits if tolerance else None


def _steps(values: Values) -> np.ndarray | None:
    """For each component of a normalised format, the integer that stands for 1."""
    own = values.format
    if own is None or not own.is_normalised:
        return None
    if own.block != (1, 1, 1) or len(own.components) != values.recorded.shape[-1]:
        return None
    return np.array([(1 << bits - (own.numeric == "SNORM")) - 1 for _, bits in own.components])


class FittingTolerance:
    """One that suits the narrowest floats that a shader computes with, and each output's type."""

    def __init__(self, contents: Contents) -> None:
        self._module = contents.interface.module
        self._code = contents.interface.code
        self._samplers = contents.manifest.samplers

    def __call__(self, values: Values) -> np.ndarray:
        if values.recorded.dtype.kind == "f":
            return self._admits_floats(values, flushes=True)
        if (steps := _steps(values)) is not None:
            return _are_within(values, np.maximum(1, np.ceil(steps * self._share)))
        # A bfloat16 is the top of a float, which may have been rounded the other way.
        is_bfloat = values.recorded.itemsize == 2 and (
            self._stores_casts or self._stores(Op.FConvert)
        )
        is_rounded = is_bfloat or (
            self._stores(Op.ConvertFToS, Op.ConvertFToU) and _are_few_off_by_one(values)
        )
        admitted = _are_within(values, int(is_rounded))
        if values.recorded.itemsize == 4:
            admitted |= self._admits_words(values)
        return admitted

    @cached_property
    def depends_on_order(self) -> bool:
        """Whether its results may depend on which invocation reaches an atomic first."""
        users = Uses.of(self._module).users
        return any(
            e.opcode in _ORDERED_ATOMICS or (self._module.has_result(e) and users(e.result))
            for e in self._code
            if e.opcode in OpClass.Atomic
        )

    @cached_property
    def _share(self) -> float:
        computed = (*OpClass.Arithmetic, Op.ExtInst, Op.FConvert)
        bits = min(
            (self._float_bits(e.result_type) for e in self._code if e.opcode in computed),
            default=64,
        )
        is_relaxed = Decorations.of(self._module).targets(Decoration.RelaxedPrecision)
        if (
            is_relaxed
            or self._stores(Op.QuantizeToF16)
            or Glsl.PackHalf2x16 in self._stored_functions
        ):
            bits = 16
        is_filtered = any(
            "linear" in (e.mag_filter, e.min_filter, e.mipmap_mode) for e in self._samplers
        )
        return max(_SHARES[max(bits, 16)], _FILTERED_SHARE if is_filtered else 0)

    def _float_bits(self, type_id: int) -> int:
        """64 for a type that has no floats."""
        declared = self._module.types[type_id]
        if declared.opcode in (Op.TypeVector, Op.TypeMatrix, Op.TypeCooperativeMatrixKHR):
            return self._float_bits(declared.inputs[0])
        return declared.width if declared.opcode == Op.TypeFloat else 64

    def _admits_floats(self, values: Values, flushes: bool) -> np.ndarray:
        """A sum that cancels is off by a share of its terms, for which typical results stand in."""
        kind = values.recorded.dtype
        share = max(self._share, _SHARES[8 * kind.itemsize])
        if values.format and values.format.has_small_floats:
            share = _SMALL_FLOAT_SHARE
        typical = _typical_size(values)
        least = float(np.finfo(kind).smallest_normal) if flushes else 0
        return Tolerance(share, max(share * typical, least)).admits_values(
            values.recorded, values.replayed
        )

    def _admits_words(self, values: Values) -> np.ndarray:
        """A shader may keep floats in a buffer of integers."""
        admitted = np.zeros(values.recorded.shape, bool)
        if Glsl.PackHalf2x16 in self._stored_functions or np.dtype(np.float16) in values.mixed:
            admitted |= _in_parts(values, np.float16, lambda own: self._admits_floats(own, False))
        if self._stores_casts or np.dtype(np.float32) in values.mixed:
            # Small integers are subnormal as floats.
            is_normal = (
                np.abs(values.recorded.view(np.float32)) >= np.finfo(np.float32).smallest_normal
            )
            admitted |= is_normal & _in_parts(
                values, np.float32, lambda own: self._admits_floats(own, False)
            )
        for function in self._stored_functions & _PACKED_INTEGERS.keys():
            admitted |= _in_parts(
                values, _PACKED_INTEGERS[function], lambda own: _are_within(own, 1)
            )
        return admitted

    @cached_property
    def _stores_casts(self) -> bool:
        return any(self._is_cast_of_floats(each) for each in self._stored)

    def _is_cast_of_floats(self, instruction: Instruction) -> bool:
        is_cast = instruction.opcode == Op.Bitcast
        return is_cast and self._float_bits(self._module.type_of(instruction.inputs[0])) < 64

    @cached_property
    def _stored(self) -> set[Instruction]:
        """All that may flow into a value that is stored to a buffer or an image."""
        module = self._module
        stores = [
            e.instruction
            for e in Accesses.of(module).all
            if e.mode.writes and e.path.storage in BUFFERS
        ]
        values = [each.operands[1 if each.opcode == Op.Store else -1] for each in stores]
        values += [each.texel for each in module.all(Op.ImageWrite)]
        lasts = [module.values[each] for each in values if each in module.values]
        return set(lasts).union(*map(Slices.of(module).sources, lasts))

    def _stores(self, *opcodes: int) -> bool:
        return any(each.opcode in opcodes for each in self._stored)

    @cached_property
    def _stored_functions(self) -> set[int]:
        extended = (each for each in self._stored if each.opcode == Op.ExtInst)
        return {each.extended_opcode for each in extended if self._module.is_glsl(each)}


def _typical_size(values: Values) -> float:
    """Neither one large value in many places, as a mask's -1e9, nor a few large ones may set it."""
    stored = values.recorded[_are_stored(values) & np.isfinite(values.recorded)]
    stored = stored[stored != 0]
    if len(stored) > _TYPICAL_SAMPLES:
        stored = np.random.default_rng(0).choice(stored, _TYPICAL_SAMPLES)
    sizes = np.abs(stored).astype(np.float64)
    sizes = sizes[sizes < float(np.finfo(stored.dtype).max) ** 0.75]
    if not len(sizes):
        return 0
    return min(
        float(np.percentile(each, _TYPICAL_PERCENTILE, method="lower"))
        for each in (sizes, np.unique(sizes))
    )


def _are_stored(values: Values) -> np.ndarray:
    is_stored: np.ndarray = (values.recorded != values.before) | (values.replayed != values.before)
    return is_stored


def _are_few_off_by_one(values: Values) -> bool:
    """Only a float at an integer's edge converts another way. A flag that flips is no rounding."""
    count = np.count_nonzero(_are_within(values, 1) & (values.recorded != values.replayed))
    return bool(count <= max(1, _MOST_ROUNDED_SHARE * np.count_nonzero(_are_stored(values))))


def _are_within(values: Values, steps: int | np.ndarray) -> np.ndarray:
    low, high = (
        np.minimum(values.recorded, values.replayed),
        np.maximum(values.recorded, values.replayed),
    )
    # Unsigned, so that the difference of signed integers cannot overflow.
    is_near: np.ndarray = (high - low).view(f"u{low.itemsize}") <= steps
    return is_near


def _in_parts(
    values: Values, part: type[np.generic], admits: Callable[[Values], np.ndarray]
) -> np.ndarray:
    def split(words: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(words)[..., None].view(part)

    with np.errstate(invalid="ignore"):
        admitted = admits(
            Values(split(values.before), split(values.recorded), split(values.replayed))
        )
    return np.asarray(admitted.all(axis=-1))
