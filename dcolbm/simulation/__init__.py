"""Tables with planted blocks, for demonstrations, tests and benchmarks."""
