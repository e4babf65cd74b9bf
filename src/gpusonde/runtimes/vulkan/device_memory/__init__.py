"""Tells shaders where their buffers and images lie, for the checks of races and hazards."""
