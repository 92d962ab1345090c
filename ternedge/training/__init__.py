"""The practical trainer: fit, its objective, and checkpoints."""
