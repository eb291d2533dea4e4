"""Run under torchrun: each line of a file is one call of `train` or `evaluate`, in both ranks."""

import os
import shlex
import signal
import sys
from pathlib import Path

import torch

from wayfox.experiments.cli import evaluate_command, train_command
from wayfox.experiments.fitting.saving import Saving
from wayfox.reachability import OnlineRNet

RANK = int(os.environ["RANK"])
at_the_end, before_a_step = Saving.save_final, Saving.on_train_batch_start


def note_the_state(self, trainer, module):
    at_the_end(self, trainer, module)
    state = {"weights": dict(module.named_parameters())}
    if getattr(module, "rnet", None):
        state |= {"rnet": module.rnet.network.state_dict(), "rounds": module.rnet.rounds}
        state |= {name: getattr(module.shaping, name, 0) for name in ("lam", "largest_reward")}
        torch.save(module.collector.transitions.states["part0"].tolist(), f"envs-{RANK}.pt")
    torch.save(state, f"{self.run.folder.name}-{RANK}.pt")


def signal_one_rank(self, trainer, *arguments):
    if (self.run.config.out, RANK, trainer.global_step) == ("stopped", 1, 2):
        signal.raise_signal(signal.SIGTERM)
    before_a_step(self, trainer, *arguments)


def note_the_gradient(self, trainer, module, optimizer):
    if trainer.global_step == 0:
        torch.save([w.grad for w in module.parameters()], f"{self.run.folder.name}-gradient.pt")


def attach_unseeded(self, space, attach=OnlineRNet.attach):
    """As `OnlineRNet()` under a user's Trainer, where each process draws a seed of its own."""
    self.seed += RANK
    attach(self, space)


OnlineRNet.attach = attach_unseeded
Saving.save_final, Saving.on_train_batch_start = note_the_state, signal_one_rank
Saving.on_before_optimizer_step = note_the_gradient
for line in Path(sys.argv[1]).read_text().splitlines():
    name, status, *arguments = shlex.split(line)
    command = {"train": train_command, "evaluate": evaluate_command}[name]
    assert command(arguments) == int(status), line
    torch.distributed.barrier()
