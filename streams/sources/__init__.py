"""Where lines come from: files, folders, pipes and syslog."""
