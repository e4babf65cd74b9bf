"""Knows the frameworks that can name their pipelines, and how each is asked to."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePath

from gpusonde.events.kernel_labels import is_nameless
from gpusonde.events.notices import Notice
from gpusonde.events.origins import Kernel
from gpusonde.runtimes.vulkan.codes import KERNELS_NAMELESS

_DAWN = "Dawn"
# By the engine's or the application's name in VkApplicationInfo. All but Dawn then enable
# VK_EXT_debug_utils, which Dawn always does.
_WAYS = {
    "ggml-vulkan": "ggml names its pipelines if you set GGML_VK_DEBUG_MARKERS=1",
    "Godot Engine": "Godot names no pipeline, but labels its passes if you run it with --verbose",
    "wgpu-hal": (
        "wgpu names its pipelines if they have labels and its instance has the Debug flag; in "
        'Python, first call wgpu.backends.wgpu_native.extras.set_instance_extras(flags=["Debug"])'
    ),
    _DAWN: (
        "Dawn names its pipelines if they have labels and its device has the toggle "
        "use_user_defined_labels_in_backend"
    ),
}
# It makes Dawn's device itself, and has no option for a toggle.
_ONNX_RUNTIME = "libonnxruntime"


@dataclass
class Framework:
    """What one process has shown of the one that it uses."""

    key: str = ""
    files: list[str] = field(default_factory=list)  # the program's, and its libraries'
    has_labels: bool = False
    has_debug_utils: bool = False

    @property
    def is_dawn(self) -> bool:
        return self.key == _DAWN

    def note_instance(self, application: str, engine: str, has_debug_utils: bool) -> None:
        for name in _WAYS.keys() & {application, engine}:
            self.key, self.has_debug_utils = name, has_debug_utils

    def advice(self, launched: Iterable[Kernel]) -> Notice | None:
        """How to get names for these kernels, if they need them and it has not been tried."""
        if not self.key or not any(map(is_nameless, launched)):
            return None
        if self.is_dawn:
            has_onnx = any(PurePath(each).name.startswith(_ONNX_RUNTIME) for each in self.files)
            if self.has_labels or has_onnx:
                return None
        elif self.has_debug_utils:
            return None
        return KERNELS_NAMELESS(way=_WAYS[self.key])
