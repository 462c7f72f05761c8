"""Copy, move and delete whole folders, going on past failures and reporting them all."""

import asyncio
import contextlib
import itertools
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Mapping
from contextlib import aclosing
from datetime import datetime
from functools import partial
from typing import Self

from storeconn.concurrency import tasks
from storeconn.connector import paths
from storeconn.connector.backends import names, parts
from storeconn.connector.backends.capabilities import SymbolicLinks
from storeconn.connector.backends.protocol import MIB, NO_CONTAINER, Backend, Version
from storeconn.connector.paths import Location
from storeconn.connector.transfer import listing
from storeconn.connector.transfer.copy import Plan, copy_file, move_file
from storeconn.errors import (
    AuthorizationError,
    ConflictError,
    Error,
    InvalidPathError,
    NotFoundError,
    ServiceError,
    TreeError,
)
from storeconn.info import CopyInfo, FileInfo, fold_case
from storeconn.patterns import Filter

_MEMORY = parts.MEMORY * 3 // 2
_DELETES_AT_ONCE = 4096
_HOPELESS = 256
_AHEAD = 128
_Job = tuple[Callable[[], Awaitable[None]], int]


class Transfers:
    """Works on many files side by side: `limit` at most, and while they fit a budget of memory.

    Attributes:
        failures: The error of each file that failed, by its source. The others go on.
    """

    def __init__(self, limit: int = 128, *, one_container: bool = False) -> None:
        self.failures: dict[str, Error] = {}
        self._least_weight = max(_MEMORY // limit, 1)  # No weight left means that all is done.
        self._one_container = one_container
        self._waiting: deque[_Job] = deque()
        self._workers: set[asyncio.Task[None]] = set()
        self._changed = asyncio.Event()
        self._error: BaseException | None = None
        self._sources: dict[str, str] = {}
        self._weight = self._refusals = 0
        self._any_done = False

    async def start(self, job: Callable[[], Awaitable[None]], weight: int) -> None:
        """Start a job that holds `weight` bytes, as soon as there is room. Its error ends all."""
        self._waiting.append((job, min(max(weight, self._least_weight), parts.MEMORY)))
        self._add_workers()
        await self._until(lambda: len(self._waiting) < _AHEAD)

    def _take(self) -> _Job | None:
        if self._error or not self._waiting or self._weight + self._waiting[0][1] > _MEMORY:
            return None
        self._weight += self._waiting[0][1]
        return self._waiting.popleft()

    def _add_workers(self) -> None:
        while job := self._take():
            self._workers.add(worker := asyncio.create_task(self._work(job)))
            worker.add_done_callback(self._workers.discard)

    async def _work(self, job: _Job | None) -> None:
        """Goes straight on to the next job: a new task would wait for several turns of the loop."""
        while job:
            try:
                await job[0]()
            except BaseException as error:  # Raised where the caller waits.
                self._error = self._error or error
            self._weight -= job[1]
            job = self._take()
            self._add_workers()
            self._changed.set()

    async def _until(self, ready: Callable[[], bool]) -> None:
        while not (self._error or ready()):
            self._changed.clear()
            await self._changed.wait()
        if self._error:
            raise self._error

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if failure is None:
                await self._until(lambda: not self._weight)
        finally:
            self._waiting.clear()
            await tasks.stop(self._workers)

    async def add(self, source: str, work: Callable[[], Awaitable[object]], size: int = 0) -> None:
        """Start the `work` for one file, as soon as there is room."""
        await self.start(partial(self._attempt, source, work), size)

    def claim(self, source: str, target: str, key: str) -> None:
        """Refuse a second source for a target. `key` is the target as its storage compares it."""
        if (first := self._sources.setdefault(key, source)) != source:
            raise clash(source, first, target)

    async def _attempt(self, source: str, work: Callable[[], Awaitable[object]]) -> None:
        try:
            await work()
            self._any_done = True
        except Error as error:
            self.failures[source] = error
            # A wrong key or host would fail every file, which for a large tree takes hours.
            self._refusals += isinstance(error, AuthorizationError | ServiceError)
            hopeless = self._refusals >= _HOPELESS and not self._any_done
            if hopeless or (self._one_container and error.code in NO_CONTAINER):
                raise


class TreeCopy:
    """Merges the contents of one folder into another."""

    def __init__(self, source: Location, target: Location, plan: Plan, *, move: bool) -> None:
        self._source, self._plan, self._move = source, plan, move
        self._target = fenced(target)
        self._transfers = Transfers(one_container=True)
        self._failures = self._transfers.failures
        self._overlap = self._target.holds(source)
        self._filled: set[str] = set()
        self._files = self._bytes = 0

    async def run(self, now: Callable[[], datetime]) -> CopyInfo | None:
        """Do it; `None` if the source holds nothing."""
        source = self._source
        if source.holds(self._target):
            raise names.invalid(self._target.path, f"it is inside the source, {source.path!r}")
        folders: list[str] = []
        found = False
        # Some tools stand an empty blob for a folder, where the target can have only one of them.
        may_clash = self._target.backend.traits.real_directories
        may_clash = may_clash and not source.backend.traits.real_directories
        empty: list[FileInfo] = []
        is_chosen = partial(_is_chosen, self._plan.chosen, source)
        batches = listing.visible(
            source.backend, source.prefix, now, recursive=True, directories=True
        )
        async with aclosing(batches), self._transfers:
            async for batch in batches:
                found = True
                for entry in filter(is_chosen, batch.strays):
                    self._failures[entry.path] = stray(entry.path)
                for entry in filter(is_chosen, batch.entries):
                    if entry.is_dir:
                        folders.append(entry.path)
                    else:
                        self._filled.add(entry.path.rpartition("/")[0])
                        if may_clash and not entry.size:
                            empty.append(entry)
                        else:
                            await self._add(entry)
            in_use = with_parents([*self._filled, *folders]) if empty else set()
            for entry in empty:
                if entry.path not in in_use:
                    await self._add(entry)
        if not found:
            return None
        if self._move:
            markers = [(entry.path, entry.etag) for entry in empty if entry.path in in_use]
            reachable = [file for file in markers if not _has_dots(file[0])]
            self._failures |= unless_missing(await source.backend.delete_many(reachable))
        await self._mirror_folders(folders)
        raise_failures("move" if self._move else "copy", source.path, self._failures)
        return CopyInfo("success", None, self._files, self._bytes)

    async def _add(self, entry: FileInfo) -> None:
        await self._transfers.add(entry.path, partial(self._transfer, entry), entry.size)

    async def _transfer(self, entry: FileInfo) -> None:
        inside = entry.path[len(self._source.prefix) :]
        source, target = ends(self._source, self._target, inside, entry.size, self._overlap)
        # Whatever the source's kind: an NFS share, or a Mac's disk, may tell `A` from `a`.
        if not target.backend.traits.case_sensitive:
            self._transfers.claim(entry.path, target.path, fold_case(target.path))
        if self._move:
            info = await move_file(source, target, self._plan)
        else:
            info = (await copy_file(source, target, self._plan)).target
        self._files += 1
        self._bytes += info.size

    async def _mirror_folders(self, folders: list[str]) -> None:
        """Keep empty directories, though without new markers on Blob; clear a moved tree away."""
        source = self._source
        parents = {folder.rpartition("/")[0] for folder in folders}
        leaves = [path[len(source.prefix) :] for path in set(folders) - parents - self._filled]
        self._failures |= await make_folders(source, self._target, leaves)
        if self._move:
            emptied = [*folders, source.path]
            if self._plan.chosen:
                emptied = _inside(source, with_parents([*self._filled, *folders]))
            elif not self._failures and await _drop_sync_records(source):
                emptied.append(source.prefix + names.STATE_FOLDER)
            done = [path for path in emptied if path not in self._failures]
            self._failures |= await remove_if_empty(source.backend, done)


def _is_chosen(chosen: Filter, folder: Location, entry: FileInfo) -> bool:
    inside = entry.path[len(folder.prefix) :]
    return chosen.keeps_folder(inside) if entry.is_dir else chosen.keeps(inside)


async def _drop_sync_records(folder: Location) -> bool:
    """They would keep a mirror that has been moved in being. Says whether there were any."""
    page = await folder.backend.list_page(folder.prefix + names.SYNC_RECORDS, None)
    records: list[tuple[str, Version]] = [(entry.path, None) for entry in await page.entries()]
    await folder.backend.delete_many(records)
    return bool(records)


def ends(
    source: Location, target: Location, inside: str, size: int, overlap: bool
) -> tuple[Location, Location]:
    """A listed file of the folder `source`, and its copy. `overlap`: `target` holds `source`."""
    file = paths.exactly(source.backend, source.prefix + inside, size)
    copy = paths.exactly(target.backend, target.prefix + inside)
    if overlap and source.holds(copy):
        raise names.invalid(copy.path, "it is inside the source")
    return file, copy


def fenced(folder: Location) -> Location:
    """The same folder, out of which no symbolic link can lead a write."""
    if isinstance(folder.backend, SymbolicLinks):
        return Location(folder.backend.fenced(folder.path), folder.path)
    return folder


def stray(path: str) -> InvalidPathError:
    """The error for what a listing found, but cannot serve."""
    return names.invalid(path, "it is a link to a directory or out of the root, or a special file")


def clash(source: str, first: str, target: str) -> ConflictError:
    """The error for a second source for one target."""
    case = fold_case(first) == fold_case(source)
    return ConflictError(
        f"{source!r} and {first!r} would both become {target!r}"
        f"{', where letter case is ignored' if case else ''}. Rename one of them.",
        path=source,
    )


async def make_folders(
    source: Location, target: Location, inside: Iterable[str]
) -> dict[str, Error]:
    """Give `target` these empty folders of `source`, though no new markers on Blob."""
    failures: dict[str, Error] = {}

    async def make(path: str) -> None:
        try:
            await target.backend.make_dir(paths.exactly(target.backend, target.prefix + path).path)
        except Error as error:
            failures[source.prefix + path] = error

    if target.backend.traits.real_directories or not source.backend.traits.real_directories:
        await tasks.each(inside, make, 32)
    return failures


async def remove_if_empty(backend: Backend, folders: Iterable[str]) -> dict[str, Error]:
    """Remove folders, and return the failures. One that holds something is none."""
    reachable = (path for path in folders if path and not _has_dots(path))
    left = await _deepest_first(reachable, backend.remove_dir)
    return {path: error for path, error in left.items() if not isinstance(error, ConflictError)}


def _inside(folder: Location, others: Iterable[str]) -> list[str]:
    return [path for path in others if path.startswith(folder.prefix)]


async def _delete_files(
    backend: Backend, batches: AsyncGenerator[listing.Batch], goes: Callable[[FileInfo], bool]
) -> dict[str, Error]:
    """Delete the listed version of each file that `goes`, which is asked of folders too."""

    async def delete(files: list[tuple[str, Version]]) -> None:
        jobs.failures.update(unless_missing(await backend.delete_many(files)))

    async with aclosing(batches), Transfers() as jobs:
        async for batch in batches:
            files: list[tuple[str, Version]] = []
            for entry in filter(goes, (*batch.entries, *batch.strays)):
                if _has_dots(path := entry.path):
                    jobs.failures[path] = names.invalid(path, "it could mean another file")
                elif not entry.is_dir:
                    files.append((path, entry.etag))
            for start in range(0, len(files), _DELETES_AT_ONCE):
                some = files[start : start + _DELETES_AT_ONCE]
                await jobs.start(partial(delete, some), len(some) * MIB // 128)
    return jobs.failures


async def delete_chosen(folder: Location, chosen: Filter, now: Callable[[], datetime]) -> bool:
    """Delete the chosen files and the folders that this empties; say whether it held anything."""
    backend, found = folder.backend, False
    emptied: set[str] = set()

    def goes(entry: FileInfo) -> bool:
        nonlocal found
        found = True
        if taken := _is_chosen(chosen, folder, entry):
            emptied.add(entry.path if entry.is_dir else entry.path.rpartition("/")[0])
        return taken

    batches = listing.visible(backend, folder.prefix, now, recursive=True, directories=True)
    failures = await _delete_files(backend, batches, goes)
    failures |= await remove_if_empty(backend, _inside(folder, with_parents(emptied)))
    raise_failures("delete", folder.path, failures)
    return found


async def delete_tree(folder: Location) -> bool:
    """Delete a folder with all that it holds, and say whether it was there."""
    backend, found = folder.backend, not folder.path
    folders: dict[str, str] = {}

    def goes(entry: FileInfo) -> bool:
        nonlocal found
        found = True
        # At the root, our records outlive the files: a lease or a listener may still need them.
        if not folder.path and f"{entry.path}/".startswith(f"{names.STATE_FOLDER}/"):
            return False
        if entry.is_dir and not _has_dots(entry.path):
            folders[entry.path] = entry.etag
        return True

    batches = listing.walk(backend, folder.prefix, recursive=True, into_state=True)
    failures = await _delete_files(backend, batches, goes)

    async def remove(path: str) -> None:
        if backend.traits.real_directories or path == folder.path:
            await backend.remove_dir(path)
        else:
            await backend.delete(path, folders[path])

    left = await _deepest_first(folders, remove)
    if folder.path:
        try:
            await remove(folder.path)
            found = True
        except NotFoundError:
            pass
        except Error as error:
            left[folder.path] = error
    # A directory that stays because a file in it did is not news.
    raise_failures("delete", folder.path, failures or left)
    return found


def with_parents(folders: Iterable[str]) -> set[str]:
    """These paths, and every folder above them."""
    found: set[str] = set()
    for folder in folders:
        parent = folder
        while parent and parent not in found:
            found.add(parent)
            parent = parent.rpartition("/")[0]
    return found


def _has_dots(path: str) -> bool:
    """Blob can list such a name, but on the way there a URL loses those parts."""
    return not {".", ".."}.isdisjoint(path.split("/"))


async def _deepest_first(
    folders: Iterable[str], remove: Callable[[str], Awaitable[None]]
) -> dict[str, Error]:
    failures: dict[str, Error] = {}

    async def attempt(path: str) -> None:
        try:
            with contextlib.suppress(NotFoundError):
                await remove(path)
        except Error as error:
            failures[path] = error

    def depth(path: str) -> int:
        return -path.count("/")

    for _, level in itertools.groupby(sorted(folders, key=depth), depth):
        await tasks.each(level, attempt, 64)
    return failures


def unless_missing(failures: Mapping[str, Error]) -> dict[str, Error]:
    """The failures other than that a file was already gone."""
    return {
        path: error
        for path, error in failures.items()
        if not isinstance(error, NotFoundError) or error.code in NO_CONTAINER
    }


def raise_failures(
    verb: str, path: str, failures: Mapping[str, Error], rest: str = "the rest are done"
) -> None:
    """Raise a `TreeError` if there are any."""
    if failures:
        shown = [f"{name!r}: {error}" for name, error in itertools.islice(failures.items(), 10)]
        more = f" And {len(failures) - 10:,} more: see .failures." if len(failures) > 10 else ""
        where = f" under {path!r}" if path else ""
        raise TreeError(
            f"Could not {verb} {len(failures):,} of the files{where}; {rest}. "
            + " ".join(shown)
            + more,
            path=path,
            failures=failures,
        )
