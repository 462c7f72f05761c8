"""What a backend must do, and the values that pass between it and the client.

A backend is one container seen from one root. Its paths are clean and relative to that root.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Protocol

import attrs

from storeconn.concurrency import tasks
from storeconn.errors import ChangedError, ConfigError, Error
from storeconn.info import FileInfo

KIB = 1 << 10
MIB = 1 << 20
EPOCH = datetime.fromtimestamp(0, UTC)

SMALL = 4 * MIB
"""The most that `Backend.write` takes: what one Create File can carry."""

NO_CONTAINER = ("ContainerNotFound", "ShareNotFound")
"""The codes of a `NotFoundError` that is about the container, not a file in it."""

Version = FileInfo | str | None
"""The version a call is about: one seen earlier in the same job, a caller's ETag, or any."""


@attrs.frozen
class Traits:
    """How a backend names files, and how large a part it takes."""

    case_sensitive: bool = True
    real_directories: bool = True
    """Directories exist in their own right, and are listed one level at a time."""
    keeps_times: bool = True
    """A write can choose the file's last-write time."""
    largest_part: int = 4000 * MIB
    reads_in_parts: bool = True
    """False where parts would all come at once, and be held until each had been passed on."""


def check_flags(**flags: object) -> None:
    """Refuse text for a switch: from an environment variable, "false" would be true."""
    for name, value in flags.items():
        if isinstance(value, str):
            raise ConfigError(f"{name} must be True or False, not text.")


@attrs.frozen
class WriteSpec:
    """What to store with a file's bytes, and on what condition."""

    content_type: str | None = None
    metadata: Mapping[str, str] = attrs.Factory(dict)
    content_headers: Mapping[str, str] = attrs.Factory(dict)
    marks: Mapping[str, str] = attrs.Factory(dict)
    overwrite: bool = True
    if_match: str | None = None
    replaces: str | None = None
    """The ETag that a listing showed. It is no condition, but shows a lost write to have failed."""
    only_copy: bool = True
    """False where the source stays, so that a disk may drop metadata that it cannot keep."""
    type_given: bool = False
    """Whether the caller chose `content_type`, so that it may not be dropped."""
    headers_given: frozenset[str] = frozenset()
    """The names of the content headers that the caller chose, which may not be dropped."""
    tags: Mapping[str, str] | None = None
    tier: str | None = None
    written: datetime | None = None
    """The last-write time to give the file, where `Traits.keeps_times`."""

    def __attrs_post_init__(self) -> None:
        check_flags(overwrite=self.overwrite)

    @property
    def has_extras(self) -> bool:
        """Whether it sets content headers, tags or a tier, beyond what a file has already."""
        return bool(self.headers_given or self.tier) or self.tags is not None


@attrs.frozen
class LazyBody:
    """Bytes that are produced while they are sent, and again for each retry."""

    size: int
    pieces: Callable[[], AsyncIterator[bytes | memoryview]]

    def __len__(self) -> int:
        return self.size


Body = bytes | memoryview | LazyBody


@attrs.frozen
class Sink:
    """Where a read goes: `opened` hears the version once, before `write(offset, chunk)`."""

    opened: Callable[[FileInfo], None]
    write: Callable[[int, bytes], Awaitable[None]]
    likely_size: int = 0
    """The file's size in a listing, which serves only to choose how to read."""


@attrs.frozen
class Page:
    """One page of a listing. Hidden names are included.

    On Blob a directory's path ends in `/` where its stored name does.
    """

    entries: Callable[[], Awaitable[list[FileInfo]]]
    """Parses the page, which can wait until the next one has been asked for."""
    marker: str | None = None
    strays: Sequence[FileInfo] = ()
    """What is there but cannot be served: a link that leaves the root, a device, a socket."""


class Upload(Protocol):
    """A file being written in parts, in any order. Nothing shows before `commit`."""

    async def put(self, offset: int, body: Body) -> None: ...

    async def commit(self, size: int) -> FileInfo: ...

    async def abort(self) -> None:
        """Clean up as far as possible, without raising."""


