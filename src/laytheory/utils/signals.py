"""Terminating a command on SIGINT, SIGTERM or SIGHUP, after its cleanup code has run."""

import _thread
import atexit
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import NoReturn

type SignalHandler = Callable[[int, FrameType | None], object]

TERMINATION_SIGNALS = [signal.SIGINT, signal.SIGTERM]
if sys.platform != "win32":
    TERMINATION_SIGNALS.append(signal.SIGHUP)

CLEANUP_TIMEOUT_SECONDS = 5.0
_RESEND_INTERVAL_SECONDS = 0.01
_SIGNAL_STATUS_OFFSET = 128


class _TerminationInterrupt(KeyboardInterrupt):
    """Raised in the main thread by any termination signal, so that all of them act like Ctrl-C."""


@contextmanager
def handle_termination_signals(handler: SignalHandler) -> Iterator[None]:
    """Install `handler` for each termination signal, except one that is ignored, as by nohup."""
    previous_handlers = {
        signal_number: signal.signal(signal_number, handler)
        for signal_number in TERMINATION_SIGNALS
        if signal.getsignal(signal_number) is not signal.SIG_IGN
    }
    try:
        yield
    finally:
        for signal_number, previous_handler in previous_handlers.items():
            signal.signal(signal_number, previous_handler)


def exit_without_teardown(status: int) -> NoReturn:
    """Run the `atexit` callbacks, flush the standard streams and exit with `status`.

    This neither joins threads nor finalizes the interpreter, which takes a second with PyTorch.
    """
    try:
        atexit._run_exitfuncs()  # These also remove the temporary directories of other threads.
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
    finally:
        os._exit(status)


def exit_on_signal(signal_number: int, frame: FrameType | None = None) -> NoReturn:
    """Exit with the status 128 + `signal_number`, without unwinding the stack."""
    exit_without_teardown(_SIGNAL_STATUS_OFFSET + signal_number)


def run_until_terminated(command: Callable[[], None]) -> None:
    """Call `command`. On a termination signal, unwind its stack and exit the process.

    An exception from a signal handler can be discarded. Python ignores one that is raised in a
    finalizer or a weakref callback, as at the end of every import, and Cython modules catch all
    exceptions in parts of their initialization. The signal is therefore resent until the stack has
    unwound, for at most `CLEANUP_TIMEOUT_SECONDS`.
    """
    received_signal: int | None = None
    is_running = True

    def raise_interrupt(signal_number: int, frame: FrameType | None) -> None:
        nonlocal received_signal
        if received_signal is None:
            received_signal = signal_number
            sys.unraisablehook = lambda _: None
            # `threading.Thread.start` takes locks that the interrupted code may hold.
            _thread.start_new_thread(_resend_until_timeout, (signal_number,))
        if is_running and not _is_unwinding():
            raise _TerminationInterrupt

    with handle_termination_signals(raise_interrupt):
        try:
            command()
        except BaseException:
            is_running = False
            # After a signal, any exception is its consequence, such as a library's ImportError.
            if received_signal is None:
                raise
        is_running = False
        if received_signal is not None:
            exit_on_signal(received_signal)


def _is_unwinding() -> bool:
    """Return whether the main thread is in cleanup code for a termination signal."""
    error = sys.exception()
    while error is not None and not isinstance(error, _TerminationInterrupt | GeneratorExit):
        error = error.__context__
    return error is not None


def _resend_until_timeout(signal_number: int) -> NoReturn:
    deadline = time.monotonic() + CLEANUP_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        time.sleep(_RESEND_INTERVAL_SECONDS)
        if sys.platform == "win32":
            _thread.interrupt_main(signal.Signals(signal_number))
        else:  # A real signal also interrupts a blocking system call.
            signal.pthread_kill(threading.main_thread().ident or 0, signal_number)
    try:
        atexit._run_exitfuncs()
    finally:  # Nothing is flushed, since the main thread may be blocked on a full pipe.
        os._exit(_SIGNAL_STATUS_OFFSET + signal_number)
