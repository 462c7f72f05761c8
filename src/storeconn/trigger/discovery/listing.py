"""Finds files by listing the watched folder."""

import contextlib
import math
import os
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence

from storeconn.concurrency import tasks
from storeconn.connector import AsyncClient
from storeconn.errors import (
    AuthorizationError,
    Error,
    InvalidPathError,
    NotFoundError,
    UnsupportedError,
)
from storeconn.info import FileInfo
from storeconn.trigger.actions import Action, Move, seen_from, undated
from storeconn.trigger.config.folders import RESERVED, prefix_of
from storeconn.trigger.config.markers import MarkerRule
from storeconn.trigger.config.options import Options
from storeconn.trigger.discovery.empty_folders import EmptyFolders, parents
from storeconn.trigger.discovery.filters import is_too_old
from storeconn.trigger.discovery.recheck import properties
from storeconn.trigger.log import ListenerLog, logger

# An idle poll of a share should cost only its listing.
_TRUST_FOLDER_FOR = 600

Take = Callable[[list[FileInfo]], Awaitable[None]]


class FolderListing:
    """The source that finds every file, whenever and however it came."""

    def __init__(self, client: AsyncClient, options: Options, log: ListenerLog) -> None:
        self._client = client
        self._options = options
        self._log = log
        self._folder_seen_at = -math.inf
        self._reported_missing = False
        self._unreachable: dict[str, Error | None] = {}
        self._empty: set[str] | None = None
        self._empty_folders = EmptyFolders(client, options)
        self._removal_failed = False

    async def files(self, actions: Iterable[Action], take: Take | None = None) -> list[FileInfo]:
        """The files in the watched folder, but for those that `since` leaves and those archived.

        With `take`, they are handed to it a page at a time, and none is kept or returned.
        """
        walk = _Walk(self._client, self._options, self._archives(actions), take)
        await walk.run()
        if walk.saw_anything:
            self._folder_seen_at, self._reported_missing = time.monotonic(), False
        self._unreachable = {
            folder: self._unreachable.get(folder, error)
            for folder, error in walk.unreachable.items()
        }
        self._empty = walk.empty_folders() if self._options.remove_empty_folders else None
        return list(walk.files.values())

    async def around(self, path: str, actions: Iterable[Action]) -> list[FileInfo]:
        """What to offer when one path has changed: a file and its marker, or a marker's files.

        A path that a listing would not show costs no request.
        """
        client, options, rule = self._client, self._options, self._options.markers
        archives = self._archives(actions)
        if not _is_watched(path, options, archives) or client.path_error(path):
            return []
        if (file := await _file_at(client, path)) is None:
            return []
        found = {file.path: file}
        if rule is not None:
            if rule.is_marker(path):
                released = await released_by(client, path, rule, options.folder)
                found |= {each.path: each for each in released}
            files = [each for each in found if not rule.is_marker(each)]
            markers = {marker for each in files for marker in rule.markers_of(each, options.folder)}
            for marker in markers - found.keys():
                if info := await _file_at(client, marker):
                    found[marker] = info
        return [each for each in found.values() if _is_watched(each.path, options, archives)]

    async def below(
        self, prefix: str, actions: Iterable[Action], wanted: Callable[[str], bool]
    ) -> list[FileInfo]:
        """What to offer when all paths that start with `prefix` may have changed."""
        client, options, archives = self._client, self._options, self._archives(actions)
        prefix = (
            prefix_of(options.folder) if prefix_of(options.folder).startswith(prefix) else prefix
        )
        if not _is_watched(f"{prefix}_", options, archives):
            return []
        if client.path_error(f"{prefix}_"):
            return []
        pages = client.list_pages(prefix, recursive=options.recursive, directories=False)
        return [
            f
            async for page in pages
            for f in page
            if wanted(f.path) and _is_watched(f.path, options, archives)
        ]

    def watches(self, path: str, actions: Iterable[Action]) -> bool:
        """Whether a listing would show a file at `path`."""
        return _is_watched(path, self._options, self._archives(actions))

    def _archives(self, actions: Iterable[Action]) -> list[str]:
        """The folders inside the watched one that `actions` move to."""
        moves = [action for action in actions if isinstance(action, Move)]
        folders = [seen_from(self._client, move, undated(move)[0]) or "" for move in moves]
        return [to for to in folders if self._options.spelling.inside(to, self._options.folder)]

    async def problems(self, *, empty: bool) -> list[Error]:
        """Act on what the last listing showed of folders. Gives each thing wrong only once."""
        found = [*self._unreachable.values(), await self._missing_folder() if empty else None]
        self._unreachable = dict.fromkeys(self._unreachable)
        return [error for error in (*found, await self._remove_empty_folders()) if error]

    async def _remove_empty_folders(self) -> Error | None:
        empty, self._empty = self._empty, None
        if empty is None:
            return None
        failed_before, self._removal_failed = self._removal_failed, False
        try:
            await self._empty_folders.remove_old(empty)
        except Error as error:
            self._removal_failed = True
            return None if failed_before else error
        return None

    async def _missing_folder(self) -> Error | None:
        folder, service = self._options.folder, self._options.service
        if service == "blob":
            if self._folder_seen_at == -math.inf:
                logger.info(
                    "%s is empty so far. If it should not be, check its name.", self._log.place
                )
            self._folder_seen_at = time.monotonic()
            return None
        trusted = service == "files" and time.monotonic() - self._folder_seen_at < _TRUST_FOLDER_FOR
        if trusted or not folder:
            return None
        try:
            found = (await self._client.head(folder)).is_dir
        except NotFoundError:
            found = False
        except AuthorizationError:
            found = True  # The credential may list, and so the listener can work.
        if found:
            self._folder_seen_at, self._reported_missing = time.monotonic(), False
        if found or self._reported_missing:
            return None
        self._reported_missing = True
        return NotFoundError(
            f"There is no folder {self._log.place} to watch. Check its name, or create it. "
            "Files are delivered once it is there.",
            path=folder,
        )

    async def open_for_writing(self) -> set[str]:
        """The folded paths of the files that an SMB client has open for writing."""
        try:
            paths = await self._client.open_for_writing(self._options.folder)
        except NotFoundError:
            return set()
        except (AuthorizationError, UnsupportedError):
            self._log.warn_once(
                f"Open handles cannot be listed in {self._log.place}, so a file that an SMB "
                "writer holds open but has stopped writing may be delivered. Use a done_marker."
            )
            return set()
        return set(map(self._options.spelling.fold, paths))


