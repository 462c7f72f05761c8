"""Turn a file's bytes into a value, or into batches of rows."""

import contextlib
import itertools
from collections.abc import Generator, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import attrs

from storeconn.errors import ConfigError, ContentBindingError, LimitError
from storeconn.formats.compression import (
    Packing,
    decrypted_name,
    gather,
    inflate,
    packing_of,
    refuse_packed,
    within_limit,
)
from storeconn.formats.faults import past_limit
from storeconn.formats.options import Reading, ReadOptions, check_options
from storeconn.formats.registry import FORMATS, Format, choose_format, refuse_unused
from storeconn.formats.streams import decoded
from storeconn.formats.text import line_blocks
from storeconn.formats.withholding import withheld

if TYPE_CHECKING:
    from storeconn.formats.archive import Archive
    from storeconn.formats.binding.plans import Plan

_KEPT_UNMEASURED = 32 << 20
_INFLATED = "the size in bytes after inflating"


class Exact:
    """For `into=`: the value as without a type, but with each fraction a Decimal."""


class Decoder:
    """Reads one file. Making one checks the format, the type and the options.

    The stored bytes pass through their content encoding, `decode=`, the compression that the name
    tells, and the format's reader, in that order.

    Attributes:
        format: The format given, or else text, or with "auto" or `into` the extension's.
        streams: Whether the format has rows or members, which `batches` can yield.
        damage: What `decode=` or the compression raised while the content was streaming.
    """

    def __init__(
        self,
        path: str,
        format: str | None,
        into: Any = None,
        options: ReadOptions | None = None,
        *,
        confidential: bool = False,
    ) -> None:
        self._reading = check_options(Reading, path, options)
        if confidential or self._reading.decode:
            report = self._reading.on_bad_row
            quietly = None if report is None else lambda error: report(self._withheld(error))
            self._reading = attrs.evolve(self._reading, confidential=True, on_bad_row=quietly)
        self.damage: ContentBindingError | None = None
        name = decrypted_name(path) if self._reading.decode else path
        named = "text" if format is None and into is None else format
        self.format: Format = choose_format(name, named, "text" if into is str else None)
        self._spec = FORMATS[self.format]
        self.streams = self._spec.rows or self.format == "zip"
        refuse_unused(self.format, self._reading)
        if self._spec.extra:
            self._spec.load_reader()  # A missing extra must stop a listener, not fail its files.
        self._plan = _plan(path, self.format, into)
        packing = packing_of(name)
        self._packing: Packing | None = None if packing == self.format else packing
        whole = not self._spec.rows or self._spec.binary or packing == "zip"
        self._limited = whole or (options or {}).get("max_document_size") is not None

    @property
    def may_be_slow(self) -> bool:
        """Whether even a small file may take long: it inflates, or runs the user's function."""
        return bool(self._packing or self._spec.binary or self._reading.decode)

    def check_size(self, size: int) -> None:
        """Refuse, before it is fetched, a file whose stored size is past the limit."""
        if self._limited and size > self._reading.max_document_size:
            raise past_limit(self._reading, "max_document_size", "the size in bytes")

    def value(self, chunks: Iterable[bytes]) -> Any:
        """Return a document's value, or a generator of rows."""
        return _one_by_one(self.batches(chunks)) if self.streams else self.document(chunks)

    def document(self, chunks: Iterable[bytes], content_encoding: str | None = None) -> Any:
        """Return the whole value, or the list of rows or members."""
        reading = self._reading
        stored = gather(chunks, reading)
        try:
            data = self.decoded_whole(stored, content_encoding)
            if self._packing:
                data = self._measured(data, self._packing)
            if self.streams:
                batches = self._guarded(self._rows([data], whole=True))
                return list(itertools.chain.from_iterable(batches))
            (data,) = refuse_packed([data], reading.path, text=self.format == "text")
            with self._guard():
                return self._spec.load_reader().read(data, self._plan, reading)
        except ContentBindingError as error:
            if error.content is None:
                error.content = stored
            raise

    def batches(
        self, chunks: Iterable[bytes], content_encoding: str | None = None, *, stored: bool = False
    ) -> Iterator[list[Any]]:
        """Run `decode=` and check an archive now; then yield lists of rows as chunks come.

        The good rows before a bad one are yielded before it raises. Errors from `chunks` and from
        `on_bad_row` pass through untouched. `stored` says that the chunks are a file as storage
        has it, which may wait on a disk here too. What is made from them never does.
        """
        reading = self._reading
        if not self.streams:
            message = f"{reading.path} is {self.format}, which has no rows to stream."
            raise ConfigError(message, path=reading.path)
        source, chunks = chunks, self.decoded(chunks, content_encoding)
        spool = stored and chunks is source
        if self._packing:
            chunks, spool = self._unpacked(chunks, self._packing, spool=spool), False
        if self._limited and self.format != "zip":
            chunks = within_limit(
                chunks, reading, _INFLATED if self._packing else "the size in bytes"
            )
        return self._guarded(self._rows(chunks, whole=False, spool=spool))

    def decoded(self, chunks: Iterable[bytes], content_encoding: str | None) -> Iterable[bytes]:
        """The content before its name's compression is undone."""
        if self._is_encoded(content_encoding):
            chunks = self._unpacked(chunks, "gzip")
        return self._watched(decoded(chunks, self._reading)) if self._reading.decode else chunks

    def decoded_whole(self, data: bytes, content_encoding: str | None) -> bytes:
        """The same, within the limit on a document."""
        if self._is_encoded(content_encoding):
            data = self._measured(data, "gzip")
        return gather(self.decoded([data], None), self._reading)

    def _is_encoded(self, content_encoding: str | None) -> bool:
        # Uploaders label a `.gz` file with that encoding too, and have compressed it once.
        named = packing_of(self._reading.path) == "gzip"
        return "gzip" in (content_encoding or "").lower() and not named

    def _unpacked(
        self, chunks: Iterable[bytes], packing: Packing, *, spool: bool = False
    ) -> Iterator[bytes]:
        if packing == "zip":
            return self._archive(chunks, spool=spool).only_file()
        return inflate(chunks, packing, self._reading)

    def _archive(self, chunks: Iterable[bytes], *, spool: bool) -> "Archive":
        from storeconn.formats.archive import Archive

        return Archive(chunks, self._reading, spool=spool)

    def _measured(self, data: bytes, packing: Packing) -> bytes:
        """Inflate whole. A large file is measured first, to refuse a bomb in little memory."""
        kept, size = [], 0
        for piece in within_limit(self._unpacked([data], packing), self._reading, _INFLATED):
            size += len(piece)
            if size <= _KEPT_UNMEASURED:
                kept.append(piece)
        return b"".join(kept if size <= _KEPT_UNMEASURED else self._unpacked([data], packing))

    def _rows(
        self, chunks: Iterable[bytes], *, whole: bool, spool: bool = False
    ) -> Iterator[list[Any]]:
        reading, reader = self._reading, self._spec.load_reader()
        if self.format == "zip":
            archive = self._archive(chunks, spool=spool)
            return iter([[reader.Member(archive, entry) for entry in archive.entries]])
        content: object
        if self._spec.binary:
            content = gather(chunks, reading)
        else:
            content = line_blocks(self._watched(refuse_packed(chunks, reading.path)), reading)
        rows: Iterator[list[Any]] = reader.read_rows(content, self._plan, reading, whole=whole)
        return rows

    def _watched(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        try:
            yield from chunks
        except ContentBindingError as error:
            self.damage = error
            raise

    def _guarded(self, batches: Iterator[list[Any]]) -> Iterator[list[Any]]:
        with self._guard():
            yield from batches

    @contextlib.contextmanager
    def _guard(self) -> Iterator[None]:
        """Surround a format's reader."""
        try:
            yield
        except ContentBindingError as error:
            if self._reading.confidential and error is not self.damage:
                raise self._withheld(error) from None
            raise
        except RecursionError:
            raise LimitError(
                f"{self._reading.path}: the nesting is deeper than Python's stack allows. "
                "Raise sys.setrecursionlimit() along with max_depth=.",
                path=self._reading.path,
            ) from None

    def _withheld(self, error: ContentBindingError) -> ContentBindingError:
        return withheld(error, self._reading.path, self._plan.shape if self._plan else None)


def _one_by_one(batches: Iterator[list[Any]]) -> Generator[Any]:
    for batch in batches:
        yield from batch


def _plan(path: str, format: Format, into: Any) -> "Plan | None":
    if into is None or into is Any or into is object:
        return None
    if into is Exact and format not in ("json", "jsonl", "yaml"):
        return None  # The others have no numbers but text.
    if format == "zip":
        message = f"{path} is read as zip, whose members cannot bind to {into!r}."
        raise ConfigError(f"{message} Pass into= to Member.read, or pass format=.", path=path)
    if format == "text":
        if into is not str:
            message = f"{path} is read as text, which cannot bind to {into!r}. Pass format=."
            raise ConfigError(message, path=path)
        return None
    if format == "xml" and getattr(into, "__module__", None) == "lxml.etree":
        return None
    from storeconn.formats.binding.plans import EXACT, plan_for

    plan = EXACT if into is Exact else plan_for(into, path)
    if FORMATS[format].takes("header"):
        from storeconn.formats.tables.reader import unfillable

        if problem := unfillable(plan.shape):
            raise ConfigError(f"Cannot bind the rows of {path} to {into!r}: {problem}", path=path)
    return plan
