"""How a token's objective follows from its group's rewards, for algorithms that are described by data files."""
