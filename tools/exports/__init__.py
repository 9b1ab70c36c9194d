"""Files that nginx includes or serves."""
