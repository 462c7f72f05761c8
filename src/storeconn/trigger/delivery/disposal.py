"""Deletes or moves the version of a file that was handled, and never another."""

import asyncio
import contextlib
import weakref
from collections.abc import Sequence

from storeconn.connector import AsyncClient, address_of, already_downloaded
from storeconn.errors import (
    AlreadyExistsError,
    ChangedError,
    ConflictError,
    Error,
    InvalidPathError,
    NotFoundError,
)
from storeconn.info import FileInfo
from storeconn.trigger.actions import (
    Action,
    Move,
    destination,
    folder_on,
    seen_from,
    stamped_path,
    target_client,
)
from storeconn.trigger.config.options import Options
from storeconn.trigger.delivery import reasons
from storeconn.trigger.discovery.candidates import FileState
from storeconn.trigger.discovery.fairness import by_age
from storeconn.trigger.discovery.filters import is_excluded, is_wanted
from storeconn.trigger.discovery.listing import look, released_by
from storeconn.trigger.discovery.readiness import unchanged
from storeconn.trigger.handlers.registry import Handler
from storeconn.trigger.log import logger

OVERWRITTEN = "it has been overwritten, and the new version stays"
_ROUNDS = 20


class Disposer:
    """Carries out `DELETE` and `Move` for one listener."""

    def __init__(self, client: AsyncClient, options: Options) -> None:
        self._client = client
        self._options = options
        self._locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()

    async def dispose(
        self, file: FileInfo, action: Action, reason: str | None = None, content: bytes = b""
    ) -> str:
        """Move or delete the file. Returns its disposition, in words for the log.

        `reason` is the note to store beside a moved file, and `content` its bytes, if at hand.
        """
        try:
            if not isinstance(action, Move):
                await self._client.delete(file.path, if_match=file.etag)
                return "deleted"
            elsewhere = f" in {action.client.url}" if action.client else ""
            with already_downloaded(address_of(self._client, file.path), file.etag, content):
                return f"moved to {await self._move(file, action, reason)!r}{elsewhere}"
        except (NotFoundError, ChangedError):
            # Either error might be about the target, so ask after the file itself.
            now = await look(self._client, file.path)
            if now is None:
                return "it was already gone"
            if unchanged(file, now):
                raise
            return OVERWRITTEN

    async def dispose_of_marker(
        self, marker: FileState, action: Action, handlers: Sequence[Handler]
    ) -> None:
        """Send a marker after its file, unless it has yet to release another."""
        async with self._lock(marker.file.path):
            marker.leftover = action
            if await self._is_needed(marker, handlers):
                marker.leftover = None
            else:
                await self.dispose(marker.file, action)

    async def _is_needed(self, marker: FileState, handlers: Sequence[Handler]) -> bool:
        """Asks storage, since other replicas and other listeners take files too."""
        options = self._options
        if options.markers is None or not options.markers.is_shared:
            return False
        # While the file that will go last is there, one look at it saves a listing for each file.
        if marker.last_file is not None and await look(self._client, marker.last_file):
            return True
        files = await released_by(self._client, marker.file.path, options.markers, options.folder)
        waiting = [
            file
            for file in files
            if not is_excluded(file.path, options) or is_wanted(file.path, options, handlers)
        ]
        marker.last_file = max(waiting, key=by_age).path if waiting else None
        return bool(waiting)

    def _lock(self, path: str) -> asyncio.Lock:
        return self._locks.setdefault(self._options.spelling.fold(path), asyncio.Lock())

    async def _move(self, file: FileInfo, move: Move, reason: str | None) -> str:
        spelling, watched = self._options.spelling, self._options.folder
        target = destination(move, watched, file)
        here = seen_from(self._client, move, target)
        folder = seen_from(self._client, move, folder_on(move, file.last_modified))
        if spelling.inside(here or "", watched) and not spelling.inside(folder or "", watched):
            raise InvalidPathError(
                f"Moving {file.path!r} to {target!r} would put it back among the waiting files. "
                "Move to a folder that does not contain the watched one.",
                path=file.path,
            )
        name = _ArchivePath(self._client, target_client(move, self._client), target)
        # Files bound for one name go in the order handled, so that the last keeps the name.
        async with self._lock(f"/{target}"):
            if not move.keep_replaced:
                await name.overwrite(file, reason)
                return target
            # No step overwrites anything, so no race with another replica can lose a version.
            for _ in range(_ROUNDS):
                if await name.take(file, reason):
                    return target
                await name.clear(file, with_reason=reason is not None)
        raise ConflictError(
            f"Could not move {file.path!r}, because other files kept arriving at {target!r}. "
            "The next poll tries again.",
            path=file.path,
        )


