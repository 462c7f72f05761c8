"""Read a range of one version as parallel parts."""

import asyncio
import io
import sys
from collections.abc import Callable

from storeconn.concurrency import tasks
from storeconn.connector.backends import parts
from storeconn.connector.backends.protocol import SMALL, Sink, Version
from storeconn.connector.paths import Location
from storeconn.info import FileInfo


async def read_into(
    location: Location, offset: int, length: int | None, version: Version, sink: Sink
) -> FileInfo:
    """Send a range to `sink`, in any order. `length=None` reads to the end.

    The first request tells the size and the version, and the others start on its headers.
    """
    backend, path = location.backend, location.path
    if not backend.traits.reads_in_parts:
        wanted = sys.maxsize if length is None else length
        sink = Sink(sink.opened, sink.write, location.likely_size)
        return await backend.read(path, offset, wanted, version, sink)
    first = SMALL if length is None else min(length, SMALL)
    if length is not None and isinstance(version, FileInfo):
        first = min(length, parts.part_size(length))
    rest: list[asyncio.Task[None]] = []

    def opened(info: FileInfo) -> None:
        sink.opened(info)
        start, end = (
            offset + first,
            info.size if length is None else min(info.size, offset + length),
        )
        if start < end:
            quiet = Sink(lambda _: None, sink.write)
            spans = tasks.spans(start, end, parts.part_size(end - start))
            others = tasks.each(
                spans, lambda span: backend.read(path, *span, info, quiet), parts.PARALLEL
            )
            rest.append(asyncio.create_task(others))

    try:
        info = await backend.read(
            path, offset, first, version, Sink(opened, sink.write, location.likely_size)
        )
        for task in rest:
            await task
        return info
    finally:
        if rest:
            await tasks.stop(rest)


async def read_bytes(
    location: Location,
    offset: int = 0,
    length: int | None = None,
    version: Version = None,
    check: Callable[[FileInfo], None] = lambda _: None,
) -> tuple[FileInfo, bytes]:
    """A range in memory, held once. `check` may refuse the file before its content comes."""
    buffer = io.BytesIO()
    whole = b""
    size = 0

    def opened(info: FileInfo) -> None:
        nonlocal size
        check(info)
        size = max(0, info.size - offset if length is None else min(length, info.size - offset))
        if size > SMALL:
            buffer.seek(size - 1)
            buffer.write(b"\0")

    async def write(position: int, chunk: bytes) -> None:
        nonlocal whole
        if len(chunk) == size:
            whole = chunk
        else:
            buffer.seek(position - offset)
            buffer.write(chunk)

    sink = Sink(opened, write)
    with buffer:  # Closed, or a failure's traceback would hold the bytes.
        info = await read_into(location, offset, length, version, sink)
        return info, whole or buffer.getvalue()
