"""A loaded policy among other agents, on another back end, and as an ONNX file."""

import subprocess
import sys
from itertools import pairwise

import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn

from wayfox.conf import Problem, load_config
from wayfox.experiments import load_policy, train
from wayfox.experiments.cli import train_command
from wayfox.experiments.policies import LoadedImitator
from wayfox.experiments.recipes import ImitationRecipe
from wayfox.networks import Advection, PlanningPolicy, ReactivePolicy
from wayfox.networks.nap.conv import ConvCosts

ALONE = """
import sys, numpy as np, onnxruntime
session = onnxruntime.InferenceSession("policy.onnx")
np.savez("results.npz", *session.run(["action", "cells"], dict(np.load("given.npz"))))
assert not {"torch", "wayfox"} & set(sys.modules)
"""


def observations(count, shape, grid):
    rng = np.random.default_rng(0)
    position, goal = rng.integers(grid, size=(2, count, 2))
    frames = rng.integers(256, size=(count, *shape), dtype=np.uint8)
    return {"frames": frames, "position": position, "goal": goal}


def one_by_one(batch):
    return [dict(zip(batch, parts, strict=True)) for parts in zip(*batch.values(), strict=True)]


def test_a_plan_goes_round_an_oncoming_agent_where_blocked_passes_through_it():
    network = ConvCosts(8)
    nn.init.zeros_(network.log_cost.weight)
    policy, picture = LoadedImitator(PlanningPolicy(network, 8), 8, None), np.zeros((16, 32), bool)
    other = [[0, 3], [0, 2], [0, 1], [0, 0]]
    blocked = np.zeros((8, 2, 4), bool)
    blocked[range(8), 0, [3, 2, 1, 0, 0, 0, 0, 0]] = True
    task = (picture, picture, [0, 0], [0, 3])
    assert list(pairwise(policy.plan(*task, blocked).cells.tolist()))[1] == ([0, 1], [0, 2])

    cells = policy.plan(*task, others=[other]).cells
    assert cells[-1].tolist() == [0, 3]
    assert cells[:, 0].any()
    assert not blocked[range(8), cells[:, 0], cells[:, 1]].any()
    assert torch.equal(policy.plan(*task, others=[]).cells, policy.plan(*task).cells)
    with pytest.raises(ValueError, match=r"blocked with others leaves no path from \[0, 0\]"):
        policy.plan(*task, blocked=np.arange(8).reshape(2, 4) >= 4, others=[other])
    with pytest.raises(ValueError, match="others needs a policy with a time axis"):
        LoadedImitator(PlanningPolicy(ConvCosts(1), None), 8, None).plan(*task, others=[other])


def test_the_torch_backend_trains_to_the_same_weights(run, tiny, monkeypatch):
    monkeypatch.setattr("wayfox.solvers.dispatch.solve_on_host", None)
    monkeypatch.setattr(ImitationRecipe, "controls", lambda *_: {})  # They plan on the host.
    folder = train(load_config([*tiny, "nap.backend=torch"])).folder
    weights = (load_policy(each, checkpoint="last").module.state_dict() for each in (run, folder))
    torch.testing.assert_close(*weights, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nap.backend=tritn"], "triton"),
        (["nap.backend=triton"], "the triton backend needs CUDA"),
        (["nap.backend=torch", "nap.horizon=null"], "needs a time axis"),
    ],
)
def test_a_backend_that_cannot_be_used_is_refused(tiny, refusal, arguments, message):
    assert message in refusal(train_command, *tiny, *arguments)


def test_a_policy_trained_with_triton_acts_on_the_cpu():
    policy = LoadedImitator(PlanningPolicy(Advection(3), 3, backend="triton"), 8, None)
    assert policy(one_by_one(observations(1, (6, 16, 16), (2, 2)))[0]) in range(5)


