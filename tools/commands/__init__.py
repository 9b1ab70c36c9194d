"""One file for each `footfall` command."""
