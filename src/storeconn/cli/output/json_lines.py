"""Print results as JSON lines."""

import itertools
import json
import re
from collections.abc import Generator, Iterable, Sequence
from typing import Any, cast

import msgspec

from storeconn.cli.output import terminal
from storeconn.connector import Client
from storeconn.errors import ContentBindingError
from storeconn.formats import Decoder, Exact, ReadOptions
from storeconn.info import FileInfo, SyncReport

# JSON lets these stand unescaped, but a terminal would act on them.
_UNSAFE = re.compile(rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8-\xae]|\xe2\x81[\xa6-\xa9]")
_ENCODER = msgspec.json.Encoder(decimal_format="number")
_ROWS_AT_ONCE = 1000
_QUOTE = '"'


def entry(info: FileInfo, name: str | None = None) -> dict[str, object]:
    """A file as a listing prints it. A folder has `isDir`, and no time: none would be true."""
    record: dict[str, object] = {
        "name": info.path if name is None else name,
        "size": info.size,
        "contentType": info.content_type,
        "lastModified": None if info.is_dir else info.last_modified,
    }
    if info.is_dir:
        record["isDir"] = True
    return record


def properties(info: FileInfo, name: str | None = None) -> dict[str, object]:
    """A file as `head` prints it."""
    record = entry(info, name) | {"etag": info.etag, "metadata": dict(info.metadata or {})}
    where_known = {
        "contentHeaders": dict(info.content_headers or {}),
        "created": info.created,
        "tier": info.tier,
        "versionId": info.version_id,
    }
    return record | {key: value for key, value in where_known.items() if value}


def version(info: FileInfo) -> dict[str, object]:
    """One of a blob's versions."""
    return properties(info) | {"isCurrent": bool(info.blob and info.blob.is_current)}


def sync_report(report: SyncReport) -> dict[str, object]:
    """What a sync did, or would do."""
    names = ("copied", "deleted", "skipped", "bytes")
    return {name: getattr(report, name) for name in names}


def lines(values: Sequence[object]) -> bytes:
    """One line of JSON for each value."""
    try:
        data = _ENCODER.encode_lines(values)
    except (TypeError, UnicodeEncodeError):
        data = "".join(_spelt_out(value) + "\n" for value in values).encode()
    if data.isascii() and b"\x7f" not in data:
        return data
    return _UNSAFE.sub(lambda found: b"\\u%04x" % ord(found[0].decode()), data)


def _spelt_out(value: object) -> str:
    """For what msgspec refuses: a name that is not Unicode, or a key that is null or a boolean."""
    if isinstance(value, str):
        return json.dumps(value)
    if isinstance(value, list):
        return f"[{','.join(map(_spelt_out, value))}]"
    if not isinstance(value, dict):
        return _ENCODER.encode(value).decode()
    pairs = ((_spelt_out(key), _spelt_out(each)) for key, each in value.items())
    quoted = (f"{k if k.startswith(_QUOTE) else _QUOTE + k + _QUOTE}:{v}" for k, v in pairs)
    return f"{{{','.join(quoted)}}}"


def show(values: Sequence[object]) -> None:
    """Print values now."""
    terminal.write(lines(values))


def show_all(values: Iterable[object]) -> None:
    """Print a stream in batches. Values that came before a failure are printed too."""
    rest = iter(values)
    while True:
        batch: list[object] = []
        try:
            batch.extend(itertools.islice(rest, _ROWS_AT_ONCE))
        finally:
            show(batch)
        if not batch:
            return


def content(client: Client, path: str, format: Any = None, **options: Any) -> Iterable[object]:
    """A value for each line: a file's rows or members, which come lazily, or its document."""
    if options.get("on_bad_row"):
        options["on_bad_row"] = _tell_of_skipped
    reading = {
        name: value for name, value in options.items() if name in ReadOptions.__annotations__
    }
    chosen = Decoder(path, format, None, cast(ReadOptions, reading)).format
    found = client.read(path, format, into=dict if chosen == "xml" else Exact, **options)
    if chosen == "yaml":
        found = _without_floats(found)
    if chosen == "zip":
        found = ({"name": member.name, "size": member.size} for member in found)
    return found if isinstance(found, Generator) else [found]


def _without_floats(value: object) -> object:
    """An exact document's only floats are `.nan` and `.inf`, which JSON would print as null."""
    if isinstance(value, dict):
        return {key: _without_floats(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_without_floats(each) for each in value]
    return json.dumps(value) if isinstance(value, float) else value


def _tell_of_skipped(error: ContentBindingError) -> None:
    terminal.tell(f"storeconn: Skipped: {error}")
