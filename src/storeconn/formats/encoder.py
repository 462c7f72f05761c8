"""Turn a value, or batches of rows, into a file's bytes."""

import codecs
import contextlib
import itertools
from collections.abc import AsyncIterable, Iterable, Iterator, Mapping
from typing import Any, Protocol

from storeconn.errors import ConfigError, LimitError
from storeconn.formats.compression import Compressor, Packing, compressor, packing_of
from storeconn.formats.faults import malformed, shown
from storeconn.formats.options import WriteOptions, Writing, check_options
from storeconn.formats.registry import FORMATS, Format, choose_format, refuse_unused

MOST_ROWS = 2000
_CHUNK = 1 << 20
_PACKED_TYPES = {
    "gzip": "application/gzip",
    "bzip2": "application/x-bzip2",
    "xz": "application/x-xz",
    "zip": "application/zip",
}


class _RowWriter(Protocol):
    record: int

    def rows(self, batch: list[Any]) -> str | bytes: ...

    def finish(self) -> str | bytes: ...


class Encoder:
    """Writes one file. Making one checks the format and the options, and consumes no data.

    Attributes:
        content_type: The format's media type, or that of the compression that the name tells.
        may_be_slow: Whether even a small value may take long, because it is compressed.
        streams: Whether to call `chunks` or `rows`, and then `finish`, rather than `document`.
    """

    def __init__(
        self, path: str, data: object, format: str | None, options: WriteOptions | None = None
    ) -> None:
        is_text = isinstance(data, str) and format in (None, "auto")
        self._format = choose_format(path, "text" if is_text else format)
        if self._format == "fixed" and (options or {}).get("header") is None:
            options = {**(options or {}), "header": False}
        self._writing = check_options(Writing, path, options)
        refuse_unused(self._format, self._writing)
        spec = FORMATS[self._format]
        self.streams = spec.rows
        if problem := _unsuitable(data, self._format):
            message = f"Cannot write a {type(data).__name__} to {path} as {self._format}. {problem}"
            raise ConfigError(message, path=path)
        self._data = data
        packing = None if packing_of(path) == self._format else packing_of(path)
        self.may_be_slow = bool(packing or spec.binary)
        self._packer = _packer(packing, path) if packing else None
        self.content_type = _PACKED_TYPES[packing] if packing else spec.content_type
        errors = "xmlcharrefreplace" if self._format == "xml" else "strict"
        self._text = codecs.getincrementalencoder(self._writing.encoding)(errors)
        self._writer: _RowWriter | None = None
        if self.streams:
            self._writer = spec.load_writer().RowWriter(data, self._writing)

    def document(self) -> bytes:
        """Return the whole file."""
        if self.streams:
            return b"".join([*self.chunks(), self.finish()])
        with self._explained():
            text = FORMATS[self._format].load_writer().write(self._data, self._writing)
        return self._bytes(text, final=True)

    def chunks(self) -> Iterator[bytes]:
        """Yield all but the file's end, taking rows from the data as they are needed."""
        data: Any = self._data
        source, size = iter(data) if type(data) in (list, tuple) else map(snapshot, data), 16
        while batch := list(itertools.islice(source, size)):
            chunk = self.rows(batch)
            # Batches aim at a megabyte, whatever the size of a row.
            size = max(1, min(MOST_ROWS, size * 4, size * _CHUNK // max(1, len(chunk))))
            yield chunk

    def rows(self, batch: list[Any]) -> bytes:
        """Return the bytes for the next rows."""
        with self._explained():
            return self._bytes(self._writer.rows(batch) if self._writer else "")

    def finish(self) -> bytes:
        """Return the bytes that end the file."""
        with self._explained():
            return self._bytes(self._writer.finish() if self._writer else "", final=True)

    def _bytes(self, text: str | bytes, *, final: bool = False) -> bytes:
        try:
            data = text if isinstance(text, bytes) else self._text.encode(text, final)
        except UnicodeError as error:
            culprit = error.object[error.start] if isinstance(error, UnicodeEncodeError) else text
            reason = f"{self._writing.encoding} has no {shown(culprit)}. Pass another encoding=."
            raise malformed(self._writing.path, reason) from None
        if self._packer is None:
            return data
        return self._packer.compress(data) + (self._packer.flush() if final else b"")

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        from storeconn.formats.binding.plain import UnwritableError

        path = self._writing.path
        try:
            yield
        except UnwritableError as error:
            record = self._writer.record if self._writer else None
            raise error.fault.error(path, record=record) from None
        except RecursionError:
            message = f"{path}: the data nests too deeply to write, or contains itself."
            raise LimitError(message, path=path) from None


def snapshot(row: Any) -> Any:
    """A generator may fill one dict or list again and again."""
    return row.copy() if isinstance(row, dict | list) else row


def _packer(packing: Packing, path: str) -> Compressor:
    if packing != "zip":
        return compressor(packing)
    packer: Compressor = FORMATS["zip"].load_writer().OneFile(path)
    return packer


def _unsuitable(data: object, format: Format) -> str | None:
    if isinstance(data, bytes | bytearray | memoryview) or hasattr(data, "read"):
        return "Use upload() for bytes and files."
    if format == "text":
        return None if isinstance(data, str) else "Pass a str, or another format=."
    if format == "zip":
        advice = "Pass a mapping of names to contents, or name one file's format, as in .csv.zip."
        return None if isinstance(data, Mapping) else advice
    if not FORMATS[format].rows:
        return "Collect it into a list first." if isinstance(data, AsyncIterable) else None
    if isinstance(data, str):
        return "Pass rows, or leave out format= to write the text as it is."
    # These iterate, but over their keys, fields or column names.
    single = isinstance(data, Mapping) or any(
        hasattr(type(data), name) for name in ("model_dump", "_fields", "columns")
    )
    if single or not isinstance(data, Iterable | AsyncIterable):
        return "Pass a list or an iterable of rows."
    return None
