"""Long checks that are kept out of the quick tests: the soak, the kills and the fuzzers."""
