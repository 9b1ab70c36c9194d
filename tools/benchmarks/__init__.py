"""Scoring what the `footfall` command emits for real logs. docs/results.md gives the methods."""
