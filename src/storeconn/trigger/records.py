"""A listener's stored records: their names, their fields, and reading and writing them."""

import contextlib
import hashlib
import json
import math
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Generic, Literal, TypeVar

import attrs
import msgspec

from storeconn.concurrency import tasks
from storeconn.connector import AsyncClient
from storeconn.errors import (
    AuthorizationError,
    ChangedError,
    ConfigError,
    Error,
    NotFoundError,
    QuotaExceededError,
)
from storeconn.info import FileInfo
from storeconn.trigger.config.folders import UNGROUPED
from storeconn.trigger.handlers.outcomes import Ending

_REREADS = 3

# These fields become parts of paths.
_NAME = attrs.validators.matches_re("[0-9a-f]{1,64}")
_SECONDS = [attrs.validators.ge(0.0), attrs.validators.lt(math.inf)]
# Further out, a float has no room for the step that sends a file to the back of the queue.
_TIME = attrs.validators.and_(attrs.validators.gt(-1e12), attrs.validators.lt(1e12))
_TIMES = attrs.validators.deep_mapping(attrs.validators.instance_of(str), _TIME)

R = TypeVar("R")
Subfolder = Literal["claims", "replicas", "receipts", "owed", "queues", "arrivals", "empty-folders"]


@attrs.frozen
class ClaimRecord:
    """One generation of the claim on a path. It never changes once written.

    Attributes:
        chain: Random, and shared by all generations, whose names hold it.
        owner: The replica, whose heartbeat keeps the claim alive.
        timeout: The owner's `claim_timeout`.
        owed: How an earlier owner's delivery of this version ended, if it got that far.
    """

    path: str
    version: str
    chain: str = attrs.field(validator=_NAME)
    owner: str = attrs.field(validator=_NAME)
    timeout: float = attrs.field(validator=_SECONDS)
    owed: Ending | None = None


@attrs.frozen
class ReplicaRecord:
    """A replica's heartbeat, with how far it has got on each claim, by chain."""

    timeout: float = attrs.field(validator=_SECONDS)
    running: list[str] = attrs.Factory(list)
    ended: dict[str, Ending] = attrs.Factory(dict)


@attrs.frozen
class FileRecord:
    """A receipt for one version or, with `owed`, a note that its action has yet to succeed."""

    path: str
    version: str
    owed: Ending | None = None


@attrs.frozen
class NoteRecord(FileRecord):
    """A note. That of a deferred version says `until` when, in seconds since 1970."""

    until: float = attrs.field(default=0.0, validator=_TIME)


@attrs.frozen
class QueueRecord:
    """The places, by path, of the files that wait under `max_files_per_poll`."""

    places: dict[str, float] = attrs.field(validator=_TIMES)


@attrs.frozen
class EmptyFoldersRecord:
    """Since when each folder has been empty, in seconds since 1970."""

    empty_since: dict[str, float] = attrs.field(validator=_TIMES)


@attrs.frozen
class ArrivalRecord:
    """Written when the wait of `expect` begins, and when a file comes. Its time is its news.

    Attributes:
        files: A digest of the matching versions that were there, so that they do not come again.
    """

    pattern: str
    files: str


# All others are in format 1. A note in format 1 has no `until`, and reads as one whose time is up.
_FORMATS: dict[type, int] = {NoteRecord: 2}


@attrs.frozen
class _Stamp:
    format: int


@attrs.frozen
class Stored(Generic[R]):
    """A record as found; `record` is `None` if it is damaged."""

    info: FileInfo
    record: R | None


