"""The file objects of `open`: a reader of one version, and a writer of all or nothing."""

import asyncio
import contextlib
import io
import os
import sys
import threading
import weakref
from collections.abc import Mapping
from concurrent.futures import Future
from types import MappingProxyType
from typing import Any, Self

from fsspec.caching import BaseCache, caches
from fsspec.spec import AbstractBufferedFile

from storeconn import connector
from storeconn.concurrency import bridge
from storeconn.concurrency.background import background_loop
from storeconn.connector import AsyncReader, Decision, Ending, may_be_success
from storeconn.errors import ConfigError
from storeconn.filesystem import callers, contents
from storeconn.filesystem.names import Entry
from storeconn.filesystem.pending_writes import Write

_LINE = 1024
_COLLECTOR_SECONDS = 10
_UNUSED = "it was dropped before anything was written"
_FAILED = "an error or sys.exit() ended the function that was writing it"


class Reader(AbstractBufferedFile):  # type: ignore[misc]
    """Every byte comes from the version in `details`; otherwise a read raises `ChangedError`."""

    def __init__(
        self,
        fs: Any,
        details: Entry,
        block_size: int | str | None,
        cache_type: str | None,
        cache_options: dict[str, Any] | None,
        source: AsyncReader | None = None,
    ) -> None:
        if cache_type not in caches:
            raise ConfigError(f"There is no cache_type {cache_type!r}.")
        self._caching = (block_size, cache_type, cache_options)
        self.details = details
        self.metadata, self.version_id = dict(details["metadata"] or {}), details["version_id"]
        self._source = source
        super().__init__(
            fs,
            details["name"],
            block_size=block_size,
            cache_type=cache_type or "readahead",
            cache_options=cache_options,
        )
        if not (cache_type or block_size or cache_options):
            self.cache = BaseCache(self.blocksize, self._read_on, self.size)  # It keeps nothing.

    @property
    def cache(self) -> Any:
        """What stands between `read` and the requests. `blockcache::` sets its own."""
        return self._cache

    @cache.setter
    def cache(self, cache: Any) -> None:
        if getattr(cache, "multi_fetcher", None):
            cache.multi_fetcher = None  # It fetches by name, and so from any version.
        self._cache = cache

    def _pinned(self) -> AsyncReader:
        if self._source is None:
            pin = contents.pin(self.fs.account, self.path, 0, self.details["etag"])
            self._source = bridge.run(lambda: pin, self.fs.loop)
        return self._source

    def _fetch_range(self, start: int, end: int | None = None) -> bytes:
        source, length = self._pinned(), (self.size if end is None else end) - start
        return bridge.run(lambda: source.read_at(int(start), max(0, int(length))), self.fs.loop)

    def _read_on(self, start: int, end: int) -> bytes:
        """The client holds a block, and reads ahead. Only what it lacks costs a trip to it."""
        source, length = self._pinned(), int(min(end, self.size) - start)
        source.seek(int(start))
        data = source.read_nowait(length)
        if missing := length - len(data):
            data += bridge.run(lambda: source.read(missing), self.fs.loop)
        return data

    def _read_some(self, length: int) -> Any:
        """Stop where the client's block does: a step back from the next would fetch it again."""
        if self._source:
            self._source.seek(int(self.loc))
            if data := self._source.read_nowait(length):
                self.loc += len(data)
                return data
        return self.read(length)

    def readline(self, size: int | None = -1) -> bytes:
        """The next line. fsspec's own copies a whole block for each."""
        left = self.size if size is None or size < 0 else size
        parts: list[bytes] = []
        while part := self._read_some(min(left, _LINE << min(len(parts), 10))):
            if end := part.find(b"\n") + 1:
                self.loc -= len(part) - end
                parts.append(part[:end])
                break
            parts.append(part)
            left -= len(part)
        return b"".join(parts)

    def close(self) -> None:
        """Free the buffers."""
        super().close()
        self._source = None

    def __reduce__(self) -> tuple[object, ...]:
        return Reader, (self.fs, self.details, *self._caching), {"loc": self.loc}


