"""Cancelling the blocking calls of worker threads, which signals do not interrupt."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import contextmanager
from contextvars import Context, ContextVar, copy_context
from typing import Any

# The future completes when the current scope is cancelled.
_CANCELLATION: ContextVar[Future[Any]] = ContextVar("cancellation")


@contextmanager
def open_cancellation_scope() -> Iterator[Context]:
    """Yield a context for workers to run in. Leaving the block cancels their blocking calls."""
    cancellation: Future[Any] = Future()
    context = copy_context()
    context.run(_CANCELLATION.set, cancellation)
    try:
        yield context
    finally:
        cancellation.set_result(None)


def call_cancellably[T](function: Callable[[], T]) -> T:
    """Return `function()`, or raise CancelledError as soon as the scope is cancelled.

    A cancelled call is abandoned in a daemon thread, so it does not delay the process's exit.
    """
    cancellation = _CANCELLATION.get(Future())
    if cancellation.done():
        raise CancelledError
    result: Future[T] = Future()

    def run_function() -> None:
        try:
            result.set_result(function())
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run_function, daemon=True).start()
    wait([result, cancellation], return_when=FIRST_COMPLETED)
    if not result.done():
        raise CancelledError
    return result.result()


def sleep_cancellably(seconds: float) -> None:
    """Sleep for `seconds`, or raise CancelledError as soon as the scope is cancelled."""
    if wait([_CANCELLATION.get(Future())], timeout=seconds).done:
        raise CancelledError
