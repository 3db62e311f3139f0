"""Reading and writing beside the computation, each on one thread with a bounded backlog."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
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
def write_behind(
    writer: AbstractContextManager[Callable[..., None]],
) -> Iterator[Callable[..., None]]:
    """The writer's function, but returning at once.

    The block waits for all calls, and raises their errors. The writer is opened and closed on
    the same thread, as SQLite demands.
    """
    pending: deque[Future[None]] = deque()
    stack = ExitStack()
    with ThreadPoolExecutor(1, "write") as thread:

        def submit(*args: Any) -> None:
            pending.append(thread.submit(write, *args))
            if len(pending) > _BACKLOG:
                pending.popleft().result()

        try:
            write = thread.submit(stack.enter_context, writer).result()
            yield submit
            for future in pending:
                future.result()
        except BaseException as error:
            thread.submit(stack.__exit__, type(error), error, error.__traceback__).result()
            raise
        thread.submit(stack.close).result()
