"""lavapipe has one size of subgroup, which its environment sets."""

import platform
from collections.abc import Mapping

_WIDTH, _SIZES, _LANE_BITS = "LP_NATIVE_VECTOR_WIDTH", (4, 8, 16), 32
_USUAL_SIZE = 8 if platform.machine() == "x86_64" else 4


def settings_for(subgroup_size: int, environment: Mapping[str, str]) -> dict[str, str]:
    """What to add to the environment. Nothing, for a size that lavapipe cannot have."""
    if subgroup_size not in _SIZES:
        return {}
    settings = {_WIDTH: str(subgroup_size * _LANE_BITS)}
    if subgroup_size != _USUAL_SIZE or _WIDTH in environment:
        # Version 22.3 would take the code of one width from its cache for another.
        settings["MESA_SHADER_CACHE_DISABLE"] = "true"
    return settings
