"""Speed and memory, as ratios from one run. `make bench BENCH="flood sparse"` runs only some."""
