"""Code that tests and benchmarks share, and that is not installed."""
