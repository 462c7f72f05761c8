"""The `Listener` that users hold: its decorators, and the ways to run it."""

import asyncio
import contextvars
import os
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from concurrent.futures import Future
from datetime import datetime
from typing import Any, Self, TypeVar, overload

from storeconn.concurrency.background import background_loop
from storeconn.concurrency.bridge import CallerThread
from storeconn.connector import AsyncClient, Client
from storeconn.errors import ConfigError
from storeconn.trigger.actions import Action
from storeconn.trigger.config.folders import Spelling
from storeconn.trigger.config.options import BACKFILL_INTERVAL, POLLING_INTERVAL, Options, Service
from storeconn.trigger.handlers.bindings import Kind
from storeconn.trigger.handlers.decorators import Decorator, F
from storeconn.trigger.handlers.registry import Registry
from storeconn.trigger.log import logger
from storeconn.trigger.monitoring.expectations import Expectations
from storeconn.trigger.monitoring.stats import ListenerStats, PollReport
from storeconn.trigger.monitoring.status import ListenerStatus, status_of
from storeconn.trigger.monitoring.status_ports import StatusPorts
from storeconn.trigger.poller import Poller
from storeconn.trigger.running.session import Session
from storeconn.trigger.running.signals import stopping_on_signals
from storeconn.trigger.running.waiting import wait_for

T = TypeVar("T")

_CLAIM_TIMEOUT = 60
_SERVICES: dict[str, Service] = {"azblob": "blob", "azfile": "files"}

# Handlers inherit this, which shows when one of them calls its own listener.
_within: contextvars.ContextVar[Session | None] = contextvars.ContextVar("session", default=None)


