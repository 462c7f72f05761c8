"""Hands a fetched file to its handler in the form it asked for: whole, or as a stream."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any

from storeconn.concurrency import bridge
from storeconn.connector import AsyncReader
from storeconn.errors import ConfigError, ContentBindingError, QuotaExceededError
from storeconn.formats import Decoder
from storeconn.info import FileInfo
from storeconn.trigger.handlers.bindings import Binding
from storeconn.trigger.handlers.outcomes import RetryLater


class Content:
    """One version of a file: its bytes, or the open reader of a large stream.

    Attributes:
        data: The stored bytes; empty for a large stream, and once closed.
        failure: The storage error that broke the stream, even if the handler swallowed it.
        passed_over: The error that ended the stream early, if the handler caught it and asked
            for more. It was then shown an end that is not the file's. Ctrl-C counts even
            if it asks for no more: it says nothing of the file.
    """

    def __init__(self, info: FileInfo, data: bytes = b"", reader: AsyncReader | None = None):
        self.info = info
        self.failure: Exception | None = None
        self.passed_over: BaseException | None = None
        self._decoder: Decoder | None = None
        self.data = data
        self._reader = reader
        self._chunks = reader.chunks() if reader else None
        self._reading = asyncio.Lock()
        self._loop = asyncio.get_running_loop()
        self._closed = False

    @property
    def undecodable(self) -> Exception | None:
        """What a `decode=` stream raised under the handler, even if the handler swallowed it."""
        error = self._decoder.damage if self._decoder else None
        return error.__cause__ if error and isinstance(error.__cause__, RetryLater) else error

    def value(self, binding: Binding, *, is_async: bool) -> object:
        """The handler's first argument. This parses, so it is not for the storage loop."""
        try:
            return self._value(binding, is_async=is_async)
        except QuotaExceededError as error:  # No room here for an archive: the file is sound.
            self.failure = error
            raise
        except ContentBindingError as error:
            if isinstance(error.__cause__, RetryLater):  # From `decode=`.
                raise error.__cause__ from None
            raise

    def _value(self, binding: Binding, *, is_async: bool) -> object:
        raw, decodes = binding.format == "file", binding.decodes
        binding.check_size(self.info)
        if raw and not (decodes or binding.streams):
            return self.data
        decoder = binding.decoder(self.info.path)
        encoding = self.info.content_encoding
        self._decoder = decoder if decodes and binding.streams else None
        if not binding.streams:
            if raw:
                return decoder.decoded_whole(self.data, encoding)
            return decoder.document([self.data], encoding)
        chunks: Iterable[bytes] = self._pull()
        if raw:
            chunks = decoder.decoded(chunks, encoding) if decodes else chunks
            batches: Iterator[list[Any]] = ([chunk] for chunk in chunks)
        else:
            decoder.check_size(self.info.size)
            batches = decoder.batches(chunks, encoding, stored=True)
        watched = self._watched(batches)
        return _AsyncItems(watched) if is_async else itertools.chain.from_iterable(watched)

    async def close(self) -> None:
        """Free the bytes or the reader. Reading the stream after this is an error, not its end."""
        self._closed = True
        self.data, self.passed_over, self._decoder = b"", None, None
        reader, chunks = self._reader, self._chunks
        if reader is not None and chunks is not None:
            self._reader = self._chunks = None
            async with self._reading:
                await chunks.aclose()
                await reader.close()

    def _watched(self, batches: Iterator[list[Any]]) -> Iterator[Iterable[Any]]:
        try:
            yield from batches
        except GeneratorExit:
            raise
        except BaseException as error:
            if not isinstance(error, Exception):
                self.passed_over = error
            # Raised from inside a batch, so that this generator lives to see a further request.
            yield _raising(error)
            self.passed_over = error

    def _pull(self) -> Iterator[bytes]:
        streamed, data = self._chunks is not None, self.data
        self._check_open()
        if not streamed:
            yield from [data] if data else []
            return
        while (chunk := bridge.run(self._next_chunk, self._loop)) is not None:
            yield chunk

    async def _next_chunk(self) -> bytes | None:
        async with self._reading:
            self._check_open()
            assert self._chunks is not None
            try:
                return await anext(self._chunks, None)
            except Exception as error:
                self.failure = error
                raise

    def _check_open(self) -> None:
        if self._closed:
            raise ConfigError(
                f"The stream of {self.info.path!r} was read after its handler returned. "
                "Read it inside the handler, or ask for a list.",
                path=self.info.path,
            )


def _raising(error: BaseException) -> Iterator[Any]:
    yield from ()
    raise error


class _AsyncItems(AsyncIterator[Any]):
    """The items of batches that are made on a thread. Unlike a generator, it outlives an error."""

    def __init__(self, batches: Iterator[Iterable[Any]]) -> None:
        self._batches = batches
        self._items: Iterator[Any] = iter(())
        self._next: asyncio.Future[Iterable[Any] | None] | None = None

    async def __anext__(self) -> Any:
        while True:
            for item in self._items:
                return item
            # Shielded and kept, so that a wait that times out neither drops a batch nor ends all.
            if self._next is None:
                self._next = asyncio.create_task(asyncio.to_thread(next, self._batches, None))
            pending = self._next
            batch = await asyncio.shield(pending)
            if batch is None:
                raise StopAsyncIteration
            # Several tasks may share the stream, and the first to wake unpacks the batch.
            if self._next is pending:
                self._items, self._next = iter(batch), None

    async def aclose(self) -> None:
        """For `contextlib.aclosing`. The listener closes the file when the handler returns."""