class Writer(connector.Writer):
    """The client's writer, but for one thing: dropped with no error in sight, it is published."""

    _stream: Write
    _sending: Future[None] | None = None
    _cut_short = False
    """Whether it was discarded under a wrapper, whose trailer is then not worth an error."""

    def __init__(self, fs: Any, stream: Write, mode: str) -> None:
        super().__init__(stream)
        self.fs, self.path, self.mode, self.blocksize = fs, stream.path, mode, fs.blocksize
        self.full_name = fs.unstrip_protocol(stream.path)
        self._doubt = "its with block did not end" if callers.opening_a_list() else None
        self._opener, self._thread = callers.Opener(), threading.current_thread()
        self._start = stream.tell()
        # This keeps the garbage collector from closing the stream's parts before it is published.
        weakref.finalize(self, id, stream).atexit = False
        callers.collector.watch()

    @property
    def loc(self) -> int:
        """fsspec's name for `tell()`."""
        return self.tell()

    @property
    def metadata(self) -> Mapping[str, str]:
        """What `open` was given. It cannot change, since the upload may have begun."""
        return MappingProxyType(self._stream.metadata)

    @metadata.setter
    def metadata(self, _metadata: object) -> None:
        raise ConfigError("Pass metadata= to open, or call setxattrs later.", path=self.path)

    @property
    def version_id(self) -> str | None:
        """The version that was published, in an account that keeps versions."""
        return self.info.version_id if self.info else None

    def write(self, data: Any) -> int:
        if sys.exception() is not None or callers.collector.is_calling():
            self._notice()
        return memoryview(data).nbytes if self._cut_short else super().write(data)

    def _notice(self) -> None:
        """A wrapper that ends with a write may close its file never, or as if all were well."""
        if callers.collector.is_calling() and callers.from_a_close(None):
            # The collector ends layers in any order, so one above this may have lost its buffer.
            self._doubt = "the garbage collector closed what wraps it"
        elif (
            not self.closed and (error := self._ending.new_error()) and callers.from_a_close(error)
        ):
            self._doubt = f"what wraps it was closed after {type(error).__name__}"
            if may_be_success(error) or callers.through_fsspec(error):
                self._cut_short = True
                self._follow(self._ending.by_block(error))

    def _send(self, more: memoryview | None = None, *, commit: bool = False) -> None:
        loop = background_loop()
        if commit or self._ending.inherited or not (bridge.runs_on(loop) or callers.from_logging()):
            if self._sending and not self._ending.inherited:
                self._sending.exception()  # If it failed, so does the next step.
            super()._send(more, commit=commit)
            return
        # The loop logs too, so a log stream must never wait for it.
        self._pending += more or b""
        if self._sending is None or self._sending.done():
            data, self._pending = memoryview(self._pending), bytearray()
            self._sending = asyncio.run_coroutine_threadsafe(self._stream.write(data), loop)

    def flush(self, force: bool = False) -> None:
        """Do nothing, unless `force` says that this is the end, as it does in fsspec."""
        if force:
            self.close()

    def commit(self) -> None:
        """Publish the file now, whatever error is being handled."""
        self._stream.held = False
        self._follow(self._ending.by_block(None))

    def discard(self) -> None:
        """Give up, also on a file that is closed and waits to be published."""
        self.abort()
        if not self._ending.inherited:
            bridge.clean_up(self._stream.abort)

    def _follow(self, decision: Decision) -> None:
        super()._follow(_unless_with_raises_it(decision))

    def __enter__(self) -> Self:
        self._doubt = self._doubt or "its with block did not end"
        return self

    def __reduce__(self) -> tuple[object, ...]:
        raise ConfigError(f"Cannot pickle the writer of {self.path!r}. Open it in the worker.")

    def __del__(self) -> None:
        if not self._needs_an_end():
            return
        on_main = threading.current_thread() is threading.main_thread()
        if callers.collector.is_calling():
            callers.collector.afterwards(self._end_on_a_thread)
        elif callers.dropped_with_an_error() or (on_main and callers.dropped_by_exit()):
            self._end_unclosed(_FAILED)
        elif bridge.runs_on(background_loop()):
            self._end_on_a_thread()
        elif not self._opener.is_mid_statement():
            self._end_unclosed()
        elif self._stream.held and self.tell() == self._start:
            self._end_unclosed(_UNUSED)  # Its transaction then fails, and says why.
        elif not callers.after_this_step(self._end_with_statement):
            # All that is left to go by, as when `render` raises in `open(...).write(render())`.
            self._end_unclosed(_UNUSED if self.tell() == self._start else None)

    def _end_with_statement(self, failed: bool) -> None:
        self._end_unclosed("the statement that was writing it failed" if failed else None)

    def _end_on_a_thread(self) -> None:
        """For a drop that interrupts the loop, or code that may hold a lock which it needs."""
        doubt = _FAILED if self._opener.failed() else None
        thread = threading.Thread(target=self._end_unclosed, args=[doubt], daemon=False)
        thread.start()
        if not bridge.runs_on(background_loop()):
            thread.join(_COLLECTOR_SECONDS)

    def _at_exit(self) -> None:
        if not self._needs_an_end():
            return
        if self._thread.is_alive() and self._thread.daemon:
            self._doubt = "the program ended while a daemon thread had it open"
        try:
            if not (self._doubt or self._ending.uncaught_error() or self._opener.failed()):
                for wrapper in callers.wrappers(self):
                    wrapper.close()
        except Exception as error:
            self._doubt = f"what wraps it failed to close ({error})"
            if self.closed and self.info is None:
                self._ending.report(self._doubt)
        if not self.closed:
            self._end_unclosed()
        bridge.clean_up(self.fs.client.close)  # The connections that this has opened anew.

    def _end_unclosed(self, doubt: str | None = None) -> None:
        if (uncaught := self._ending.uncaught_error()) is not None:
            doubt = f"it was still open after {type(uncaught).__name__}"
        elif self._opener.failed():
            doubt = _FAILED
        elif self._stream.claim.superseded:
            doubt = "it was never closed, and a later write replaces it"
        try:
            if self._ending.by_drop(publishes=True, doubt=doubt or self._doubt):
                self._publish()
            else:
                self._cut_short = True
                self._stream.claim.end(published=False)  # Unlike an abort, it fails a transaction.
                bridge.clean_up(self._stream.abort)
        except Exception as error:
            self._ending.report(str(error).rstrip("."))