def digest(text: str) -> str:
    """A name that any store accepts, whatever the text's length, case or characters."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]


def file_record_name(key: str, version: str) -> str:
    """The name of a receipt or a note. It holds the version, so a listing shows which are done."""
    return f"{key}.{digest(version)[:16]}"


def parse(path: str, raw: bytes, kind: type[R]) -> R | None:
    """Decode a record; `None` if it is damaged. One in an unknown format is refused."""
    newest = _FORMATS.get(kind, 1)
    try:
        # Only this parser takes back the escapes in a local name that is not UTF-8.
        fields = json.loads(raw)
        if 1 <= (found := msgspec.convert(fields, _Stamp).format) <= newest:
            return msgspec.convert(fields, kind)
    except (ValueError, RecursionError, msgspec.ValidationError):
        return None
    raise ConfigError(
        f"The group record {path!r} has format {found}, and this storeconn reads {newest}. "
        "Run the same version on every replica.",
        path=path,
    )


@attrs.frozen
class Records:
    """The folder that holds the records of one group, or of listeners without one."""

    client: AsyncClient
    folder: str

    async def read(self, subfolder: Subfolder, name: str, kind: type[R]) -> Stored[R] | None:
        """The record, or `None` if there is none."""
        path = self._path(subfolder, name)
        for _ in range(_REREADS):
            # A reply that is cut cannot resume once another replica has replaced the record.
            with contextlib.suppress(ChangedError):
                return await self._read(path, kind)
        return await self._read(path, kind)

    async def read_each(
        self, subfolder: Subfolder, names: Iterable[str], kind: type[R]
    ) -> dict[str, Stored[R]]:
        """Those of the records that exist, by name."""
        found: dict[str, Stored[R]] = {}

        async def read(name: str) -> None:
            if stored := await self.read(subfolder, name, kind):
                found[name] = stored

        await tasks.each(names, read)
        return found

    async def write(
        self,
        subfolder: Subfolder,
        name: str,
        record: attrs.AttrsInstance,
        *,
        overwrite: bool = True,
        if_match: str | None = None,
    ) -> FileInfo:
        """Store a record. Without `overwrite`, all but one writer get `AlreadyExistsError`."""
        stamp = _Stamp(_FORMATS.get(type(record), 1))
        body = json.dumps(attrs.asdict(stamp) | attrs.asdict(record)).encode()
        with self._naming_state():
            return await self.client.upload(
                self._path(subfolder, name),
                body,
                content_type="application/json",
                overwrite=overwrite,
                if_match=if_match,
            )

    async def delete(self, subfolder: Subfolder, name: str, *, if_match: str | None = None) -> None:
        """Remove a record, if it is there and, given `if_match`, still that one."""
        with self._naming_state(), contextlib.suppress(NotFoundError, ChangedError):
            await self.client.delete(self._path(subfolder, name), if_match=if_match)

    async def names(self, subfolder: Subfolder) -> set[str]:
        """The names of the records in a subfolder."""
        return {entry.name async for page in self.pages(subfolder) for entry in page}

    async def subfolders(self) -> set[str]:
        """The subfolders that may hold records. On Blob an empty one does not exist."""
        pages = self.client.list_pages(f"{self.folder}/", recursive=False)
        return {entry.name async for page in pages for entry in page}

    def pages(self, subfolder: Subfolder) -> AsyncIterator[list[FileInfo]]:
        """The listing of a subfolder."""
        return self.client.list_pages(self._path(subfolder, ""))

    def silent_for(self, info: FileInfo) -> float:
        """The least time that can have passed since a record was written."""
        # Azure cuts times down to the second.
        rounding = 0 if info.last_modified.microsecond else 1
        return (self.client.now() - info.last_modified).total_seconds() - rounding

    async def _read(self, path: str, kind: type[R]) -> Stored[R] | None:
        try:
            async with self.client.open(path, "rb") as reader:
                return Stored(reader.info, parse(path, await reader.read(), kind))
        except NotFoundError:
            return None

    @contextlib.contextmanager
    def _naming_state(self) -> Iterator[None]:
        """Add the remedy to the refusals of a place that is full, read-only or immutable."""
        try:
            yield
        except Error as error:
            refused = isinstance(error, AuthorizationError | QuotaExceededError)
            refused |= (error.code or "").startswith("BlobImmutable")
            if refused and self.folder != UNGROUPED:
                advice = (
                    "A group must be able to write, replace and delete its records, and cannot in "
                    f"{self.client.url}. Give the listener state=, a client for a place that can."
                )
                error.args = (f"{error} {advice}",)
            raise

    def _path(self, subfolder: Subfolder, name: str) -> str:
        return f"{self.folder}/{subfolder}/{name}"
