"""NAP with a learned forecast: first learn how the pictures move, then the cells' costs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from pytorch_lightning.utilities import rank_zero_warn
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn

from wayfox.datamodules.clips import Clips, ForecastBatch
from wayfox.envs.episode import Episode
from wayfox.lightning_modules.forecast import losses
from wayfox.lightning_modules.forecast.error import MEASURED_EPISODES, forecast_error, total
from wayfox.lightning_modules.forecast.optimizer import MuonAndAdamW, forecaster_groups
from wayfox.lightning_modules.imitation.module import Imitation
from wayfox.lightning_modules.imitation.nap import DEFAULT_LOSS
from wayfox.lightning_modules.measures import Findings, Measure, named
from wayfox.lightning_modules.optimization import Optimization, flat_rate_factor, rate_factor
from wayfox.networks import ForecastPolicy
from wayfox.networks.arguments import rebuildable
from wayfox.networks.frames import at_size
from wayfox.networks.policies import finds_endpoints
from wayfox.solvers import Plan

_FLOOR_RATE, _RISK_STEPS = 0.1, 4
_ENDLESS_STEPS, _FULL_RATE_INPUTS = 625, 8

_OUTER_RATE = 2.5
"""The forecast's output layer and biases start at zero, and need this many times the rate."""


@rebuildable
@dataclass(frozen=True)
class Stages:
    """How the forecast and then the costs are learned.

    Attributes:
        share: the share of all steps that train the forecast. The rest train the costs.
        symmetries: whether the forecast also learns from flipped and transposed clips.
        price_lr: the peak rate of the costs. With 0 they stay as they are.
        solver_weight: the weight of the loss through the solver, beside the contrast loss.
        veto: whether the cost of a cell's change is trained.
    """

    share: float = 0.8
    symmetries: bool = True
    price_lr: float = 0.01
    solver_weight: float = 0.1
    veto: bool = True

    def __post_init__(self) -> None:
        if not (0 <= self.share <= 1 and self.price_lr >= 0 and self.solver_weight >= 0):
            raise ValueError("share is from 0 to 1, and price_lr and solver_weight not negative")


_DEFAULT_OPTIMIZATION, _DEFAULT_STAGES = Optimization(lr=0.004, weight_decay=0.01), Stages()


