"""An online monitor for reinforcement-learning training of language models."""
