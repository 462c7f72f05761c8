"""Turn URLs into `CONTAINER/path` names, and the client's records into fsspec's."""

import re
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from typing import Any

from storeconn.errors import ConfigError, InvalidPathError
from storeconn.info import FileInfo
from storeconn.secrecy import holds_credential

Entry = dict[str, Any]
"""What `info` returns."""

_EPOCH = datetime.fromtimestamp(0, UTC)
_HOST = re.compile(r"[a-z0-9]+\.(?:blob|dfs|file)\.[a-z0-9.-]+")
_PUBLIC_HOST = re.compile(r"([a-z0-9]+)\.(?:blob|dfs|file)\.core\.windows\.net")


class Listed(str):
    """A name from `ls`, as adlfs returns it. DuckDB expects to look up `["type"]` in the same."""

    entry: Entry

    def __getitem__(self, key: Any) -> Any:
        return self.entry[key] if isinstance(key, str) else super().__getitem__(key)


def listed(entry: Entry) -> Listed:
    """An entry's name, which also answers to the entry's keys."""
    name = Listed(entry["name"])
    name.entry = entry
    return name


def parse(url: str, schemes: Collection[str]) -> tuple[str, str | None]:
    """The name in a URL or path, and the account or host if it states one."""
    if holds_credential(url):
        raise ConfigError(
            "The path holds a credential. Pass that as sas_token= or connection_string=."
        )
    # DuckDB asks about a URL's parents as `/azblob://box` and `/azblob:/`.
    scheme, slashes, rest = url.lstrip("/").partition(":/")
    name = (rest if slashes and scheme in schemes else url).strip("/")
    first, slash, path = name.partition("/")
    container, _, account = first.partition("@")
    if account:
        name = container + slash + path
    elif "." in first and _HOST.fullmatch(first):
        name, account = path, first
    if "/." in name:
        name = "/".join(part for part in name.split("/") if part != ".")
    if public := account and _PUBLIC_HOST.fullmatch(account):
        account = public[1]
    return name, account or None


def split(name: str) -> tuple[str, str]:
    """The container, and the path in it.

    Blob can store names such as `a/./b` and `/a`, which a request would take for other files.
    """
    container, _, path = name.partition("/")
    if not container:
        raise InvalidPathError("The root holds only containers. Give CONTAINER/path.", path=name)
    if path.startswith("/") or "/./" in f"/{path}/":
        raise ambiguous(name)
    return container, path


def ambiguous(name: str) -> InvalidPathError:
    """The error for a stored name that no path spells exactly."""
    return InvalidPathError(f"Cannot use {name!r}: it could mean another file.", path=name)


def parents(name: str) -> Iterator[str]:
    """The directories above a name, nearest first."""
    while name := name.rpartition("/")[0]:
        yield name


def describe(info: FileInfo) -> Entry:
    """`etag`, `last_modified` and `metadata` are adlfs's keys; pyarrow reads `mtime`."""
    return {
        "name": f"{info.container}/{info.path}" if info.path else info.container,
        "size": info.size,
        "type": "directory" if info.is_dir else "file",
        "etag": info.etag,
        "last_modified": info.last_modified,
        "mtime": info.last_modified,
        "content_type": info.content_type,
        "metadata": info.metadata,
    }


def directory(name: str, modified: datetime = _EPOCH) -> Entry:
    """Describe a directory that is known only by its name."""
    return describe(FileInfo(name, "", 0, "", modified, is_dir=True))


def is_dir(entry: Entry) -> bool:
    """Whether an entry is a directory."""
    return bool(entry["type"] == "directory")
