"""Seeded synthetic traffic, for the example log, tests and benchmarks."""