class Backend(ABC):
    """What all must do. Code above asks `traits` or for a capability, never which one it has."""

    traits: Traits

    def __init__(self, container: str) -> None:
        self.container = container
        self._swept: set[str] = set()

    @abstractmethod
    def address(self, path: str) -> str:
        """Where `path` really is, free of secrets: equal for one file through any client."""

    @abstractmethod
    def check_name(self, path: str) -> None:
        """Raise `InvalidPathError` unless `path` can be stored exactly."""

    @abstractmethod
    async def stat(self, path: str) -> FileInfo:
        """Describe a file. A directory may answer too, where that costs nothing."""

    @abstractmethod
    async def stat_dir(self, path: str) -> FileInfo:
        """Describe a directory that `stat` did not find, or the root."""

    @abstractmethod
    async def list_page(self, prefix: str, marker: str | None) -> Page:
        """List names that start with `prefix`: one level. A missing folder is empty."""

    @abstractmethod
    async def read(
        self, path: str, offset: int, length: int, version: Version, sink: Sink
    ) -> FileInfo:
        """Send a range of one version to `sink`, in order, clipped to the file's size."""

    @abstractmethod
    def begin_write(self, path: str, spec: WriteSpec, size: int | None) -> Upload:
        """Start a write in parts. `size` is `None` for a stream."""

    @abstractmethod
    async def delete(self, path: str, version: Version = None) -> None:
        """Delete a file, if it is that version."""

    @abstractmethod
    async def make_dir(self, path: str) -> None:
        """Make a directory and its parents; one that exists is fine."""

    @abstractmethod
    async def remove_dir(self, path: str) -> None:
        """Remove an empty directory."""

    @abstractmethod
    async def set_metadata(self, path: str, metadata: Mapping[str, str]) -> None:
        """Replace a file's metadata."""

    @abstractmethod
    async def delete_many(self, files: Sequence[tuple[str, Version]]) -> dict[str, Error]:
        """Delete each path at the version that a listing saw there, and return the failures."""

    async def write(self, path: str, data: bytes | memoryview, spec: WriteSpec) -> FileInfo:
        """Publish up to `SMALL` bytes, all or nothing, making parents as needed."""
        upload = self.begin_write(path, spec, len(data))
        try:
            await upload.put(0, data)
            return await upload.commit(len(data))
        except BaseException:
            await upload.abort()
            raise

    async def sweep(self, stale: Sequence[FileInfo]) -> None:
        """Try to delete each temporary once: one that stays must not slow every listing."""
        if untried := [(info.path, info.etag) for info in stale if info.path not in self._swept]:
            self._swept.update(path for path, _ in untried)
            await tasks.tidy(self.delete_many(untried))


class Store(Protocol):
    """An account or a local folder: it hands out backends and owns their connections."""

    @property
    def case_sensitive(self) -> bool: ...

    def backend(self, container: str, root: str) -> Backend: ...

    def url(self, container: str, root: str) -> str: ...

    def now(self) -> datetime:
        """The time by the store's own clock, never ahead of it."""

    async def list_containers(self) -> list[FileInfo]: ...

    async def close(self) -> None: ...


async def delete_each(
    files: Sequence[tuple[str, Version]], delete: Callable[[str, Version], Awaitable[None]]
) -> dict[str, Error]:
    """`Backend.delete_many` where there are no batches."""
    failures: dict[str, Error] = {}

    async def delete_one(file: tuple[str, Version]) -> None:
        try:
            await delete(*file)
        except Error as error:
            failures[file[0]] = error

    await tasks.each(files, delete_one, 64)
    return failures


def etag_of(version: Version) -> str | None:
    """The ETag that a version stands for."""
    return version.etag if isinstance(version, FileInfo) else version


def check_version(found: FileInfo, version: Version) -> None:
    """Raise `ChangedError` unless `found` is `version`."""
    if isinstance(version, FileInfo):
        # A backdated file on a share can repeat another's ETag.
        same_file = version.file_id is None or found.file_id in (None, version.file_id)
        if found.etag != version.etag or found.size != version.size or not same_file:
            raise changed(found.path)
    elif version is not None and found.etag != version:
        raise changed(found.path)


def changed(path: str) -> ChangedError:
    """The error for a file that is not the version expected."""
    return ChangedError(
        f"{path!r} was changed, replaced or deleted by someone else. Look at it again, then retry.",
        path=path,
    )


def directory(container: str, path: str, modified: datetime = EPOCH) -> FileInfo:
    """Describe a directory."""
    return FileInfo(container, path, 0, "", modified, is_dir=True)


def ready(entries: list[FileInfo]) -> Callable[[], Awaitable[list[FileInfo]]]:
    """`Page.entries` for a page that needs no parsing."""

    async def give() -> list[FileInfo]:
        return entries

    return give