class Listener:
    """Watches a folder, and delivers each finished file to a handler at least once.

    Times are in seconds.

    Args:
        client: Either kind of client.
        path: The folder to watch, relative to the client's root.
        events: The name or URL of a Storage Queue that Event Grid fills with Blob events.
        polling_interval: From the start of one poll to the start of the next. By default a
            minute, or with `events` six hours.
        recursive: Whether to watch the folders below it too.
        file_name_pattern: A regular expression that a file's whole name must match.
        path_pattern: The same, for its whole path below the watched folder.
        exclude: Glob patterns for names never to deliver. By default, senders' temporary files.
        since: Leave files that were last written before this.
        min_file_age: Leave files that arrived less long ago than this.
        settle: How long a file that may still be growing must stay unchanged.
        lax: The default of the `lax` read option for all handlers.
        concurrency: How many handlers may run at once.
        max_files_per_poll: The most files that one poll delivers.
        done_marker: With `".done"`, `a.csv` waits for an `a.csv.done` no older than itself.
            With `"{stem}.done"`, it waits for `a.done`.
        folder_marker: The name of a marker that releases its whole folder, such as `"_SUCCESS"`.
        remove_empty_folders: Remove folders below the watched one after an hour of being empty.
        allow_sparse: Deliver files on a share that have ranges nobody wrote.
        group: Listeners with the same group name share the files between them.
        state: Where the group keeps its records, if not beside the files.
        claim_timeout: How long a replica may be silent before others take over its files.

    Attributes:
        on_text: Decorator for `.txt` files. The handler takes `str`.
        on_json: Decorator for `.json` files. The handler takes a value or a record. One that
            can take a list also gets `.jsonl` and `.ndjson` files.
        on_xml: Decorator for `.xml` files. The handler takes an element or a record.
        on_csv: Decorator for `.csv` and `.tsv` files. The handler takes a list or an iterator
            of rows.
        on_yaml: Decorator for `.yaml` and `.yml` files. The handler takes a value or a record.
        on_excel: Decorator for `.xlsx`, `.xlsm`, `.xls` and `.ods` files. The handler takes a list
            or an iterator of rows.
        on_zip: Decorator for `.zip` files. The handler takes a list or an iterator of `Member`.
        on_file: Decorator for all other files. The handler takes `bytes` or an iterator of them.
    """

    def __init__(
        self,
        client: Client | AsyncClient,
        path: str | os.PathLike[str] = "",
        *,
        events: str | None = None,
        polling_interval: float | None = None,
        recursive: bool = True,
        file_name_pattern: str | re.Pattern[str] | None = None,
        path_pattern: str | re.Pattern[str] | None = None,
        exclude: str | Iterable[str] | None = None,
        since: datetime | None = None,
        min_file_age: float = 0,
        settle: float = 2,
        lax: bool = False,
        concurrency: int = 1,
        max_files_per_poll: int | None = None,
        done_marker: str | None = None,
        folder_marker: str | None = None,
        remove_empty_folders: bool = False,
        allow_sparse: bool = False,
        group: str | None = None,
        state: Client | AsyncClient | None = None,
        claim_timeout: float = _CLAIM_TIMEOUT,
    ) -> None:
        source = _async_client(client)
        if state is not None and group is None:
            raise ConfigError("state= holds the records of a group. Pass group= too.")
        if claim_timeout != _CLAIM_TIMEOUT and group is None:
            raise ConfigError("claim_timeout= is for the replicas of a group. Pass group= too.")
        if polling_interval is None:
            polling_interval = POLLING_INTERVAL if events is None else BACKFILL_INTERVAL
        self._options = Options(
            folder=path,
            service=_SERVICES.get(source.url.partition("://")[0], "local"),
            spelling=Spelling(source.case_sensitive),
            polling_interval=polling_interval,
            recursive=recursive,
            file_name_pattern=file_name_pattern,
            path_pattern=path_pattern,
            exclude=exclude,
            since=since,
            min_file_age=min_file_age,
            settle=settle,
            lax=lax,
            concurrency=concurrency,
            max_files_per_poll=max_files_per_poll,
            done_marker=done_marker,
            folder_marker=folder_marker,
            remove_empty_folders=remove_empty_folders,
            allow_sparse=allow_sparse,
            group=group,
            claim_timeout=claim_timeout,
            events=events,
        )
        self._source = source
        self._state = None if state is None else _async_client(state)
        self._expected = Expectations(self._options)
        self._begin(Registry(self._options, source))
        self._blocks: list[tuple[Session, Future[None]]] = []
        self.on_text = Decorator("text", self._register)
        self.on_json = Decorator("json", self._register)
        self.on_xml = Decorator("xml", self._register)
        self.on_csv = Decorator("csv", self._register)
        self.on_yaml = Decorator("yaml", self._register)
        self.on_excel = Decorator("excel", self._register)
        self.on_zip = Decorator("zip", self._register)
        self.on_file = Decorator("file", self._register)

    def __repr__(self) -> str:
        return f"<Listener {self._poller.log.place}>"

    @overload
    def on_error(
        self,
        function: F,
        /,
        *,
        after_process: Action | None = ...,
        after_error: Action | None = ...,
    ) -> F: ...
    @overload
    def on_error(
        self, /, *, after_process: Action | None = ..., after_error: Action | None = ...
    ) -> Callable[[F], F]: ...
    def on_error(
        self,
        function: Any = None,
        /,
        *,
        after_process: Action | None = None,
        after_error: Action | None = None,
    ) -> Any:
        """Decorator for the function that hears of malformed files and storage failures.

        It takes the error and, optionally, the client. Its actions apply only to a file whose
        content did not bind: `after_process` if it returns, and `after_error` if it raises.
        With neither, such a file gets its handler's `after_error`.
        """

        def register(function: F) -> F:
            registry = self._poller.registry
            self._poller.registry = registry.with_error_handler(
                function, after_process, after_error
            )
            return function

        return register if function is None else register(function)

    def on_outcome(self, function: F, /) -> F:
        """Decorator for the function that hears how each file fared, at least once.

        It takes an `Outcome` and, optionally, the client. It runs after the handler and before
        the action. If it raises, the file stays and later polls call it again.
        """
        self._poller.registry = self._poller.registry.with_outcome_handler(function)
        return function

    @property
    def stats(self) -> ListenerStats:
        """The figures now. Makes no request, and any thread may ask."""
        return self._poller.counters.snapshot()

    def status(self) -> ListenerStatus:
        """Its health now, and why each file waits. Makes no request, and any thread may ask."""
        self._begin_again_after_fork()
        poller = self._poller
        return status_of(
            poller.backlog,
            poller.pauses,
            self._expected.overdue(),
            running=bool(self._sessions),
            failed_listings=poller.counters.failed_listings,
        )

    def serve_status(self, port: int, host: str = "127.0.0.1") -> int:
        """Serve `/livez`, `/readyz`, `/metrics` and `/status` over HTTP, and return the port.

        The port is open from now until the end of `run()` or the `with` block, and again in any
        later one. Listeners that name the same port share it. Only callers on this machine are
        shown file names.

        Args:
            port: 0 takes a free one.
            host: The address to listen on. Probes from outside a container need `"0.0.0.0"`.
        """
        self._begin_again_after_fork()
        return self._ports.serve(host, port)

    def expect(self, pattern: str | re.Pattern[str], every: float) -> None:
        """Tell `on_error`, `status()` and the metrics when files stop coming.

        Each poll checks. `on_error` gets one `OverdueError` for each silence.

        Args:
            pattern: A regular expression for the whole path below the watched folder.
            every: The longest that is normal between two such files, in seconds.
        """
        self._expected.add(pattern, every)

    def pause(self, folder: str | os.PathLike[str] = "", seconds: float | None = None) -> None:
        """Start no handler on the files of a folder, in this process. Any thread may call it.

        Args:
            folder: A folder below the watched one, such as `"acme"`. By default, all files.
            seconds: For how long. By default, until `resume`.
        """
        self._begin_again_after_fork()
        self._poller.pauses.pause(folder, seconds)
        self._pauses_changed()

    def resume(self, folder: str | os.PathLike[str] = "") -> None:
        """End the pause of a folder and of those below it. Any thread may call it."""
        self._begin_again_after_fork()
        self._poller.pauses.resume(folder)
        self._pauses_changed()

    def poll(self) -> PollReport:
        """Run one cycle to its end. Raises the storage error if the listing failed."""
        caller = CallerThread()
        session = self._session(caller=caller, once=True)
        future = self._start(session, self._poller.poll)
        wait_for(caller, [(session, future)])
        return future.result()

    async def poll_async(self) -> PollReport:
        """As `poll`, with async handlers on the running loop."""
        session = self._session(loop=asyncio.get_running_loop(), once=True)
        return await _finish(session, self._start(session, self._poller.poll))

    def run(self) -> None:
        """Poll until SIGINT, SIGTERM or `stop()`, then finish the files in hand."""
        run(self)

    def stop(self) -> None:
        """Ask the listener to finish the files in hand and stop. Returns at once.

        Any thread or handler may call it.
        """
        self._begin_again_after_fork()
        # A thread that was started to call run() may not have got there yet.
        self._stopped_early = not self._started and not self._sessions
        for session in tuple(self._sessions):
            session.stop()

    def __enter__(self) -> Self:
        session = self._session()
        self._blocks.append((session, self._start(session, self._poller.keep_polling)))
        return self

    def __exit__(self, *_: object) -> None:
        session, future = self._blocks.pop()
        if not session.inherited:
            session.stop()
            wait_for(CallerThread(), [(session, future)])
            future.result()

    async def __aenter__(self) -> Self:
        session = self._session(loop=asyncio.get_running_loop())
        self._blocks.append((session, self._start(session, self._poller.keep_polling)))
        return self

    async def __aexit__(self, *_: object) -> None:
        session, future = self._blocks.pop()
        if not session.inherited:
            session.stop()
            await _finish(session, future)

    def _pauses_changed(self) -> None:
        if self._sessions:
            background_loop("storage").call_soon_threadsafe(self._poller.schedule_changed.set)

    def _begin(self, registry: Registry) -> None:
        self._process = os.getpid()
        self._poller = Poller(self._source, registry, self._state, self._expected)
        self._ports = StatusPorts(self._poller.monitor, self.status)
        self._sessions: set[Session] = set()
        self._started = False
        self._stopped_early = False

    def _begin_again_after_fork(self) -> None:
        """A child has none of the tasks that would free its parent's locks and claims."""
        if self._process != os.getpid():
            self._begin(self._poller.registry)

    def _register(
        self, kind: Kind, function: Callable[..., object], keywords: Mapping[str, Any]
    ) -> None:
        self._poller.registry = self._poller.registry.with_handler(kind, function, keywords)

    def _session(
        self,
        *,
        caller: CallerThread | None = None,
        loop: asyncio.AbstractEventLoop | None = None,
        once: bool = False,
    ) -> Session:
        self._begin_again_after_fork()
        registry = self._poller.registry
        if not registry.handlers:
            raise ConfigError(
                f"{self!r} has no handler for files. Register one, such as with @listener.on_csv."
            )
        if not once and self._options.events and self._options.max_files_per_poll:
            raise ConfigError(
                "With events=, files come between polls, so max_files_per_poll works only in "
                "poll(). Leave it out, and limit the work with concurrency."
            )
        if _within.get() in self._sessions:
            raise ConfigError("A handler cannot poll its own listener: it would wait for itself.")
        if bypassed := registry.bypassed():
            self._poller.log.warn_once(
                f"Malformed files go to on_error, not to the after_error of {', '.join(bypassed)}. "
                "on_error has no after_process, so they will stay and fire on every poll. "
                "Give it one, such as after_process=Move('failed')."
            )
        self._ports.reopen()
        return Session(self._options.concurrency, caller=caller, loop=loop)

    def _start(self, session: Session, work: Callable[[Session], Awaitable[T]]) -> Future[T]:
        async def main() -> T:
            _within.set(session)
            try:
                return await work(session)
            finally:
                if session.fatal is not None:
                    logger.error("%r stopped, because a handler raised %r.", self, session.fatal)
                self._sessions.discard(session)
                session.close()
                if session in self._ports.runs:
                    await self._ports.run_ended(session, died=session.fatal is not None)

        self._sessions.add(session)
        if work == self._poller.keep_polling:
            self._started, self._ports.died = True, False
            self._ports.runs.add(session)
            if self._stopped_early:
                session.stop()
        self._stopped_early = False
        return asyncio.run_coroutine_threadsafe(main(), background_loop("storage"))


