"""Reading and writing beside the computation, each on one thread with a bounded backlog."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")
_BACKLOG = 2  # Enough to hide one slow file.


@contextmanager
def read_ahead(items: Iterable[T]) -> Iterator[Iterator[T]]:
    """The items in order, none of them None. Reading starts at once; errors come in their turn."""
    source = iter(items)
    with ThreadPoolExecutor(1, "read") as thread:
        pending = deque(thread.submit(lambda: next(source, None)) for _ in range(_BACKLOG))

        def take() -> Iterator[T]:
            while (item := pending.popleft().result()) is not None:
                pending.append(thread.submit(lambda: next(source, None)))
                yield item

        yield take()


@contextmanager
def write_behind(write: Callable[..., None]) -> Iterator[Callable[..., None]]:
    """`write`, but returning at once. The block waits for all calls, and raises their errors."""
    pending: deque[Future[None]] = deque()
    with ThreadPoolExecutor(1, "write") as thread:

        def submit(*args: Any) -> None:
            pending.append(thread.submit(write, *args))
            if len(pending) > _BACKLOG:
                pending.popleft().result()

        yield submit
        for future in pending:
            future.result()
