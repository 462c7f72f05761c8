"""List every blob under a prefix, as several ranges of names at once.

A page names only the next one, so one listing cannot be hurried. But `startFrom` begins another
anywhere, and each stops where the next began. That relies on names coming in code-point order,
so nothing is split on an account that shows any other, as a hierarchical namespace does.
"""

import asyncio
import bisect
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import Any

import attrs

from storeconn.concurrency import tasks
from storeconn.connector.backends.azure import xml
from storeconn.connector.backends.azure.blob import split_points
from storeconn.errors import Error, ServiceError
from storeconn.info import FileInfo

_RANGES = 8
_SPARE_REQUESTS = 36
"""Splitting may spend this many requests, and one more for each full page that has come."""
_REQUESTS_PER_SPLIT = 3
_PLAIN = "\ud7fe"
"""Below this character, UTF-8, UTF-16 and code points all sort alike."""


@attrs.define(eq=False)
class _Range:
    start: str = ""
    end: str | None = None
    reached: str = ""


class ParallelListing:
    """`fetch` sends List Blobs with more query parameters, and `parse` reads its reply in batches.

    A range asks for a page only when the consumer takes its last, which bounds the read-ahead.
    """

    def __init__(
        self,
        root: str,
        prefix: str,
        fetch: Callable[[Mapping[str, str]], Coroutine[Any, Any, bytes]],
        parse: Callable[[bytes], Iterator[list[FileInfo]]],
    ) -> None:
        self._root, self._prefix, self._fetch, self._parse = root, prefix, fetch, parse
        self._ranges: set[_Range] = set()
        self._pages: dict[asyncio.Task[bytes], tuple[_Range, str | None]] = {}
        self._arrivals: asyncio.Queue[asyncio.Task[bytes]] = asyncio.Queue()
        self._search: asyncio.Task[None] | None = None
        self._spare = _SPARE_REQUESTS
        self._may_split = True

    async def batches(self) -> AsyncGenerator[list[FileInfo]]:
        """A batch is parsed only once the last is taken, so that few records are alive at once."""
        try:
            self._request(_Range(), None)
            while self._ranges:
                page = await self._arrivals.get()
                span, sent = self._pages.pop(page)
                if span in self._ranges:
                    for entries in self._read(span, sent, page.result()):
                        yield entries
                        await asyncio.sleep(0)
        finally:
            await tasks.stop([*self._pages, *filter(None, [self._search])])

    def _request(self, span: _Range, marker: str | None) -> None:
        query = {"startFrom": self._root + span.start} if span.start else {}
        page = tasks.in_background(self._fetch(query | {"marker": marker} if marker else query))
        page.add_done_callback(self._arrivals.put_nowait)
        self._pages[page] = span, marker
        self._ranges.add(span)

    def _read(self, span: _Range, sent: str | None, body: bytes) -> Iterator[list[FileInfo]]:
        """What a page holds of its range, which then goes on or is finished."""
        marker = xml.next_marker(body, sent)
        # Only parsing tells whether a range that has an end needs another page.
        if asked := bool(marker) and span.end is None:
            self._request(span, marker)
        page: list[str] = []
        for entries in (batches := self._parse(body)):
            names = [entry.path for entry in entries]
            if span.end and names and names[-1] > span.end and span.end not in names:
                # That blob was deleted, or the names are out of order: the rest will show which.
                entries.extend(chain.from_iterable(batches))
                names = [entry.path for entry in entries]
            if count := self._count_inside(span, names):
                span.reached = max(span.reached, names[count - 1])
                yield entries[:count]
            if count < len(names):
                marker = None
                break
            page += names
        if not marker:
            self._ranges.remove(span)
            return
        if not asked:
            self._request(span, marker)
        if b"<ResourceType>" in body[:8192]:
            self._may_split = False
        if len(page) > 1:
            self._spare += 1
            self._consider_splitting(span, page)

    def _count_inside(self, span: _Range, names: list[str]) -> int:
        count = len(names) if span.end is None else bisect.bisect_left(names, span.end)
        inside, beyond, end = names[:count], names[count:], span.end
        if (inside and min(inside) < span.start) or (
            end is not None and (max(inside, default="") >= end or min(beyond, default=end) < end)
        ):
            raise ServiceError(
                f"The service listed {self._prefix!r} out of order, so files could be missed.",
                path=self._prefix,
            )
        return count

    def _consider_splitting(self, span: _Range, names: list[str]) -> None:
        wanted = min(_RANGES - len(self._ranges), self._spare // _REQUESTS_PER_SPLIT - 2)
        searching = self._search and not self._search.done()
        if not self._may_split or searching or wanted < _RANGES // 2:
            return
        if names != sorted(names) or max(names[-1]) >= _PLAIN:
            self._may_split = False
            return
        self._search = tasks.in_background(self._split(span, names, wanted))

    async def _split(self, span: _Range, page: list[str], wanted: int) -> None:
        names = await split_points.find(page, len(self._prefix), wanted, partial(self._probe, span))
        if self._may_split and span in self._ranges:
            for name in reversed(names):
                if name > span.reached:
                    self._request(_Range(name, span.end), None)
                    span.end = name
                    self._spare -= 1

    async def _probe(self, span: _Range, start: str) -> str | None:
        if not self._may_split or (span.end is not None and start >= span.end):
            return None
        self._spare -= 1
        try:
            query = {"startFrom": self._root + start, "maxresults": "1"}
            batches = self._parse(await self._fetch(query))
            found = [entry.path for batch in batches for entry in batch]
        except Error:
            found = [""]
        if found and found[0] < start:  # Refused or, as by Azurite 3.35, ignored.
            self._may_split = False
        elif found and max(found[0]) < _PLAIN and (span.end is None or found[0] < span.end):
            return found[0]
        return None
