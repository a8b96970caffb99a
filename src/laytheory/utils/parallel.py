"""Order-preserving execution of jobs in the calling thread, a thread pool or a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any
from uuid import uuid4

from laytheory.utils.cancellation import open_cancellation_scope
from laytheory.utils.errors import InputError, format_value
from laytheory.utils.extras import require_extra
from laytheory.utils.options import OPTION_FORMATTER, OptionFormatter, format_option

# Like the built-in `map`, a mapper yields the job's results lazily, in the order of the items.
type Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

_JOBS_PER_THREAD = 2
_CONNECT_TIMEOUT_SECONDS = 10


@contextmanager
def open_mapper(scheduler: Any, local_mapper: Mapper = map) -> Iterator[Mapper]:
    """Yield a mapper that runs jobs on a Dask cluster, or `local_mapper` if `scheduler` is None.

    `scheduler` is a scheduler's address or a `distributed.Client`.
    """
    with limit_blas_threads():
        if scheduler is None:
            yield local_mapper
        elif hasattr(scheduler, "submit"):
            yield partial(_map_on_cluster, scheduler)
        else:
            with _connect_to_scheduler(scheduler) as client:
                yield partial(_map_on_cluster, client)


def _run_worker_job[T, R](job: Callable[[T], R], item: T, option_formatter: OptionFormatter) -> R:
    with limit_blas_threads(), OPTION_FORMATTER.set(option_formatter):
        return job(item)


def _connect_to_scheduler(url: Any) -> Any:
    require_extra("cluster", format_option("scheduler"))
    from distributed import Client

    try:
        if not (isinstance(url, str) and url.strip()):  # Dask would start its own cluster.
            raise ValueError("expected a non-empty string")
        return Client(url, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at {format_value(url)} ({error}). Give its address, as in "
            "tcp://HOST:8786.",
            option="scheduler",
        ) from None


def _map_on_cluster[T, R](client: Any, job: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Map with few pending jobs, to bound memory. Dask reruns the jobs of a lost worker."""
    from distributed import KilledWorker
    from distributed.client import FutureCancelledError

    def submit_job(item: T) -> Any:
        # Dask does not inspect a partial, so it cannot mistake users' data for its tasks and keys.
        return client.submit(
            partial(_run_worker_job, job, item, OPTION_FORMATTER.get()), key=f"laytheory-{uuid4()}"
        )

    def get_capacity() -> int:
        return _JOBS_PER_THREAD * max(sum(client.nthreads().values()), 1)

    try:
        yield from _iter_results_in_order(submit_job, items, get_capacity)
    except (KilledWorker, FutureCancelledError, ModuleNotFoundError) as error:
        raise InputError(
            f"the cluster could not finish a job ({error}). Check that its scheduler is up, and "
            "that its workers have laytheory and enough memory."
        ) from None


def create_thread_mapper(thread_count: int) -> Mapper:
    """Return a mapper for I/O-bound jobs. An interrupt or error cancels their blocking calls."""

    def map_in_threads[T, R](job: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        with ThreadPoolExecutor(thread_count) as pool, open_cancellation_scope() as context:
            yield from _iter_results_in_order(
                lambda item: pool.submit(context.copy().run, job, item), items, lambda: thread_count
            )

    return map_in_threads


def _iter_results_in_order[T](
    submit_job: Callable[[T], Any], items: Iterable[T], get_capacity: Callable[[], int]
) -> Iterator[Any]:
    """Yield each item's result in order, with at most `get_capacity()` futures pending."""
    pending_futures: deque[Any] = deque()
    for item in items:
        while len(pending_futures) >= get_capacity():
            yield pending_futures.popleft().result()
        pending_futures.append(submit_job(item))
    while pending_futures:
        yield pending_futures.popleft().result()


def limit_blas_threads() -> AbstractContextManager[Any]:
    """Return a context in which BLAS uses one thread.

    Small matrix products are slower on several threads, and their rounding depends on the thread
    count.
    """
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, user_api="blas")
