"""Running the application on the loopback interface."""

import os
import signal
import socket
from collections.abc import Callable
from types import FrameType

import uvicorn

from laytheory.utils.errors import InputError
from laytheory.utils.options import format_option
from laytheory.utils.signals import handle_termination_signals
from laytheory.web.app import create_app

LOOPBACK_HOST = "127.0.0.1"


def run_server(port: int, announce_url: Callable[[str], None]) -> None:
    """Serve on `port` until a signal arrives, and call `announce_url` once the server is ready."""
    try:
        listener = socket.create_server((LOOPBACK_HOST, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        problem = f"cannot listen on port {port}: {reason}. Give another {format_option('port')}."
        raise InputError(problem, option="port") from None
    # asyncio sets this only on sockets that it creates. Without it, each response waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    url = f"http://{LOOPBACK_HOST}:{listener.getsockname()[1]}/"
    config = uvicorn.Config(
        create_app(on_ready=lambda: announce_url(url)),
        ws="none",
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=1,
    )
    server = uvicorn.Server(config)
    received_signals: list[int] = []

    def request_shutdown(signal_number: int, frame: FrameType | None) -> None:
        received_signals.append(signal_number)
        server.should_exit = True

    # Uvicorn does not handle SIGHUP, and raises the other two signals again after its shutdown.
    with listener, handle_termination_signals(request_shutdown):
        server.run([listener])
    if received_signals and received_signals[0] != signal.SIGINT:  # Ctrl+C is the normal exit.
        signal.raise_signal(received_signals[0])
