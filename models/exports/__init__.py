"""What a web server can act on: whom to slow down, and what to prefetch."""
