"""Finds the launches that only convert floats to another type, or only copy them."""

from enum import Enum, auto

import numpy as np

from gpusonde.analysis.comparison.float_types.formats import NOT_A_FLOAT, epsilon, fraction_bits
from gpusonde.analysis.comparison.side import TARGET_BITS, Side
from gpusonde.errors import Error
from gpusonde.printf.cells import Array
from gpusonde.spirv.ir.module import Module, malformed_as_error
from gpusonde.spirv.ir.spec import Op

# How many digests before a cast its input is looked for.
_REACH = 32
# What may yield a float in a shader that computes nothing.
_MOVES = {
    Op.Bitcast,
    Op.CompositeConstruct,
    Op.CompositeExtract,
    Op.CompositeInsert,
    Op.CopyObject,
    Op.FConvert,
    Op.Function,
    Op.FunctionCall,
    Op.FunctionParameter,
    Op.Load,
    Op.Phi,
    Op.Select,
    Op.Undef,
    Op.VectorExtractDynamic,
    Op.VectorShuffle,
}
_FLOAT_COMPARISONS = range(Op.FOrdEqual, Op.FUnordGreaterThanEqual + 1)


class _Work(Enum):
    CAST = auto()
    COPY = auto()
    OTHER = auto()


def find_casts_and_copies(side: Side) -> tuple[Array, Array]:
    """Marks the launches of each kind. The host's data has no digest, so code counts too."""
    kernels = side.reader.journal.kernels.values()
    shaders = {each.shaders[0] for each in kernels if len(each.shaders) == 1}
    works: dict[tuple[str, ...], _Work] = {(each,): _work_of(side, each) for each in shaders}

    def does(work: _Work) -> Array:
        numbers = [each.number for each in kernels if works.get(each.shaders) == work]
        return np.isin(side.launches.rows["kernel"], numbers)

    stores_floats = np.zeros(len(side.launches), bool)
    stores_floats[side.digest_keys[fraction_bits(side) != NOT_A_FLOAT] >> TARGET_BITS] = True
    return does(_Work.CAST) | _repeats_earlier_values(side), does(_Work.COPY) & stores_floats


def _repeats_earlier_values(side: Side) -> Array:
    """Marks launches whose one digest has the figures of an earlier one of another float type."""
    digests, bits, places = side.digests, fraction_bits(side), side.digest_keys >> TARGET_BITS
    is_alone = np.bincount(places)[places] == 1
    # Any two buffers that are filled with zeros have the same figures.
    is_varied = digests["least"] < digests["greatest"]
    candidates = np.flatnonzero(is_alone & is_varied & (bits != NOT_A_FLOAT))
    marks = np.zeros(len(side.launches), bool)
    counts = digests["count"]
    for back in range(1, _REACH + 1):
        rows = candidates[candidates >= back]
        is_other_float = (bits[rows - back] != NOT_A_FLOAT) & (bits[rows - back] != bits[rows])
        rows = rows[is_other_float & (counts[rows - back] == counts[rows])]
        own, source = digests[rows], digests[rows - back]
        step = epsilon(np.minimum(bits[rows], bits[rows - back]))
        is_rounded = np.abs(own["mean"] - source["mean"]) <= step * own["rms"]
        for name in ("least", "greatest", "rms"):
            is_rounded &= np.abs(own[name] - source[name]) <= step * np.abs(own[name])
        marks[places[rows[is_rounded]]] = True
    return marks


def _work_of(side: Side, shader: str) -> _Work:
    """OTHER, too, if the trace lacks the shader's code."""
    try:
        with malformed_as_error():
            module = Module(side.reader.module(shader))
            floats = _float_types(module)
            loads_floats = any(each.result_type in floats for each in module.all(Op.Load))
            if not loads_floats or _computes_with(module, floats):
                return _Work.OTHER
            return _Work.CAST if module.all(Op.FConvert) else _Work.COPY
    except Error:
        return _Work.OTHER


def _float_types(module: Module) -> set[int]:
    floats = {each.result for each in module.all(Op.TypeFloat)}
    for opcode in (Op.TypeVector, Op.TypeMatrix, Op.TypeCooperativeMatrixKHR):
        floats |= {each.result for each in module.all(opcode) if each.inputs[0] in floats}
    return floats


def _computes_with(module: Module, floats: set[int]) -> bool:
    code = module.instructions[module.all(Op.Function)[0].index :]
    return any(
        each.opcode in _FLOAT_COMPARISONS
        or (each.opcode not in _MOVES and each.operands and each.result_type in floats)
        for each in code
    )
