"""Removes the folders below the watched one that have stayed empty for an hour."""

import contextlib
from collections.abc import Iterable, Mapping

from storeconn.connector import AsyncClient
from storeconn.errors import ConfigError, ConflictError, InvalidPathError, NotFoundError
from storeconn.trigger.config.folders import UNGROUPED
from storeconn.trigger.config.options import Options
from storeconn.trigger.records import EmptyFoldersRecord, Records, digest

# A sender makes a folder some time before it writes there.
_EMPTY_FOR = 3600


def parents(path: str) -> Iterable[str]:
    """The folders that hold `path`, nearest first."""
    while path := path.rpartition("/")[0]:
        yield path


class EmptyFolders:
    """Knows since when each folder has been empty.

    No backend's folder times tell that, and each poll may be a new process, so it is stored.
    """

    def __init__(self, client: AsyncClient, options: Options) -> None:
        self._client = client
        self._records = Records(client, UNGROUPED)
        self._name = digest(options.spelling.in_records(options.folder))
        self._since: dict[str, float] | None = None

    async def remove_old(self, empty: set[str]) -> None:
        """Learn from a whole listing which folders hold no file, and remove those that are due."""
        now, known = self._client.now().timestamp(), self._since
        if known is not None and known.keys() == empty and not _due(known, now):
            return
        # Read anew, since another replica may have seen a file come and go.
        before = await self._read()
        since = {folder: before.get(folder, now) for folder in empty}
        for folder in _due(since, now):
            # The service refuses to remove a folder in which something has just arrived.
            with contextlib.suppress(ConflictError, InvalidPathError, NotFoundError):
                await self._client.remove_dir(folder)
            del since[folder]
        if since and since != before:
            await self._records.write("empty-folders", self._name, EmptyFoldersRecord(since))
        elif before and not since:
            await self._records.delete("empty-folders", self._name)
        self._since = since

    async def _read(self) -> dict[str, float]:
        """A record that is damaged, or in another format, only starts the hour again."""
        with contextlib.suppress(ConfigError):
            stored = await self._records.read("empty-folders", self._name, EmptyFoldersRecord)
            if stored and stored.record:
                return stored.record.empty_since
        return {}


def _due(since: Mapping[str, float], now: float) -> list[str]:
    """Deepest first. A folder waits for those inside it."""
    young = [folder for folder in since if now - since[folder] < _EMPTY_FOR]
    waiting = {*young, *(parent for folder in young for parent in parents(folder))}
    return sorted(since.keys() - waiting, key=len, reverse=True)