class _ArchivePath:
    """A path in an archive.

    A reason is written before its file moves, and renamed before its file is. So a repeat mends
    whatever a crash leaves, and no file lies there without its reason.
    """

    def __init__(self, source: AsyncClient, archive: AsyncClient, path: str) -> None:
        self._source = source
        self._archive = archive
        self._path = path

    async def overwrite(self, file: FileInfo, reason: str | None) -> None:
        if reason is not None:
            await self._check_waiting(file)
            await self._write_reason(reason)
        await self._source.move(
            file.path, self._path, to=self._archive, overwrite=True, if_match=file.etag
        )

    async def take(self, file: FileInfo, reason: str | None) -> bool:
        """Move a file here unless another has the name. The client finishes a move cut short."""
        if reason is None or await look(self._archive, self._path):
            return await _move_if_free(self._source, file, self._archive, self._path)
        await self._write_reason(reason)
        try:
            return await _move_if_free(self._source, file, self._archive, self._path)
        except (NotFoundError, ChangedError):
            with contextlib.suppress(Error):
                if not await look(self._archive, self._path) and (note := await self._reason()):
                    await self._archive.delete(note.path, if_match=note.etag)
            raise

    async def clear(self, newcomer: FileInfo, *, with_reason: bool) -> None:
        """Give the file that is here its time-stamped name."""
        old = await look(self._archive, self._path)
        await self._check_waiting(newcomer)
        if old is None:
            return
        if old.is_dir:
            raise ConflictError(
                f"Could not move {newcomer.path!r}: {old.path!r} is a directory. "
                "Rename one of them.",
                path=newcomer.path,
            )
        # Another replica may clear it first.
        with contextlib.suppress(NotFoundError, ChangedError):
            if with_reason and (note := await self._reason()):
                await self._set_aside(note, stamped_path(old) + reasons.SUFFIX)
            await self._set_aside(old)

    async def _set_aside(self, old: FileInfo, first_choice: str | None = None) -> None:
        for clashes in range(_ROUNDS):
            path = (not clashes and first_choice) or stamped_path(old, clashes)
            if await _move_if_free(self._archive, old, self._archive, path):
                return

    async def _check_waiting(self, file: FileInfo) -> None:
        now = await look(self._source, file.path)
        if now is None or not unchanged(file, now):
            raise ChangedError(f"{file.path!r} changed before its move.", path=file.path)

    async def _reason(self) -> FileInfo | None:
        path = self._path + reasons.SUFFIX
        found = None if self._archive.path_error(path) else await look(self._archive, path)
        return found if found and await reasons.subject_of(self._archive, found) else None

    async def _write_reason(self, reason: str) -> None:
        path = self._path + reasons.SUFFIX
        if error := self._archive.path_error(path):
            logger.warning("No reason is stored for %r: %s", self._path, error)
            return
        old = await look(self._archive, path)
        if old and not old.is_dir and not await reasons.subject_of(self._archive, old):
            await self._set_aside(old)  # A sender's own file has that name.
            old = None
        await self._archive.write(
            path, reason, "text", overwrite=old is not None, if_match=old.etag if old else None
        )


async def _move_if_free(source: AsyncClient, file: FileInfo, to: AsyncClient, path: str) -> bool:
    try:
        await source.move(file.path, path, to=to, if_match=file.etag)
    except AlreadyExistsError:
        return False
    return True
