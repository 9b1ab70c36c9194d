"""Reading a log line, in whatever form, into an `Entry`. Every pattern here takes linear time."""
