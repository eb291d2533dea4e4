"""What NAP and the baseline share: the optimiser, and evaluation by playing or by agreement."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor

from wayfox.datamodules.batching import Chunk
from wayfox.datamodules.episode_files import Demonstration
from wayfox.datamodules.samples import as_batch, checked_frames
from wayfox.lightning_modules import endpoints
from wayfox.lightning_modules.agreement import (
    Agreement,
    agreement,
    agreement_shares,
    step_agreements,
)
from wayfox.lightning_modules.method import Method
from wayfox.lightning_modules.metrics import outcome_shares
from wayfox.lightning_modules.optimization import Optimization
from wayfox.networks.endpoints import likeliest_cells
from wayfox.networks.frames import as_frames, resized
from wayfox.networks.policies import Policy, finds_endpoints
from wayfox.rollouts.episodes import Env, Player, Start
from wayfox.rollouts.making import Checked
from wayfox.rollouts.recording import Labelled, labelled_steps
from wayfox.rollouts.remembering import remembering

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

    def endpoint_loss(self, frames: Tensor, position: Tensor, goal: Tensor) -> Tensor | float:
        """What `training_step` adds to its loss so that the endpoints are learned; 0 if given."""
        if not finds_endpoints(self.model):
            return 0.0
        logits = self.model.endpoint_logits(endpoints.with_some_still(frames))
        cells = torch.stack([position, goal], dim=1)
        loss = endpoints.endpoint_loss(logits, cells)
        right = (likeliest_cells(logits) == cells).all(dim=2).float().mean(dim=0)
        shares = {"train/batch_position": right[0], "train/batch_goal": right[1]}
        self.log_dict({"train/endpoint_loss": loss, **shares})
        return loss

    def configure_optimizers(self) -> OptimizerLRScheduler:
        """See `Optimization`."""
        return self.optimization.configure(self)

    def evaluate_batch(self, items: dict[int, Any]) -> Sequence[Any]:
        """An `Agreement` for each demonstration, or an `Episode` for each level or start."""
        if isinstance(next(iter(items.values())), Demonstration):
            return [agreement(self.model, each, self.device) for each in items.values()]
        return self.player.play(remembering(self.act), items)

    def evaluate_samples(self, batch: Any) -> Sequence[Any]:
        """An `Agreement` for each sample of a `Batch`."""
        return step_agreements(self.model, as_batch(batch))

    def validation_step(self, chunk: Any, batch_idx: int = 0, dataloader_idx: int = 0) -> None:
        """Evaluate a `Chunk` or a batch of samples, and add each item's `further_outcomes`."""
        before = len(self._pending)
        super().validation_step(chunk, batch_idx, dataloader_idx)
        items: Iterable[Any] = chunk.items.values() if isinstance(chunk, Chunk) else _steps(chunk)
        with self._full_precision():
            for (split, index, outcome), item in zip(self._pending[before:], items, strict=False):
                further = self.further_outcomes(index, item, outcome)
                self._pending += [(split, index, each) for each in further]

    test_step = validation_step

    def further_outcomes(self, index: int, item: Any, outcome: Any) -> list[Any]:
        """With learned endpoints, how often they are right on the split's item at `index`."""
        if not finds_endpoints(self.model):
            return []
        count = partial(endpoints.endpoint_hits, self.model, size=self.picture, device=self.device)
        if isinstance(item, Labelled):
            return [count([item], size=None)]
        if index >= endpoints.MEASURED_EPISODES:
            return []
        if not isinstance(item, Start):
            return [count(endpoints.demonstrated_steps(item))]
        with Checked(self.player.make_env) as env:  # type: ignore[arg-type]
            hits = count(labelled_steps(env, item, outcome.actions, self.model.moves))
        return [hits]

    def score(self, verdicts: list[Any]) -> dict[str, Any]:
        """Shares of 1."""
        if isinstance(verdicts[0], endpoints.Hits):
            return endpoints.endpoint_shares(verdicts)
        return (agreement_shares if isinstance(verdicts[0], Agreement) else outcome_shares)(
            verdicts
        )

    def act(self, observations: list[Any]) -> list[int]:
        """The action for each observation. With learned endpoints, only its `frames` are read."""
        frames = [as_frames(seen["frames"]) for seen in observations]
        parts = [[resized(each, self.picture) for each in frames] if self.picture else frames]
        is_told = all(name in observations[0] for name in ("position", "goal"))
        names = ("position", "goal") if is_told and not finds_endpoints(self.model) else ()
        parts += [np.int64([seen[name] for seen in observations]) for name in names]  # type: ignore[arg-type,misc]
        actions: list[int] = self.model(
            *(torch.from_numpy(np.stack(p)).to(self.device) for p in parts)
        ).tolist()
        return actions


def _steps(batch: Any) -> Iterator[Labelled]:
    """The samples of a batch from a user's own DataLoader. A subclass's may have another form."""
    with suppress(ValueError):
        yield from map(Labelled, *(each.cpu().numpy() for each in as_batch(batch, fields=3)[:3]))
