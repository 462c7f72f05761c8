"""Publish a file of known size as parallel parts, all or nothing."""

from collections.abc import Awaitable, Callable

from storeconn.concurrency import tasks
from storeconn.connector.backends.protocol import MIB, Backend, Upload, WriteSpec
from storeconn.info import FileInfo

PARALLEL = 32
"""Parts of one file being read. One connection to Azure carries about 60 MB/s, and a core can
take in what about this many bring."""

MEMORY = 64 * MIB
"""The most that one transfer holds in memory, where it must hold its parts at all."""

_PARALLEL_WRITES = 40
_PARALLEL_SMALL_WRITES = 64
_MOST_PARTS = 40_000  # A blob takes 50,000 blocks.


def part_size(size: int, parallel: int = PARALLEL, *, buffered: bool = False) -> int:
    """Small enough to use every connection, large enough that requests cost little."""
    usual = min(max(-(-size // parallel), MIB), 2 * MIB if buffered else 16 * MIB)
    return max(usual, -(-size // _MOST_PARTS))


async def publish(
    backend: Backend,
    path: str,
    spec: WriteSpec,
    size: int,
    send_part: Callable[[Upload, int, int], Awaitable[None]],
    *,
    buffered: bool = False,
    verify: Callable[[], Awaitable[None]] | None = None,
) -> FileInfo:
    """Call `send_part(upload, offset, length)` for every part, then `verify`, then commit."""
    wanted = part_size(size, _PARALLEL_WRITES, buffered=buffered)
    step = min(wanted, backend.traits.largest_part)
    if buffered:
        parallel = max(1, min(_PARALLEL_WRITES, MEMORY // step))
    else:
        # A share takes only small parts, so more of each one's time goes on the round trip.
        parallel = _PARALLEL_SMALL_WRITES if step < wanted else _PARALLEL_WRITES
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
