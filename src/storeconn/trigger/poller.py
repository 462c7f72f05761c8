"""Runs polls: each lists the folder, feeds the pipeline, and tidies up after its files."""

import asyncio
import contextlib
import functools
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from typing import Any

import attrs

from storeconn.concurrency import tasks
from storeconn.connector import AsyncClient, event_queue
from storeconn.errors import Error
from storeconn.trigger.actions import REMEMBER
from storeconn.trigger.config.folders import UNGROUPED, prefix_of
from storeconn.trigger.config.options import POLLING_INTERVAL
from storeconn.trigger.delivery.context import Context
from storeconn.trigger.delivery.disposal import Disposer
from storeconn.trigger.delivery.limiter import Limiter
from storeconn.trigger.delivery.pipeline import Pipeline
from storeconn.trigger.discovery import fairness
from storeconn.trigger.discovery.backlog import Backlog, Entry, Result, Stage, Status
from storeconn.trigger.discovery.candidates import Offer, Tracker
from storeconn.trigger.discovery.listing import FolderListing
from storeconn.trigger.discovery.poll_queue import PollQueue
from storeconn.trigger.discovery.readiness import Wait
from storeconn.trigger.discovery.recheck import release_stale_lease
from storeconn.trigger.events.backfill import backfill
from storeconn.trigger.events.lookups import Lookups
from storeconn.trigger.events.source import EventSource, QueueHealth
from storeconn.trigger.group import Group
from storeconn.trigger.handlers.registry import Registry
from storeconn.trigger.log import ListenerLog
from storeconn.trigger.monitoring.expectations import Expectations
from storeconn.trigger.monitoring.metrics import Monitor
from storeconn.trigger.monitoring.stats import Counters, PollReport
from storeconn.trigger.records import Records
from storeconn.trigger.running.pauses import Pauses
from storeconn.trigger.running.session import Session

# With events: so that listings begin less than a minute apart while the queue is down.
LISTING_WHILE_DOWN = 55


