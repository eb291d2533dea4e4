"""An RNet that learns from an agent's episodes as they are played."""

import os
import pickle
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from gymnasium import Space
from numpy.typing import NDArray
from torch import Tensor, distributed

from wayfox.files import replacing
from wayfox.networks.arguments import rebuildable
from wayfox.networks.observations import MEMORY_BYTES, ObservationLayout, States, as_tensors
from wayfox.networks.rl.rnet import SiameseRNet
from wayfox.reachability import triplets
from wayfox.reachability.settings import RNetSettings
from wayfox.reachability.transitions import digests

FORMAT = 2
"""Format 1 has no `uint8_only` among its settings, and was always so."""

_LARGEST_BATCH, _MOST_EMBEDDINGS = 2048, 2**15


@rebuildable
class OnlineRNet:
    """A reachability network with its optimiser and its memory of triplets.

    It takes its shape from the first environment that uses it, and says 0 until it has trained.

    Args:
        seed: picks the initial weights and the triplets; None draws from torch's generator.
        device: where the network runs.
        settings: any attribute of `RNetSettings`.

    Attributes:
        training: set it to false to stop learning.
        accuracy: on the latest round's new triplets, before it trained on them; or None.
    """

    def __init__(
        self, *, seed: int | None = None, device: str | torch.device = "cpu", **settings: Any
    ) -> None:
        self.settings, self.device = RNetSettings(**settings), torch.device(device)
        self.seed = int(torch.randint(2**32, ())) if seed is None else seed
        self.rng = np.random.default_rng(self.seed)
        self.training, self.rounds, self._synchronised = True, 0, False
        self.accuracy: float | None = None
        self._space: Space[Any] | None = None
        self._loaded: Mapping[str, Any] | None = None
        self._process, self._steps, self._added, self._scored = os.getpid(), 0, 0, 0
        self._unused_lengths: set[int] = set()

    def attach(self, space: Space[Any]) -> None:
        """Build the network for observations of `space`, or check that it was built for such."""
        if os.getpid() != self._process:
            raise ValueError(
                "environments in separate processes cannot share an RNet;"
                " wrap the vector environment instead of each one inside it"
            )
        layout = ObservationLayout(space)
        if self._space is None:
            self._build(space)
            fitting = max(1, MEMORY_BYTES // (3 * layout.dtype.itemsize))
            self._memory = np.zeros((min(self.settings.memory, fitting), 3), layout.dtype)
        elif layout.parts != (parts := ObservationLayout(self._space).parts):
            raise ValueError(f"this RNet observes {parts}, not {layout.parts}")

    def to(self, device: torch.device) -> None:
        """Move the attached network and its optimiser's state."""
        self.device = device
        self.load_state_dict(self.state_dict())

    def synchronise(self) -> None:
        """Take the first process's weights, and from now on average the gradients with all.

        Every process of the `torch.distributed` group must call it, and take equally many steps.
        """
        self._synchronised = True
        for weight in self.network.parameters():
            distributed.broadcast(weight.data, 0)

    @torch.no_grad()
    def __call__(self, first: States, second: States) -> NDArray[np.float32]:
        """For `[M]` pairs of records, how likely the second is under k steps from the first."""
        if not (self.rounds and len(first)):
            return np.zeros(len(first), np.float32)
        with self._in_float32():
            logits = self.network.compare(self._embedded(first), self._embedded(second))
            return logits.sigmoid().cpu().numpy()

    def remember(self, episode: States) -> None:
        """Draw triplets from the `[steps + 1]` states of an episode, or of a stretch of one."""
        if not self.training:
            return
        settings, steps = self.settings, len(episode) - 1
        picked = triplets.sample_triplets(
            steps, settings.k - 1, settings.positive_bias, settings.negative_bias, self.rng
        )
        self._memory[(self._added + np.arange(len(picked))) % len(self._memory)] = episode[picked]
        self._added += len(picked)
        if not self._added:
            self._unused_lengths.add(steps)

    def advance(self, steps: int) -> None:
        """Count environment steps, and train a round for each `every` of them."""
        if not self.training:
            return
        rounds, self._steps = divmod(self._steps + steps, self.settings.every)
        for _ in range(rounds):
            # Trainers step their environments with gradients off, or under mixed precision.
            with torch.inference_mode(False), torch.enable_grad(), self._in_float32():
                self._train_round()

    def state_dict(self) -> dict[str, Any]:
        """The settings, weights and optimiser in plain types. The triplets are not kept."""
        if self._space is None:
            if self._loaded is None:
                raise ValueError("this RNet has no weights yet: wrap an environment with it first")
            return dict(self._loaded)
        return {
            "wayfox_rnet": FORMAT,
            "settings": asdict(self.settings),
            "rounds": self.rounds,
            "network": self.network.state_dict(),
            "optimizer": self.optimizer.state_dict(),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Take the weights and the optimiser from `state_dict`'s result."""
        reads = state["settings"].get("uint8_only", True)  # The weights fit no other reading.
        self.settings, self._loaded = replace(self.settings, uint8_only=reads), state
        if self._space is not None:
            self._build(self._space)

    def save(self, path: str | Path) -> None:
        """Write one file, which replaces `path` only once it is whole."""
        with replacing(Path(path)) as file:
            torch.save(self.state_dict(), file)

    @classmethod
    def load(cls, path: str | Path, *, device: str | torch.device = "cpu") -> Self:
        """Read a file from `save`. Nothing but tensors and plain types is unpickled."""
        with Path(path).open("rb") as file:
            try:
                state = torch.load(file, map_location="cpu", weights_only=True)
                version = state["wayfox_rnet"]
            except (pickle.PickleError, RuntimeError, EOFError, OSError, LookupError, TypeError):
                raise ValueError(f"{path}: cut off, damaged or not a saved RNet") from None
        if version > FORMAT:
            raise ValueError(f"{path}: format {version} is newer than {FORMAT}; upgrade Wayfox")
        rnet = cls(device=device, **state["settings"])
        rnet.load_state_dict(state)
        return rnet

    def _build(self, space: Space[Any]) -> None:
        """Some devices replace the parameters that move to them, so the optimiser comes after."""
        with torch.random.fork_rng(devices=[]), self._in_float32():
            torch.default_generator.manual_seed(self.seed)
            pictures = (self.settings.convolutions, self.settings.uint8_only)
            self.network = SiameseRNet(space, *pictures).to(self.device)
        self.optimizer = torch.optim.Adam(self.network.parameters(), self.settings.lr, fused=True)
        if self._loaded is not None:
            try:
                self.network.load_state_dict(self._loaded["network"])
            except RuntimeError as error:
                raise ValueError(f"the saved RNet is for other observations: {error}") from None
            self.optimizer.load_state_dict(self._loaded["optimizer"])
            self.rounds = self._loaded["rounds"]
        self._space, self._embeddings = space, dict[int, NDArray[np.float32]]()

    def _embedded(self, states: States) -> Tensor:
        """The costs ask about a state up to four times. It is embedded once between two rounds."""
        if len(known := self._embeddings) > _MOST_EMBEDDINGS:
            known.clear()
        keys = digests(states)
        if new := {key: row for row, key in enumerate(keys) if key not in known}:
            embedded = self.network.embed(as_tensors(states[[*new.values()]], self.device))
            known.update(zip(new, embedded.cpu().numpy(), strict=True))
        return torch.from_numpy(np.array([known[key] for key in keys])).to(self.device)

    @contextmanager
    def _in_float32(self) -> Iterator[None]:
        """Whatever precision the caller trains its policy in."""
        default = torch.get_default_dtype()
        torch.set_default_dtype(torch.float32)
        try:
            with torch.autocast(self.device.type, enabled=False):
                yield
        finally:
            torch.set_default_dtype(default)

    def _train_round(self) -> None:
        settings, self.accuracy = self.settings, None
        if not self._added and self._unused_lengths:
            cause = triplets.too_short(self._unused_lengths, settings.k - 1, settings.negative_bias)
            warnings.warn(f"RNet cannot learn k = {settings.k}: {cause}", stacklevel=1)
        if self._sum(torch.tensor(int(not self._added), device=self.device)):
            return  # A process has no triplet yet.
        unseen = np.arange(self._scored, self._added)[-min(_LARGEST_BATCH, len(self._memory)) :]
        if len(unseen):
            with torch.no_grad():
                self.accuracy = float(triplets.accuracy(self._logits(unseen % len(self._memory))))
        self._scored = self._added

        stored = min(self._added, len(self._memory))
        for batch in self.rng.integers(stored, size=(settings.batches, settings.batch_size)):
            positive, negative = self._logits(batch)
            self.optimizer.zero_grad()
            loss = triplets.rnet_loss(positive, negative, settings.smoothing)
            if not loss.isfinite():
                raise FloatingPointError("RNet's loss is NaN")
            loss.backward()
            for weight in self.network.parameters() if self._synchronised else ():
                self._sum(weight.grad).div_(distributed.get_world_size())
            self.optimizer.step()
        self.rounds += 1
        self._embeddings.clear()

    def _logits(self, places: NDArray[np.int64]) -> Tensor:
        states = self._memory[places].T.ravel()
        return triplets.triplet_logits(self.network, as_tensors(states, self.device))

    def _sum(self, values: Any) -> Any:
        if self._synchronised:
            distributed.all_reduce(values)
        return values
