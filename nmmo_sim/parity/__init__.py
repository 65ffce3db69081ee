"""Playing both engines side by side and comparing everything."""
