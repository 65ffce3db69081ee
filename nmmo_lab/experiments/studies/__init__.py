"""Training a grid of settings over several seeds."""
