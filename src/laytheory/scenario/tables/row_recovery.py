"""Execution of a batch of rows that continues past the invalid ones."""

from collections.abc import Callable, Collection

from laytheory.utils.errors import InputError


def run_valid_rows[R](
    run_rows: Callable[[list[int]], list[R]],
    row_count: int,
    skipped_rows: Collection[int],
    on_error: Callable[[int, InputError], None],
) -> list[R | None]:
    """Return a result for each row, or None for one that is skipped or invalid.

    A verb stops at its first invalid scenario. The remaining rows are then retried in halves, so
    that a few invalid rows cost little and many cost no more than running each alone.

    Args:
        run_rows: A function that returns the results of the rows with the given indices.
        row_count: The number of rows in the batch.
        skipped_rows: The indices of the rows that must not be run.
        on_error: A callback that receives the index and error of each invalid row. It may raise.
    """
    results: list[R | None] = [None] * row_count
    pending_batches = [[row for row in range(row_count) if row not in skipped_rows]]
    while pending_batches:
        if not (rows := pending_batches.pop()):
            continue
        try:
            batch_results = run_rows(rows)
        except InputError as error:
            if not error.source:
                index, error.place = int(error.place[0]), error.place[1:]
                on_error(rows.pop(index), error)
            elif len(rows) == 1:  # The error is in a file that this row refers to.
                on_error(rows.pop(), error)
            pending_batches += [rows[: len(rows) // 2], rows[len(rows) // 2 :]]
        else:
            for row, result in zip(rows, batch_results, strict=True):
                results[row] = result
    return results
