"""Whether one shader can stand in for another, in a pipeline that was made for the other.

The original is the only evidence of what the pipeline has, so a replacement may ask for no more.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from gpusonde.spirv.analysis.demands import Demands
from gpusonde.spirv.analysis.interface import Descriptor, Interface
from gpusonde.spirv.analysis.modes import modes_of
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Capability, ExecutionMode, Op, StorageClass
from gpusonde.spirv.tools.compiling import vulkan_version
from gpusonde.spirv.tools.programs import SPIRV_VAL, ToolError, run_tool

# One name for each, since some have several.
_CAPABILITIES = {value: name for name, value in vars(Capability).items() if name[0] != "_"}


def differences(original: Interface, new: Interface) -> list[str]:
    """Each way in which `new` does not fit, as a phrase about "it"."""
    return [
        *binding_differences(original, new),
        *_of_locations("input", StorageClass.Input, original, new),
        *_of_locations("output", StorageClass.Output, original, new),
        *_of_payloads(original, new),
        *_of_constants(original, new),
        *_if_unequal("workgroup size", _workgroup_text(original), _workgroup_text(new)),
        *_if_unequal("input primitive", original.input_primitive(), new.input_primitive()),
        *_of_tessellation(original.tessellation(), new.tessellation()),
    ]


def binding_differences(original: Interface, new: Interface) -> list[str]:
    pushed = _of_push_constants(original.push_constants(), new.push_constants())
    return [*_of_descriptors(original, new), *pushed]


def passed_limits(original: Demands, new: Demands, limits: Mapping[str, int]) -> Iterator[str]:
    """Each of the device's limits that `new` passes, and by more than the original does."""
    taken = {each.limit: each.amount for each in original.all()}
    for limit, amount, text in new.all():
        sign = -1 if limit.startswith("min") else 1
        if limit in limits and sign * amount > max(sign * limits[limit], sign * taken[limit]):
            needed = text.format(f"{amount:,}")
            yield f"it needs {needed}, and the device's {limit} is {limits[limit]:,}"


def _of_tessellation(original: list[str], new: list[str]) -> Iterator[str]:
    """It may add what the original left to the other stage, as GLSL has to."""
    if not set(original) <= set(new):
        yield from _if_unequal("tessellation", ", ".join(original), ", ".join(new))


def _if_unequal(what: str, original: str, new: str) -> Iterator[str]:
    if new != original:
        yield f"its {what} is {new or 'absent'}, and the original's is {original or 'absent'}"


def _workgroup_text(interface: Interface) -> str:
    return " x ".join(map(str, interface.workgroup_size()))


def _either(texts: Iterable[str]) -> str:
    return " or ".join(sorted(set(texts)))


def _of_descriptors(original: Interface, new: Interface) -> Iterator[str]:
    known = original.descriptors()
    for (set_number, binding), descriptors in sorted(new.descriptors().items()):
        place = f"set {set_number}, binding {binding}"
        if (set_number, binding) not in known:
            yield f"it uses {place}, which the original does not use"
            continue
        for descriptor in descriptors:
            yield from _of_descriptor(place, known[set_number, binding], descriptor)


def _of_descriptor(place: str, originals: list[Descriptor], new: Descriptor) -> Iterator[str]:
    alike = [each for each in originals if each.kind == new.kind]
    if not alike:
        kinds = _either(each.kind for each in originals)
        yield f"its {place} is a {new.kind}, and the original's is a {kinds}"
    elif new.elements > (most := max(each.elements for each in alike)):
        count = "any number of" if math.isinf(new.elements) else f"{new.elements:.0f}"
        yield f"its {place} has {count} descriptors, and the original's has {most:.0f}"
    elif new.size > (largest := max(each.size for each in alike)):
        yield f"its {place} has {new.size} bytes, and the original's has {largest}"


def _of_push_constants(original: range, new: range) -> Iterator[str]:
    if new and not original:
        yield "it uses push constants, and the original uses none"
    elif new and (new.start < original.start or new.stop > original.stop):
        yield (
            f"its push constants are bytes {new[0]} to {new[-1]}, "
            f"and the original's are {original[0]} to {original[-1]}"
        )


def _of_locations(noun: str, storage: int, original: Interface, new: Interface) -> Iterator[str]:
    known, own = original.locations(storage), new.locations(storage)
    # An input may go unread, but the next stage may read any output.
    places = own | known if storage == StorageClass.Output else own
    for place in places:
        yield from _if_unequal(f"{noun} at {place}", known.get(place, ""), own.get(place, ""))


def _of_payloads(original: Interface, new: Interface) -> Iterator[str]:
    known = original.payloads()
    for name, types in new.payloads().items():
        if not types <= known.get(name, set()):
            yield from _if_unequal(name, _either(known.get(name, ())), _either(types))


def _of_constants(original: Interface, new: Interface) -> Iterator[str]:
    known = original.constants()
    for number, types in sorted(new.constants().items()):
        if not types <= known.get(number, set()):
            what = f"specialisation constant {number}"
            yield from _if_unequal(what, _either(known.get(number, ())), _either(types))


def unmet_needs(original: Module, new: Module, enabled: Iterable[str]) -> list[str]:
    """What `new` needs of a device beyond the original, and `enabled` does not name.

    The names are those of `probes/codegen/capabilities.py`.
    """
    met = _needs(original) | {
        _CAPABILITIES[getattr(Capability, name)] if hasattr(Capability, name) else name
        for name in enabled
    }
    if new.version <= original.version:
        met.add(_version_name(new))
    return sorted(_needs(new) - met)


def _version_name(module: Module) -> str:
    return f"SPIR-V {module.version[0]}.{module.version[1]}"


def _needs(module: Module) -> set[str]:
    needs = {_CAPABILITIES.get(each, f"capability {each}") for each in module.capabilities}
    needs |= {each.string(0) for each in module.all(Op.Extension)}
    if any(ExecutionMode.LocalSizeId in modes_of(module, each) for each in module.entry_points):
        needs.add("maintenance4")
    needs |= {Interface(module, each).store_feature() for each in module.entry_points} - {""}
    return needs | {_version_name(module)}


def invalidity(original: Module, new: Module) -> str:
    """What spirv-val has against `new`, under the strictest layout that the original keeps to.

    Empty if the original fails too, as it does where spirv-val is absent or too old.
    """
    for layout in ([], ["--uniform-buffer-standard-layout"], ["--scalar-block-layout"]):
        with suppress(ToolError):
            _validate(original, layout)
            break
    else:
        return ""
    try:
        _validate(new, layout)
    except ToolError as error:
        return str(error)
    return ""


def _validate(module: Module, layout: list[str]) -> None:
    arguments = ["--target-env", vulkan_version(module.version), *layout, "-"]
    run_tool(SPIRV_VAL, arguments, module.words.tobytes())
