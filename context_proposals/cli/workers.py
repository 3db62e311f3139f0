"""Several recordings at once, on this machine's cores or on a Dask cluster."""

from __future__ import annotations

import logging
import shutil
import sys
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from logging.handlers import BufferingHandler
from pathlib import Path

from tqdm import tqdm

from context_proposals.cli.job import Job
from context_proposals.cli.main import explained
from context_proposals.core.atomic_write import SCRATCH_PREFIX
from context_proposals.core.errors import InputError
from context_proposals.runtime.threads import thread_count

_CONNECT_SECONDS = 10
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Outcome:
    """A job's summary or its error, and its warnings, which a worker's own log would hide."""

    input: str
    text: str
    failed: bool
    warnings: list[str]


def on_cores(jobs: Sequence[Job], workers: int) -> list[Outcome]:
    """Unless `threads` is set, the workers share the cores between them."""
    import cv2
    from joblib import Parallel, delayed

    workers = min(workers, len(jobs))
    share = min(max(cv2.getNumberOfCPUs() // workers, 1), thread_count(0))
    jobs = [
        replace(job, settings=replace(job.settings, threads=job.settings.threads or share))
        for job in jobs
    ]
    calls = (delayed(_attempt)(job, row % workers) for row, job in enumerate(jobs))
    others = _scratch_folders(jobs)
    try:
        return Parallel(workers, batch_size=1)(calls)
    finally:  # On Ctrl-C joblib kills its workers, which then cannot tidy up.
        for folder in _scratch_folders(jobs) - others:
            shutil.rmtree(folder, ignore_errors=True)


def on_cluster(jobs: Sequence[Job], scheduler: str) -> Iterator[Outcome]:
    """The workers need this package, and must see the same paths."""
    try:
        from distributed import Client, as_completed
    except ModuleNotFoundError:
        raise InputError("--dask needs Dask: pip install distributed.") from None
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {scheduler}: give the address that it logs at its start."
        ) from None
    with client:
        if not client.scheduler_info()["workers"]:
            logging.getLogger(__name__).warning("The cluster has no workers yet: waiting for one.")
        futures = as_completed(client.map(_attempt, jobs, pure=False))
        for future in tqdm(futures, total=len(jobs), unit="recording", disable=None):
            yield future.result()


def _scratch_folders(jobs: Sequence[Job]) -> set[Path]:
    return {folder for job in jobs for folder in job.out.glob(f"{SCRATCH_PREFIX}*")}


def _attempt(job: Job, bar_row: int = 0) -> Outcome:
    """One bad recording must not stop the others."""
    log, kept = logging.getLogger("context_proposals"), BufferingHandler(sys.maxsize)
    kept.setLevel(logging.WARNING)
    # A Dask worker runs tasks on threads, which would mix their logs. A job has its own threads.
    with _ONE_AT_A_TIME:
        tqdm.set_lock(threading.RLock())  # Its own is a semaphore, which a killed worker leaks.
        handlers, log.handlers = log.handlers, [kept]
        try:
            text, failed = job.run(bar_row), False
        except Exception as error:
            text, failed = explained(error), True
        finally:
            log.handlers = handlers
    return Outcome(job.input, text, failed, [record.getMessage() for record in kept.buffer])