AbstractBufferedFile.register(Writer)


def _unless_with_raises_it(decision: Decision) -> Decision:
    """Raising an error again would only keep `OpenFile` from closing the files that follow."""
    error = decision.error
    raised_anyway = error and error is sys.exception() and callers.by_with(error)
    return Decision(False) if raised_anyway else decision


def check_text(mode: str, encoding: str | None, errors: str | None, newline: str | None) -> None:
    """Refuse what `as_text` would, or a binary file would ignore, before a write has begun."""
    if "b" in mode and (encoding, errors, newline) != (None, None, None):
        raise ConfigError(f"Mode {mode!r} is binary, and takes no encoding, errors or newline.")
    try:
        as_text(io.BytesIO(), encoding, errors, newline)
    except (LookupError, TypeError, ValueError) as error:
        raise ConfigError(f"Cannot open a file as text: {error}.") from None


def as_text(file: Any, encoding: str | None, errors: str | None, newline: str | None) -> Any:
    """The locale's encoding would make a file's meaning depend on the machine, so it is UTF-8."""
    kind = connector.TextWriter if isinstance(file, Writer) else io.TextIOWrapper
    return kind(file, encoding or "utf-8", errors, newline)


class CachedWrites:
    """Applies the rule for writers to the files of `simplecache::` and `filecache::`.

    Those are fsspec's own. We meet them only as a name when they open, and as a `put` at the end.
    """

    def __init__(self) -> None:
        self._opened_during: dict[str, int] = {}

    def note(self, name: Any) -> None:
        """A name is being parsed, perhaps to open a file that reports the error being handled."""
        error = sys.exception()
        if error is not None and isinstance(name, str) and callers.opening_a_cached_file():
            self._opened_during[name] = id(error)

    def discards(self, local: Any, remote: Any) -> bool:
        """Whether this `put` is of a cache's fragments, which are then removed."""
        error = sys.exception()
        if error is None or not (isinstance(remote, list) and remote):
            return False
        opened_since = self._opened_during.pop(remote[0], None) == id(error)
        if not callers.cache_commits_after(error, opened_since=opened_since):
            return False
        for fragment in local:  # The cache would serve it to readers as the file's content.
            with contextlib.suppress(OSError):
                os.remove(fragment)
        ending = Ending(remote[0])
        ending.error_at_open = None
        if complaint := _unless_with_raises_it(ending.by_close()).error:
            raise complaint
        return True
