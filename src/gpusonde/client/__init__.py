"""gpusonde's own Vulkan program. The build generates `vk.py`, with each `vk` name used here."""
