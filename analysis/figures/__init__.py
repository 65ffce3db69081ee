"""Plots of results, learning curves and task vectors."""
