"""The thread that computes, so that the one that receives is always free."""

from __future__ import annotations

import threading
from collections.abc import Callable


class Worker:
    """Runs jobs one at a time. A job replaces one of its kind that has not begun: no queue."""

    def __init__(self) -> None:
        self._jobs: dict[str, Callable[[], None]] = {}
        self._changed = threading.Condition()
        threading.Thread(target=self._run, name="worker", daemon=True).start()

    def offer(self, kind: str, job: Callable[[], None]) -> bool:
        """Return whether the job displaced another. A job must not raise."""
        with self._changed:
            displaced = kind in self._jobs
            self._jobs[kind] = job
            self._changed.notify()
        return displaced

    def _run(self) -> None:
        while True:
            self._next()()

    def _next(self) -> Callable[[], None]:
        with self._changed:
            self._changed.wait_for(lambda: self._jobs)
            return self._jobs.pop(next(iter(self._jobs)))
