"""Batch runs that report progress, append each result to a journal, and resume from it."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from laytheory.utils.cache import open_run_cache
from laytheory.utils.errors import InputError, format_list
from laytheory.utils.files import StrPath, translate_os_errors
from laytheory.utils.parallel import Mapper
from laytheory.utils.progress import open_progress_bar

type Record = dict[str, Any]

_RUN_KEY = "run"
_LINE_PREFIX = b'{"run": '


class Journal:
    """A JSON Lines file of records, each with the run's settings and the key of its input.

    Raises:
        InputError: The file has other content, or records from a run with different `settings`.
    """

    def __init__(self, path: StrPath, settings: Mapping[str, Any]) -> None:
        self._path, self._settings = Path(path), json.loads(json.dumps(settings))
        self.completed_records: dict[str, Record] = {}
        with translate_os_errors("write", path):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a+b") as stream:
                stream.seek(0)
                valid_length = sum(map(self._load_line, stream))
                stream.truncate(valid_length)

    def append_record(self, key: str, record: Record) -> None:
        """Append `record` to the file, as the result for the input `key`."""
        line = json.dumps({_RUN_KEY: {"input": key, "settings": self._settings}} | record)
        with translate_os_errors("write", self._path), self._path.open("ab") as stream:
            stream.write(f"{line}\n".encode())

    def _load_line(self, line: bytes) -> int:
        """Load a record, and return the line's length, or 0 for a truncated last line."""
        if not line.strip():
            return len(line)
        if not line.endswith(b"\n") and line[: len(_LINE_PREFIX)] == _LINE_PREFIX[: len(line)]:
            return 0
        try:
            record = json.loads(line)
            run_metadata = record.pop(_RUN_KEY)
            key, saved_settings = str(run_metadata["input"]), dict(run_metadata["settings"])
        except AttributeError, LookupError, TypeError, ValueError:
            message = "the file does not hold the results of a run. Choose another name."
            raise InputError(message, source=str(self._path)) from None
        changed_names = [
            name
            for name in saved_settings | self._settings
            if saved_settings.get(name) != self._settings.get(name)
        ]
        if changed_names:
            message = (
                f"the file was made with other settings ({format_list(changed_names)}). "
                "Choose another name."
            )
            raise InputError(message, source=str(self._path))
        if _is_complete(record):
            self.completed_records[key] = record
        return len(line)


def _is_complete(record: Record) -> bool:
    """Return whether `record` needs no retry: it has no error and no unparsed reply."""
    replies = [record, *record.get("people", ())]
    return "error" not in record and all(reply.get("parsed", True) for reply in replies)


def run_resumable[T](
    job: Callable[[T], Record],
    items: Sequence[T],
    get_key: Callable[[T], str],
    journal: Journal | None = None,
    mapper: Mapper = map,
    progress: bool = False,
    title: str = "Perceiving",
) -> list[Record]:
    """Run `job` on each item that `journal` lacks, and return the records of all the items."""
    keys = [get_key(item) for item in items] if journal else list(map(str, range(len(items))))
    records = dict(journal.completed_records) if journal else {}
    pending_items = {key: item for key, item in zip(keys, items, strict=True) if key not in records}
    if resumed_count := len(set(keys)) - len(pending_items):
        title += f", resuming after {resumed_count:,}"
    # Threads finish out of order, so a record waits here until all earlier ones are written.
    unwritten_records: dict[str, Record] = {}

    def run_job(entry: tuple[str, T]) -> Record:
        record = unwritten_records[entry[0]] = job(entry[1])
        return record

    is_progress_enabled = progress and len(items) > 1
    with (
        open_run_cache(),
        open_progress_bar(title, len(pending_items), is_progress_enabled) as advance,
    ):
        try:
            for key, record in zip(
                pending_items, mapper(run_job, list(pending_items.items())), strict=True
            ):
                records[key] = record
                unwritten_records.pop(key, None)
                if journal:
                    journal.append_record(key, record)
                advance(1)
        finally:
            if journal:
                for key, record in unwritten_records.copy().items():
                    journal.append_record(key, record)
    return [records[key] for key in keys]
