"""Parse a page of List Blobs."""

from collections.abc import Callable, Iterator
from typing import Any

import attrs

from storeconn.connector.backends.azure import xml
from storeconn.connector.backends.azure.blob import uniform_page
from storeconn.connector.backends.azure.headers import (
    CONTENT,
    EXTRAS,
    is_folder_marker,
    split_metadata,
)
from storeconn.connector.backends.azure.pages import file_infos
from storeconn.connector.backends.protocol import KIB, directory
from storeconn.info import FileInfo

_BLOBS = "Blobs/Blob"
_OPEN, _CLOSE = b"<EnumerationResults><Blobs>", b"</Blobs></EnumerationResults>"
_SLICE = 192 * KIB
"""About 300 blobs: so few new objects, if freed before the next, start no garbage collection."""
_WORTH_A_PATTERN = 512 * KIB
_PROPERTIES = (
    *("Creation-Time", "Last-Modified", "Etag", "Content-Length", "Content-Type"),
    *("BlobType", "AccessTier", "Content-MD5"),
)
_RARE = ("CopyStatus", "ResourceType", *CONTENT, *(element for _, _, element, _ in EXTRAS))
_FIELDS = frozenset(["VersionId", *(f"Properties/{name}" for name in _PROPERTIES + _RARE)])


@attrs.frozen
class _Blobs:
    """Some blobs as text. `column` gives any of `_FIELDS`, and `pairs` their metadata, if any."""

    names: list[str]
    column: Callable[[str], list[Any]]
    pairs: list[list[tuple[str, str]]] | None


def parse(body: bytes, container: str, root: str, prefix: str) -> Iterator[list[FileInfo]]:
    """The page's blobs, some hundreds at a time, then its folders. Paths are relative to `root`."""
    folders: list[str] = []
    layouts: set[uniform_page.Layout] = set()
    is_long = len(body) >= _WORTH_A_PATTERN
    for part in _slices(body):
        uniform = uniform_page.read(part, _FIELDS, layouts) if is_long else None
        with xml.parsed(
            uniform.envelope if uniform else part, "EnumerationResults", prefix
        ) as page:
            found = _from_text(uniform) if uniform else _from_tree(part, page)
            blobs = _records(found, container, len(root))
            folders += xml.names(page, "Blobs/BlobPrefix")
        yield blobs
    yield [directory(container, name[len(root) :]) for name in folders]


def _slices(body: bytes) -> Iterator[bytes]:
    """The page as several shorter ones, since a tree takes ten times the memory of its XML."""
    opening, start = b"", 0
    # Metadata may be named Blob too, but not twice in a row.
    while (found := body.find(b"</Blob><Blob>", start + _SLICE)) >= 0:
        end = found + len(b"</Blob>")
        yield opening + body[start:end] + _CLOSE
        opening, start = _OPEN, end
    yield opening + body[start:]


def _from_tree(part: bytes, page: xml.Element) -> _Blobs:
    names = xml.names(page, _BLOBS)

    def column(field: str) -> list[Any]:
        tag = field.removeprefix("Properties/")
        if tag in _RARE and f"</{tag}".encode() not in part:
            return [None] * len(names)
        return xml.column(page, _BLOBS, field, len(names))

    pairs = None
    if xml.select(page, f"{_BLOBS}/Metadata[1]/*[1]"):
        pairs = [
            [(pair.tag, pair.text or "") for pair in blob.iterfind("Metadata/*")]
            for blob in xml.select(page, _BLOBS)
        ]
    return _Blobs(names, column, pairs)


def _from_text(page: uniform_page.UniformPage) -> _Blobs:
    names = page.columns["Name"]
    columns = dict.fromkeys(_FIELDS, [None] * len(names)) | page.columns
    return _Blobs(names, columns.__getitem__, page.metadata)


def _records(blobs: _Blobs, container: str, root_length: int) -> list[FileInfo]:
    names, column = blobs.names, blobs.column
    sizes, etags, times = xml.versions(column)
    metadata, marks = _metadata(blobs)
    resources = column("Properties/ResourceType")
    hierarchical = any(resources)  # No other namespace has resource types.
    is_dir = [
        not size and (resource == "directory" or is_folder_marker(name, size, pairs))
        for name, size, pairs, resource in zip(names, sizes, metadata, resources, strict=True)
    ]
    # The files of a hierarchical namespace grow with every flush.
    may_grow = [
        hierarchical or not size or kind != "BlockBlob"
        for size, kind in zip(sizes, column("Properties/BlobType"), strict=True)
    ]
    return file_infos(
        container,
        path=[name[root_length:] for name in names] if root_length else names,
        size=sizes,
        etag=etags,
        last_modified=times,
        is_dir=is_dir,
        content_type=column("Properties/Content-Type"),
        metadata=metadata,
        may_grow=may_grow,
        copy_status=column("Properties/CopyStatus"),
        marks=marks,
        _content_headers=_content_headers(blobs),
        extras=_extras(blobs),
        tier=column("Properties/AccessTier"),
        version_id=column("VersionId"),
        _created=column("Properties/Creation-Time"),
        hierarchical=[hierarchical] * len(names),
    )


def _content_headers(blobs: _Blobs) -> list[Any]:
    """Most blobs have an MD5 at most, which a `FileInfo` takes as it is."""
    md5s = blobs.column("Properties/Content-MD5")
    used = {name: texts for name in CONTENT if any(texts := blobs.column(f"Properties/{name}"))}
    if not used:
        return [md5 or "" for md5 in md5s]
    used["Content-MD5"] = md5s
    return [{k: texts[row] for k, texts in used.items() if texts[row]} for row in range(len(md5s))]


def _extras(blobs: _Blobs) -> list[Any]:
    found: list[Any] = [None] * len(blobs.names)
    for name, _, element, read in EXTRAS:
        if any(texts := blobs.column(f"Properties/{element}")):
            for row, text in enumerate(texts):
                if text:
                    found[row] = {**(found[row] or {}), name: read(text)}
    return found


def _metadata(blobs: _Blobs) -> tuple[list[Any], list[Any]]:
    """Each blob's metadata, and each one's marks."""
    if blobs.pairs is None:
        return [{} for _ in blobs.names], [None] * len(blobs.names)
    split = list(map(split_metadata, blobs.pairs))
    return [metadata for metadata, _ in split], [marks for _, marks in split]
