"""A local folder as a container. No path leaves it, by `..` or by a symbolic link."""

from __future__ import annotations

import asyncio
import contextlib
import errno
import math
import os
import stat
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar, TypeVarTuple

import attrs

from storeconn import errors
from storeconn.concurrency import disk_threads, tasks
from storeconn.connector.backends import names
from storeconn.connector.backends.capabilities import (
    Appends,
    ContentHeaders,
    Disk,
    Renames,
    SymbolicLinks,
)
from storeconn.connector.backends.local import disk, properties
from storeconn.connector.backends.local.locks import locked
from storeconn.connector.backends.local.upload import LocalUpload
from storeconn.connector.backends.protocol import (
    MIB,
    SMALL,
    Backend,
    LazyBody,
    Page,
    Sink,
    Traits,
    Version,
    WriteSpec,
    changed,
    check_version,
    delete_each,
    directory,
    etag_of,
    ready,
)
from storeconn.connector.backends.spool import Spool
from storeconn.info import FileInfo

T = TypeVar("T")
Args = TypeVarTuple("Args")

_FOLDERS_KEPT = 1024
_AT_ONCE = MIB // 4
_READ = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
"""Without O_NONBLOCK, opening a pipe would wait for a writer."""


@attrs.frozen
class LocalStore:
    """A folder, given as an absolute path. It is its own only container."""

    folder: str

    @property
    def case_sensitive(self) -> bool:
        return LocalBackend.traits.case_sensitive

    def backend(self, container: str, root: str) -> Backend:
        backend = LocalBackend(self.folder)
        if container != backend.container:
            raise errors.UnsupportedError(
                f"A local folder is one container, so there is no {container!r} beside "
                f"{self.folder}. Connect to the other folder, and pass that client as to=."
            )
        return backend

    def url(self, container: str, root: str) -> str:
        return self.folder

    def now(self) -> datetime:
        return datetime.now(UTC)

    async def list_containers(self) -> list[FileInfo]:
        return [directory(os.path.basename(self.folder), os.path.basename(self.folder))]

    async def close(self) -> None:
        """Nothing stays open."""


