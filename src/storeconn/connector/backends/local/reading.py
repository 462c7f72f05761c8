"""Read a range of one version of a local file, a piece at a time."""

from __future__ import annotations

import io
import os
import threading
from typing import TYPE_CHECKING, Self

from storeconn.concurrency import disk_threads
from storeconn.connector.backends import names
from storeconn.connector.backends.local import disk
from storeconn.connector.backends.local.properties import etag
from storeconn.connector.backends.protocol import Version, changed, check_version
from storeconn.errors import NotFoundError
from storeconn.info import FileInfo

if TYPE_CHECKING:
    from storeconn.connector.backends.local.backend import LocalBackend


class LocalReading:
    """Each step runs on a thread and holds `_turn`, since a cancelled step runs on to its end.

    Attributes:
        info: The version being read, after the first `next`.
    """

    info: FileInfo
    _status: os.stat_result

    def __init__(
        self, backend: LocalBackend, path: str, version: Version, offset: int, length: int
    ) -> None:
        self._backend = backend
        self._path = path
        self._version = version
        self._position, self._end = offset, offset + length
        self._turn = threading.RLock()
        self._file: io.BufferedReader | None = None
        self._over = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._over:
            self._over = True
            disk_threads.start(self._close)

    async def next(self, most: int) -> bytes:
        """Up to `most` bytes, and none once the range or the file has ended."""
        if self._over:
            return b""
        try:
            return await self._backend.run("read", self._path, self._read, most)
        except NotFoundError:
            if isinstance(self._version, FileInfo):
                raise changed(self._path) from None
            raise

    def _read(self, most: int) -> bytes:
        with self._turn:
            if self._over:
                return b""
            first, file = not self._file, self._file or self._open()
            wanted = max(0, min(most, self._end - self._position))
            data = file.read(wanted)
            now = os.fstat(file.fileno())
            # Being renamed over changes only the change time, and leaves this version whole. But
            # since an earlier piece there was time to edit it and put the other time back.
            same = disk.same_content(self._status, now) if first else etag(now) == self.info.etag
            if len(data) != wanted or not same:
                raise changed(self._path)
            self._position += wanted
            if self._position >= self._end:
                self._close()
            return data

    def _open(self) -> io.BufferedReader:
        place = self._backend.resolve(self._path)
        file = self._file = open(place, "rb", opener=_open_without_waiting)  # noqa: SIM115
        self._status = os.fstat(file.fileno())
        self.info = self._backend.describe(self._path, file.fileno(), self._status)
        check_version(self.info, self._version)
        if not self.info.size and file.read(1):
            if not disk.same_content(self._status, os.fstat(file.fileno())):
                raise changed(self._path)
            # As under /proc. It would be copied as an empty file.
            raise names.invalid(self._path, "it has content but no size; open it, and use upload()")
        self._end = min(self._end, self.info.size)
        file.seek(min(self._position, self.info.size))
        return file

    def _close(self) -> None:
        with self._turn:
            self._over = True
            if self._file:
                self._file.close()


def _open_without_waiting(name: str, flags: int) -> int:
    """Without O_NONBLOCK, opening a pipe would wait for a writer."""
    return os.open(name, flags | getattr(os, "O_NONBLOCK", 0))