class _Walk:
    """One listing of the watched folder.

    An archive inside it can be far larger than the rest. So the folders on the way to one are
    listed a level at a time, and all others in one go.
    """

    def __init__(
        self, client: AsyncClient, options: Options, archives: Sequence[str], take: Take | None
    ) -> None:
        self._client = client
        self._take = take
        self._options = options
        self._archives = archives
        self._folders: set[str] = set()
        self._occupied = {options.folder}
        # By path, because a listing that runs beside renames can show a file twice.
        self.files: dict[str, FileInfo] = {}
        self.unreachable: dict[str, Error] = {}
        self.saw_anything = False

    async def run(self) -> None:
        await self._folder(self._options.folder)

    def empty_folders(self) -> set[str]:
        """Those with no file at any depth, and no archive."""
        empty = self._folders - self._occupied
        return {folder for folder in empty if not self._leads_to_archive(prefix_of(folder))}

    async def _folder(self, folder: str) -> None:
        # A Blob folder with an empty name is listed with its slash, as `in//`.
        prefix = folder if folder.endswith("/") else prefix_of(folder)
        whole = self._options.recursive and not self._leads_to_archive(prefix)
        try:
            inside = await self._list(prefix, recursive=whole)
        except InvalidPathError as error:
            if folder == self._options.folder:
                raise
            # Another tool's `Acme Inc./` must not keep every other file from its handler.
            self.unreachable[folder] = error
            return
        if self._options.recursive and not whole:
            await tasks.each(self._grouped(inside), self._group)

    def _grouped(self, folders: list[str]) -> list[list[str]]:
        """Blob lists by prefix: one request takes all whose names start unlike an archive's."""
        groups: dict[str, list[str]] = {}
        for folder in folders:
            if any(self._options.spelling.same(to, folder) for to in self._archives):
                continue
            key = prefix_of(folder)
            if self._options.service == "blob":
                shared = max(len(_shared_start([key, f"{to}/"])) for to in self._archives)
                key = key[: shared + 1]
            groups.setdefault(key, []).append(folder)
        return list(groups.values())

    async def _group(self, folders: list[str]) -> None:
        if len(folders) > 1:
            with contextlib.suppress(InvalidPathError):
                await self._list(_shared_start(folders), recursive=True)
                return
        await tasks.each(folders, self._folder)

    def _leads_to_archive(self, prefix: str) -> bool:
        fold = self._options.spelling.fold
        return any(fold(f"{to}/").startswith(fold(prefix)) for to in self._archives)

    async def _list(self, prefix: str, *, recursive: bool) -> list[str]:
        """Note the files, and give the folders."""
        options, folders = self._options, []
        tidying = options.remove_empty_folders
        pages = self._client.list_pages(
            prefix, recursive=recursive, directories=tidying or not recursive
        )
        async for page in pages:
            self.saw_anything |= bool(page)
            for entry in page:
                if tidying and not entry.is_dir:
                    self._occupied.update(parents(entry.path))
                if _is_reserved(entry.path):
                    continue
                if entry.is_dir:
                    folders.append(entry.path)
                elif not is_too_old(entry, options):
                    self.files[entry.path] = entry
            if self._take is not None:
                taken, self.files = list(self.files.values()), {}
                await self._take(taken)
        if tidying:
            self._folders.update(folders)
        return folders


