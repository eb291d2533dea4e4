"""The code that finds paths: numba kernels on the host, tensor operations, and a Triton kernel.

Each back end takes a `Problem` whose goal is not a mask, and returns a `Plan`. In it, a cost of NaN
marks input that is not valid, and `dispatch.py` then names the cause.
"""
