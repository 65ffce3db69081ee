"""Matplotlib figures of results, groups of training seeds, learning curves and task vectors.

Start with result_figures.py. style.py holds the look that all figures share, labels.py makes long names fit, and
saving.py makes files of the figures.
"""
