"""Moves offered files along: each settles, queues and is delivered without waiting for another."""

import asyncio
import contextlib
import functools
import time
from collections.abc import Callable, Coroutine, Iterable, Sequence
from typing import Any

from storeconn.errors import Error
from storeconn.trigger.delivery.content import Content
from storeconn.trigger.delivery.context import Context
from storeconn.trigger.delivery.fetch import memory_needed
from storeconn.trigger.delivery.isolation import Permit
from storeconn.trigger.delivery.limiter import Reservation
from storeconn.trigger.delivery.preload import worth_preloading
from storeconn.trigger.delivery.steps import Delivery
from storeconn.trigger.discovery.backlog import (
    DEFERRED,
    NEXT_POLL,
    PAUSED,
    Backlog,
    Entry,
    Result,
    Stage,
    Status,
)
from storeconn.trigger.discovery.listing import FolderListing
from storeconn.trigger.discovery.readiness import settle_wait
from storeconn.trigger.log import logger
from storeconn.trigger.monitoring.metrics import Monitor
from storeconn.trigger.running.session import Stopped


class Pipeline:
    """The tasks of one `poll()`, `run()` or `with` block. Any source of files feeds it by `start`.

    Attributes:
        context: What deliveries share. Each poll renews its handlers.
        once: Whether this is a single poll, which ends with its files.
        statuses: In a single poll, how each of its deliveries ended, by path.
        error: In a single poll, what it must raise, such as why it could not list.
    """

    def __init__(
        self,
        context: Context,
        tasks: asyncio.TaskGroup,
        backlog: Backlog,
        listing: FolderListing,
        monitor: Monitor,
        *,
        once: bool,
    ) -> None:
        self.context = context
        self.once = once
        self.statuses: dict[str, Status | None] = {}
        self.error: Exception | None = None
        self._tasks = tasks
        self._backlog = backlog
        self._listing = listing
        self._monitor = monitor
        self._counters = monitor.counters
        self._options = context.registry.options
        self._settled: list[Entry] = []
        self._checking = asyncio.Lock()
        self._telling: asyncio.Task[None] | None = None
        self._timers: dict[Entry, asyncio.TimerHandle] = {}

    def spawn(self, work: Callable[[], Coroutine[Any, Any, object]]) -> asyncio.Task[None]:
        """Do work beside the rest. The session waits for it, and goes on if it fails."""

        async def guarded() -> None:
            try:
                with self.context.session.within_grace(), contextlib.suppress(Stopped):
                    await work()
            except Exception as error:
                if self.once:
                    self.error = error
                else:
                    place = self.context.log.place
                    logger.exception("A poll of %s failed; polling goes on.", place)

        return self._tasks.create_task(guarded())

    def listing_failed(self, error: Error) -> None:
        """Count and report a failed listing, without waiting for a worker to run `on_error`."""
        self.error = error if self.once else None
        self._counters.listing_failed()
        self.context.log.listing_failed(error)
        # Reports would pile up behind a handler that takes hours.
        if self._telling is None or self._telling.done():
            self._telling = self.spawn(functools.partial(self.context.report, error))

    def startable(self, entries: Iterable[Entry]) -> list[Entry]:
        """The idle entries that neither a pause nor `RetryLater` holds."""
        clock, free = time.monotonic(), []
        for entry in entries:
            if entry.stage is not Stage.IDLE or self._backlog.entries.get(entry.path) is not entry:
                continue
            if entry.candidate.wait:
                continue
            if clock < entry.not_before:
                self._backlog.hold(entry, DEFERRED)
            elif self.context.pauses.is_paused(entry.path):
                self._backlog.hold(entry, PAUSED)
            else:
                free.append(entry)
        return free

    def start(self, entries: Iterable[Entry]) -> dict[str, asyncio.Future[Result]]:
        """Give each entry that is `startable` a turn, and return the results to come, by path."""
        self.context.session.check()
        turns, clock = {}, time.monotonic()
        waits: dict[Entry, float] = {}
        for entry in self.startable(entries):
            turns[entry.path] = self._backlog.begin(entry)
            file, state = entry.candidate.file, entry.candidate.state
            waits[entry] = settle_wait(file, clock - state.since, self._options.settle)
        if self.once:
            # A single poll waits once for all, and so keeps them in order of age.
            batches = [list(waits)]
        else:
            batches = [
                [each for each in waits if bool(waits[each]) is late] for late in (False, True)
            ]
        for batch in filter(None, batches):
            seconds = max(waits[each] for each in batch)
            self.spawn(functools.partial(self._settle, batch, seconds))
        return turns

    async def dispatch(self) -> None:
        """Take the oldest ready file in hand whenever there is room, until stopped or cancelled."""
        backlog, session, limiter = self._backlog, self.context.session, self.context.limiter
        try:
            async with session.interruptible():
                permit = Permit()
                while not session.stopping:
                    if (entry := backlog.oldest_ready()) is None:
                        await limiter.changed()
                    elif self.context.pauses.is_paused(entry.path):
                        backlog.hold(entry, PAUSED)
                    elif not permit.may_enter:
                        await permit.until_open()
                    elif reservation := limiter.admit(entry.place, _size(entry)):
                        self._take_in_hand(entry, reservation, permit)
                        permit = Permit()
                    else:
                        await limiter.changed()
        finally:
            while self._timers:
                self._timers.popitem()[1].cancel()
            if session.stopping:
                backlog.hold_ready()

    async def _settle(self, batch: list[Entry], seconds: float) -> None:
        """Wait until the fetch of each file would be a second look that counts, and queue it."""
        turns = [entry.turn for entry in batch]

        def unsettled() -> list[Entry]:
            return [
                entry
                for entry, turn in zip(batch, turns, strict=True)
                if entry.stage is Stage.SETTLING and entry.turn is turn
            ]

        try:
            async with self.context.session.interruptible():
                if not any(entry.candidate.file.may_grow for entry in batch):
                    self._queue(unsettled())
                    return
                await self._preload_while_waiting(batch, seconds)
                self._settled += unsettled()
                # Batches that end during one check share the next.
                async with self._checking:
                    settled, self._settled = self._settled, []
                    loaded = self.context.preloads.unconfirmed()
                    if settled:
                        await self._queue_unless_open(settled, loaded)
        except Error as error:
            self.listing_failed(error)
        finally:
            for entry in unsettled():
                self._backlog.hold(entry, NEXT_POLL)

    async def _preload_while_waiting(self, batch: Sequence[Entry], seconds: float) -> None:
        context, options, ends = self.context, self._options, time.monotonic() + seconds
        # A listener that will take only some of the files, or take them late, would download the
        # rest for nothing.
        takes_all = context.group is None and options.max_files_per_poll is None
        takes_all &= options.events is None  # A listing would have to confirm each download.
        files = []
        if seconds and takes_all and not context.preloads.busy and not self._backlog.oldest_ready():
            files = worth_preloading(entry.candidate.file for entry in batch)
        if files:
            await context.preloads.fill(context.client, files, until=ends, settle=options.settle)
        else:
            await asyncio.sleep(ends - time.monotonic())

    async def _queue_unless_open(self, entries: list[Entry], loaded: dict[str, Content]) -> None:
        context, fold = self.context, self._options.spelling.fold
        turns = [(entry, entry.turn) for entry in entries]
        being_written = await self._listing.open_for_writing()
        if loaded:
            # After the handles, because an SMB writer's changes may show only as it closes.
            files = await self._listing.files(context.registry.actions())
            closed = (file for file in files if fold(file.path) not in being_written)
            context.preloads.confirm(loaded, closed)
        entries = [e for e, turn in turns if e.stage is Stage.SETTLING and e.turn is turn]
        for entry in entries:
            if fold(entry.path) in being_written:
                self._backlog.hold(entry, "it is open for writing")
        self._queue(entry for entry in entries if entry.stage is Stage.SETTLING)

    def _queue(self, entries: Iterable[Entry]) -> None:
        self.context.session.check()
        for entry in entries:
            if self.once:
                # No file gets two turns in a single poll, so none can starve another.
                entry.place = entry.candidate.file.last_modified, entry.path
            self._backlog.make_ready(entry)
        self.context.limiter.wake()

    def _take_in_hand(self, entry: Entry, reservation: Reservation, permit: Permit) -> None:
        context, log = self.context, self.context.log
        entry.stage, failures = Stage.IN_HAND, log.failures
        if entry.failures is None:
            entry.failures = failures
        permit.enter()
        delivery = Delivery(context, entry, reservation, permit)
        result: Result | None = Result("skipped", NEXT_POLL)

        async def deliver() -> None:
            nonlocal result
            group = context.group
            async with group.holding_claims() if group else contextlib.nullcontext():
                result = await self._monitor.deliver(entry.candidate, delivery.run())

        # A callback, because a task that is cancelled before it begins runs no `finally`.
        def ended(_: object) -> None:
            context.limiter.release(reservation)
            permit.leave()
            if log.failures == failures:
                entry.failures = None
            if result is None and not (context.session.stopping or entry.outdated):
                self._backlog.make_ready(entry)
                context.limiter.wake()
            else:
                self._end(entry, result or Result("skipped", NEXT_POLL))

        self.spawn(deliver).add_done_callback(ended)

    def _end(self, entry: Entry, result: Result) -> None:
        self._backlog.end(entry, result, self.context.client.now())
        waits = result.reason is not None
        self._counters.finished(entry.path, result.status or "skipped", waits=waits)
        if self.once:
            self.statuses[entry.path] = result.status
        # Under a limit only a poll hands out turns.
        elif result.retry_in and self._options.max_files_per_poll is None:
            self._resume_later(entry, result.retry_in)

    def _resume_later(self, entry: Entry, seconds: float) -> None:
        def resume() -> None:
            del self._timers[entry]
            entry.not_before = 0
            with contextlib.suppress(Stopped):
                self.start([entry])

        if (earlier := self._timers.get(entry)) is not None:
            earlier.cancel()
        if not self.context.session.stopping:
            self._timers[entry] = asyncio.get_running_loop().call_later(seconds, resume)


def _size(entry: Entry) -> int:
    return memory_needed(entry.candidate.file, entry.candidate.handler.binding)
