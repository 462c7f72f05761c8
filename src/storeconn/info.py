"""The records that calls return, and how their paths compare."""

import contextlib
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Literal

import attrs

CopyStatus = Literal["pending", "success", "aborted", "failed"]


def parse_dates(texts: Sequence[str]) -> list[datetime]:
    """Read each `Sat, 02 Jan 2027 03:04:05 GMT`, several times faster than `email.utils` does."""
    read, dates = datetime.fromisoformat, []
    previous = None
    for text in texts:
        if text != previous:
            if text[-4:] != " GMT":
                raise ValueError(f"{text[:40]!r} is not an HTTP date")
            previous, date = text, read(f"{_iso_day(text[:-13])}{text[-13:-4]}Z")
        dates.append(date)
    return dates


@lru_cache(maxsize=256)
def parse_date(text: str) -> datetime:
    """Read one HTTP date."""
    return parse_dates([text])[0]


@lru_cache(maxsize=8192)
def _iso_day(day: str) -> str:
    from email.utils import parsedate_to_datetime

    try:
        return parsedate_to_datetime(f"{day} 00:00:00 GMT").date().isoformat()
    except OverflowError:
        raise ValueError(f"{day[:40]!r} is not a day") from None


def fold_case(path: str) -> str:
    """The form in which Windows and Azure Files compare names: `ß` is not `SS` there."""
    if path.isascii():
        return path.upper()
    return "".join(upper if len(upper := char.upper()) == 1 else char for char in path)


@attrs.frozen
class BlobProperties:
    """What only a blob has.

    Attributes:
        type: `BlockBlob`, `AppendBlob` or `PageBlob`.
        tier: The access tier, if it was set on the blob and is not just the account's default.
        has_tags: Whether it has index tags.
        is_current: False for a previous version.
    """

    type: str
    tier: str | None
    has_tags: bool
    is_current: bool = True


@attrs.frozen(weakref_slot=False)
class FileInfo:
    """One version of a file, or a directory.

    Attributes:
        container: The container or share; for a local folder, its name.
        path: Relative to the client's root, and valid in any call unless `path_error` says
            otherwise.
        size: In bytes; 0 for a directory.
        etag: Names this version, in one spelling from every call. Pass it as `if_match`.
        last_modified: Aware, in UTC. No backend's directory times follow the files in them, so
            a directory has the moment at which it was looked at, and never seems old.
        is_dir: Whether this is a directory.
        content_type: `None` where a listing lacks it.
        metadata: `None` where a listing lacks it.
        may_grow: Whether a file of this kind is visible while it is still being written:
            any file on a share or a disk, an append or page blob, or an empty blob.
        file_id: Stays with a file through renames, on a share or a disk.
        copy_status: The state of the background copy that made this file, if one did.
            A listing of a share lacks it.
        marks: storeconn's own bookkeeping, stored as metadata whose names start `storeconn_`.
        hierarchical: Whether it is a blob in a hierarchical namespace, where an upload by SFTP
            or Data Lake is empty until its last step.
        arrived: On a disk, when it was last written, renamed or given new attributes. Unlike
            `last_modified`, no program can choose this time.
        blob: Set for a blob by `head`, reads and `versions`. `None` in a listing.
        tier: A blob's access tier, be it its own or the account's default.
        version_id: Names this version of a blob, in an account that keeps versions.
        written: On a share, the last-write time that SMB clients show. `None` in a listing.
        extras: A blob's `tag_count`, `archive_status` and `last_accessed_on`, where it has them.
    """

    container: str
    path: str
    size: int
    etag: str
    last_modified: datetime
    is_dir: bool = False
    content_type: str | None = None
    metadata: Mapping[str, str] | None = attrs.field(default=None, hash=False)
    may_grow: bool = attrs.field(default=False, repr=False)
    file_id: str | None = attrs.field(default=None, repr=False, eq=False)
    copy_status: CopyStatus | None = attrs.field(default=None, repr=False, eq=False)
    # A listing of Blob gives the MD5 alone, as text, where there is no other header.
    _content_headers: Mapping[str, str] | str | None = attrs.field(
        default=None, repr=False, eq=False
    )
    marks: Mapping[str, str] | None = attrs.field(default=None, repr=False, eq=False)
    hierarchical: bool = attrs.field(default=False, repr=False, eq=False)
    arrived: datetime | None = attrs.field(default=None, repr=False, eq=False)
    blob: BlobProperties | None = attrs.field(default=None, repr=False, eq=False)
    tier: str | None = attrs.field(default=None, repr=False, eq=False)
    version_id: str | None = attrs.field(default=None, repr=False, eq=False)
    written: datetime | None = attrs.field(default=None, repr=False, eq=False)
    extras: Mapping[str, object] | None = attrs.field(default=None, repr=False, eq=False)
    # The service's text is parsed only on demand, which keeps listings quick.
    _created: datetime | str | None = attrs.field(default=None, repr=False, eq=False)

    @property
    def content_headers(self) -> Mapping[str, str] | None:
        """Those that are set, other than the content type; `None` where a listing lacks them.

        They are `Content-Encoding`, `Content-Language`, `Content-Disposition`, `Cache-Control`
        and `Content-MD5`.
        """
        if isinstance(stored := self._content_headers, str):
            return {"Content-MD5": stored} if stored else {}
        return stored

    @property
    def created(self) -> datetime | None:
        """When the file was created, in UTC; `None` after a write, and on a disk under Linux."""
        if not isinstance(text := self._created, str):
            return text
        with contextlib.suppress(ValueError):
            return (datetime.fromisoformat if text.endswith("Z") else parse_date)(text)
        return None

    @property
    def name(self) -> str:
        """The last part of the path."""
        return self.path.rpartition("/")[2]

    @property
    def blob_type(self) -> str | None:
        """`BlockBlob`, `AppendBlob` or `PageBlob`; `None` off Blob, and in a listing."""
        return self.blob.type if self.blob else None

    @property
    def content_encoding(self) -> str | None:
        """The stored `Content-Encoding`, such as `gzip`."""
        return (self.content_headers or {}).get("Content-Encoding")


@attrs.frozen
class CopyInfo:
    """The result of a copy or move, or the state of a background copy.

    Attributes:
        status: `success` for every copy that was waited for.
        copy_id: The service's id of a background copy, for `abort_copy`.
        files: Files copied.
        bytes: Bytes copied.
        skipped: Files left alone because of `skip_unchanged` or `skip_existing`.
    """

    status: CopyStatus
    copy_id: str | None = None
    files: int = 0
    bytes: int = 0
    skipped: int = 0


@attrs.frozen
class SyncReport:
    """What a `sync` did or, in a dry run, would do. Paths are below the two folders, and sorted.

    Attributes:
        copied: The files that were new or different.
        deleted: The files that only the target had.
        skipped: How many files were already equal.
        bytes: Bytes copied.
    """

    copied: list[str]
    deleted: list[str]
    skipped: int
    bytes: int = 0


@attrs.frozen
class CheckStep:
    """One step of `check()`.

    Attributes:
        name: What was tried.
        ok: Whether it worked.
        detail: What happened. Holds no secret.
        fix: For a failure, what is most likely to cure it.
    """

    name: str
    ok: bool
    detail: str = ""
    fix: str | None = None


@attrs.frozen
class CheckReport:
    """The result of `check()`: its steps, in the order tried."""

    steps: tuple[CheckStep, ...]

    @property
    def ok(self) -> bool:
        """Whether every step worked."""
        return all(step.ok for step in self.steps)
