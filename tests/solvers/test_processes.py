"""Threads, forked workers, imports and the compile cache."""

import os
import subprocess
import sys
import threading

import pytest
import torch
from torch.utils.data import DataLoader

from tests.solvers.priced import drawn
from wayfox.solvers import shortest_path
from wayfox.solvers.backends import host
from wayfox.solvers.backends.compiling import over_samples


@pytest.fixture(autouse=True)
def restore_threads():
    before = torch.get_num_threads()
    yield
    torch.set_num_threads(before)


def solve_large(shape=(7, 100, 64, 64)):
    costs = torch.rand(shape, generator=torch.Generator().manual_seed(0))
    start = torch.zeros(len(costs), 2, dtype=torch.long)
    return shortest_path(costs, start, start + 40).cells


@pytest.mark.parametrize("threads", [1, 3])
def test_threads_follow_torch(threads):
    torch.set_num_threads(threads)
    together = threading.Barrier(threads, timeout=20)

    def kernel(first, last, parts, failing):
        together.wait()
        parts.append(range(first, last))
        return failing not in range(first, last)

    for failing in (None, 0, 6):
        assert over_samples(kernel, 7, 10**9)(parts := [], failing) == (failing is None)
        assert len(parts) == threads
        assert sorted(sample for part in parts for sample in part) == list(range(7))


@pytest.mark.parametrize("shape", [(7, 100, 64, 64), (21, 64, 64)])
def test_threads_do_not_change_the_paths(shape):
    torch.set_num_threads(1)
    alone = solve_large(shape)
    torch.set_num_threads(3)
    assert torch.equal(solve_large(shape), alone)


@pytest.mark.parametrize("horizon", [6, None])
def test_each_kernel_gives_the_same_on_any_slice_of_the_batch(horizon, monkeypatch):
    monkeypatch.setattr("wayfox.solvers.backends.compiling._WORK_PER_THREAD", 1)
    monkeypatch.setattr(host, "_kept_solver", host._kept_solver.__wrapped__)
    for seed in range(30):
        case = drawn(seed, side=(4, 6), horizon=horizon, samples=37)
        torch.set_num_threads(1)
        alone = case.solve()
        torch.set_num_threads(3)
        assert case.solve() == alone, seed


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_worker_can_solve_after_its_parent_has():
    torch.set_num_threads(2)
    expected = solve_large()
    loader = DataLoader(
        [0],
        num_workers=1,
        collate_fn=lambda _: solve_large(),
        multiprocessing_context="fork",
        timeout=60,
    )
    assert torch.equal(next(iter(loader)), expected)


def test_it_runs_alone_and_with_nowhere_to_cache(root):
    script = """
import sys, torch
from numba.core import caching
caching.CacheImpl._locator_classes = []  # What numba is left with when no folder is writable.
from wayfox.solvers import cost_to_go
from wayfox.solvers.backends import dijkstra
assert isinstance(dijkstra.search_back._cache, caching.NullCache)
print(cost_to_go(torch.ones(1, 1, 4), torch.tensor([[0, 0]])).max().item())
print(sorted({name.split(".")[1] for name in sys.modules if name.startswith("wayfox.")}))
print([name for name in sys.modules if "lightning" in name or name == "gymnasium"])
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=root, text=True)
    assert output.splitlines() == ["3.0", "['solvers']", "[]"]
