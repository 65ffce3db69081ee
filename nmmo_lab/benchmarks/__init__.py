"""What `nmmo-lab bench` measures: the engine against nmmo in `engine.py`, and the training loop in `training.py`."""
