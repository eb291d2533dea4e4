"""Exact shortest paths, batched and differentiable. This package needs only torch and numba."""

from wayfox.solvers.agents import avoid_others
from wayfox.solvers.expectation import LANDINGS, expected_costs
from wayfox.solvers.graph import Graph
from wayfox.solvers.layer import ShortestPathLayer
from wayfox.solvers.losses import fenchel_young_loss, hamming_loss
from wayfox.solvers.paths import cost_to_go, shortest_path
from wayfox.solvers.problem import Plan

__all__ = [
    "LANDINGS",
    "Graph",
    "Plan",
    "ShortestPathLayer",
    "avoid_others",
    "cost_to_go",
    "expected_costs",
    "fenchel_young_loss",
    "hamming_loss",
    "shortest_path",
]
