"""The stages: records in, records out, state in a `Store`, whichever runner drives them."""
