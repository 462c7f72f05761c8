"""Finds out, with one request for many claims, which kinds of record a group has none of."""

import asyncio
import contextlib

from storeconn.errors import Error
from storeconn.trigger.records import Records, Subfolder

_ABOUT_FILES: frozenset[Subfolder] = frozenset({"receipts", "owed"})


class Subfolders:
    """Lists the group's folder. Callers who ask together share one listing."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self._listing = asyncio.Lock()
        self._begun = 0
        self._ended = 0
        self._absent: frozenset[Subfolder] = frozenset()

    async def absent(self) -> frozenset[Subfolder]:
        """Which of `receipts` and `owed` a listing lacks that begins after this call does.

        One that began earlier could miss what a claim's last owner wrote before releasing it.
        """
        wanted = self._begun + 1
        async with self._listing:
            if self._ended < wanted:
                self._begun += 1
                self._absent = await self._list()
                self._ended = self._begun
            return self._absent

    async def _list(self) -> frozenset[Subfolder]:
        # A failed listing rules nothing out. The reads that follow meet the error, if it lasts.
        with contextlib.suppress(Error):
            return _ABOUT_FILES - await self._records.subfolders()
        return frozenset()
