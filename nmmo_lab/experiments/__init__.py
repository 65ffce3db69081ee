"""Many runs at once: studies of a grid of settings, and sweeps that search them."""
