"""The code that finds paths: numba kernels on the host, tensor operations, and a Triton kernel.

Each back end takes a `Problem`, and returns a `Plan` and whether every sample was solved. In that
plan, a cost of NaN marks input that is not valid, and `failures.py` then names the cause.

`host.py` picks one of these kernels, which are written with the vector instructions of `lanes.py`:

- `timed_grid.py` sweeps one grid at a time, and `grid_groups.py` many small ones.
- `timed_graph.py` sweeps one sample on a graph at a time, and `graph_groups.py` many.
- With no time axis, `wavefront.py` takes small grids, and `dijkstra.py` all that is left.
"""
