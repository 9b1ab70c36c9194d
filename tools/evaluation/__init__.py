"""Scoring the product on a user's own log."""
