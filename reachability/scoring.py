"""Score an RNet against exact distances. An agent can succeed with one that is a constant."""

from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torchmetrics.functional.classification import binary_auroc

from wayfox.networks.observations import ObservationLayout, States
from wayfox.reachability.online import OnlineRNet
from wayfox.reachability.streaming import Distance, ExactReachability

_WALKS, _STEPS, _FIRST_SEED = 100, 100, 1_500_000_000


def score_against_distances(
    rnet: OnlineRNet, env: gym.Env[Any, Any], distance: Distance, window: int
) -> dict[str, float | None]:
    """The AUROC for "fewer than k steps apart", on 100 fresh walks with uniformly random actions.

    Returns:
        `auroc`, on pairs of an earlier and a later state of one walk, and `window_auroc`, on pairs
        `window` steps apart, as the cost asks. Either is None if its pairs are all of one kind.
    """
    rng, exact = np.random.default_rng(0), ExactReachability(distance, rnet.settings.k)
    walks = [_walk(env, _FIRST_SEED + i) for i in range(_WALKS)]
    anywhere = [w[np.sort(rng.integers(len(w), size=(len(w), 2)))] for w in walks]
    windows = [np.stack([w[:-window], w[window:]], axis=1) for w in walks]

    def auroc(pairs: list[States]) -> float | None:
        first, second = np.concatenate(pairs).T
        labels = exact(first, second)
        if labels.all() or not labels.any():
            return None
        return binary_auroc(torch.tensor(rnet(first, second)), torch.tensor(labels).long()).item()

    return {"auroc": auroc(anywhere), "window_auroc": auroc(windows)}


def _walk(env: gym.Env[Any, Any], seed: int) -> States:
    env.action_space.seed(seed)
    observations = [env.reset(seed=seed)[0]]
    for _ in range(_STEPS):
        observation, _, terminated, truncated, _ = env.step(env.action_space.sample())
        observations.append(np.array(observation))
        if terminated or truncated:
            break
    return ObservationLayout(env.observation_space).pack_each(observations)
