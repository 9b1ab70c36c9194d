"""How traffic moves and is kept: stages, runners, sources and settings."""