class ForecastModule(Imitation):
    """Trains a `ForecastPolicy` in two stages, on the batches of `ForecastData`.

    The stage depends on the step alone, so a run resumes exactly in either.

    Args:
        model: what to train.
        loss: the loss through the solver, as for `NapModule`.
        optimization: the forecast's rate, and the length of both stages together. If neither it
            nor the Trainer gives a length, that is 625 steps.
        stages: how the steps are shared, and how each stage learns.
        playing: `make_env`, `no_reward` and `picture`, as for `Imitation`.
    """

    model: ForecastPolicy

    def __init__(
        self,
        model: ForecastPolicy,
        loss: Callable[..., tuple[Tensor, Plan]] = DEFAULT_LOSS,
        optimization: Optimization = _DEFAULT_OPTIMIZATION,
        stages: Stages = _DEFAULT_STAGES,
        **playing: Any,
    ) -> None:
        if not isinstance(model, ForecastPolicy):
            raise TypeError(f"model must be a ForecastPolicy, got {type(model).__name__}")
        super().__init__(model, optimization, **playing)
        self.loss, self.stages, self._forecast_steps = loss, stages, 0

    def configure_optimizers(self) -> OptimizerLRScheduler:
        """One optimiser, with a cycle for each stage, and one over both for learned endpoints."""
        network, rate = self.model.network, self.stages.price_lr
        steps = self.optimization.steps(self) or _ENDLESS_STEPS
        first = self._forecast_steps = int(self.stages.share * steps)
        layers = [network.look, network.heads, *[*network.veto.values()] * self.stages.veto]
        # A step moves the first layers' output further the more inputs they have.
        slower = min(1, _FULL_RATE_INPUTS / network.look.in_features) ** 0.5
        groups = forecaster_groups(network.forecaster, self.optimization, _OUTER_RATE)
        groups.append({"params": nn.ModuleList(layers[::2]).parameters(), "lr": slower * rate})
        groups.append({"params": nn.ModuleList(layers[1::2]).parameters(), "lr": rate})
        if self.model.endpoints is not None:
            groups.append({"params": self.model.endpoints.parameters()})

        def cycle(begin: int, end: int) -> Callable[[int], float]:
            return lambda step: rate_factor(step - begin, max(end - begin, 1)) * (step >= begin)

        cycles: list[Any] = [partial(flat_rate_factor, steps=max(first, 1))] * 2
        cycles += [cycle(first, steps)] * 2 + [cycle(0, steps)]
        return self.optimization.configure(
            self, cycles[: len(groups)], groups=groups, kind=MuonAndAdamW
        )

    def training_step(self, batch: ForecastBatch) -> Tensor:
        """The forecast's loss in the first stage, and that of the costs in the second."""
        if not isinstance(batch, ForecastBatch):
            raise TypeError("ForecastModule trains on the batches of ForecastData")
        if self.global_step == 0 and not self.model.network.forecaster.is_calibrated:
            self._calibrate(batch.clips)
        if self.global_step < self._forecast_steps:
            loss = self.forecast_loss(batch.clips, self.global_step / self._forecast_steps)
        else:
            loss = self.cost_loss(batch)
        self.log("train/loss", loss)
        frames = batch.shown.pictures[:, :2].flatten(1, 2)
        loss = loss + self.endpoint_loss(frames, batch.expert[:, 0], batch.goal)
        if self.processes > 1:  # DDP waits for a gradient of every weight.
            loss = loss + 0 * sum(weight.sum() for weight in self.parameters())
        return loss

    def rehearsal_losses(self, batch: ForecastBatch) -> Iterator[Tensor]:
        """Both stages, the first with its longest clips."""
        yield self.forecast_loss(batch.clips, progress=1)
        yield self.cost_loss(batch)

    def unfinished(self) -> str | None:
        """A run that stops before its second stage has costs that are not trained."""
        has_second_stage = self.stages.share < 1 and self.stages.price_lr > 0
        if has_second_stage and self.global_step <= self._forecast_steps:
            return f"its costs are trained only after step {self._forecast_steps:,}"
        return None

    def on_train_end(self) -> None:
        """Say so if a time limit or a callback ended training too early."""
        if cause := self.unfinished():
            rank_zero_warn(f"the policy cannot be used yet: {cause}")

    def forecast_loss(self, clips: Clips, progress: float) -> Tensor:
        """The error of the predicted pictures. Clips get longer as `progress` goes from 0 to 1."""
        forecaster = self.model.network.forecaster
        steps, marks = losses.clip_steps(clips.is_real.shape[1], progress), None
        pictures, counted = clips.pictures[:, : steps + 2], self._counted(clips)[:, :steps]
        if self.model.frames == 1:
            pictures = torch.cat([pictures[:, 1:2], pictures[:, 1:]], dim=1)
        # Flipped clips teach the motion from few episodes, but the last steps refine the real ones.
        if self.stages.symmetries and torch.rand((), device="cpu") >= progress**2:
            pictures, counted, marks = losses.mirrored(pictures, counted)
        tiles = forecaster.tiles(self.model.scaled(pictures))
        return losses.forecast_loss(forecaster, tiles, counted, marks)

    def cost_loss(self, batch: ForecastBatch) -> Tensor:
        """On the frozen forecast: the contrast losses, the risk's loss, and that of the solver."""
        network, shown, goal = self.model.network, batch.shown, batch.goal
        steps = torch.arange(network.horizon, device=goal.device)
        if batch.expert.shape[1] < len(steps):
            raise ValueError(f"the data's horizon must be at least the policy's, {len(steps)}")
        expert = losses.until_arrival(batch.expert[:, steps], goal)
        own, risk, change = network.logits(self.model.as_input(shown.pictures[:, :2].flatten(1, 2)))
        counted = self._counted(shown)[:, : min(_RISK_STEPS, risk.shape[1])]
        with torch.no_grad():
            if self.stages.price_lr:
                network.floor.lerp_(self.averaged(losses.ordinary_level(own, expert)), _FLOOR_RATE)
            hazards = network.hazards(
                self.model.scaled(shown.pictures[:, 2 : 2 + counted.shape[1]])
            )
        loss = losses.contrast_loss(own, expert, goal) + losses.risk_loss(risk, hazards, counted)
        if self.stages.veto:
            loss = loss + losses.contrast_loss(change, expert, goal)
        if not self.stages.solver_weight:
            return loss
        # The expert knew that its own cells were safe. Were they charged a risk here, the solver's
        # gradient would teach the policy to gamble. The veto gets none of that gradient either: it
        # would learn to forbid the goal, to explain why a careless expert arrives late.
        danger = network.danger(risk, change) * losses.away_from(expert[:, 1:], *own.shape[2:])
        routing = self.model.routing(network.faded(network.own_cost(own) + danger.detach()), goal)
        distance, _ = self.loss(
            routing.costs, expert, expert[:, 0], **routing.keywords, cells_only=True
        )
        self.log("train/solver_loss", distance)
        return loss + self.stages.solver_weight * distance

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        """The weights of the other stage stay as they are, and so does their optimiser's state."""
        network, is_first = self.model.network, self.global_step < self._forecast_steps
        for weight in network.cost_weights() if is_first else network.forecaster.parameters():
            weight.grad = None

    def measures(self) -> list[Measure]:
        """An imitator's, the forecast's error, and what it had expected where it lost."""
        error = Measure(self._error_in, self._error_figures, MEASURED_EPISODES)
        return [*super().measures(), error, Measure(self._last_cost)]

    def on_test_end(self) -> None:
        """Say so if the forecast has learned nothing."""
        for warning in self.further_results().get("warnings", []):
            rank_zero_warn(warning)

    def further_results(self) -> dict[str, Any]:
        """The test's mean squared errors by steps ahead, and a warning if one is due."""
        if (error := total(named(self.outcomes.get("test", ()), "forecast_error"))) is None:
            return {}
        curves = {"error": error.mean(error.forecast), "nothing_moves": error.mean(error.still)}
        return {"forecast": curves} | ({"warnings": [error.warning]} if error.warning else {})

    def _error_in(self, episode: Episode) -> Findings:
        seen = self.as_seen(episode)
        if seen.positions is None and finds_endpoints(self.model):
            pairs = (torch.from_numpy(seen.frames(step))[None] for step in range(seen.steps + 1))
            cells = [self.model.located(each.to(self.device))[0][0].tolist() for each in pairs]
            seen = replace(seen, positions=np.array(cells))
        return {"forecast_error": forecast_error(self.model, seen)}

    def _error_figures(self, found: Sequence[Findings]) -> dict[str, Any]:
        if (error := total(named(found, "forecast_error"))) is None:
            return {}
        figures = {} if error.relative is None else {"forecast_error": error.relative}
        if self.trainer.state.fn == "fit":
            figures["stage"] = 1 + (self.global_step > self._forecast_steps)
        return figures

    def _last_cost(self, episode: Episode) -> Findings:
        """In the test: the cost that was predicted for the cell in which an episode was lost."""
        if not self._is_testing or episode.outcome not in ("crash", "ended"):
            return {}
        frames = at_size(episode, self.picture).frames(episode.steps - 1)
        costs = self.model.costs(batch := torch.from_numpy(frames)[None].to(self.device))[0, 1]
        if episode.positions is None:
            row, column = self.model.plan(batch)[0].cells[0, 1].tolist()
        else:  # It may have left the grid.
            row, column = episode.path[-1].clip(0, np.subtract(costs.shape, 1)).tolist()
        return {"last_cost": float(costs[row, column])}

    def _counted(self, clips: Clips) -> Tensor:
        """`[B, K, H, W]`, the cells with a target. The agent hides its own cell."""
        grid = [side // self.model.cell_pixels for side in clips.pictures.shape[3:]]
        return losses.target_cells(clips.agent[:, 1:], clips.is_real, grid)

    def _calibrate(self, clips: Clips) -> None:
        pictures = self.model.scaled(clips.pictures)
        moments = (self.averaged(each.mean(dim=(0, 1, 3, 4))) for each in (pictures, pictures**2))
        self.model.network.forecaster.calibrate(*moments)
