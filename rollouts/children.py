"""Keep child processes alive through a signal to the whole job, so that their parent can save.

SLURM and a terminal send their signals to every process at once.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import gymnasium as gym

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)
"""Those on which a run saves and stops."""

_PATIENCE = 2.0
"""The seconds that an environment may wait for a process that it has terminated."""


@contextmanager
def signals_held() -> Iterator[None]:
    """Children that are started in this block begin with the signals blocked."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def obey_only_the_parent(*_: object) -> None:
    """In a child: ignore the signals, but for the SIGTERM with which its parent ends it."""
    if not hasattr(signal, "sigwaitinfo"):  # macOS cannot tell who sent a signal.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        return
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    threading.Thread(target=_wait_for_the_parent, daemon=True).start()


def _wait_for_the_parent() -> None:
    parent = multiprocessing.parent_process()
    while parent and signal.sigwaitinfo({signal.SIGTERM}).si_pid != parent.pid:
        pass
    os._exit(0)


class Sheltered(gym.Wrapper[Any, Any, Any, Any]):
    """An environment whose own processes, such as a game's engine, outlive a signal to the job.

    Those that it starts when it is made or first reset inherit blocked signals, if this process
    handles SIGTERM. They would not hear the environment's own SIGTERM either, so during `reset`
    and `close` that one is turned into a kill. This needs Linux's `/proc`.
    """

    def __init__(self, make_env: Callable[[], gym.Env[Any, Any]]) -> None:
        self._engines: set[int] = set()
        self._is_started = False
        with self._sheltering():
            super().__init__(make_env())

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        """Begin an episode."""
        with self._sheltering() if self._engines or not self._is_started else nullcontext():
            self._is_started = True
            return self.env.reset(seed=seed, options=options)

    def close(self) -> None:
        """Close the environment, and leave none of the processes that it asked to end."""
        with self._sheltering() if self._engines else nullcontext():
            self.env.close()
        self._kill_the_terminated()

    @contextmanager
    def _sheltering(self) -> Iterator[None]:
        """The environment may start a process here, or wait for ever for one that it has ended."""
        will_save = sys.platform == "linux" and callable(signal.getsignal(signal.SIGTERM))
        before, done = _children(), threading.Event()

        def watch() -> None:
            while not done.wait(_PATIENCE):
                self._kill_the_terminated()

        try:
            with signals_held() if will_save else nullcontext():
                if self._engines:
                    threading.Thread(target=watch, daemon=True).start()
                yield
        finally:
            done.set()
        self._engines |= _children() - before

    def _kill_the_terminated(self) -> None:
        if self._engines:
            _kill(self._engines & _children(), "ShdPnd")


def kill_sheltered(parent: int | str = "self") -> None:
    """Before a sudden exit: kill the descendants that block SIGTERM, as nothing else would."""
    children = _children(parent)
    for each in children:
        kill_sheltered(each)
    _kill(children, "SigBlk")


def _children(parent: int | str = "self") -> set[int]:
    found: set[int] = set()
    for file in Path(f"/proc/{parent}/task").glob("*/children"):
        with suppress(OSError):  # The thread has ended.
            found.update(map(int, file.read_text().split()))
    return found


def _kill(processes: Iterable[int], mask: str) -> None:
    """Kill those that have SIGTERM in `mask`: `SigBlk` if blocked, `ShdPnd` if also received."""
    for each in processes:
        with suppress(OSError):  # The process has ended.
            status = Path(f"/proc/{each}/status").read_text().partition(f"\n{mask}:")[2]
            if int(status.split()[0], 16) >> (signal.SIGTERM - 1) & 1:
                os.kill(each, signal.SIGKILL)
