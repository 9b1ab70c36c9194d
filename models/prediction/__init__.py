"""Predicting next pages: a blend of click counts, and sequential association rules."""
