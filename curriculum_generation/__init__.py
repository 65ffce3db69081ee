"""Task sets, task files and task encoders."""
