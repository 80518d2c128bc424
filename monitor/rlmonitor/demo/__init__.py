"""A real, tiny GRPO job in numpy, on a local Ray. It learns, hangs for a while, and then collapses."""
