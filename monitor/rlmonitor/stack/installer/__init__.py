"""Gets the three programs onto a machine, with or without a network."""
