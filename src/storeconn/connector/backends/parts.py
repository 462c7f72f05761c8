"""Read the parts of a file, and publish them in parallel, all or nothing."""

from collections.abc import Awaitable, Callable

from storeconn.concurrency import tasks
from storeconn.connector.backends.capabilities import Disk
from storeconn.connector.backends.protocol import (
    MIB,
    Backend,
    Body,
    Sink,
    Upload,
    Version,
    WriteSpec,
)
from storeconn.info import FileInfo

Read = Callable[[str, int, int, Version, Sink], Awaitable[FileInfo]]
"""`Backend.read`."""

PARALLEL = 24
"""Parts of one file in flight. One connection to Azure carries about 60 MB/s, so these carry all
that a fast core can encrypt. More would only cost their handshakes."""

PARALLEL_ON_SERVER = 40
"""The same for parts that the service copies, which cost us a request each and no more."""

MEMORY = 64 * MIB
"""The most that one transfer holds in memory, where it must hold its parts at all."""

_MOST_PARTS = 40_000  # A blob takes 50,000 blocks.


def part_size(size: int, parallel: int = PARALLEL, *, buffered: bool = False) -> int:
    """Small enough to use every connection, large enough that requests cost little."""
    largest = 2 * MIB if buffered else 16 * MIB
    rounds = max(1, -(-size // (parallel * largest)))  # Whole ones, so the last is no trickle.
    return max(-(-size // min(parallel * rounds, _MOST_PARTS)), MIB)


async def fetch(
    read: Read, path: str, offset: int, length: int, version: Version = None
) -> tuple[FileInfo, bytes]:
    """A range in memory, and the version that it is of."""
    chunks: list[bytes] = []

    async def keep(_offset: int, chunk: bytes) -> None:
        chunks.append(chunk)

    return await read(path, offset, length, version, Sink(lambda _: None, keep)), b"".join(chunks)


async def body(backend: Backend, info: FileInfo, offset: int, length: int) -> Body:
    """A range of one version, ready to be a part of an upload."""
    if isinstance(backend, Disk):
        return backend.lazy_body(info, offset, length)
    return (await fetch(backend.read, info.path, offset, length, info))[1]


async def publish(
    backend: Backend,
    path: str,
    spec: WriteSpec,
    size: int,
    send_part: Callable[[Upload, int, int], Awaitable[None]],
    *,
    buffered: bool = False,
    parallel: int = PARALLEL,
    verify: Callable[[], Awaitable[None]] | None = None,
) -> FileInfo:
    """Call `send_part(upload, offset, length)` for every part, then `verify`, then commit."""
    wanted = part_size(size, parallel, buffered=buffered)
    step = min(wanted, backend.traits.largest_part)
    if buffered:
        parallel = max(1, min(parallel, MEMORY // step))
    elif step < wanted:
        # A share takes only small parts, so more of each one's time goes on the round trip.
        parallel = parallel * 8 // 5
    upload = backend.begin_write(path, spec, size)
    try:
        await tasks.each(
            tasks.spans(0, size, step), lambda span: send_part(upload, *span), parallel
        )
        if verify:
            await verify()
        return await upload.commit(size)
    except BaseException:
        await upload.abort()
        raise
