"""Name what made a Trainer fail, and end the job's other processes when one of them has."""

import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from uuid import uuid4

from pytorch_lightning import Callback, LightningModule, Trainer
from torch import distributed

from wayfox.experiments.errors import FAILED, Interrupted, RunError
from wayfox.experiments.fitting import internals
from wayfox.experiments.runs.folder import DISK_FAULTS
from wayfox.rollouts.children import kill_sheltered

_POLL_SECONDS, _GRACE_SECONDS = 0.25, 3.0

_NO_MEMORY = re.compile("can't allocate memory|out of memory")
"""The first is what torch says on the CPU, and the second on CUDA and MPS."""


@contextmanager
def supervised(trainer: Trainer) -> Iterator[None]:
    """In this block, a failure of the memory, the disk or the numbers is a `RunError`.

    Any error in one process ends all others within seconds. Lightning's handlers of signals are
    off, since they lose the steps since the last save, and let a test run on.
    """
    watch = _Watch()
    trainer.callbacks.insert(0, watch)  # type: ignore[attr-defined]
    try:
        yield
    except BaseException as error:
        watch.on_exception(trainer, trainer.lightning_module, error)
        if cause := _named(error, trainer) or (isinstance(error, RuntimeError) and watch.cause):
            raise RunError(cause) from None
        raise
    finally:
        watch.close()


def _named(error: BaseException, trainer: Trainer) -> str | None:
    step, text = f"at step {trainer.global_step:,}", str(error)
    if isinstance(error, FloatingPointError) and trainer.state.fn == "fit":
        return (
            f"training diverged {step}: {error}. The checkpoints are from before that;"
            " try a lower optimizer.lr"
        )
    if isinstance(error, RunError | FloatingPointError):
        return text
    if isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError) and _NO_MEMORY.search(text)
    ):
        return f"out of memory {step}; lower data.batch_size, data.cell_pixels or ppo.rollout"
    if isinstance(error, OSError) and error.errno in DISK_FAULTS:
        return (
            f"cannot write {error.filename or 'the run folder'}: {error.strerror}."
            " What was saved before is whole; fix that, then pass the folder as resume="
        )
    return None


class _Watch(Callback):
    """Passes word of a failure through the process group's store.

    A thread listens, because a process that waits for a lost one in NCCL never returns to Python.

    Attributes:
        cause: the failure of another process, if one came before this one's.
    """

    def __init__(self) -> None:
        self.cause: str | None = None
        self._heard: str | None = None
        self._store: Any = None
        self._has_reported, self._over = False, threading.Event()

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        internals.leave_signals_alone(trainer)
        if trainer.world_size > 1 and self._store is None:
            self._key = trainer.strategy.broadcast(f"wayfox/{uuid4().hex}")
            self._receipts = [f"{self._key}/{rank}" for rank in range(trainer.world_size)]
            self._receipt = self._receipts[trainer.global_rank]
            self._store = distributed.group.WORLD.get_group_store()  # type: ignore[union-attr]
            self._thread = threading.Thread(target=self._listen, args=[trainer], daemon=True)
            self._thread.start()

    def on_exception(self, trainer: Trainer, _: LightningModule, error: BaseException) -> None:
        """Tell the others before Lightning's teardown, which may wait for them."""
        if self._store is None or self._has_reported:
            return
        self._has_reported = True
        internals.let_processes_end(trainer)
        if not isinstance(error, Interrupted):  # All have agreed on that.
            self.cause = self._hear()
            what = _named(error, trainer) or f"{type(error).__name__}: {error}"
            message = self.cause or f"the process of rank {trainer.global_rank} failed: {what}"
            with suppress(RuntimeError):
                self._store.set(self._key, message.encode(errors="backslashreplace"))
                self._store.set(self._receipt, "")
                # The store ends with the first process, so it stays until the others have read.
                for _attempt in range(int(_GRACE_SECONDS / _POLL_SECONDS) * trainer.is_global_zero):
                    if not self._store.check(self._receipts):
                        time.sleep(_POLL_SECONDS)

    def close(self) -> None:
        self._over.set()
        if self._store is not None:
            self._thread.join()

    def _hear(self) -> str | None:
        try:
            if self._heard is None and self._store.check([self._key]):
                self._heard = self._store.get(self._key).decode()
                self._store.set(self._receipt, "")
        except RuntimeError:
            return self._heard or "the job's first process, or its launcher, has ended"
        return self._heard

    def _listen(self, trainer: Trainer) -> None:
        while not self._over.wait(_POLL_SECONDS):
            if cause := self._hear():
                internals.let_processes_end(trainer)
                if not self._over.wait(_GRACE_SECONDS) and not self._has_reported:
                    print(f"error: {cause}", file=sys.stderr, flush=True)
                    kill_sheltered()
                    os._exit(FAILED)
