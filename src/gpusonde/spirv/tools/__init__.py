"""SPIRV-Tools, SPIRV-Cross and glslang, run as programs."""
