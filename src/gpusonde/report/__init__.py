"""Views of a run, one to a file."""
