"""Compiling functions for CPUs and GPUs, and running them there. Start with kernels.py."""
