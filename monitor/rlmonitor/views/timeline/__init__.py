"""A run's phases, at the level of detail that a window of time can show."""
