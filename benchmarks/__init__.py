"""Speed and memory: `make bench`. docs/figures.md holds the current results."""
