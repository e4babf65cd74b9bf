"""The checks of shaders: a file or a folder for each. None imports another."""
