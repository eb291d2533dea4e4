"""NAP: imitate the expert's whole plan, through the solver."""

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import Tensor

from wayfox.datamodules.samples import Batch, as_batch
from wayfox.lightning_modules.imitation.module import DEFAULT_OPTIMIZATION, Imitation
from wayfox.lightning_modules.optimization import Optimization
from wayfox.networks import PlanningPolicy
from wayfox.networks.policies import first_action
from wayfox.solvers import Plan, hamming_loss

DEFAULT_LOSS = partial(hamming_loss, lam=5.0, margin=0.2)


class NapModule(Imitation):
    """Trains a `PlanningPolicy`.

    Args:
        model: what to train.
        loss: called as `loss(costs, expert, start, **keywords)`, with the keywords of
            `Routing`; by default it is `hamming_loss` with `lam=5`. The
            margin is part of the loss, so it has no effect on acting.
        optimization: the optimiser's settings.
        playing: `make_env`, `no_reward` and `picture`, as for `Imitation`.
    """

    model: PlanningPolicy

    def __init__(
        self,
        model: PlanningPolicy,
        loss: Callable[..., tuple[Tensor, Plan]] = DEFAULT_LOSS,
        optimization: Optimization = DEFAULT_OPTIMIZATION,
        **playing: Any,
    ) -> None:
        super().__init__(model, optimization, **playing)
        self.loss = loss

    def training_step(self, batch: Batch) -> Tensor:
        """The loss between the cheapest path on the predicted costs and the expert's."""
        batch = as_batch(batch).with_horizon(self.model.horizon)
        routing = self.model.problem(batch.frames, batch.position, batch.goal)
        costs, moves = routing.costs, self.model.moves
        loss, plan = self.loss(costs, batch.expert, batch.position, **routing.keywords)
        agrees = first_action(plan.cells, moves) == first_action(batch.expert, moves)
        self.log_dict({"train/loss": loss, "train/batch_first_move": agrees.float().mean()})
        if costs.requires_grad:
            costs.register_hook(self._note_gradient)
        return loss + self.endpoint_loss(batch.frames, batch.position, batch.goal)

    def on_after_backward(self) -> None:
        """Log the share of samples that gave a gradient: at 0, `lam` is too small to learn."""
        self.log("train/nonzero_gradient", self._nonzero_share)

    def _note_gradient(self, gradient: Tensor) -> None:
        self._nonzero_share = gradient.flatten(1).any(dim=1).float().mean()
