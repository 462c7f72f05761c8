"""Write a local file under a temporary name, then rename it into place."""

from __future__ import annotations

import contextlib
import io
import math
import os
import stat
import threading
import time
import weakref
from collections import deque
from collections.abc import Awaitable, Callable, Generator
from datetime import timedelta
from functools import partial
from typing import Protocol, TypeVar

from storeconn.concurrency import disk_threads, tasks
from storeconn.connector.backends import names
from storeconn.connector.backends.local import disk, properties
from storeconn.connector.backends.local.locks import locked
from storeconn.connector.backends.protocol import EPOCH, MIB, Body, LazyBody, WriteSpec, changed
from storeconn.errors import ConflictError
from storeconn.info import FileInfo

T = TypeVar("T")

_MOST_BEHIND = 16 * MIB
_FLUSHED_EARLY = 2 * MIB
_HELD_WHOLE = MIB
"""A file up to this size is opened only at its end: a tree of them needs few descriptors."""


class Folder(Protocol):
    """What an upload needs of its backend."""

    container: str

    async def run(self, action: str, path: str, work: Callable[[], T]) -> T: ...

    async def outcome(self, action: str, path: str, work: Awaitable[T]) -> T: ...

    def resolve(self, path: str, *, asked: float) -> str: ...


class LocalUpload:
    """Each step runs on a thread and holds `_turn`, since a cancelled step runs on to its end."""

    def __init__(self, backend: Folder, path: str, spec: WriteSpec, size: int | None) -> None:
        self._backend = backend
        self._path = path
        self._spec = spec
        self._size = size
        self._backlog: deque[tuple[int, bytes | memoryview]] = deque()
        self._taken = self._written = 0
        self._unflushed: dict[int, int] = {}
        self._failure: Exception | None = None
        self._turn = threading.RLock()
        self._file: io.FileIO | None = None
        self._litter: weakref.finalize[..., LocalUpload] | None = None
        self._target = self._temporary = ""
        self._aborted = False
        self._asked = math.inf

    async def put(self, offset: int, body: Body) -> None:
        if isinstance(body, LazyBody):
            async for piece in body.pieces():
                await self.put(offset, piece)
                offset += len(piece)
        elif len(body) == self._size:
            # Written when it is published, which saves a trip to a thread.
            self._backlog.append((offset, body))
        else:
            self._backlog.append((offset, body))
            self._taken += len(body)
            # Only `bytes` cannot be changed by its owner once we have returned.
            may_wait = isinstance(body, bytes) and not self._failure
            if may_wait and self._size is not None and self._size <= _HELD_WHOLE:
                return
            behind = self._taken - self._written > _MOST_BEHIND or disk_threads.are_busy()
            if behind or not may_wait:
                await self._backend.run("write", self._path, self._catch_up)
            elif len(self._backlog) == 1:
                disk_threads.start(self._catch_up)

    async def commit(self, size: int) -> FileInfo:
        self._asked = time.monotonic()
        publishing = disk_threads.run_in_steps(self._publish())
        return await self._backend.outcome("write", self._path, publishing)

    async def abort(self) -> None:
        self._aborted = True
        await tasks.tidy(self._backend.run("write", self._path, self._discard))

    def _open(self) -> io.FileIO:
        if self._aborted:
            raise ConflictError(f"The write of {self._path!r} was aborted.", path=self._path)
        if self._file is None:
            self._target = self._backend.resolve(self._path, asked=self._asked)
            folder = self._target[: self._target.rindex(os.sep) + 1]
            try:
                mode = os.stat(self._target).st_mode
            except (FileNotFoundError, NotADirectoryError):
                mode = 0o666
            else:
                if not stat.S_ISREG(mode):
                    raise ConflictError(
                        f"Cannot write {self._path!r}: a directory or device has that name.",
                        path=self._path,
                    )
            self._temporary = folder + names.temporary_name()
            # The new content must at no time be readable by more people than the old.
            opener = partial(os.open, mode=mode & 0o777)
            try:
                self._file = io.FileIO(self._temporary, "x", opener=opener)
            except (FileNotFoundError, NotADirectoryError):
                disk.make_directories(os.path.dirname(folder), self._path)
                self._file = io.FileIO(self._temporary, "x", opener=opener)
            # For a writer that is dropped, or still open when the program ends.
            self._litter = weakref.finalize(self, _remove, self._file, self._temporary, os.getpid())
            if stat.S_ISREG(mode):
                os.chmod(self._temporary, mode & 0o777)
        return self._file

    def _catch_up(self) -> None:
        with self._turn:
            # Never tried again: a network drive reports an earlier write's failure only once.
            if self._failure:
                raise self._failure
            try:
                while self._backlog:
                    offset, data = self._backlog[0]
                    file = self._open()
                    if offset or self._written:
                        file.seek(offset)
                    done = file.write(data)
                    while done < len(data):
                        done += file.write(memoryview(data)[done:])
                    self._written += len(data)
                    self._backlog.popleft()
                    self._flush_early(file, offset, offset + len(data))
            except Exception as error:
                self._failure = error
                raise

    def _flush_early(self, file: io.FileIO, offset: int, end: int) -> None:
        """Parts arrive side by side, so `_unflushed` has the start of each run, by its end."""
        start = self._unflushed.pop(offset, offset)
        if end - start >= _FLUSHED_EARLY:
            disk.start_flushing(file.fileno(), start, end - start)
        else:
            self._unflushed[end] = start

    def _publish(self) -> Generator[None, None, FileInfo]:
        with self._turn:
            self._catch_up()
            with self._open() as file:
                # The kernel's coarse clock and a reused inode could repeat an earlier ETag.
                now, written = time.time_ns(), self._spec.written
                kept = (written - EPOCH) // timedelta(microseconds=1) * 1000 if written else now
                os.utime(self._temporary, ns=(now, kept))
                stored = properties.store(self._path, file.fileno(), self._spec)
                if self._written <= _HELD_WHOLE:
                    disk.start_flushing(file.fileno(), 0, self._written)
                yield
                os.fsync(file.fileno())
            ours = os.stat(self._temporary)
            yield
            with locked(self._target) if self._spec.overwrite else contextlib.nullcontext():
                self._check_condition()
                disk.place(self._temporary, self._target, overwrite=self._spec.overwrite)
                if self._litter:
                    self._litter.detach()
                # Another program may have replaced it already, and that version is not ours.
                found = os.stat(self._target)
                status = found if disk.same_content(ours, found) else ours
                info = properties.describe(self._backend.container, self._path, status, stored)
            if self._spec.only_copy:
                yield
                disk.flush_directory(self._target)
            return info

    def _check_condition(self) -> None:
        if self._spec.if_match is not None and not (
            os.path.exists(self._target)
            and properties.etag(os.stat(self._target)) == self._spec.if_match
        ):
            raise changed(self._path)

    def _discard(self) -> None:
        with self._turn:
            self._backlog.clear()
            if self._litter:
                self._litter()


def _remove(file: io.FileIO, temporary: str, owner: int) -> None:
    with contextlib.suppress(OSError):
        file.close()
    if os.getpid() == owner:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
