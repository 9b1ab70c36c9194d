"""Seeded synthetic traffic."""
