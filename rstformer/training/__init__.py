"""Training and evaluating on Lightning."""
