"""A run's rollouts. Each is a row, and each chunk of rows also gets columns and a text index, for finding them."""
