"""What NAP and the baseline share: the optimiser, and evaluation by playing or by agreement."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor
from torch.nn import functional
from torch.utils._pytree import tree_leaves

from wayfox.datamodules.samples import as_batch, checked_frames
from wayfox.envs.episode import Episode, Start
from wayfox.lightning_modules.imitation.agreement import (
    accuracy,
    agreement,
    step_agreement,
    step_hits,
)
from wayfox.lightning_modules.measures import Findings, Measure, outcomes
from wayfox.lightning_modules.method import Method
from wayfox.lightning_modules.optimization import Optimization
from wayfox.lightning_modules.tracks.error import route_errors
from wayfox.networks.frames import as_frames, at_size, resized
from wayfox.networks.nap.endpoints import likeliest_cells
from wayfox.networks.policies import Policy, finds_endpoints, is_built_in, samples_at_once
from wayfox.rollouts.agents import remembering
from wayfox.rollouts.episodes import Player, demonstrate
from wayfox.rollouts.making import Env
from wayfox.solvers.moves import offsets_of
from wayfox.solvers.problem import numbered

DEFAULT_OPTIMIZATION = Optimization(lr=0.005)


class Imitation(Method):
    """Trains the policy `model` by a subclass's `training_step`.

    Args:
        model: what to train.
        optimization: the optimiser's settings.
        make_env: a Gymnasium id, or a function that makes an environment, to play episodes in.
        no_reward: the reward that counts as none there.
        picture: the height and width to which its frames are resized, if any.
    """

    model: Policy

    def __init__(
        self,
        model: Policy,
        optimization: Optimization = DEFAULT_OPTIMIZATION,
        make_env: Callable[..., Env] | str | None = None,
        no_reward: float = 0.0,
        picture: tuple[int, int] | None = None,
    ) -> None:
        super().__init__(Player(make_env, no_reward))
        self.model, self.optimization = model, optimization
        self.picture = picture and (picture[0], picture[1])
        self._is_testing = False

    def forward(
        self, frames: Tensor, position: Tensor | None = None, goal: Tensor | None = None
    ) -> Tensor:
        """`[B]` actions for uint8 `[B, 2C, height, width]` frames and `[B, 2]` cells.

        With learned endpoints, either cell may be left out.
        """
        if finds_endpoints(self.model):
            position, goal = self.model.located(checked_frames(frames), position, goal)
        actions: Tensor = self.model(*as_batch((frames, position, goal), fields=3)[:3])
        return actions

    def predict(self, batch: Any) -> Any:
        """`[B]` actions. The batch needs no `expert`, and with learned endpoints only `frames`."""
        if not finds_endpoints(self.model):
            return self(*as_batch(batch, fields=3)[:3])
        if isinstance(batch, Mapping):
            return self(batch["frames"], batch.get("position"), batch.get("goal"))
        return self(batch) if isinstance(batch, Tensor) else self(*batch[:3])

    def setup(self, stage: str) -> None:
        """Refuse a DataModule whose cells or moves are not those of the policy."""
        self._is_testing = stage == "test"
        data: Any = self.trainer.datamodule  # type: ignore[attr-defined]
        for part in self.model.modules() if hasattr(data, "cell_pixels") else ():
            if (pixels := getattr(part, "cell_pixels", data.cell_pixels)) != data.cell_pixels:
                raise ValueError(
                    f"the data has cell_pixels={data.cell_pixels}, but {type(part).__name__} is"
                    f" built for {pixels}"
                )
        theirs, ours = (getattr(each, "moves", None) for each in (data, self.model))
        if theirs and ours and not {*offsets_of(theirs)} <= {*offsets_of(ours)}:
            raise ValueError(f"the data has moves={theirs}, but the policy has only moves={ours}")

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        """A new policy takes the range of its pictures from the first batch of all processes."""
        if isinstance(self.model, Policy) and not self.global_step and not self.model.has_range:
            pictures = (each for each in tree_leaves(batch) if torch.is_tensor(each))
            peaks = [int(each.max()) for each in pictures if each.dtype == torch.uint8]
            self.model.set_range(max(self.gathered(max(peaks, default=0))))

    def endpoint_loss(self, frames: Tensor, position: Tensor, goal: Tensor) -> Tensor | float:
        """What `training_step` adds to its loss so that the endpoints are learned; 0 if given.

        Every fourth sample shows its current picture twice. An expert is nearly always moving, and
        a finder that knew the agent only by its motion would lose it after one step into a wall.
        """
        if not finds_endpoints(self.model):
            return 0.0
        frames, channels = frames.clone(), frames.shape[1] // 2
        frames[3::4, :channels] = frames[3::4, channels:]
        logits, cells = self.model.endpoint_logits(frames), torch.stack([position, goal], dim=1)
        wanted = numbered(cells, logits.shape[2:]).flatten()
        loss = functional.cross_entropy(logits.flatten(2).flatten(0, 1), wanted)
        right = (likeliest_cells(logits) == cells).all(dim=2).float().mean(dim=0)
        shares = {"train/batch_position": right[0], "train/batch_goal": right[1]}
        self.log_dict({"train/endpoint_loss": loss, **shares})
        return loss

    def configure_optimizers(self) -> OptimizerLRScheduler:
        """See `Optimization`."""
        return self.optimization.configure(self)

    def measures(self) -> list[Measure]:
        """Agreement with demonstrations, the outcomes of play, and learned endpoints' accuracy."""
        listed = [agreement(self.model, self.device), outcomes(self.player.no_reward)]
        listed.append(route_errors(self.model, self.device))
        if finds_endpoints(self.model):
            listed.append(accuracy(self.model, self.device, self._with_true_cells))
        return listed

    def play(self, starts: Sequence[Start]) -> Sequence[Episode]:
        """Play with the policy. Only the measures of endpoints and forecasts read the pictures."""
        act = remembering(self.act) if is_built_in(self.model) else self.act
        is_read = finds_endpoints(self.model) or hasattr(self.model, "forecast")
        return self.player.play(act, starts, keep_pictures=is_read)

    def evaluate_samples(self, batch: Any) -> Sequence[Findings]:
        """The findings in each sample of a `Batch`, as in an episode of one step."""
        found = step_agreement(self.model, batch := as_batch(batch))
        if finds_endpoints(self.model):
            found |= step_hits(self.model, batch)
        rows = zip(*(each[:, None].tolist() for each in found.values()), strict=True)
        return [dict(zip(found, row, strict=True)) for row in rows]

    def act(self, observations: Mapping[int, Any]) -> list[int]:
        """The action for each observation. With learned endpoints, only its `frames` are read."""
        seen = list(observations.values())
        frames = [resized(as_frames(each["frames"]), self.picture) for each in seen]
        is_given = {"position", "goal"} <= seen[0].keys() and not finds_endpoints(self.model)
        cells = [[each[name] for each in seen] for name in ("position", "goal") * is_given]
        given = [np.stack(frames), *(np.array(each, np.int64) for each in cells)]
        size = samples_at_once(self.model, frames[0].shape)
        parts = (torch.from_numpy(each).to(self.device).split(size) for each in given)
        return torch.cat([self.model(*part) for part in zip(*parts, strict=True)]).tolist()

    def as_seen(self, episode: Episode) -> Episode:
        """The expert's episode from the same start if it is known, at the policy's size."""
        return at_size((episode.start and episode.start.expert) or episode, self.picture)

    def _with_true_cells(self, episode: Episode) -> Episode | None:
        """If the observations do not give them, they come from the environment's expert."""
        seen, start = self.as_seen(episode), episode.start
        if seen.positions is not None and seen.goal is not None:
            return seen
        if start and (env := self.player.envs([start])[0]).has_wrapper_attr("expert_path"):
            return at_size(demonstrate(env, start, self.model.moves), self.picture)
        return None
