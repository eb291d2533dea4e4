"""The code that finds paths: numba kernels on the host, tensor operations, and a Triton kernel.

Each back end takes a `Problem`, and returns a `Plan` and whether every sample was solved. In that
plan, a cost of NaN marks input that is not valid, and `failures.py` then names the cause.
"""
