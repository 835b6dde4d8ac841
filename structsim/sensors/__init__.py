"""What a data logger does to the true motion."""
