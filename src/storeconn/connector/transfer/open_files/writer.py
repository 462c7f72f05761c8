"""A writer of a file whose size is not known beforehand."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Protocol, Self

from storeconn.concurrency import tasks
from storeconn.connector.backends import parts
from storeconn.connector.backends.protocol import SMALL, Upload, WriteSpec
from storeconn.connector.paths import Location
from storeconn.connector.transfer.open_files.ending import Decision, Dropped, Ending, at_exit
from storeconn.errors import ConfigError
from storeconn.info import FileInfo

_PARTS_PER_SIZE = 4000
"""The part size doubles this often, since a blob takes only 50,000 blocks."""


class WriteStream(Protocol):
    """A write under way. Nothing shows under the file's name until `commit`, and then all does.

    After any failure, or `abort`, it can publish nothing.
    """

    path: str
    info: FileInfo | None

    @property
    def closed(self) -> bool:
        """Whether it has published or given up."""

    def tell(self) -> int:
        """The position of the next byte."""

    async def write(self, data: memoryview) -> None:
        """Take all of `data`."""

    async def stage(self) -> None:
        """Send all that was written, so that `commit` has only to publish."""

    async def commit(self) -> None:
        """Publish the file, unless that is done."""

    async def abort(self) -> None:
        """Discard what was written, unless it is published."""


class AsyncWriter:
    """A binary file that appears whole when it is closed in good order, or not at all."""

    def __init__(self, stream: WriteStream, dropped: Dropped | None = None) -> None:
        self.path = stream.path
        self.dropped = dropped
        self._stream = stream
        self._ending = Ending(stream.path, dropped)
        at_exit(self, AsyncWriter.__del__)

    @property
    def info(self) -> FileInfo | None:
        """The published file, after `close`."""
        return self._stream.info

    @property
    def closed(self) -> bool:
        """Whether it has published or given up."""
        return self._stream.closed

    def tell(self) -> int:
        """The bytes written so far."""
        return self._stream.tell()

    async def write(self, data: bytes | bytearray | memoryview) -> int:
        """Take all of `data`, waiting while too many parts are still on their way."""
        view = byte_view(data, self.path)
        await self._stream.write(view)
        return len(view)

    async def stage(self) -> None:
        """Send all that was written, so that `close` has only to publish."""
        await self._stream.stage()

    async def close(self) -> None:
        """Publish the file; or, while handling an error since `open`, discard it and raise that."""
        await self._follow(self._ending.by_close())

    async def abort(self) -> None:
        """Discard what was written."""
        self._ending.by_abort()
        await self._stream.abort()

    def detach(self) -> WriteStream:
        """Hand the write over to another file object, which must end it."""
        self._ending.by_abort()
        return self._stream

    async def _follow(self, decision: Decision) -> None:
        await (self._stream.commit() if decision.publish else self._stream.abort())
        if decision.error:
            raise decision.error

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        await self._follow(self._ending.by_block(error))

    def __del__(self) -> None:
        if not (self._ending.ended or self._ending.inherited or self.closed):
            self._ending.by_drop()


class MultipartStream:
    """Sends parts as they fill. A small file goes in one request, at `commit`."""

    def __init__(self, location: Location, spec: WriteSpec) -> None:
        self.info: FileInfo | None = None
        self.path = location.path
        self._location = location
        self._spec = spec
        self._upload: Upload | None = None
        self._buffer = bytearray()
        self._sent = self._parts = 0
        self._sending: set[asyncio.Task[None]] = set()
        self._aborted = False
        self._turn = asyncio.Lock()

    @property
    def closed(self) -> bool:
        return self._aborted or self.info is not None

    def tell(self) -> int:
        return self._sent + len(self._buffer)

    async def write(self, data: memoryview) -> None:
        await self._step(partial(self._take, data))

    async def stage(self) -> None:
        await self._step(self._flush)

    async def commit(self) -> None:
        if self.info is None:
            await self._step(self._publish)

    async def abort(self) -> None:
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
                    raise ConfigError(f"The write of {self.path!r} {state}.", path=self.path)
                await step()
        except BaseException:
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
            SMALL << (self._parts // _PARTS_PER_SIZE), self._location.backend.traits.largest_part
        )

    async def _send_buffer(self) -> None:
        await self._wait_for_parts(max(1, parts.MEMORY // self._part_size) - 1)
        self._upload = self._upload or self._location.backend.begin_write(
            self.path, self._spec, None
        )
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
            self.info = await self._location.backend.write(self.path, data, self._spec)
        else:
            await self._flush()
            self.info = await self._upload.commit(self._sent)
        self._sent, self._buffer = self.info.size, bytearray()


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
