"""The gpusonde command, for a driver that has no tensor addressing.

Each shader is instrumented as ever, and only then loses its tensor instructions. So all that
gpusonde added still runs. In place of a load or a store, the shader's `carried_out()` is called.
A decode function is called once, with the results of `block_address()` and `block_coordinates()`.
A matrix of workgroup scope gets subgroup scope, and 64-bit indexing is turned off. With LARGE_PAGES
set, a buffer of so many pages counts as one of 4 GiB.
"""

import os
import re
import subprocess
from dataclasses import replace
from itertools import count

from gpusonde.__main__ import main
from gpusonde.passes import instrument
from gpusonde.passes.device import buffer_lengths

_NEW_IDS = (f"%new{number}" for number in count())
_DECLARATIONS = (
    r"OpCapability \w*(TensorAddressing|BlockLoads)NV|.*Shader64BitIndexingEXT"
    r'|OpExtension "\w+(tensor_addressing|64bit_indexing)"'
)
_ACCESS = r"(?:(%\w+) = )?OpCooperativeMatrix(?:Load|Store)TensorNV (.*)"


def tool(*command, given):
    return subprocess.run([*command, "-"], input=given, stdout=subprocess.PIPE, check=True).stdout


def call(text, function, *arguments):
    """Returns the result, and the instruction."""
    result_type = re.search(rf"{function} = OpFunction (\S+)", text)[1]
    result = next(_NEW_IDS)
    return result, f"{result} = OpFunctionCall {result_type} {function} {' '.join(arguments)}"


def stand_in(text, result, operands):
    lines = [call(text, "%carried_out_")[1]]
    if "DecodeFunc" in " ".join(operands):
        address, first = call(text, "%block_address_")
        coordinates, second = call(text, "%block_coordinates_")
        value, third = call(text, operands[-1], address, coordinates, coordinates)
        lines += [first, second, third, f"{result} = OpCompositeConstruct {operands[0]} {value}"]
    elif result:
        lines.append(f"{result} = OpCopyObject {operands[0]} {operands[2]}")
    return "\n".join(lines)


def in_subgroup(opening):
    scope = next(_NEW_IDS)
    return f"{scope} = OpConstant %uint 3\n{opening} {scope}"


def without_tensors(code):
    tool("spirv-val", "--target-env", "vulkan1.3", given=code)
    text = re.sub(_DECLARATIONS, "", tool("spirv-dis", given=code).decode())
    text = re.sub(r"OpTypeTensor(Layout|View)NV.*", "OpTypeStruct %uint", text)
    text = re.sub(r"= Op(?:Create)?Tensor(?:Layout|View)\w*NV (\S+).*", r"= OpUndef \1", text)
    text = re.sub(
        r"(.*OpTypeCooperativeMatrixKHR \S+) %uint_2\b", lambda found: in_subgroup(found[1]), text
    )
    text = re.sub(_ACCESS, lambda found: stand_in(text, found[1], found[2].split()), text)
    return tool("spirv-as", "--target-env", "vulkan1.3", "-o", "-", given=text.encode())


def instrument_for_ring(*arguments, real=instrument.instrument_for_ring):
    made = real(*arguments)
    return replace(made, code=without_tensors(made.code))


if __name__ == "__main__":
    instrument.instrument_for_ring = instrument_for_ring
    if pages := os.environ.get("LARGE_PAGES"):
        buffer_lengths.PAGES_IN_4_GIB = int(pages)
    raise SystemExit(main())
