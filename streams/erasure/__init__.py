"""Erasing a client from what is stored. docs/privacy.md says what that reaches."""