class LocalBackend(Backend, Appends, ContentHeaders, Disk, Renames, SymbolicLinks):
    """Each operation is one blocking function, run on a thread.

    A short read costs less than the trip there. So while such reads find their bytes in the
    system's cache, the next one on that device is tried on the loop. A network drive never is.
    """

    traits = Traits(case_sensitive=sys.platform not in ("win32", "darwin"), reads_in_parts=False)

    def __init__(self, folder: str) -> None:
        super().__init__(os.path.basename(folder))
        self._real_folder = ""
        self._folder = folder
        self._fence = ""
        self._seen_real: dict[str, float] = {}
        self._listed_devices: set[int] = set()
        self._cached_device: int | None = None

    @property
    def _root(self) -> str:
        # Python 3.11's cached_property takes a lock, which a forked child may find held for ever.
        self._real_folder = self._real_folder or os.path.join(os.path.realpath(self._folder), "")
        return self._real_folder

    def address(self, path: str) -> str:
        return os.path.realpath(self._root + path).replace(os.sep, "/")

    def fenced(self, folder: str) -> Backend:
        fenced = LocalBackend(self._folder)
        fenced._fence = os.path.join(os.path.realpath(self._root + folder), "")
        return fenced

    def check_name(self, path: str) -> None:
        if sys.platform == "win32":
            names.check_windows_name(path, trailing_dots=False)
        try:
            stored = os.fsencode(path)
        except UnicodeError:
            raise names.invalid(path, "it is not valid Unicode") from None
        if "\0" in path or (len(stored) > 255 and max(map(len, stored.split(b"/"))) > 255):
            raise names.invalid(path, "a name on disk has at most 255 bytes, and no NUL")

    def resolve(self, path: str, *, follow: bool = True, asked: float = math.inf) -> str:
        """The real place of `path`; without `follow`, that of a link itself.

        A look at a folder serves every call that was `asked` for before it, by `time.monotonic`.
        """
        place = self._root + path
        if place.startswith(self._fence) and self._is_real(place, asked):
            return place
        folder, name = (path, "") if follow else os.path.split(path)
        real = os.path.realpath(self._root + folder)
        for inside, what in ((self._root, self._folder), (self._fence, "the target folder")):
            if not (real + os.sep).startswith(inside):
                raise names.invalid(path, f"a symbolic link leads out of {what}")
        return os.path.join(real, name) if name else real

    def _is_real(self, place: str, asked: float) -> bool:
        """Whether `realpath`, which is slow, is sure to leave `place` as it is."""
        # Windows has junctions and short names besides links.
        if os.name != "posix" or len(place) > 1024 or os.path.normpath(place) != place:
            return False
        parts, now = [place], time.monotonic()
        while (folder := parts[-1].rpartition("/")[0]) and self._seen_real.get(folder, 0) <= asked:
            parts.append(folder)
        if any(map(os.path.islink, parts)):
            return False
        seen = self._seen_real.get(folder, 0) if folder else now
        if len(self._seen_real) > _FOLDERS_KEPT:
            self._seen_real.clear()
        self._seen_real.update(dict.fromkeys(parts[1:], min(seen, now)))
        return True

    async def run(self, action: str, path: str, work: Callable[[*Args], T], *args: *Args) -> T:
        """Do blocking work on a thread."""
        return await self.outcome(action, path, disk_threads.run(partial(work, *args)))

    async def outcome(self, action: str, path: str, work: Awaitable[T]) -> T:
        """Await work on the disk, with the system's errors turned into ours."""
        try:
            return await work
        except errors.Error:
            raise
        except OSError as error:
            raise disk.translate(error, action, path, self._folder) from None

    def describe(
        self, path: str, file: str | int, status: os.stat_result | None = None
    ) -> FileInfo:
        """Describe the file or directory at a resolved place, or behind a descriptor."""
        status = status or os.stat(file)
        if stat.S_ISDIR(status.st_mode):
            return directory(self.container, path, datetime.fromtimestamp(status.st_mtime, UTC))
        if not stat.S_ISREG(status.st_mode):
            raise names.invalid(path, "it is a device, pipe or socket, not a file")
        return properties.describe(self.container, path, status, properties.load(file))

    async def stat(self, path: str) -> FileInfo:
        return await self.run("find", path, lambda: self.describe(path, self.resolve(path)))

    async def stat_dir(self, path: str) -> FileInfo:
        info = await self.stat(path)
        if not info.is_dir:
            raise errors.NotFoundError(f"There is no directory {path!r}.", path=path)
        return info

    async def list_page(self, prefix: str, marker: str | None) -> Page:
        return await self.run("list", prefix, self._scan, prefix)

    def _scan(self, prefix: str) -> Page:
        folder, slash, start = prefix.rpartition("/")
        try:
            with os.scandir(self.resolve(folder)) as scan:
                found = [entry for entry in scan if entry.name.startswith(start)]
        except (FileNotFoundError, NotADirectoryError):
            if not os.path.isdir(self._root):
                raise errors.NotFoundError(
                    f"There is no folder {self._folder}.", path=prefix, code="ContainerNotFound"
                ) from None
            found = []
        entries: list[FileInfo] = []
        strays: list[FileInfo] = []
        for entry in sorted(found, key=lambda entry: entry.name):
            path = folder + slash + entry.name
            try:
                if entry.is_dir(follow_symlinks=False):
                    entries.append(self.describe(path, entry.path))
                elif entry.is_file() and (not entry.is_symlink() or self._is_inside(entry.path)):
                    status = os.stat(entry.path)
                    self._listed_devices.add(status.st_dev)
                    entries.append(properties.listed(self.container, path, status))
                else:
                    strays.append(properties.listed(self.container, path, os.lstat(entry.path)))
            except FileNotFoundError:
                continue  # Gone since the scan.
        return Page(ready(entries), strays=strays)

    def _is_inside(self, link: str) -> bool:
        return os.path.realpath(link).startswith(self._root)

    async def read(
        self, path: str, offset: int, length: int, version: Version, sink: Sink
    ) -> FileInfo:
        asked = time.monotonic()

        def first_piece(wait: bool) -> tuple[FileInfo, bytes]:
            handle = os.open(self.resolve(path, asked=asked), _READ)
            try:
                status = os.fstat(handle)
                info = self.describe(path, handle, status)
                names.check_readable(info)
                check_version(info, version)
                data = self._piece(path, handle, status, offset, min(length, SMALL), wait)
                return info, bytes(data)
            finally:
                os.close(handle)

        # Only of a listed file do we know the device, and that its inode is in memory.
        at_once = 0 < sink.likely_size <= _AT_ONCE and self._listed_devices == {self._cached_device}
        info, data = await self._read(path, version, first_piece, at_once)
        sink.opened(info)
        if data:
            await sink.write(offset, data)
        position, end = offset + len(data), min(offset + length, info.size)
        del data
        if position < end:
            async for piece in self._pieces(info, position, end, MIB):
                await sink.write(position, bytes(piece))
                position += len(piece)
        return info

    def lazy_body(self, info: FileInfo, offset: int, length: int) -> LazyBody:
        return LazyBody(length, partial(self._pieces, info, offset, offset + length, _AT_ONCE))

    async def _pieces(
        self, info: FileInfo, start: int, end: int, step: int
    ) -> AsyncIterator[bytes | memoryview]:
        """Opens the file afresh for each, since a process may have as few as 256 descriptors."""
        place, device = "", -1

        def read(offset: int, length: int, wait: bool) -> bytes | memoryview:
            nonlocal place, device
            # Resolved once: the ETag names the inode, so no link can lead to another file.
            place = place or self.resolve(info.path)
            handle = os.open(place, _READ)
            try:
                status = os.fstat(handle)
                if properties.etag(status) != info.etag:
                    raise changed(info.path)
                device = status.st_dev
                return self._piece(info.path, handle, status, offset, length, wait)
            finally:
                os.close(handle)

        for span in tasks.spans(start, end, step):
            if at_once := step <= _AT_ONCE and device == self._cached_device:
                await asyncio.sleep(0)
            yield await self._read(info.path, info, partial(read, *span), at_once)

    def _piece(
        self, path: str, handle: int, before: os.stat_result, offset: int, length: int, wait: bool
    ) -> bytes | memoryview:
        """Part of the version that `before` describes."""
        wanted, cached = max(0, min(length, before.st_size - offset)), None
        if 0 < wanted <= _AT_ONCE:
            cached = disk.read_cached(handle, offset, wanted)
            self._cached_device = before.st_dev if cached else None
        if not (cached or wait):
            raise BlockingIOError
        data = cached or disk.read(handle, min(offset, before.st_size), wanted)
        unsized = not before.st_size and os.read(handle, 1)
        # Being renamed over changes only the change time, and leaves this version whole.
        if len(data) != wanted or not disk.same_content(before, os.fstat(handle)):
            raise changed(path)
        if unsized:  # As under /proc. It would be copied as an empty file.
            raise names.invalid(path, "it has content but no size; open it, and use upload()")
        return data

    async def _read(
        self, path: str, version: Version, work: Callable[[bool], T], at_once: bool
    ) -> T:
        """`work` hears whether it may wait. What fails `at_once` is done again on a thread."""
        if at_once:
            try:
                return work(False)
            except OSError:
                self._cached_device = None
        try:
            return await self.run("read", path, work, True)
        except errors.NotFoundError:
            if isinstance(version, FileInfo):
                raise changed(path) from None
            raise

    def begin_write(self, path: str, spec: WriteSpec, size: int | None) -> LocalUpload:
        return LocalUpload(self, path, spec, size)

    async def delete(self, path: str, version: Version = None, *, listed: bool = False) -> None:
        def delete() -> None:
            file = self.resolve(path, follow=False)
            # A delete or a move checks again once it has the file, so it can do without the lock.
            with locked(file, insist=False):
                seen = self._look(path, file, None if listed else version)
                if version is None or (listed and stat.S_ISLNK(seen.st_mode)):
                    os.unlink(file)
                    return
                replaced = listed and not properties.has_content(seen, etag_of(version) or "")
                if replaced or not disk.remove_version(file, seen):
                    raise changed(path)

        await self.run("delete", path, delete)

    async def delete_many(self, files: Sequence[tuple[str, Version]]) -> dict[str, errors.Error]:
        return await delete_each(files, partial(self.delete, listed=True))

    async def append_in_place(self, old: FileInfo, tail: Spool, spec: WriteSpec) -> FileInfo:
        # A rename would cut off the programs that have the file open, and lose what they add.
        def append() -> FileInfo:
            place = self.resolve(old.path)
            with locked(place), open(place, "ab", opener=_open_existing) as file:
                before = self.describe(old.path, file.fileno())
                check_version(before, spec.if_match)
                retyped = (spec.content_type, spec.metadata) != (old.content_type, old.metadata)
                if retyped or spec.headers_given:
                    properties.store(old.path, file.fileno(), spec)
                disk.append(
                    file.fileno(), (tail.read(*span) for span in tasks.spans(0, tail.size, SMALL))
                )
                if spec.content_headers:
                    properties.store(old.path, file.fileno(), spec)
                return self.describe(old.path, file.fileno())

        try:
            return await self.run("append to", old.path, append)
        except errors.NotFoundError:
            raise changed(old.path) from None

    async def flush(self, path: str) -> None:
        def flush() -> None:
            with open(self.resolve(path), "r+b" if sys.platform == "win32" else "rb") as file:
                os.fsync(file.fileno())
                disk.flush_directory(file.name)

        await self.run("write", path, flush)

    def _look(self, path: str, file: str, version: Version) -> os.stat_result:
        seen = os.lstat(file)
        if stat.S_ISDIR(seen.st_mode):
            raise names.not_a_file(path)
        if version is not None:
            check_version(self.describe(path, self.resolve(path)), version)
        return seen

    async def rename_from(
        self, source: Backend, old: str, new: str, version: Version, *, overwrite: bool
    ) -> FileInfo | None:
        if not isinstance(source, LocalBackend):
            return None

        def rename() -> FileInfo | None:
            file, target = source.resolve(old, follow=False), self.resolve(new)
            if os.path.islink(file):
                return None  # A relative link would point elsewhere from its new place.
            source._look(old, file, version)
            disk.make_directories(os.path.dirname(target), new)
            replaces = overwrite and os.path.exists(target) and not os.path.samefile(file, target)
            target_lock = locked(target) if replaces else contextlib.nullcontext()
            with locked(file, insist=False), target_lock:
                seen = source._look(old, file, version)
                if disk.is_second_name(file, target):
                    # A rename would do nothing. A move that was killed half way leaves this.
                    os.unlink(file)
                    return self.describe(new, target)
                try:
                    disk.place(file, target, overwrite=overwrite)
                except OSError as error:
                    if error.errno == errno.EXDEV:
                        return None
                    raise
                if version is not None and not disk.same_content(os.lstat(target), seen):
                    disk.place(target, file, overwrite=False)
                    raise changed(old)
                return self.describe(new, target)

        return await self.run(f"move {old!r} to", new, rename)

    async def is_link(self, path: str) -> bool:
        return await self.run(
            "find", path, lambda: os.path.islink(self.resolve(path, follow=False))
        )

    async def make_dir(self, path: str) -> None:
        await self.run("make", path, lambda: disk.make_directories(self.resolve(path), path))

    async def remove_dir(self, path: str) -> None:
        await self.run("remove", path, lambda: os.rmdir(self.resolve(path, follow=False)))

    async def set_metadata(self, path: str, metadata: Mapping[str, str]) -> None:
        def store() -> None:
            file = self.resolve(path)
            with locked(file):
                info = self.describe(path, file)
                if info.is_dir:
                    raise names.not_a_file(path)
                spec = WriteSpec(info.content_type, metadata, info.content_headers or {})
                properties.store(path, file, spec)

        await self.run("set the metadata of", path, store)

    async def set_content_headers(self, old: FileInfo, spec: WriteSpec) -> None:
        def store() -> None:
            file = self.resolve(old.path)
            with locked(file):
                check_version(self.describe(old.path, file), old)
                properties.store(old.path, file, spec)

        await self.run("set the content headers of", old.path, store)


def _open_existing(name: str, flags: int) -> int:
    return os.open(name, flags & ~os.O_CREAT)
