"""Visitors and their sessions."""
