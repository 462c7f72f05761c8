"""Receipts for files left in place, cached so that an idle poll asks for none."""

import asyncio
import contextlib
import itertools
import random
import time
from collections.abc import Callable, Container, Iterable, Sequence

from storeconn.concurrency import tasks
from storeconn.connector import AsyncClient
from storeconn.errors import NotFoundError
from storeconn.info import FileInfo
from storeconn.trigger.config.options import Options
from storeconn.trigger.discovery.filters import is_wanted
from storeconn.trigger.discovery.readiness import version_of
from storeconn.trigger.records import (
    FileRecord,
    NoteRecord,
    Records,
    Subfolder,
    digest,
    file_record_name,
)

_WORTH_A_LISTING = 100
_LIST_EVERY = 3600
# The records of a group's other folders match no listed file either, so one poll checks only some.
_SWEPT_PER_POLL = 1000
_SWEPT_PER_BACKFILL = 50_000
_KEY_BYTES, _NAME_BYTES = 16, 24


class ReceiptIndex:
    """The names of all receipts, packed: a million take 24 MB, where a set would take 130."""

    def __init__(self, name_of: Callable[[FileInfo], str]) -> None:
        self._name_of = name_of
        # By their first three digits. Smaller ones would stay in Python's allocator once freed.
        self._buckets: dict[str, bytearray] = {}

    def add(self, name: str) -> None:
        """Take in a name. One that no receipt could have is left out."""
        with contextlib.suppress(ValueError):
            if len(packed := bytes.fromhex(name.replace(".", ""))) == _NAME_BYTES:
                self._buckets.setdefault(name[:3], bytearray()).extend(packed)

    def cross_off(self, file: FileInfo) -> bool:
        """Whether this version has a receipt, which then is no longer among `sample`."""
        if not self._buckets:
            return False
        name = self._name_of(file)
        packed, bucket = bytes.fromhex(name.replace(".", "")), self._buckets.get(name[:3])
        if bucket is None or (start := bucket.find(packed)) < 0:
            return False
        del bucket[start : start + _NAME_BYTES]
        return True

    def sample(self, count: int) -> list[str]:
        """About so many of the names that are left, at random."""
        names: list[str] = []
        for bucket in random.sample(list(self._buckets.values()), len(self._buckets)):
            for start in range(0, len(bucket) * (len(names) < count), _NAME_BYTES):
                packed = bucket[start : start + _NAME_BYTES]
                names.append(f"{packed[:_KEY_BYTES].hex()}.{packed[_KEY_BYTES:].hex()}")
        return names


class Receipts:
    """Knows which versions the group has finished with, and sweeps those that are gone.

    With events it caches none: each file's is looked up, and each listing reads them all anew.
    """

    def __init__(self, source: AsyncClient, records: Records, options: Options) -> None:
        self._source = source
        self._records = records
        self._options = options
        self._known: dict[str, str] = {}
        self._listed_at: float | None = None
        self._unmatched: set[tuple[Subfolder, str]] = set()

    def key(self, path: str) -> str:
        """What the names of a path's records start with."""
        return digest(self._options.spelling.in_records(path))

    async def among(
        self, files: Sequence[FileInfo], met: Container[str], *, expected: bool
    ) -> dict[str, str]:
        """The versions, by path, that are known to have a receipt.

        Args:
            met: The paths that the last poll met and found no receipt for.
            expected: Whether handlers write receipts, so that many unknown files may have one.
        """
        before, known, unknown = self._known, {}, []
        for file in files:
            version = before.get(file.path)
            if version is not None and version == version_of(file):
                known[file.path] = version
            elif file.path not in met and is_wanted(file.path, self._options):
                unknown.append(file)
        for path in before.keys() - known.keys():
            self._unmatched.add(("receipts", file_record_name(self.key(path), before[path])))
        self._known = known
        if self._listed_at is None or (
            (expected and len(unknown) > _WORTH_A_LISTING)
            or (unknown and time.monotonic() - self._listed_at > _LIST_EVERY)
        ):
            await self._list(files)
        return known

    async def index(self) -> ReceiptIndex:
        """Every receipt, for a listing that is not held whole."""
        index, numbers = ReceiptIndex(self._name), itertools.count(1)
        async for page in self._records.pages("receipts"):
            for entry in page:
                index.add(entry.name)
                if not next(numbers) % 1000:
                    await asyncio.sleep(0.001)  # An event needs many turns of the loop.
        return index

    async def sweep_later(self, index: ReceiptIndex, waiting: Iterable[FileInfo]) -> None:
        """Note the receipts that no file crossed off, and the notes of none that is `waiting`."""
        notes = await self._records.names("owed")
        notes.difference_update(map(self._name, waiting) if notes else ())
        self._unmatched = {("receipts", name) for name in index.sample(_SWEPT_PER_BACKFILL)}
        self._unmatched.update(("owed", name) for name in notes)

    async def knows(self, path: str, version: str) -> bool:
        """Whether this version is known to have a receipt. Only with events is storage asked."""
        if self._options.events is None:
            return self._known.get(path) == version
        name = file_record_name(self.key(path), version)
        return await self._records.read("receipts", name, FileRecord) is not None

    async def exists(self, file: FileInfo) -> bool:
        """Ask storage whether this version has a receipt."""
        found = await self._records.read("receipts", self._name(file), FileRecord) is not None
        if found:
            self._cache(file)
        return found

    async def note_on(self, file: FileInfo) -> NoteRecord | None:
        """The note that this version's action has yet to succeed, or that it is deferred."""
        stored = await self._records.read("owed", self._name(file), NoteRecord)
        return stored.record if stored else None

    async def remember(self, file: FileInfo) -> None:
        """Write the receipt for this version."""
        version = version_of(file)
        await self._records.write("receipts", self._name(file), FileRecord(file.path, version))
        self._cache(file)

    def _cache(self, file: FileInfo) -> None:
        if self._options.events is None:
            self._known[file.path] = version_of(file)

    async def sweep(self) -> None:
        """Remove the records of versions that a listing lacked and a direct look cannot find."""
        most = _SWEPT_PER_POLL if self._options.events is None else _SWEPT_PER_BACKFILL
        batch = random.sample(list(self._unmatched), min(len(self._unmatched), most))
        self._unmatched.difference_update(batch)
        await tasks.each(batch, lambda record: self._sweep_one(*record))

    async def _sweep_one(self, subfolder: Subfolder, name: str) -> None:
        kind = NoteRecord if subfolder == "owed" else FileRecord
        stored = await self._records.read(subfolder, name, kind)
        if stored is None or stored.record is None:
            return
        if not self._options.spelling.inside(stored.record.path, self._options.folder):
            return
        with contextlib.suppress(NotFoundError):
            if version_of(await self._source.head(stored.record.path)) == stored.record.version:
                return
        await self._records.delete(subfolder, name)

    async def _list(self, files: Sequence[FileInfo]) -> None:
        receipts, notes = await self._records.names("receipts"), await self._records.names("owed")
        for file in files if receipts or notes else ():
            name = self._name(file)
            notes.discard(name)
            if name in receipts:
                receipts.remove(name)
                self._known[file.path] = version_of(file)
        self._unmatched = {("receipts", name) for name in receipts}
        self._unmatched.update(("owed", name) for name in notes)
        self._listed_at = time.monotonic()

    def _name(self, file: FileInfo) -> str:
        return file_record_name(self.key(file.path), version_of(file))
