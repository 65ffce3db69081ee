"""What `nmmo-lab bench` measures."""
