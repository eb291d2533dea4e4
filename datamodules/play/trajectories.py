"""Training episodes that carry on from one round of play to the next."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from wayfox.datamodules.play.replay import Replay
from wayfox.envs.episode import Episode
from wayfox.envs.outcomes import SUCCESS_KEYS
from wayfox.rollouts.episodes import MAX_STEPS, TRAINING_SEEDS, Act
from wayfox.rollouts.making import Env

_COLUMNS = ("actions", "rewards", "terminated", "truncated", "success", "rounds")


class RunningEpisode:
    """An episode so far. Its observations are `[C, height, width]`, or dicts with `frames`.

    Attributes:
        steps: for each of the replay's columns that describe a step, its values.
        is_over: whether it has ended, or was abandoned.
    """

    def __init__(self, env: Env, seed: int) -> None:
        self.env, self.seed, self.is_over = env, seed, False
        self.steps: dict[str, list[Any]] = {name: [] for name in _COLUMNS}
        self._seen: dict[str, list[Any]] = {"pictures": [], "position": [], "goal": []}
        self._see(env.reset(seed=seed)[0])

    def step(self, action: int, number: int) -> None:
        """Take a step in the round of that number."""
        observation, reward, terminated, truncated, info = self.env.step(action)
        success = any(info.get(key) for key in SUCCESS_KEYS)
        values = (int(action), reward, terminated, truncated, success, number)
        for name, value in zip(_COLUMNS, values, strict=True):
            self.steps[name].append(value)
        self.is_over = terminated or truncated or len(self.steps["actions"]) >= MAX_STEPS
        self._see(observation)

    def replay(self) -> Replay:
        """Its rows."""
        pictures, positions, goals = (np.array(v) if v else None for v in self._seen.values())
        episode = Episode(() if pictures is None else pictures, True, positions, goals)
        return Replay.of(episode, **self.steps)

    def _see(self, observation: Any) -> None:
        self.observation, pictures = observation, self._seen["pictures"]
        parts = observation if isinstance(observation, Mapping) else {}
        both = np.split(parts["frames"], 2) if parts else (observation, observation)
        pictures += [each.copy() for each in both[bool(pictures) :]]
        for name in {"position", "goal"} & parts.keys():
            self._seen[name].append(np.array(parts[name]))


class RoundCollector:
    """One process's environments, and the episodes that run in them.

    Args:
        make_env: makes one, whose observations are as `RunningEpisode` takes them.
        earlier: the `seed`, `actions` and `rounds` of the episodes that ran when a checkpoint was
            saved. Those actions are taken again, which brings each environment to where it was.
    """

    def __init__(self, make_env: Callable[[], Env], earlier: Iterable[Mapping[str, Any]]) -> None:
        self._make_env, self._latest, self._playing = make_env, dict[Env, RunningEpisode](), []
        for stored in earlier:
            self._playing.append(trajectory := self._begin(stored["seed"]))
            for action, number in zip(stored["actions"], stored["rounds"], strict=True):
                if not trajectory.is_over:  # An environment may ignore its seed.
                    trajectory.step(action, number)

    def play(
        self, act: Act, steps: int, envs: int, number: int, rng: np.random.Generator
    ) -> list[RunningEpisode]:
        """Take `steps` steps in `envs` environments. Gives all episodes that the round touched."""
        touched = list(self._playing)
        running = {place: each for place, each in enumerate(touched) if not each.is_over}
        while steps > 0:
            while len(running) < min(envs, steps):
                running[len(touched)] = begun = self._begin(int(rng.integers(*TRAINING_SEEDS)))
                touched.append(begun)
            asked = list(running.items())[:steps]
            actions = act({place: each.observation for place, each in asked})
            for (place, each), action in zip(asked, actions, strict=True):
                if action is None:
                    each.is_over = True
                else:
                    each.step(action, number)
                    steps -= 1
                if each.is_over:
                    del running[place]
        self._playing = list(running.values())
        return touched

    def close(self) -> None:
        """Close the environments."""
        while self._latest:
            self._latest.popitem()[0].close()

    def _begin(self, seed: int) -> RunningEpisode:
        if (env := next((env for env, each in self._latest.items() if each.is_over), None)) is None:
            env = self._make_env()
        self._latest[env] = RunningEpisode(env, seed)
        return self._latest[env]
