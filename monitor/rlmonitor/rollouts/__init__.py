"""What happens to a batch of rollouts between capture and sending. It runs in training processes."""
