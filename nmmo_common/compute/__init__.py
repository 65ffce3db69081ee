"""Compiling plain Python functions for CPUs and GPUs, and running them there.

Start with `device_functions.py`, which says what such a function may do, and `kernels.py`, which runs one over many
indices on the CPU. `cuda_kernels.py` does the same on a GPU, and `tensors.py` launches a kernel on whichever device
holds its arguments. `compile_cache.py` keeps compiled code between runs, `cores.py` has the threads, `cgroups.py` reads
a container's limits, and `graphs.py` replays torch functions as CUDA graphs. `simd.py` has vector arithmetic for
kernels that run only on a CPU, and `bf16_products.py` builds matrix products from it. `loop_guards.py` keeps NVIDIA's
compiler from a fault of its own.
"""
