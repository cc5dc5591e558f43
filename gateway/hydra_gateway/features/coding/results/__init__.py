"""What a turn came to: its check, its flags and its card."""
