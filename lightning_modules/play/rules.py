"""Learned rules: play a round, mend the rules that it contradicts, and play again."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, cast

import gymnasium as gym
import numpy as np

from wayfox.datamodules.play.module import Update
from wayfox.datamodules.play.replay import Replay
from wayfox.envs.episode import Episode, Start
from wayfox.envs.errors import EnvError
from wayfox.lightning_modules.play.loop import PlayLoop
from wayfox.networks.rules.agent import Moments
from wayfox.networks.rules.explorer import Explorer
from wayfox.networks.rules.learning import learn
from wayfox.networks.rules.looks import Ints
from wayfox.networks.rules.novelty import novelty_of
from wayfox.networks.rules.planner import Planner
from wayfox.networks.rules.policy import BUDGET, RulesActor, RulesPolicy, board_in
from wayfox.networks.rules.transitions import Transitions
from wayfox.rollouts.agents import Acting
from wayfox.rollouts.boards.search import find_board
from wayfox.rollouts.episodes import Act
from wayfox.rollouts.making import Env

ONE_PROCESS = "rules are learned in one process on the CPU; set trainer.devices=1"

FIRST_ROUND, _LEAST_ROUND, _GROWTH, _RANDOM_EPISODE = 200, 50, 0.12, 50
"""The first round is random, in short episodes. A later one is this share of the steps so far."""

_TRAINING_BUDGET = 1 / 8
"""The share of the budget that a search gets in training."""


class RulesModule(PlayLoop):
    """Learns a tile game's rules from its own play. A round has one update, with no gradient.

    Args:
        make_env: a Gymnasium id, or a function that makes one environment.
        steps: the environment steps to learn from.
        budget: the most states that one search may expand.
        depth: a control: the most steps that a search looks ahead in evaluation.
        memory: the latest steps that are kept.
        seed: seeds the environments and all draws.
        no_reward: the reward that counts as none in evaluation.
        cell: a tile's height and width, if `make_env` shows nothing but the board. By default the
            board is found, as for `train.py`.
    """

    model: RulesPolicy
    envs = 1

    def __init__(
        self,
        make_env: Callable[..., Env] | str,
        steps: int = 10_000,
        budget: int = BUDGET,
        depth: int | None = None,
        memory: int = 50_000,
        seed: int = 0,
        no_reward: float = 0.0,
        cell: tuple[int, int] | None = None,
    ) -> None:
        if cell is None:
            board = find_board(make_env)
            if not board.is_tiled:
                raise EnvError("the pictures are not made of tiles. Use PlayModule, of nap_play")
            make_env, cell = board.make_env, cell_of(board.view.size, board.grid)
        super().__init__(make_env, steps, memory, seed, no_reward)
        with cast(Any, self.player.make_env)() as env:
            self.model = RulesPolicy(cell, int(env.action_space.n), budget, depth)

    def setup(self, stage: str) -> None:
        """Refuse to train in several processes, which would number the looks differently."""
        if stage == "fit" and self.processes > 1:
            raise ValueError(ONE_PROCESS)
        super().setup(stage)

    def configure_optimizers(self) -> None:
        """There are no weights."""

    def viewed(self, env: Env) -> Env:
        """It shows the numbers of its looks."""
        return _Numbered(env, self.model)

    def round_steps(self, played: int) -> int:
        """Rounds grow, and twice as fast in a moving world, whose rules take longer to mend."""
        if self.model.model is None:
            return FIRST_ROUND
        return max(_LEAST_ROUND, int(_GROWTH * (1 + self.model.model.is_moving) * played))

    def explorer(self, rng: np.random.Generator) -> Act:
        """Random actions at first, and then an `Explorer` for each episode."""
        policy, model = self.model, self.model.model
        if model is None:
            return lambda seen: [
                rng.integers(policy.actions) if len(each["history"]) <= _RANDOM_EPISODE else None
                for each in seen.values()
            ]
        data, explorers = Transitions(model, steps_of(self.replay)), dict[int, Explorer]()
        grid, poses = data.grid, int(model.legend.poses.max())
        novelty = novelty_of(model.machine(grid), data.steps, data.played, poses, policy.actions)
        known = partial(policy.looks.known, count=len(model.tiles))

        def act(seen: Mapping[int, Any]) -> list[int | None]:
            ((number, observation),) = seen.items()
            *earlier, (_, looks) = history = observation["history"]
            if is_new := number not in explorers:
                planner = Planner(model, grid, max(int(_TRAINING_BUDGET * policy.budget), 1))
                for (_, before), (action, _) in zip(earlier, history[1:], strict=True):
                    planner.see(known(before))
                    planner.take(action)
                explorers.clear()
                explorers[number] = Explorer(planner, rng)
            planner = explorers[number].planner
            planner.see(known(looks))
            if is_new:
                planner.novelty = novelty
            action = explorers[number].choose()
            return [action if action is None else planner.take(action)]

        return act

    def training_step(self, batch: Update) -> None:
        """Mend the rules. They are learned anew each time that the steps have doubled."""
        policy, (*earlier, row) = self.model, self.history
        new = row["env_steps"] - (earlier[-1]["env_steps"] if earlier else 0)
        last = max((each["env_steps"] for each in earlier if each.get("is_anew")), default=0)
        if "is_anew" in row:  # With accumulation, an update comes several times.
            return
        # Chances gain from all steps. Other rules that play has borne out are best left alone.
        has_chances = policy.model and not (policy.model.is_exact or policy.model.is_moving)
        is_last = bool(has_chances) and row["env_steps"] >= self.steps
        anew, tiles = row["env_steps"] >= 2 * last or is_last, np.array(policy.looks.tiles)
        policy.model, surprises = learn(
            tiles, steps_of(self.replay), policy.actions, policy.model, new, anew
        )
        figures = {"surprises": surprises / new, "rules": len(policy.model.rules)}
        row |= figures | {"is_anew": anew}
        self.log_dict({f"train/{n}": float(each) for n, each in figures.items()}, batch_size=1)

    def play(self, starts: Sequence[Start]) -> list[Episode]:
        """The policy's episodes, with no exploration. Before it has rules, it takes action 0."""
        if self.model.model is None:
            return self.player.play(lambda seen: [0] * len(seen), starts)
        return self.player.play(Acting(RulesActor(self.model)), starts)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Keep the latest rules, which a callback that averages weights would have replaced."""
        super().on_save_checkpoint(checkpoint)
        checkpoint["state_dict"] = self.state_dict()


def cell_of(picture: tuple[int, int], grid: tuple[int, int]) -> tuple[int, int]:
    """A tile's height and width."""
    return picture[0] // grid[0], picture[1] // grid[1]


