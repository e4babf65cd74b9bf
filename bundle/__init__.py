"""Tries gpusonde on a machine that has a GPU and no network. See docs/bundle.md."""
