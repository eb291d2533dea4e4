import os
import subprocess
import sys
from unittest.mock import Mock

import pytest
import torch

from wayfox.solvers import ShortestPathLayer, dispatch, shortest_path

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@needs_cuda
@pytest.mark.parametrize("backend", ["host", "torch", "triton"])
@pytest.mark.parametrize("shape", [(4, 12, 5, 6), (4, 5, 6)])
def test_cuda_costs(shape, backend):
    torch.manual_seed(0)
    costs, weights, start = torch.rand(shape), torch.randn(shape), torch.zeros(4, 2).long()
    found = []
    for device in ("cpu", "cuda"):
        given = costs.to(device, copy=True).requires_grad_()
        visits = ShortestPathLayer(backend=backend)(given, start.to(device), start.to(device) + 4)
        visits.backward(weights.to(device))
        assert visits.device.type == shortest_path(given, start).cells.device.type == device
        found.append((visits.cpu(), given.grad.cpu()))
    torch.testing.assert_close(*found)


@pytest.mark.parametrize("interpret", ["1", pytest.param("0", marks=needs_cuda)])
def test_the_triton_kernel_equals_the_cpu(root, interpret):
    """Triton picks its interpreter when a kernel is defined, so each way needs a process."""
    pytest.importorskip("triton")
    command = [sys.executable, "-m", "pytest", "-qq", "tests/solvers/triton_cases.py"]
    subprocess.run(command, cwd=root, env=os.environ | {"TRITON_INTERPRET": interpret}, check=True)


@pytest.mark.parametrize(("kind", "constants"), [("fp32", {"paid": None}), ("fp64", {})])
def test_the_triton_kernels_compile_for_an_h100(kind, constants):
    triton = pytest.importorskip("triton")
    from triton.backends.compiler import GPUTarget

    from wayfox.solvers.backends.triton_kernel import sweep_kernel, walk_kernel

    constants = constants | {"CUT_CORNERS": kind == "fp32", "BLOCK": 256}
    types = {"strides": ("i32",) * 4, "links": ("*i32",) * 5, "chosen": "*i32"}
    types |= {"path": "*i64", "taken": "*i64", "horizon": "i32", "size": "i32"}
    types |= dict.fromkeys(["costs", "paid", "rows"], f"*{kind}")
    types |= dict.fromkeys(constants, "constexpr")
    for kernel, fixed in ((sweep_kernel, constants), (walk_kernel, {})):
        source = triton.compiler.ASTSource(kernel, {n: types[n] for n in kernel.arg_names}, fixed)
        compiled = triton.compile(source, target=GPUTarget("cuda", 90, 32))
        assert compiled.asm["cubin"].startswith(b"\x7fELF")


def test_where_triton_fails_the_cause_is_named(monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    monkeypatch.setattr(dispatch, "_triton_lacks", dispatch._triton_lacks.__wrapped__)
    monkeypatch.setattr(dispatch, "_with_triton", Mock(side_effect=OSError("no gcc")))
    with pytest.raises(ValueError, match=r"a C compiler .* failed with OSError\('no gcc'\)"):
        shortest_path(torch.ones(1, 2, 2, 2), [[0, 0]], backend="triton")


def test_the_triton_backend_refuses_cpu_costs():
    with pytest.raises(ValueError, match="needs CUDA costs"):
        shortest_path(torch.ones(1, 2, 2, 2), torch.tensor([[0, 0]]), backend="triton")
