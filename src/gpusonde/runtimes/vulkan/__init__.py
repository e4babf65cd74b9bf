"""Vulkan, through an implicit layer."""
