"""Standard file objects over the async reader and writer."""

import io
import os
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from storeconn.concurrency import bridge
from storeconn.connector.backends.protocol import KIB, MIB
from storeconn.connector.client import AsyncClient
from storeconn.connector.paths import PathLike
from storeconn.connector.transfer.open_files.ending import Decision, Dropped, Ending, at_exit
from storeconn.connector.transfer.open_files.reader import AsyncReader
from storeconn.connector.transfer.open_files.writer import WriteStream, byte_view
from storeconn.errors import ConfigError
from storeconn.info import FileInfo

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer


class _RawReader(io.RawIOBase):
    mode = "rb"

    def __init__(self, reader: AsyncReader) -> None:
        self._reader = reader
        self.name = reader.info.path

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if self.closed:  # `BufferedReader.tell` asks without looking.
            raise ValueError(f"Cannot use {self.name!r}: it is closed.")
        return self._reader.seek(offset, whence)

    def readall(self) -> bytes:
        return bridge.run(self._reader.read)

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer).cast("B")
        reader, size = self._reader, len(view)
        data = reader.read_nowait(size) or bridge.run(partial(reader.read, size))
        view[: len(data)] = data
        return len(data)

    def close(self) -> None:
        if not self.closed:
            del self._reader  # That ends its reading ahead, without a trip to the loop.
        super().close()


class Reader(io.BufferedReader):
    """A binary file that reads the version in `info`."""

    def __init__(self, reader: AsyncReader) -> None:
        super().__init__(_RawReader(reader), 128 * KIB)
        self.info = reader.info


class TextReader(io.TextIOWrapper):
    """A text file that reads the version in `info`."""

    info: FileInfo


class Writer(io.BufferedIOBase):
    """A binary file that appears whole when it is closed in good order, or not at all."""

    mode = "wb"

    def __init__(self, stream: WriteStream, dropped: Dropped | None = None) -> None:
        self.name = stream.path
        self._stream = stream
        self._ending = Ending(stream.path, dropped)
        self._pending = bytearray()
        self._wrapper_dropped = False
        at_exit(self, type(self)._at_exit)

    @property
    def info(self) -> FileInfo | None:
        """The published file, after `close`."""
        return self._stream.info

    @property
    def closed(self) -> bool:
        return self._ending.ended

    def writable(self) -> bool:
        return True

    def seekable(self) -> bool:
        """True, as for a `GzipFile`: text files need that for `tell` and for a byte order mark."""
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """Go to the end, where it already is. Refusing the rest tells `zipfile` to stream."""
        if offset or whence == os.SEEK_SET:
            raise io.UnsupportedOperation(f"Cannot seek in {self.name!r}: it is written in order.")
        return self.tell()

    def tell(self) -> int:
        return self._stream.tell() + len(self._pending)

    def write(self, data: "ReadableBuffer") -> int:
        if self._ending.ended:
            raise ConfigError(f"Cannot write to {self.name!r}: it is closed.", path=self.name)
        view = byte_view(data, self.name)
        if len(view) < MIB:
            self._pending += view
        if len(view) >= MIB or len(self._pending) >= MIB:
            self._send(view if len(view) >= MIB else None)
        return len(view)

    def flush(self) -> None:
        """Do nothing: no part of the file is to show before `close`."""

    def close(self) -> None:
        """Publish the file; or, while handling an error since `open`, discard it and raise that."""
        if self._wrapper_dropped:
            self._wrapper_dropped = False
        elif not self.closed:
            self._follow(self._ending.by_close())

    def _dealloc_warn(self, _wrapper: object) -> None:
        """A wrapper of `io`'s calls this when it is dropped. The `close` that follows is no end."""
        self._wrapper_dropped = True

    def abort(self) -> None:
        """Discard what was written."""
        self._ending.by_abort()
        self._discard()

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        self._follow(self._ending.by_block(error))

    def __del__(self) -> None:
        if self._needs_an_end():
            self._ending.by_drop()
            self._discard(wait=False)

    def _at_exit(self) -> None:
        if self._needs_an_end():
            self._ending.by_drop()
            self._discard()

    def _needs_an_end(self) -> bool:
        return not (self.closed or self._ending.inherited)

    def _follow(self, decision: Decision) -> None:
        if not decision.publish:
            self._discard()
        elif self.info is None:
            self._publish()
        if decision.error:
            raise decision.error

    def _publish(self) -> None:
        self._send(commit=True)

    def _send(self, more: memoryview | None = None, *, commit: bool = False) -> None:
        # The loop gets no reference to this object, so that it is dropped when its user drops it.
        stream, pending = self._stream, memoryview(self._pending)

        async def send() -> None:
            for data in filter(None, (pending, more)):
                await stream.write(data)
            if commit:
                await stream.commit()

        if self._ending.inherited:
            raise ConfigError("A writer cannot go on after a fork; open another in the child.")
        try:
            self._pending = bytearray()
            bridge.run(send)
        except BaseException:
            # After Ctrl-C nobody knows whether the bytes were taken.
            self._discard()
            raise

    def _discard(self, *, wait: bool = True) -> None:
        self._pending = bytearray()
        if not (self._stream.closed or self._ending.inherited):
            bridge.clean_up(self._stream.abort, wait=wait)


class TextWriter(io.TextIOWrapper):
    """A text file that appears whole when it is closed in good order, or not at all."""

    buffer: Writer

    @property
    def info(self) -> FileInfo | None:
        """The published file, after `close`."""
        return self.buffer.info

    def abort(self) -> None:
        """Discard what was written."""
        self.buffer.abort()

    def __enter__(self) -> Self:
        self.buffer.__enter__()
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is None and not self.closed:
            self.flush()
        self.buffer.__exit__(kind, error, trace)


def open_file(client: AsyncClient, path: PathLike, mode: str, options: dict[str, Any]) -> io.IOBase:
    """Open a file in binary or as text."""
    if mode not in ("r", "rt", "w", "wt", "x", "xt"):
        file = bridge.run(lambda: client.open(path, mode, **options))  # type: ignore[call-overload]
        if isinstance(file, AsyncReader):
            return Reader(file)
        return Writer(file.detach(), file.dropped)
    encoding, newline = options.pop("encoding", None), options.pop("newline", None)
    try:
        io.TextIOWrapper(io.BytesIO(), encoding or "utf-8", newline=newline)
    except (LookupError, TypeError, ValueError) as error:
        raise ConfigError(f"Cannot open {path!r} as text: {error}.") from None
    binary = open_file(client, path, mode[0] + "b", options)
    if isinstance(binary, Reader):
        text = TextReader(binary, encoding or "utf-8-sig", newline=newline)
        text.info = binary.info
        return text
    assert isinstance(binary, Writer)
    # Line ends are stored as they are written, whatever system the program runs on.
    return TextWriter(binary, encoding or "utf-8", newline=newline or "", write_through=True)
