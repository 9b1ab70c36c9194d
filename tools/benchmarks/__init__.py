"""Benchmarks on real logs. docs/results.md gives the methods."""
