"""Check a write's options, and store bytes from wherever they come."""

import base64
import io
import re
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, Protocol

from storeconn.concurrency import bridge
from storeconn.connector.backends import names, parts
from storeconn.connector.backends.azure.messages import quoted_etag
from storeconn.connector.backends.protocol import KIB, MIB, SMALL, Upload, WriteSpec, check_version
from storeconn.connector.paths import Location
from storeconn.connector.transfer.open_files.writer import MultipartStream, byte_view
from storeconn.errors import AuthorizationError, ConfigError, ContentBindingError, NotFoundError
from storeconn.info import FileInfo

Bytes = bytes | bytearray | memoryview


class Readable(Protocol):
    """A binary file, blocking or not."""

    def read(self, size: int, /) -> Any: ...


UploadBody = Bytes | str | Readable | Iterable[Bytes] | AsyncIterable[Bytes]

_LONG = 32 * MIB
_HEADER_TEXT = re.compile(r"(?:[!-~](?:[ -~]*[!-~])?)?")
_METADATA_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_METADATA_BYTES = 8 * KIB - 128  # Azure's limit, less room for our marks.


def make_spec(
    path: str,
    content_type: str | None,
    metadata: Mapping[str, str] | None,
    overwrite: bool,
    if_match: str | None,
) -> WriteSpec:
    """Check what will go into headers."""
    if if_match is not None and not overwrite:
        raise ConfigError("if_match replaces a version, so it cannot go with overwrite=False.")
    if content_type == "":
        raise ConfigError("content_type is empty. Leave it out to have it follow the name.")
    if content_type is not None:
        check_header_text(content_type, "content_type")
    return WriteSpec(
        content_type or names.guess_content_type(path),
        {} if metadata is None else checked_metadata(metadata),
        overwrite=overwrite,
        if_match=checked_etag(if_match),
        type_given=content_type is not None,
    )


def checked_etag(etag: str | None) -> str | None:
    """An `if_match` in our one spelling."""
    if etag is None:
        return None
    if not isinstance(etag, str) or not re.fullmatch(r'("?)[\w.:+/=-]+\1', etag, re.ASCII):
        raise ConfigError(f"if_match must be a FileInfo.etag, not {etag!r}.")
    return quoted_etag(etag)


def checked_metadata(metadata: Mapping[str, str]) -> dict[str, str]:
    """Hold every backend to Azure's rules, so that a file can go anywhere."""
    if not isinstance(metadata, Mapping):
        raise ConfigError("metadata must be a mapping of names to text.")
    for name, value in metadata.items():
        if not isinstance(name, str) or not _METADATA_NAME.fullmatch(name):
            raise ConfigError(
                f"The metadata name {name!r} must be letters, digits and underscores, and not "
                "start with a digit."
            )
        if name.lower().startswith(names.MARK_PREFIX):
            raise ConfigError(f"Metadata names that start with {names.MARK_PREFIX!r} are reserved.")
        check_header_text(value, f"The metadata value of {name!r}")
    if len({name.lower() for name in metadata}) < len(metadata):
        raise ConfigError("Two metadata names differ only in letter case, which Azure ignores.")
    if sum(len(name) + len(value) for name, value in metadata.items()) > _METADATA_BYTES:
        raise ConfigError(f"Metadata can hold {_METADATA_BYTES:,} bytes in all.")
    return dict(metadata)


def check_header_text(value: object, what: str) -> None:
    """Refuse text that a header cannot carry as it is."""
    if not isinstance(value, str) or not _HEADER_TEXT.fullmatch(value):
        raise ConfigError(
            f"{what} must be printable ASCII text with no space at either end, since it travels "
            "in a header. Percent-encode anything else."
        )


