"""Pages that hold all they need, and load nothing from the network."""
