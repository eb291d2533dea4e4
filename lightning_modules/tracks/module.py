"""NAP on real tracks: learn which way people go, and from a video also when."""

from typing import Any

import torch
from torch import Tensor

from wayfox.datamodules.samples import Batch, as_batch
from wayfox.lightning_modules.imitation.nap import NapModule
from wayfox.lightning_modules.tracks.error import beats_the_line
from wayfox.networks.tracks.policy import RoutePolicy
from wayfox.solvers import shortest_path

_NOISE, _PULL, _FAR_CELLS = 0.2, 0.1, 8


class RouteModule(NapModule):
    """Trains a `RoutePolicy`, on batches that hold all of each track's remaining cells.

    It takes the arguments of `NapModule`, whose loss it adds if there is a time axis. Each
    validation during training keeps the straight line as the policy's route, unless the planned
    routes beat it.
    """

    model: RoutePolicy

    def setup(self, stage: str) -> None:
        """Have the policy remember the training tracks."""
        super().setup(stage)
        data: Any = self.trainer.datamodule  # type: ignore[attr-defined]
        if stage == "fit":
            self.model.habits.remember(data.samples.episodes)

    def training_step(self, batch: Batch) -> Tensor:
        """How far the cheapest route is from the real one."""
        frames, position, goal, expert = batch = as_batch(batch)
        moving = self.model.route_costs(frames, self.model.costs(frames), position, goal)
        loss = route_loss(moving, expert)
        self.log("train/route_loss", loss)
        return loss if self.model.horizon is None else loss + super().training_step(batch)

    def on_after_backward(self) -> None:
        """Only `NapModule`'s loss has a share of samples with a gradient."""
        if self.model.horizon is not None:
            super().on_after_backward()

    def on_validation_start(self) -> None:
        """Give the planned routes their chance."""
        if self._is_choosing:
            self.model.is_straight = False

    def score(self, outcomes: list[Any]) -> dict[str, Any]:
        """The figures of the routes that the policy is left with."""
        if self._is_choosing and "route" in outcomes[0] and not beats_the_line(outcomes):
            self.model.is_straight = True
            outcomes = [each | {"route_error": each["line_error"]} for each in outcomes]
        return super().score(outcomes)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """`WeightAveraging` saves a copy of the module, which follows only weights and buffers."""
        super().on_save_checkpoint(checkpoint)
        averaged = dict(self.named_parameters()) | dict(self.named_buffers())
        checkpoint["state_dict"] |= {
            n: t for n, t in self.state_dict().items() if n not in averaged
        }

    @property
    def _is_choosing(self) -> bool:
        trainer = self._trainer
        return trainer is not None and trainer.validating and trainer.state.fn == "fit"


def route_loss(move_costs: Tensor, expert: Tensor) -> Tensor:
    """The mean distance in cells from the cheapest route to the expert's.

    The gradient is the blackbox one: the route is solved again with that distance added to the
    costs. Noise on the costs keeps a near tie from counting as learned.

    Args:
        move_costs: `[B, 8, H, W]`, all positive. Only their proportions count.
        expert: `[B, L, 2]` cells, padded with the goal.
    """
    samples, _, height, width = move_costs.shape
    rows, columns = (torch.arange(side, device=expert.device) for side in (height, width))
    down, across = (rows - expert[..., :1]) ** 2, (columns - expert[..., 1:]) ** 2
    away = (down[..., None].float() + across[..., None, :]).amin(dim=1).sqrt().clamp(max=_FAR_CELLS)
    noisy = move_costs * (_NOISE * torch.randn_like(away)).exp()[:, None]
    each = torch.arange(samples, device=expert.device)[:, None]

    def paid(costs: Tensor, plan: Any) -> Tensor:
        taken = costs[each, plan.steps, plan.cells[:, :-1, 0], plan.cells[:, :-1, 1]]
        return torch.sum(taken * (plan.steps >= 0), dim=1)

    ends = (expert[:, 0], expert[:, -1])
    plan = shortest_path(None, *ends, moves=8, move_costs=noisy.detach())
    length, total = plan.length.clamp(min=1), paid(noisy, plan).clamp(min=1e-9)
    pull = (_PULL * total.detach() / length)[:, None, None] * away
    pulled = shortest_path(pull, *ends, moves=8, move_costs=noisy.detach())
    regret = (paid(noisy, pulled) / total).mean() / _PULL
    distance = (paid(away[:, None].expand_as(noisy), plan) / length).mean()
    return distance + (regret - regret.detach())
