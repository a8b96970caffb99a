"""Progress bars on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# The bar is refreshed less often when standard error is not a terminal, to keep log files short.
_LOG_INTERVAL_SECONDS = 10
_DELAY_SECONDS = 2


@contextmanager
def open_progress_bar(title: str, total: int, enabled: bool) -> Iterator[Callable[[int], object]]:
    """Yield a function that advances the bar by a number of steps, or a no-op if not `enabled`."""
    if not enabled:
        yield lambda steps: None
        return
    from tqdm import tqdm

    min_interval = 0.1 if sys.stderr.isatty() else _LOG_INTERVAL_SECONDS
    with tqdm(
        desc=title, total=total, mininterval=min_interval, delay=_DELAY_SECONDS, unit=""
    ) as bar:
        yield bar.update