def steps_of(replay: Replay) -> Moments:
    """Without the rows that hold the picture before an episode. An unpaid win gets a reward."""
    actions, pictures = replay.actions.numpy(), replay.pictures.numpy()
    rows = np.flatnonzero((actions >= 0) | (np.roll(actions, 1) >= 0))
    looks = 256 * pictures[rows, 0].astype(np.int16) + pictures[rows, 1]
    rewards, terminated = replay.rewards.numpy()[rows], replay.terminated.numpy()[rows]
    rewards[replay.success.numpy()[rows] & terminated & (rewards <= 0)] = abs(rewards).max() or 1
    return Moments(looks, actions[rows], rewards, terminated)


class _Numbered(gym.Wrapper[Any, Any, Any, Any]):
    """Gives each cell's look in two bytes, and the episode's `history` of actions and looks."""

    def __init__(self, env: Env, policy: RulesPolicy) -> None:
        super().__init__(env)
        self._policy, self._history = policy, list[tuple[int, Ints]]()

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        self._history = []
        observation, info = self.env.reset(seed=seed, options=options)
        return self._seen(-1, observation), info

    def step(self, action: Any) -> Any:
        observation, *rest = self.env.step(action)
        return self._seen(int(action), observation), *rest

    def _seen(self, action: int, observation: Any) -> dict[str, Any]:
        looks = self._policy.looks.read(board_in(observation), self._policy.cell, learns=True)
        self._history.append((action, looks))
        return {"frames": np.array(np.divmod(looks, 256) * 2, np.uint8), "history": self._history}