async def look(client: AsyncClient, path: str) -> FileInfo | None:
    """What is at a path now, if anything can be."""
    try:
        return await client.head(path)
    except (NotFoundError, InvalidPathError):
        return None


async def _file_at(client: AsyncClient, path: str) -> FileInfo | None:
    """Unlike `look`, this lists nothing when the file is gone."""
    try:
        info = await properties(client, path)
    except (NotFoundError, InvalidPathError):
        return None
    return None if info.is_dir else info


async def released_by(
    client: AsyncClient, marker: str, rule: MarkerRule, watched: str
) -> list[FileInfo]:
    """The files that a marker speaks for now, whether or not this listener takes them."""
    found, prefixes = [], [rule.prefix_released(marker)]
    for prefix in prefixes:
        if client.path_error(f"{prefix}_"):
            continue
        # Only a partition's folder is entered, so an archive beside the marker costs nothing.
        async for page in client.list_pages(prefix, recursive=False):
            for entry in page:
                if not entry.is_dir:
                    found += [entry] * rule.releases(marker, entry.path, watched)
                elif rule.releases(marker, f"{entry.path}/a", watched):
                    prefixes.append(f"{entry.path}/")
    return found


def _is_watched(path: str, options: Options, archives: Sequence[str]) -> bool:
    inside = options.spelling.inside
    return (
        inside(path, options.folder)
        and (options.recursive or "/" not in options.below(path))
        and not _is_reserved(path)
        and not any(inside(path, to) for to in archives)
    )


def _shared_start(paths: list[str]) -> str:
    return os.path.commonprefix(paths)  # noqa: RUF071 - a Blob prefix may end inside a name


def _is_reserved(path: str) -> bool:
    return RESERVED in path and RESERVED in path.split("/")
