"""One package for each runtime: how to switch its probe on, and what its reports mean."""
