"""What runs in a training process."""
