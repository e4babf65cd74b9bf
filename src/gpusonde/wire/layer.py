"""How the Vulkan loader finds the layer. Paths are relative to the probes' folder."""

NAME = "VK_LAYER_GPUSONDE_probe"
LIBRARY = "libgpusonde_vulkan.so"
MANIFEST = "vulkan/implicit_layer.d/gpusonde.json"
NAMES = "vulkan/names.json"
ENABLE_VARIABLE = "GPUSONDE_VULKAN"
DISABLE_VARIABLE = "GPUSONDE_VULKAN_OFF"
