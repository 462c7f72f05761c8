"""Keeps the queue of `max_files_per_poll` from one poll to the next, which may be a new process."""

import contextlib
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from storeconn.connector import AsyncClient, connect_async
from storeconn.errors import (
    AlreadyExistsError,
    ChangedError,
    Error,
    NotFoundError,
    OutcomeUnknownError,
    ServiceError,
)
from storeconn.info import FileInfo
from storeconn.trigger.config.folders import UNGROUPED, prefix_of
from storeconn.trigger.config.options import Options
from storeconn.trigger.discovery import fairness
from storeconn.trigger.handlers.registry import Registry
from storeconn.trigger.log import ListenerLog
from storeconn.trigger.records import QueueRecord, Records, Stored, digest

_WRITE_ROUNDS = 5


class PollQueue:
    """Whose turn it is. Nothing is stored until a file has had its turn and stayed.

    A group has one queue for a folder, whatever its listeners' patterns. A listener without a
    group has its own: beside the files or, where it may not write there, on this machine.
    """

    def __init__(
        self, source: AsyncClient, group: Records | None, options: Options, log: ListenerLog
    ) -> None:
        self._source = source
        self._options = options
        self._log = log
        self._stores = [group] if group else [Records(source, UNGROUPED)]
        if group is None and options.max_files_per_poll is not None:
            home = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
            self._stores.append(Records(connect_async(Path(home, "storeconn")), digest(source.url)))
        self._listed: set[str] = set()
        self._places: dict[str, float] = {}
        self._is_stored = False

    def listed(self, files: Iterable[FileInfo]) -> None:
        """Learn which files are in the folder, whether or not this listener takes them."""
        if self._options.max_files_per_poll is not None:
            self._listed = {file.path for file in files}
            self._places = self._still_there(self._places)

    async def places(self, files: Iterable[FileInfo], registry: Registry) -> dict[str, float]:
        """Each file's place in the queue, by path."""
        known, self._is_stored = self._places, False
        for store in self._stores:
            try:
                stored = await store.read("queues", self._name(registry), QueueRecord)
            except Error as error:
                if self._is_trouble(error):
                    self._log.trouble("read whose turn it is", error)
                continue
            self._is_stored |= stored is not None
            known = fairness.merged(known, _places_in(stored))
        queue = fairness.places(files, known, self._source.now())
        self._places |= queue
        return queue

    async def taken(self, stays: Mapping[str, bool], registry: Registry) -> None:
        """Send the files that had a turn to the back. `stays` says, by path, which still wait."""
        back = fairness.back_of_queue(self._places)
        self._listed -= {path for path in stays if not stays[path]}
        self._places = self._still_there(self._places | dict.fromkeys(stays, back))
        if not (any(stays.values()) or (stays and self._is_stored)):
            return
        for store in self._stores:
            try:
                await self._write(store, self._name(registry))
            except Error as error:
                if not self._is_trouble(error):
                    self._log.warn_once(
                        f"Whose turn it is cannot be stored in {store.client.url} "
                        f"({type(error).__name__}), so it is kept on this machine if possible. "
                        "If each poll starts with a fresh disk, pass group= and state=."
                    )
                    continue
                self._log.trouble("record whose turn it is", error)
            return

    async def _write(self, store: Records, name: str) -> None:
        for _ in range(_WRITE_ROUNDS):
            # Cron starts jobs in the same second, and neither may undo the other's turns.
            with contextlib.suppress(AlreadyExistsError, ChangedError, NotFoundError):
                stored = await store.read("queues", name, QueueRecord)
                places = fairness.merged(self._places, self._still_there(_places_in(stored)))
                await store.write(
                    "queues",
                    name,
                    QueueRecord(places),
                    overwrite=stored is not None,
                    if_match=stored.info.etag if stored else None,
                )
                return

    def _is_trouble(self, error: Error) -> bool:
        """Without a group, a refusal is to be expected: many sources may only be read."""
        outage = isinstance(error, ServiceError | OutcomeUnknownError)
        return outage or self._options.group is not None

    def _still_there(self, places: Mapping[str, float]) -> dict[str, float]:
        # Without `recursive`, the listing says nothing of the folders that others may watch.
        start, flat = len(prefix_of(self._options.folder)), not self._options.recursive
        return {
            path: place
            for path, place in places.items()
            if path in self._listed or (flat and "/" in path[start:])
        }

    def _name(self, registry: Registry) -> str:
        options = self._options
        folder = options.spelling.in_records(options.folder)
        # A listener with `since` does not see old files, and would drop their places as gone.
        # The time itself is left out, because a job may work it out anew for each run.
        if options.since is not None:
            folder += "\nsince"
        if options.group is not None:
            return digest(folder)
        # Each program must get every file, so two on one folder cannot share a queue.
        program: list[object] = [Path(sys.argv[0]).name, options.file_name_pattern]
        for handler in registry.handlers:
            name = getattr(handler.signature.function, "__qualname__", "")
            program += [handler.kind, handler.pattern, name]
        # These count only where they are set, so that a stored queue keeps its name.
        exclude = None if options.exclude is None else sorted(options.exclude)
        filters = [options.path_pattern, exclude, options.folder_marker]
        filters += [handler.path_pattern for handler in registry.handlers]
        if any(each is not None for each in filters):
            program += filters
        return digest(f"{folder}\n{program}")


def _places_in(stored: Stored[QueueRecord] | None) -> dict[str, float]:
    return stored.record.places if stored and stored.record else {}
