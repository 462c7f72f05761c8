"""Describe a file on disk, keeping its content type and metadata in an extended attribute."""

import contextlib
import json
import os
import sys
from datetime import UTC, datetime
from typing import Any

from storeconn.connector.backends import names
from storeconn.connector.backends.protocol import WriteSpec
from storeconn.errors import UnsupportedError
from storeconn.info import FileInfo

_ATTRIBUTE = "user.storeconn"
_FORMAT = 1
Record = dict[str, Any]


def etag(status: os.stat_result) -> str:
    """The change time is in it because a program can put the modification time back."""
    return f'"{status.st_ino:x}-{status.st_size:x}-{status.st_mtime_ns:x}-{status.st_ctime_ns:x}"'


def has_content(status: os.stat_result, seen: str) -> bool:
    """Whether this is the file with that ETag.

    Deleting one of a file's hard links moves the change time of the others, so that is left out.
    """
    return etag(status).rpartition("-")[0] == seen.rpartition("-")[0]


def listed(container: str, path: str, status: os.stat_result, **more: Any) -> FileInfo:
    """Describe a file from its status alone."""
    modified = datetime.fromtimestamp(status.st_mtime, UTC)
    # On Windows `st_ctime` is the creation time, which a later write leaves as it is.
    arrived = max(status.st_ctime, status.st_mtime) if os.name == "nt" else status.st_ctime
    born = getattr(status, "st_birthtime", None)
    return FileInfo(
        container,
        path,
        status.st_size,
        etag(status),
        modified,
        may_grow=True,
        file_id=str(status.st_ino),
        arrived=datetime.fromtimestamp(arrived, UTC),
        created=datetime.fromtimestamp(born, UTC) if born else None,
        **more,
    )


def describe(container: str, path: str, status: os.stat_result, stored: Record) -> FileInfo:
    """Describe a file with all that is stored about it."""
    # An encoding, a checksum or a mark says nothing of content that was edited since.
    current = stored if stored.get("modified") == status.st_mtime_ns else {}
    return listed(
        container,
        path,
        status,
        content_type=stored.get("content_type") or names.guess_content_type(path),
        metadata=stored.get("metadata", {}),
        content_headers=current.get("content_headers", {}),
        marks=current.get("marks", {}),
    )


def store(path: str, file: str | int, spec: WriteSpec) -> Record:
    """Keep what `spec` says of a file whose content is final, and return what was kept."""
    record = {
        "version": _FORMAT,
        "modified": os.stat(file).st_mtime_ns,
        "content_type": spec.content_type,
        "metadata": dict(spec.metadata),
        "content_headers": dict(spec.content_headers),
        "marks": dict(spec.marks),
    }
    if sys.platform == "linux":
        with contextlib.suppress(AttributeError, OSError):
            os.setxattr(file, _ATTRIBUTE, json.dumps(record).encode())
            return record
    retyped = spec.type_given and spec.content_type != names.guess_content_type(path)
    encoded = "Content-Encoding" in spec.content_headers
    chosen = spec.headers_given if spec.only_copy else spec.headers_given - {"Content-MD5"}
    if chosen or (spec.only_copy and (spec.metadata or retyped or encoded)):
        raise UnsupportedError(
            f"Cannot keep the metadata, content type or content headers of {path!r}: that needs a "
            "Linux file system with room for it in extended attributes.",
            path=path,
        )
    return {}


def load(file: str | int) -> Record:
    """What `store` kept."""
    record = None
    if sys.platform == "linux":
        with contextlib.suppress(AttributeError, OSError, ValueError):
            record = json.loads(os.getxattr(file, _ATTRIBUTE))
    return record if isinstance(record, dict) and record.get("version") == _FORMAT else {}
