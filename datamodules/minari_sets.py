"""A local Minari data set, as episodes. This needs the extra `minari`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wayfox.datamodules.episodes import EpisodeFormat, as_arrays
from wayfox.envs.episode import Episode
from wayfox.envs.outcomes import SUCCESS_KEYS, outcome_of
from wayfox.networks.frames import has_channels_first
from wayfox.rollouts.boards.seeing import planes_of

_SPACES = {"observation_space", "action_space"}


def is_data_set(folder: Path) -> bool:
    """Whether Minari wrote this folder."""
    return (folder / "data/metadata.json").is_file() and not any(folder.rglob("*.npz"))


def episode_names(folder: Path) -> list[str]:
    """Each stands for a file in the folder."""
    return [f"episode_{number}" for number in range(_storage(folder).total_episodes)]


def read_episode(file: Path, layout: EpisodeFormat) -> Episode:
    """Its cells are the `position` of its observations, or else of its infos."""
    (episode,) = _storage(file.parent).get_episodes([int(file.name.removeprefix("episode_"))])
    seen, infos = episode["observations"], episode.get("infos") or {}
    parts = seen if isinstance(seen, Mapping) else {}
    each = [{"frames": frames} for frames in parts["frames"]] if "frames" in parts else seen
    shape = np.shape(seen)[1:] if isinstance(seen, np.ndarray) else ()
    channels = shape[0] if has_channels_first(shape, layout.grid) else 0
    pictures = [planes_of(observation, channels) for observation in each]
    if (cells := parts.get("position", infos.get("position"))) is None and layout.needs == "cells":
        raise ValueError(
            "imitation needs a position in each observation or info; experiment=nap_play needs none"
        )
    arrays = {name: episode[name] for name in ("actions", "rewards")}
    arrays |= {
        "frames": np.stack([each[-1] for each in pictures]).transpose(0, 2, 3, 1),
        "terminated": episode["terminations"],
    }
    arrays["previous"] = np.moveaxis(pictures[0][0], 0, 2) if len(pictures[0]) == 2 else None
    read = layout.episode(file, as_arrays(arrays | {"cells": cells}))
    is_cut = bool(episode["truncations"][-1] and not episode["terminations"][-1])
    if layout.needs != "cells" or not is_cut or read.outcome == "success":
        return read
    said = {key: infos[key][-1] for key in SUCCESS_KEYS if key in infos}
    return replace(read, outcome=outcome_of(episode["rewards"], False, True, said))


def _storage(folder: Path) -> Any:
    try:
        from minari.dataset.minari_storage import MinariStorage

        # Minari would find missing spaces by importing the environment that the data set names.
        if not _SPACES.issubset(MinariStorage.read_raw_metadata(folder / "data")):
            raise ValueError("its metadata.json lacks the observation space or the action space")
        return MinariStorage.read(folder / "data")
    except ImportError as error:
        raise ValueError(f"{error}; a Minari data set needs Wayfox's extra minari") from None
