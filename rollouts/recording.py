"""Record an environment's episodes together with the agent's true cells."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wayfox.envs.frames import stack_frames
from wayfox.networks.frames import as_frames
from wayfox.rollouts.episodes import Env, Start
from wayfox.solvers.moves import Moves, checked_moves, offsets_of


class Labelled(NamedTuple):
    """One step's `[2C, height, width]` frames, with the true `[2]` position and goal."""

    frames: NDArray[np.uint8]
    position: NDArray[Any]
    goal: NDArray[Any]


def record(env: Env, start: Start, moves: Moves = 8) -> dict[str, Any]:
    """Follow the cells that `expert_path()` gives after a reset. Returns an episode's arrays."""
    actions = [(0, 0), *offsets_of(checked_moves(moves))]
    seen = env.reset(seed=start.seed, options=start.options and dict(start.options))[0]
    cells = np.asarray(env.get_wrapper_attr("expert_path")())
    is_path = cells.ndim == 2 and len(cells) > 0
    if not is_path or not np.array_equal(cells[0], seen.get("position", cells[0])):
        raise ValueError("expert_path() must give [L, 2] cells that begin at the position")
    pictures, ended = np.split(as_frames(seen["frames"]), 2), False
    for step, move in enumerate(map(tuple, np.diff(cells, axis=0).tolist()), start=1):
        if ended or move not in actions:
            cause = "the episode has ended" if ended else f"{list(move)} is not a move"
            raise ValueError(f"step {step} of expert_path(): {cause}")
        seen, _, terminated, truncated, _ = env.step(actions.index(move))
        pictures.append(np.split(as_frames(seen["frames"]), 2)[1])
        ended = terminated or truncated
    previous, *frames = (each.transpose(1, 2, 0) for each in pictures)
    return {"frames": np.stack(frames), "cells": cells, "previous": previous}


def labelled_steps(
    env: Env, start: Start, actions: Sequence[Any], moves: Moves = 8
) -> Iterator[Labelled]:
    """The steps of `actions` if the observation has the true cells, or else an expert's."""
    seen = env.reset(seed=start.seed, options=start.options and dict(start.options))[0]
    if "position" in seen and "goal" in seen:
        for action in actions:
            yield Labelled(as_frames(seen["frames"]), seen["position"], seen["goal"])
            seen, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                return
    elif env.has_wrapper_attr("expert_path"):
        shown = record(env, start, moves)
        pairs, cells = pairwise([shown["previous"], *shown["frames"]]), shown["cells"]
        for pictures, cell in zip(pairs, cells[:-1], strict=False):
            yield Labelled(stack_frames(*pictures), cell, cells[-1])
