"""Record the episodes of an environment's own expert."""

from typing import Any

import numpy as np

from wayfox.networks.frames import as_frames
from wayfox.rollouts.episodes import Env, Start
from wayfox.solvers.moves import Moves, checked_moves, offsets_of


def record(env: Env, start: Start, moves: Moves = 8) -> dict[str, Any]:
    """Follow the cells that `expert_path()` gives after a reset. Returns an episode's arrays."""
    actions = [(0, 0), *offsets_of(checked_moves(moves))]
    seen = env.reset(seed=start.seed, options=start.options and dict(start.options))[0]
    cells = np.asarray(env.get_wrapper_attr("expert_path")())
    if cells.ndim != 2 or cells[0].tolist() != np.asarray(seen["position"]).tolist():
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