class Poller:
    """The working half of a listener, and all that it keeps from one session to the next.

    Attributes:
        schedule_changed: Set this to have a wait for the next poll reconsidered.
    """

    def __init__(
        self,
        client: AsyncClient,
        registry: Registry,
        state: AsyncClient | None,
        expected: Expectations,
    ) -> None:
        options = registry.options
        self.registry = registry
        self.counters = Counters()
        self.log = ListenerLog(f"{prefix_of(client.url.rstrip('/'))}{options.folder}")
        self.backlog = Backlog()
        self.monitor = Monitor(self.log.place, self.counters, self.backlog, expected)
        self.pauses = Pauses(options)
        self.schedule_changed = asyncio.Event()
        self._client = client
        self._options = options
        self._group = Group(client, state, options, self.log) if options.group else None
        self._limiter = Limiter(options.concurrency, shared=self._group is not None)
        self._disposer = Disposer(client, options)
        self._listing = FolderListing(client, options, self.log)
        self._tracker = Tracker(options, client.path_error)
        self._queue = PollQueue(
            client, self._group.records if self._group else None, options, self.log
        )
        self._one_listing = asyncio.Lock()
        self._one_single_poll = asyncio.Lock()
        self._clearing_markers = asyncio.Lock()
        self._one_review = asyncio.Lock()
        self._queue_health = QueueHealth()
        self._lookups = Lookups(
            options, self._listing, self._tracker, self.backlog, self.monitor, self._announce
        )
        self._event_source()  # A wrong queue is refused now.

    async def keep_polling(self, session: Session) -> None:
        """Poll until the session stops, through any failure. No poll waits for another's files."""
        events = self._event_source()
        with session.within_grace():
            async with self._pipeline(session, events, once=False) as pipeline:
                pipeline.spawn(pipeline.dispatch)
                pipeline.spawn(functools.partial(self._keep_listing, pipeline))
                if events is not None:
                    between = functools.partial(self._between_listings, pipeline)
                    _keep_running(pipeline, lambda: events.keep_receiving(pipeline))
                    _keep_running(pipeline, lambda: events.keep_reviewing(pipeline, between))
                    _keep_running(pipeline, lambda: self._keep_expecting(pipeline))

    async def poll(self, session: Session) -> PollReport:
        """Run one cycle to its end."""
        found, events = Offer(), self._event_source()

        async def cycle() -> None:
            nonlocal found
            taken = await events.take_queued(pipeline) if events else []
            failures, began = self.log.failures, self._client.now()
            if (listed := await self._list(pipeline)) is not None:
                found, entries = listed
                await self._see_through(pipeline, entries, failures)
                if events is not None:
                    await events.finish_queued(taken, began, pipeline)

        statuses: dict[str, Status | None] = {}
        with session.within_grace():
            async with (
                self._one_single_poll,
                self._pipeline(session, events, once=True) as pipeline,
            ):
                statuses = pipeline.statuses
                dispatching = pipeline.spawn(pipeline.dispatch)
                await pipeline.spawn(cycle)
                dispatching.cancel()
            if pipeline.error is not None:
                raise pipeline.error
        return _report(found, statuses)

    def _event_source(self) -> EventSource | None:
        if (queue := self._options.events) is None:
            return None
        return EventSource(event_queue(self._client, queue), self._lookups, self._queue_health)

    @contextlib.asynccontextmanager
    async def _pipeline(
        self, session: Session, events: EventSource | None, *, once: bool
    ) -> AsyncIterator[Pipeline]:
        context = Context(
            *(self._client, self.registry, session, self._limiter),
            *(self._disposer, self.log, self._group, self.pauses),
        )
        async with (
            events.open() if events else contextlib.nullcontext(),
            asyncio.TaskGroup() as group,
        ):
            yield Pipeline(context, group, self.backlog, self._listing, self.monitor, once=once)

    async def _keep_listing(self, pipeline: Pipeline) -> None:
        async def begin_cycle() -> None:
            failures = self.log.failures
            if (listed := await self._list(pipeline)) is not None:
                pipeline.spawn(functools.partial(self._see_through, pipeline, listed[1], failures))

        while True:
            started = time.monotonic()
            await pipeline.spawn(begin_cycle)
            async with pipeline.context.session.interruptible():
                while (left := self._next_poll(started) - time.monotonic()) > 0:
                    self.schedule_changed.clear()
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(self.schedule_changed.wait(), left)

    def _next_poll(self, last: float) -> float:
        interval = self._options.polling_interval
        if self._options.events is None:
            return min(last + interval, self.pauses.first_end(last))
        if self._queue_health.failed_at > last or self._is_in_trouble():
            interval = min(interval, LISTING_WHILE_DOWN)
        return last + interval

    def _is_in_trouble(self) -> bool:
        """Only a listing shows that an outage is over."""
        return bool(
            self._queue_health.is_down or self.counters.failed_listings or self.log.in_outage
        )

    def _between_listings(self, pipeline: Pipeline) -> None:
        """With events, do what cannot wait hours for the next listing."""
        if pipeline.context.registry is not self.registry:
            pipeline.context = attrs.evolve(pipeline.context, registry=self.registry)
        if self._is_in_trouble():
            self.schedule_changed.set()

    async def _list(self, pipeline: Pipeline) -> tuple[Offer, list[Entry]] | None:
        """Bring the backlog up to date. Gives the entries that may go on; `None` on failure."""
        self.monitor.publish()
        pipeline.context = context = attrs.evolve(pipeline.context, registry=self.registry)
        try:
            async with context.session.interruptible(), self._one_listing:
                found, entries = await self._discover(pipeline)
        except Error as error:
            pipeline.listing_failed(error)
            return None
        self._announce(pipeline, found)
        return found, entries

    def _announce(self, pipeline: Pipeline, found: Offer) -> None:
        context = pipeline.context
        for problem in found.problems:
            self.log.problem(problem)
        if found.problems:
            pipeline.spawn(lambda: tasks.each(found.problems, context.report, limit=1))
        if found.leftover_markers and not self._clearing_markers.locked():
            pipeline.spawn(functools.partial(self._clear_markers, context, found))

    async def _discover(self, pipeline: Pipeline) -> tuple[Offer, list[Entry]]:
        registry, remembered = pipeline.context.registry, {}
        actions = registry.actions()
        with self.backlog.listing():
            if self._options.events is not None:
                files, problems = await backfill(self._lookups, pipeline)
                clock, now = time.monotonic(), self._client.now()
            else:
                files = await self._listing.files(actions)
                clock, now = time.monotonic(), self._client.now()
                if self._group is not None:
                    remembered = await self._group.receipts.among(
                        files, self._tracker.known, expected=REMEMBER in actions
                    )
                problems = await self._listing.problems(empty=not files)
            self._queue.listed(files)
            found = self._tracker.offer(
                files, registry.handlers, remembered, complete=True, now=now, clock=clock
            )
            entries = self.backlog.update(found, self._tracker.known, complete=True, now=now)
        found.problems.extend(problems)
        waiting = self.backlog.entries
        self.counters.listed((c.file for c in found.candidates if c.file.path in waiting), now)
        self.monitor.expectations.note(self._tracker.known.values())
        found.problems.extend(await self._silences())
        stale = [
            each.marker.file
            for each in found.candidates
            if each.marker and each.wait is Wait.STALE_MARKER
        ]
        await tasks.each(stale, lambda marker: release_stale_lease(self._client, marker))
        return found, entries

    async def _silences(self) -> list[Error]:
        async with self._one_review:
            records = self._group.records if self._group else Records(self._client, UNGROUPED)
            return await self.monitor.expectations.review(records, self.log)

    async def _keep_expecting(self, pipeline: Pipeline) -> None:
        """With events, a silence would otherwise show only at the next listing."""
        reviewed = time.monotonic()
        while True:
            await pipeline.context.session.sleep(0.25)
            wait = min([POLLING_INTERVAL, *(e.every / 4 for e in self.monitor.expectations.all)])
            if time.monotonic() - reviewed >= wait and not self._is_in_trouble():
                async with pipeline.context.session.interruptible():
                    self._announce(pipeline, Offer(problems=await self._silences()))
                reviewed = time.monotonic()

    async def _clear_markers(self, context: Context, found: Offer) -> None:
        leftovers = [(each, each.leftover) for each in found.leftover_markers if each.leftover]
        async with self._clearing_markers:
            await tasks.each(leftovers, lambda pair: context.clear_marker(*pair))

    async def _see_through(self, pipeline: Pipeline, entries: list[Entry], failures: int) -> None:
        """Give a listing's files their turns. `failures` is the log's count when it began."""
        session, group = pipeline.context.session, self._group
        # A single poll also ends the work of any `with` block that runs beside it.
        under_way = [each.turn for each in entries if pipeline.once and each.turn]
        async with group.holding_claims() if group else contextlib.nullcontext():
            if self._options.max_files_per_poll is None:
                turns = list(pipeline.start(entries).values())
                entries.clear()
                await _ended(turns)
            else:
                await self._take_turns(pipeline, entries, self._options.max_files_per_poll)
            await _ended(under_way)
            if group is not None and not session.stopping and pipeline.error is None:
                await group.sweep(session)
        if self.log.in_outage and not session.stopping and not self._may_still_be_failing():
            self.log.worked_since(failures)

    async def _take_turns(self, pipeline: Pipeline, entries: list[Entry], limit: int) -> None:
        # What an earlier poll let through, and has yet to start, is part of this one's share.
        room = limit - sum(each.stage in (Stage.SETTLING, Stage.READY) for each in entries)
        waiting, context = pipeline.startable(entries), pipeline.context
        if len(waiting) <= room:
            await _ended(list(pipeline.start(waiting).values()))
            return
        for entry in waiting:
            self.backlog.hold(entry, "it is past max_files_per_poll")
        if room <= 0:
            return
        queue = await self._queue.places((e.candidate.file for e in waiting), context.registry)
        waiting.sort(key=lambda each: queue[each.path])
        results: dict[str, Result] = {}
        # A file that turns out not to be deliverable gives its place to the next.
        while room and waiting and not context.session.stopping:
            turns = pipeline.start(waiting[:room])
            del waiting[:room]
            await _ended(list(turns.values()))
            counted = {path: turn.result() for path, turn in turns.items() if turn.result().counts}
            results |= counted
            room -= len(counted)
        stays = {path: each.stays or each.reason is not None for path, each in results.items()}
        await self._queue.taken(stays, context.registry)

    def _may_still_be_failing(self) -> bool:
        """Whether work that met the outage has yet to end, so that a quiet poll proves nothing."""
        return (self._group is not None and self._group.is_unsure) or any(
            each.failures not in (None, self.log.failures)
            for each in self.backlog.entries.values()
            if not (each.handler_since or each.backoff)
        )


def _keep_running(pipeline: Pipeline, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """Spawn work that lasts until the session stops, and start it again after any failure."""

    async def again_and_again() -> None:
        while True:
            await pipeline.spawn(work)
            await pipeline.context.session.sleep(1)

    pipeline.spawn(again_and_again)


async def _ended(turns: Sequence[asyncio.Future[Result]]) -> None:
    # The newest ends last, as a rule, so few of the others need a wait.
    for turn in reversed(turns):
        if not turn.done():
            await asyncio.wait([turn])  # Awaiting it directly would cancel it with this task.


def _report(found: Offer, statuses: dict[str, Status | None]) -> PollReport:
    report = PollReport()
    files = [candidate.file for candidate in found.candidates] + found.unrouted
    for file in sorted(files, key=fairness.by_age):
        if status := statuses.get(file.path, "skipped"):
            getattr(report, status).append(file.path)
    return report
