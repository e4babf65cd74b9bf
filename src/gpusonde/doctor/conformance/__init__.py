"""The conformance run of `gpusonde doctor --full`. `cases.py` lists what it tries."""
