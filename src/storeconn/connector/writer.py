"""A writer of a file whose size is not known beforehand."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Self

from storeconn.concurrency import tasks
from storeconn.connector.backends import parts
from storeconn.connector.backends.protocol import SMALL, Upload, WriteSpec
from storeconn.connector.paths import Spot
from storeconn.errors import ConfigError
from storeconn.info import FileInfo

_PARTS_PER_SIZE = 4000
"""The part size doubles this often, since a blob takes only 50,000 blocks."""


class AsyncWriter:
    """Nothing shows under the file's name until `close`, and then all of it does.

    After any failure, or `abort`, it can publish nothing.

    Attributes:
        info: The published file, after `close`.
    """

    def __init__(self, spot: Spot, spec: WriteSpec) -> None:
        self.info: FileInfo | None = None
        self.path = spot.path
        self._spot = spot
        self._spec = spec
        self._upload: Upload | None = None
        self._buffer = bytearray()
        self._sent = self._parts = 0
        self._sending: set[asyncio.Task[None]] = set()
        self._aborted = self._failed = False
        self._turn = asyncio.Lock()
        self._error_at_open = sys.exception()

    @property
    def closed(self) -> bool:
        """Whether it has published or given up."""
        return self._aborted or self.info is not None

    def tell(self) -> int:
        """The bytes written so far."""
        return self._sent + len(self._buffer)

    async def write(self, data: bytes | bytearray | memoryview) -> int:
        """Take all of `data`, waiting while too many parts are still on their way."""
        view = byte_view(data, self.path)
        await self._step(partial(self._take, view))
        return len(view)

    async def stage(self) -> None:
        """Send all that was written, so that `close` has only to publish."""
        await self._step(self._flush)

    async def close(self) -> None:
        """Publish the file; or, while handling an error since `open`, discard it and raise that."""
        error = error_since(self._error_at_open)
        if error is not None and self.info is None:
            await self.abort()
            raise unpublished(self.path, error)
        await self._finish()

    async def _finish(self) -> None:
        if self.info is None:
            await self._step(self._publish)

    async def abort(self) -> None:
        """Discard what was written."""
        if not self.closed:
            self._aborted = True
            self._buffer = bytearray()
            await tasks.stop(self._sending)
            if self._upload:
                await self._upload.abort()

    async def _step(self, step: Callable[[], Awaitable[None]]) -> None:
        try:
            async with self._turn:
                if self.closed:
                    state = "was aborted, or failed" if self._aborted else "is already published"
                    raise ConfigError(f"The write of {self.path!r} {state}.")
                await step()
        except BaseException:
            self._failed = True
            await self.abort()
            raise

    async def _take(self, view: memoryview) -> None:
        while view:
            if len(self._buffer) >= self._part_size:
                await self._send_buffer()
            room = self._part_size - len(self._buffer)
            self._buffer += view[:room]
            view = view[room:]

    @property
    def _part_size(self) -> int:
        return min(
            SMALL << (self._parts // _PARTS_PER_SIZE), self._spot.backend.traits.largest_part
        )

    async def _send_buffer(self) -> None:
        await self._wait_for_parts(max(1, parts.MEMORY // self._part_size) - 1)
        self._upload = self._upload or self._spot.backend.begin_write(self.path, self._spec, None)
        part, self._buffer = memoryview(self._buffer), bytearray()
        self._sending.add(tasks.in_background(self._upload.put(self._sent, part)))
        self._sent += len(part)
        self._parts += 1
        await asyncio.sleep(0)  # A producer that never waits must still let the part leave.

    async def _wait_for_parts(self, at_most: int) -> None:
        while True:
            for task in [task for task in self._sending if task.done()]:
                self._sending.remove(task)
                task.result()
            if len(self._sending) <= at_most:
                return
            await asyncio.wait(self._sending, return_when=asyncio.FIRST_COMPLETED)

    async def _flush(self) -> None:
        if self._buffer:
            await self._send_buffer()
        await self._wait_for_parts(0)

    async def _publish(self) -> None:
        if self._upload is None:
            data = memoryview(self._buffer)
            self.info = await self._spot.backend.write(self.path, data, self._spec)
        else:
            await self._flush()
            self.info = await self._upload.commit(self._sent)
        self._sent, self._buffer = self.info.size, bytearray()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is not None:
            await self.abort()
        elif self._failed or not self._aborted:
            await self._finish()  # Raises for a failure that the block swallowed.


def error_since(earlier: BaseException | None) -> BaseException | None:
    """The error being handled, unless it is `earlier`. It may have cut the content short."""
    error = sys.exception()
    return None if error is earlier else error


def unpublished(path: str, error: BaseException) -> BaseException:
    """The error, to raise again: `finally` goes on as it would, and `except` is not misled."""
    error.add_note(
        f"{path!r} was not written: it was closed while this error was being handled. If its "
        "content is whole, close it after the except clause."
    )
    return error


def byte_view(data: object, path: str) -> memoryview:
    """Any buffer as flat bytes."""
    try:
        view = memoryview(data)  # type: ignore[arg-type]
    except TypeError:
        raise ConfigError(
            f"Cannot write {type(data).__name__} to {path!r}: bytes are needed. write() takes "
            "text, values and rows.",
            path=path,
        ) from None
    return view.cast("B") if view.c_contiguous and view.nbytes else memoryview(view.tobytes())