def upload(
    location: Location, body: UploadBody, encoding: str | None, spec: WriteSpec
) -> Awaitable[FileInfo]:
    """Store any kind of body."""
    if encoding not in (None, "text", "base64"):
        raise ConfigError(f"encoding must be 'text' or 'base64', not {encoding!r}.")
    if encoding is not None or isinstance(body, str):
        body = _decoded(body, encoding, location.path)
    if isinstance(body, Bytes):
        return write_bytes(location, body, spec)
    return write_chunks(location, chunks_of(body, location.path), spec)


def _decoded(body: Any, encoding: str | None, path: str) -> bytes:
    if not isinstance(body, str | bytes):
        raise ConfigError(f"encoding={encoding!r} takes a string, not {type(body).__name__}.")
    try:
        data = body.encode() if isinstance(body, str) else body
        if encoding == "base64":
            return base64.b64decode(data.translate(None, b" \t\r\n"), validate=True)
        if isinstance(body, bytes):
            data.decode()
    except ValueError as error:
        raise ContentBindingError(
            f"The body for {path!r} is not valid {encoding or 'text'}: {error}.", path=path
        ) from None
    return data


async def refuse_early(location: Location, spec: WriteSpec, size: int) -> None:
    """Look before a long write whose condition would otherwise fail only at its end."""
    if size > _LONG and (spec.if_match is not None or not spec.overwrite):
        try:
            found = await location.backend.stat(location.path)
        except (NotFoundError, AuthorizationError):
            return  # A SAS may allow writing but not reading.
        if not spec.overwrite:
            raise names.exists(location.path)
        check_version(found, spec.if_match)


def write_bytes(location: Location, data: Bytes, spec: WriteSpec) -> Awaitable[FileInfo]:
    """Store what is already in memory, without copying it."""
    view = byte_view(data, location.path)
    if len(view) <= SMALL:
        return location.backend.write(location.path, view, spec)
    return _write_in_parts(location, view, spec)


async def _write_in_parts(location: Location, view: memoryview, spec: WriteSpec) -> FileInfo:
    await refuse_early(location, spec, len(view))

    async def send_part(upload: Upload, offset: int, length: int) -> None:
        await upload.put(offset, view[offset : offset + length])

    return await parts.publish(location.backend, location.path, spec, len(view), send_part)


async def write_chunks(
    location: Location, chunks: AsyncIterable[Bytes], spec: WriteSpec
) -> FileInfo:
    """Store a stream. If it raises, nothing is published."""
    stream = MultipartStream(location, spec)
    try:
        async for chunk in chunks:
            await stream.write(byte_view(chunk, location.path))
        await stream.commit()
    finally:
        await stream.abort()
    assert stream.info is not None
    return stream.info


async def chunks_of(body: Any, path: str) -> AsyncIterator[Bytes]:
    """Any kind of body as a stream."""
    if isinstance(body, io.TextIOBase):
        raise ConfigError(f"The file for {path!r} is open as text. Open it with 'rb'.", path=path)
    if isinstance(body, Bytes | str):
        yield _decoded(body, None, path) if isinstance(body, str) else body
    elif hasattr(body, "read"):
        while True:
            chunk = await bridge.off_loop(partial(body.read, SMALL))
            chunk = await chunk if hasattr(chunk, "__await__") else chunk
            if not byte_view(chunk, path):  # `None`, from a non-blocking file, is not the end.
                return
            yield chunk
    elif isinstance(body, AsyncIterable):
        async for chunk in body:
            yield chunk
    elif isinstance(body, Iterable) and not isinstance(body, Mapping):
        source = await bridge.call_back(partial(iter, body))
        while gathered := await bridge.call_back(partial(_gather, source, path)):
            yield gathered
    else:
        yield byte_view(body, path)


def _gather(chunks: Iterator[object], path: str) -> bytearray:
    """Copy each chunk as it comes, since a producer may reuse its buffer."""
    gathered = bytearray()
    for chunk in chunks:
        gathered += byte_view(chunk, path)
        if len(gathered) >= MIB:
            break
    return gathered
