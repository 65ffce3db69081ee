"""What every other package needs: errors, files, signals, and compiling for CPUs and GPUs."""
