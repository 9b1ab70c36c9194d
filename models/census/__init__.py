"""Who the traffic is, and what it costs."""
