"""Waiting for conditions, with a deadline."""

import os
import signal
import time
from pathlib import Path
from typing import Callable, Optional, TypeVar

T = TypeVar("T")


def wait_for(condition: Callable[[], Optional[T]], what: str, seconds: float = 30) -> T:
    """Return the first true result of `condition`."""
    deadline = time.monotonic() + seconds
    while True:
        result = condition()
        if result:
            return result
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.02)


def freeze(pid: int) -> None:
    """A signal only asks a process to stop, so this waits until each thread has."""
    def has_stopped(thread: Path) -> bool:
        try:
            return (thread / "stat").read_text().rpartition(") ")[2][0] in "TZ"
        except OSError:
            return True

    os.kill(pid, signal.SIGSTOP)
    wait_for(lambda: all(map(has_stopped, Path(f"/proc/{pid}/task").iterdir())), "it to stop")