def test_an_exported_run_acts_alike_with_neither_torch_nor_wayfox(tiny, tmp_path):
    policy = load_policy(train(load_config([*tiny, "nap.horizon=3"])).folder)
    policy.export("policy.onnx")
    assert [file.name for file in tmp_path.glob("*onnx*")] == ["policy.onnx"]
    assert b"advection.py" not in (tmp_path / "policy.onnx").read_bytes()
    given = observations(1000, (6, 40, 40), (5, 5))
    plan, _ = policy.module.plan(*map(torch.tensor, given.values()))
    expected = policy.module(*map(torch.tensor, given.values())).tolist()
    given["position"][-1], expected[-1] = [0, 5], -1
    np.savez("given.npz", **given)
    subprocess.run([sys.executable, "-c", ALONE], check=True)
    actions, cells = np.load("results.npz").values()
    assert actions.tolist() == expected
    assert np.array_equal(cells[:-1], plan.cells[:-1])


class Checksum(nn.Module):
    """Its action shows a difference of one in any pixel."""

    def forward(self, frames, position, goal):
        code = (255 * frames).round().sum(dim=(1, 2, 3))
        return -(code[:, None] % 5 - torch.arange(5)).abs()


def test_an_exported_policy_resizes_as_the_python_one_does():
    network = Checksum()
    network.unused = nn.Parameter(torch.zeros(()))
    policy = LoadedImitator(ReactivePolicy(network), 2, (4, 6))
    policy.export("any.onnx")
    session = onnxruntime.InferenceSession("any.onnx")
    for size in [(4, 6), (8, 12), (13, 7), (3, 1)]:
        given = observations(20, (6, *size), (2, 3))
        assert session.run(None, given)[0].tolist() == list(map(policy, one_by_one(given)))

    given = observations(20, (2, 9, 6), (2, 3))
    given["frames"] = given["frames"] > 127
    policy.export("grey.onnx", like=one_by_one(given)[0])
    actions = onnxruntime.InferenceSession("grey.onnx").run(["action"], given)[0]
    assert actions.tolist() == list(map(policy, one_by_one(given)))


def test_an_exported_file_gives_no_action_for_a_sideways_picture():
    policy = LoadedImitator(ReactivePolicy(Checksum()), 2, (4, 8), Problem((2, 4), 3, 4, (12, 24)))
    policy.export("any.onnx")
    session = onnxruntime.InferenceSession("any.onnx")
    upright, sideways = (observations(3, (6, *size), (2, 4)) for size in [(6, 12), (24, 12)])
    assert session.run(None, upright)[0].tolist() == list(map(policy, one_by_one(upright)))
    assert session.run(None, sideways)[0].tolist() == [-1] * 3


def test_an_exported_file_takes_the_pictures_of_the_runs_own_world(tiny):
    keys = ["env.id=wayfox/Traffic-v0", "experiment=baseline", "network.target=conv"]
    keys += ["data.levels=1", "data.val_levels=1", "data.test_levels=1", "trainer.max_steps=1"]
    load_policy(train(load_config([*tiny, *keys, "env.render=false"])).folder).export("a.onnx")
    assert onnxruntime.InferenceSession("a.onnx").get_inputs()[0].shape[1:] == [6, 64, 64]


class Branching(nn.Module):
    def forward(self, frames, position, goal):
        logits = frames.flatten(1)[:, :5]
        return logits if logits.sum() > 0 else -logits


@pytest.mark.parametrize(
    ("module", "path", "message"),
    [
        (PlanningPolicy(ConvCosts(1), None), "policy.onnx", "no time axis"),
        (ReactivePolicy(Branching()), "policy.onnx", "Branching cannot be exported"),
        (ReactivePolicy(Checksum()), "absent/policy.onnx", "a folder that exists"),
    ],
)
def test_what_cannot_be_exported_is_named(tmp_path, module, path, message):
    with pytest.raises(ValueError, match=message):
        LoadedImitator(module, 8, None, Problem((1, 1), 3, 4, (8, 8))).export(path)
    assert not list(tmp_path.iterdir())
