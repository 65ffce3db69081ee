"""Where training runs: devices, memory limits, and the processes that torchrun starts."""
