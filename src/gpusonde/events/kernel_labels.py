"""Tells the labels and entry points that say something from those that a framework gives to all."""

import re

from gpusonde.events.origins import Kernel

ID_PREFIX = "shader-"
# Dawn puts the kind of object before the program's label, and some releases their device too.
_DAWN_PREFIX = re.compile(r"(DawnDbg=\d+;)?Dawn_(ShaderModule|ComputePipeline|RenderPipeline)(_|$)")
# GLSL has no other entry point, and Dawn renames the program's.
_DEFAULT_ENTRY = re.compile(r"|main|dawn_entry_point(_\w*)?")
_STAGE = "(vs|fs|ps|cs|vert|vertex|frag|fragment|pixel|comp|compute)"
_STAGE_ENTRY = re.compile(f"{_STAGE}_?main|main_?{_STAGE}", re.IGNORECASE)


def own_label(label: str) -> str:
    """The part that the program chose. Empty if there is none."""
    prefix = _DAWN_PREFIX.match(label)
    own = label[prefix.end() :] if prefix else label
    return own if own.strip() else ""


def is_default_entry(entry: str) -> bool:
    return bool(_DEFAULT_ENTRY.fullmatch(entry))


def tells_only_the_stage(entry: str) -> bool:
    """As `vs_main` and `computeMain` do."""
    return is_default_entry(entry) or bool(_STAGE_ENTRY.fullmatch(entry))


def is_nameless(kernel: Kernel) -> bool:
    """Whether only a hash tells it from others: `shader-5e1f09ab`, or `vs_main+fs_main~d0fb`."""
    stages = kernel.base_name.split("+")
    return all(each.startswith(ID_PREFIX) or tells_only_the_stage(each) for each in stages)
