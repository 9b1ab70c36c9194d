"""Where the stages keep their state. `store.py` says how to add a stored field."""
