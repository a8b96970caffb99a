"""The worker processes that handle requests, so that the event loop never blocks."""

import asyncio
import multiprocessing
import os
import signal
import socket
import struct
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.process import BaseProcess
from typing import BinaryIO

from laytheory.web import scenes
from laytheory.web.endpoints import dispatch_request
from laytheory.web.messages import MAX_BODY_BYTES, RequestBody, WorkerResponse, build_error_response

_POLL_INTERVAL_SECONDS = 0.25
# The matrices are small, and competing BLAS threads are several times slower than one.
_THREAD_COUNT_VARIABLES = ("OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
# The header holds `is_from_explorer`, then the lengths of the endpoint name, media type and body.
_REQUEST_HEADER = struct.Struct("?3Q")
# The header holds the status and the length of the body.
_RESPONSE_HEADER = struct.Struct("2Q")

type _Connection = tuple[BaseProcess, asyncio.StreamReader, asyncio.StreamWriter]


class WorkerPool:
    """A fixed number of worker processes, which take requests from one queue.

    Args:
        is_stateful: Whether workers hold state. Such a worker is never killed to cancel a request.
    """

    def __init__(self, worker_count: int, is_stateful: bool = False) -> None:
        self._is_stateful = is_stateful
        self._workers = [_WorkerProcess(is_stateful) for _ in range(worker_count)]
        # The most recently used worker has the warmest caches.
        self._idle_workers: asyncio.LifoQueue[_WorkerProcess] = asyncio.LifoQueue()
        for worker in self._workers:
            self._idle_workers.put_nowait(worker)

    async def run_request(
        self, endpoint_name: str, body: RequestBody, is_disconnected: Callable[[], Awaitable[bool]]
    ) -> WorkerResponse:
        """Run a request on an idle worker, which is killed if the client disconnects."""
        worker = await self._idle_workers.get()
        response_task = asyncio.create_task(worker.send_request(endpoint_name, body))
        response_task.add_done_callback(lambda _: self._idle_workers.put_nowait(worker))
        while not (await asyncio.wait([response_task], timeout=_POLL_INTERVAL_SECONDS))[0]:
            if not self._is_stateful and await is_disconnected() and not response_task.done():
                worker.kill()
        return response_task.result()

    async def warm_up(self, endpoint_name: str, body: RequestBody) -> None:
        """Send the same request to every worker, to start it and fill its caches."""
        await asyncio.gather(
            *(worker.send_request(endpoint_name, body) for worker in self._workers)
        )

    def close(self) -> None:
        """Kill every worker."""
        for worker in self._workers:
            worker.kill()


class _WorkerProcess:
    """A worker process, which starts on first use and restarts after it dies."""

    def __init__(self, is_stateful: bool) -> None:
        self._is_stateful = is_stateful
        self._has_lost_state = False
        self._connection: _Connection | None = None

    async def send_request(self, endpoint_name: str, body: RequestBody) -> WorkerResponse:
        if not self._connection or self._connection[1].at_eof():
            self.kill()
            self._connection = await self._start_process()
        _, reader, writer = self._connection
        segments = [endpoint_name.encode(), body.media_type.encode(), body.content]
        try:
            header = _REQUEST_HEADER.pack(body.is_from_explorer, *map(len, segments))
            writer.write(b"".join([header, *segments]))
            status, body_size = _RESPONSE_HEADER.unpack(
                await reader.readexactly(_RESPONSE_HEADER.size)
            )
            return WorkerResponse(status, await reader.readexactly(body_size))
        except EOFError, OSError:
            self.kill()
            if self._is_stateful:
                return build_error_response(
                    503, f"{scenes.WORKER_KILLED_MESSAGE} Send `open` or `restore`."
                )
            return build_error_response(
                503, "the worker was killed, perhaps for lack of memory. Send a smaller request."
            )

    def kill(self) -> None:
        if self._connection:
            (process, _, writer), self._connection = self._connection, None
            self._has_lost_state = self._is_stateful
            process.kill()
            writer.close()
            asyncio.get_running_loop().run_in_executor(None, process.join)

    async def _start_process(self) -> _Connection:
        for variable in _THREAD_COUNT_VARIABLES:
            os.environ.setdefault(variable, "1")
        server_socket, worker_socket = socket.socketpair()
        with worker_socket, _block_terminal_signals():
            spawn_context = multiprocessing.get_context("spawn")
            process = spawn_context.Process(
                target=_run_worker_loop, args=(worker_socket, self._has_lost_state), daemon=True
            )
            process.start()
        return process, *await asyncio.open_connection(sock=server_socket, limit=MAX_BODY_BYTES)


@contextmanager
def _block_terminal_signals() -> Iterator[None]:
    """Defer SIGINT and SIGHUP, which a terminal sends to the whole process group.

    A child inherits the mask, so they reach only the server, even during the child's imports.
    """
    if sys.platform == "win32":
        yield
        return
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGHUP])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def _run_worker_loop(connection: socket.socket, has_lost_state: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The server handles Ctrl+C and kills its workers.
    if has_lost_state:
        scenes.record_worker_restart()
    with suppress(ConnectionError), connection.makefile("rb") as request_stream:
        while header := request_stream.read(_REQUEST_HEADER.size):
            connection.sendall(_process_request(request_stream, header))


def _process_request(request_stream: BinaryIO, header: bytes) -> bytes:
    is_from_explorer, *lengths = _REQUEST_HEADER.unpack(header)
    endpoint_name, media_type, content = map(request_stream.read, lengths)
    status, body = dispatch_request(
        endpoint_name.decode(), RequestBody(content, media_type.decode(), is_from_explorer)
    )
    return _RESPONSE_HEADER.pack(status, len(body)) + body
