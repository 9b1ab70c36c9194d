"""Telling robots from people."""
