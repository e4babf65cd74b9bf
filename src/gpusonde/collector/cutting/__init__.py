"""The runs of `cut` and `verify`."""
