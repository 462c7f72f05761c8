"""A seekable reader of one version of a file."""

import asyncio
import os
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial
from itertools import islice
from numbers import Integral
from typing import Self

from storeconn.concurrency import tasks
from storeconn.connector.backends import parts
from storeconn.connector.backends.protocol import KIB, MIB, SMALL, Version
from storeconn.connector.paths import Location
from storeconn.connector.transfer.download import read_bytes
from storeconn.errors import ConfigError
from storeconn.info import FileInfo

BLOCK = 256 * KIB
_DIRECT = 32 * MIB
"""A read this long is fetched by itself, into a buffer of its own."""
_MOST_AHEAD = 12


def check_counts(**counts: object) -> None:
    """Refuse what is not a number of bytes. NumPy's integers are."""
    for name, count in counts.items():
        if not isinstance(count, Integral) or int(count) < 0:
            raise ConfigError(f"{name} must be a whole number, 0 or more, not {count!r}.")


class AsyncReader:
    """Every byte comes from the version in `info`; otherwise a read raises `ChangedError`."""

    def __init__(self, location: Location, info: FileInfo, head: bytes) -> None:
        self.info = info
        self._location = location
        self._block = head
        self._block_start = self._position = 0
        self._ahead: tuple[asyncio.AbstractEventLoop, AsyncGenerator[bytes]] | None = None

    @classmethod
    async def open(cls, location: Location, version: Version, prefetch: int) -> Self:
        """Pin a version, and fetch its first bytes with the same request."""
        check_counts(prefetch=prefetch)
        return cls(location, *await read_bytes(location, 0, prefetch, version))

    def tell(self) -> int:
        """The position of the next `read`."""
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """Move the position. This makes no request."""
        starts = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self.info.size}
        if whence not in starts or (position := starts[whence] + offset) < 0:
            raise ConfigError(f"Cannot seek to {offset} from {whence=}.", path=self.info.path)
        self._position = position
        return position

    async def read_at(self, offset: int, length: int) -> bytes:
        """Just that range, clipped to the file. Calls may overlap, and leave the position alone."""
        check_counts(offset=offset, length=length)
        held = self._held(offset, length)
        missing = min(length, self.info.size - offset) - len(held)
        if missing <= 0:
            return held
        if missing > _DIRECT:
            held, missing = b"", missing + len(held)  # Cheaper than a copy of it all.
        return held + (await read_bytes(self._location, offset + len(held), missing, self.info))[1]

    async def read(self, size: int | None = -1) -> bytes:
        """Up to `size` bytes, or all the rest. Reads in a row fetch ever further ahead."""
        left = max(0, self.info.size - self._position)
        size = left if size is None or size < 0 else min(size, left)
        if size >= _DIRECT:
            pieces = [await self.read_at(self._position, size)]
        else:
            pieces = [self._held(self._position, size)]
            while missing := size - sum(map(len, pieces)):
                start = self._position + size - missing
                await self._fetch_block(start, missing)
                pieces.append(self._held(start, missing))
        self._position += size
        return b"".join(pieces)

    def read_nowait(self, size: int) -> bytes:
        """Up to `size` of the next bytes, if they are here already; otherwise none."""
        data = self._held(self._position, size)
        self._position += len(data)
        return data

    async def _fetch_block(self, start: int, length: int) -> None:
        """Blocks in a row grow to a part's size, and from then on come from `_read_ahead`."""
        loop, end = asyncio.get_running_loop(), self._block_start + len(self._block)
        # Taken away while in use, so that a failed or cancelled read starts anew.
        ahead, self._ahead = self._ahead, None
        if len(self._block) >= SMALL and 0 <= start - end < SMALL:
            if ahead is None or ahead[0] is not loop:
                ahead = loop, _read_ahead(self._location, self.info, end)
            self._block, self._block_start, self._ahead = await anext(ahead[1]), end, ahead
        else:
            del ahead  # Its loop then stops it.
            grown = min(len(self._block) * 4, SMALL) if start == end else 0
            self._block = await self.read_at(start, max(length, grown, BLOCK))
            self._block_start = start

    def _held(self, offset: int, length: int) -> bytes:
        start = offset - self._block_start
        return self._block[start : start + length] if start >= 0 else b""

    async def chunks(self) -> AsyncGenerator[bytes]:
        """The rest of the file, in order. It reads further ahead only while you have to wait."""
        held = self._held(self._position, self.info.size)
        async with aclosing(_read_ahead(self._location, self.info, self._position, held)) as ahead:
            async for part in ahead:
                self._position += len(part)
                yield part

    async def close(self) -> None:
        """Free the buffer, and stop reading ahead."""
        ahead, self._ahead, self._block = self._ahead, None, b""
        if ahead and ahead[0] is asyncio.get_running_loop():
            await ahead[1].aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


async def _read_ahead(
    location: Location, info: FileInfo, offset: int, held: bytes = b""
) -> AsyncGenerator[bytes]:
    """The file from `offset` on, of which `held` is the start. A wait widens the window."""
    spans = tasks.spans(offset + len(held), info.size, SMALL)
    ahead: deque[asyncio.Task[tuple[FileInfo, bytes]]] = deque()

    # A short file comes sooner in split parts. A long one fills the connections without that.
    whole = partial(parts.fetch, location.backend.read, location.path)
    fetch = whole if info.size > _DIRECT else partial(read_bytes, location)

    def fill(window: int) -> None:
        for span in islice(spans, window - len(ahead)):
            ahead.append(tasks.in_background(fetch(*span, info)))

    try:
        fill(window := 2)
        if held:
            yield held
        while ahead:
            if not ahead[0].done():
                fill(window := min(window * 2, _MOST_AHEAD))
            _, part = await ahead.popleft()
            yield part
            fill(window)
    finally:
        await tasks.stop(ahead)
