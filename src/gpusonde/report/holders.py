"""The words for an entry of a memory list, which the text and the page share."""

from gpusonde.analysis.memory.call_sites import CallSites
from gpusonde.analysis.memory.growth import Growth
from gpusonde.analysis.memory.holders import ALLOCATION, IMPORT, Holder
from gpusonde.events.memory import SWAPCHAIN
from gpusonde.report.shortening import short_name
from gpusonde.text import counted, one_line, place_text, readable_size, share

_FUNCTION_WIDTH = 70
LEFT_OUT = "…"


def holder_text(holder: Holder) -> str:
    """Such as `200 images "shadow_map", 256x256 R8_UNORM`."""
    text = counted(holder.things, holder.kind)
    if holder.name:
        text += f' "{one_line(holder.name)}"'
    if holder.shape:
        text += f", {holder.shape}"
    if holder.bound is not None:
        text += f", {share(holder.bound, holder.whole or holder.size)} bound"
    elif holder.whole:
        text = f"unused in {text} of {readable_size(holder.whole)}"
    elif holder.kind == SWAPCHAIN:
        text += ", by the texels of its images"
    elif not holder.size and holder.kind != ALLOCATION:
        text += ", with no memory bound"
    return text


def verb_of(holder: Holder) -> str:
    return {ALLOCATION: "allocated", IMPORT: "imported"}.get(holder.kind, "created")


def resource_texts(holder: Holder) -> list[str]:
    """Such as `buffer "weights" (3)`, for each kind of resource that the holder has."""
    counts = holder.resources.items()
    return [one_line(label) + (f" ({count:,})" if count > 1 else "") for label, count in counts]


def rate_text(growth: Growth) -> str:
    """Such as `256 KiB and 1 image more with each frame, from frame 41 to 200`."""
    unit, numbers, _ = growth.samples
    text = readable_size(round(growth.bytes_gained / growth.steps))
    if growth.things_gained > 0:
        things = growth.things_gained / growth.steps
        text += f" and {float(f'{things:.3g}'):g} {growth.holder.kind}{'' if things == 1 else 's'}"
    text += f" more with each {unit}, from {unit} {numbers[0]:,} to {numbers[-1]:,}"
    return f"{text}; given back at the end" if growth.is_ended else text


def frame_texts(sites: CallSites, stack: int) -> list[str]:
    return [
        place_text(short_name(place[0], _FUNCTION_WIDTH), *place[1:]) if place else LEFT_OUT
        for place in sites.shown(stack)
    ]