def run(*listeners: Listener) -> None:
    """Run listeners until SIGINT or SIGTERM, or until each is stopped.

    The sync handlers of those with `concurrency=1` take turns on the calling thread.
    """
    if not listeners or not all(isinstance(listener, Listener) for listener in listeners):
        raise ConfigError("run() takes one or more listeners, as in run(orders, invoices).")
    caller = CallerThread()
    sessions = {listener: listener._session(caller=caller) for listener in listeners}

    def stop() -> None:
        for session in sessions.values():
            session.stop()

    with stopping_on_signals(stop):
        running = [
            (session, listener._start(session, listener._poller.keep_polling))
            for listener, session in sessions.items()
        ]
        wait_for(caller, running)
    for _, future in running:
        future.result()


async def _finish(session: Session, future: Future[T]) -> T:
    """Await a session. If cancelled, stop it and finish the files in hand first."""
    waiting = asyncio.wrap_future(future)
    try:
        result = await asyncio.shield(waiting)
    except asyncio.CancelledError:
        session.stop()
        await waiting
        raise
    if session.fatal is not None:
        raise session.fatal
    return result


def _async_client(client: object) -> AsyncClient:
    if isinstance(client, Client):
        return client.aio
    if isinstance(client, AsyncClient):
        return client
    raise ConfigError(
        f"A listener takes a client, not a {type(client).__name__}. Make one with connect()."
    )
