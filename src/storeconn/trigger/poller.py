"""Runs polls: list, sort, wait for files to settle, and deliver them in turn."""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncIterator, Iterable

from storeconn.concurrency import tasks
from storeconn.connector import AsyncClient
from storeconn.errors import AuthorizationError, Error, NotFoundError, UnsupportedError
from storeconn.info import FileInfo
from storeconn.trigger import fairness
from storeconn.trigger.actions import REMEMBER
from storeconn.trigger.delivery import Delivery, Desk, Result, log_held
from storeconn.trigger.disposal import Disposer
from storeconn.trigger.fetch import let_producer_in, memory_needed
from storeconn.trigger.folders import prefix_of
from storeconn.trigger.group import Group
from storeconn.trigger.handlers import Registry
from storeconn.trigger.journal import Journal, log
from storeconn.trigger.options import Options
from storeconn.trigger.preload import worth_preloading
from storeconn.trigger.readiness import STALE_MARKER, settle_wait
from storeconn.trigger.scan import scan
from storeconn.trigger.session import Session, Stopped
from storeconn.trigger.stats import PollReport, Tally
from storeconn.trigger.survey import Candidate, Survey, Trace, survey
from storeconn.trigger.window import Ticket, Window

_SKIPPED = Result("skipped")

Started = tuple[FileInfo, asyncio.Task[Result]]


class Poller:
    """The working half of a listener, and all that it keeps from one poll to the next."""

    def __init__(self, client: AsyncClient, options: Options, state: AsyncClient | None) -> None:
        self.registry = Registry(options)
        self.tally = Tally()
        self.journal = Journal(f"{prefix_of(client.url.rstrip('/'))}{options.folder}")
        self._client = client
        self._options = options
        self._group = Group(client, state, options, self.journal) if options.group else None
        self._disposer = Disposer(client, options)
        self._traces: dict[str, Trace] = {}
        self._queue: dict[str, float] = {}
        # Under cron every poll is a listener's first, and the queue is lost when it ends.
        self._may_be_cron = self._group is None
        self._one_at_a_time = asyncio.Lock()

    async def keep_polling(self, session: Session) -> None:
        """Poll until the session stops, through any failure."""
        interval, self._may_be_cron = self._options.polling_interval, False
        with contextlib.suppress(Stopped):
            while True:
                started = time.monotonic()
                try:
                    await self.poll(session, patience=interval)
                except Error:
                    pass  # The log and on_error have heard.
                except Exception:
                    log.exception("A poll of %s failed; polling goes on.", self.journal.place)
                await session.sleep(interval - (time.monotonic() - started))

    async def poll(self, session: Session, patience: float = math.inf) -> PollReport:
        """Run one cycle, waiting up to `patience` seconds for files to settle."""
        window = Window(self._options.concurrency, shared=self._group is not None)
        desk = Desk(
            self._client, self.registry, session, window, self._disposer, self.journal, self._group
        )
        async with self._one_at_a_time:
            found = Survey([], [], {})
            try:
                async with session.interruptible():
                    found = await self._look(desk.registry)
                    ready = await self._settled(desk, found.candidates, patience)
            except Stopped:
                return _report(found, {})
            except Error as error:
                self.tally.listing_failed()
                self.journal.listing_failed(error)
                await desk.report(error)
                raise
            results: dict[str, Result] = {}
            orphans = [(trace, trace.orphan) for trace in found.traces.values() if trace.orphan]
            await tasks.each(orphans, lambda pair: desk.clear_marker(pair[0], pair[1].move))
            async with self._group.taking_part() if self._group else contextlib.nullcontext():
                await self._deliver_fairly(desk, ready, results)
                if self._group is not None and not session.stopping:
                    await self._group.sweep(session)
            self.journal.poll_ended()
            return _report(found, results)

    async def _look(self, registry: Registry) -> Survey:
        actions = registry.actions()
        files = await scan(self._client, self._options, actions)
        clock, now = time.monotonic(), self._client.now()
        remembered = {}
        if self._group is not None:
            remembered = await self._group.receipts.among(
                files, self._traces, expected=REMEMBER in actions
            )
        found = survey(files, registry, self._traces, remembered, now=now, clock=clock)
        self._traces = found.traces
        self.tally.listed((candidate.file for candidate in found.candidates), now)
        stale = [
            each.marker.file
            for each in found.candidates
            if each.marker and each.held == STALE_MARKER
        ]
        await tasks.each(stale, lambda marker: let_producer_in(self._client, marker))
        for trace in found.unrouted:
            if not trace.told:
                trace.told = True
                log.warning("%r stays where it is: no handler takes it.", trace.file.path)
        return found

    async def _settled(
        self, desk: Desk, candidates: list[Candidate], patience: float
    ) -> list[Candidate]:
        """Wait, once for all, until the fetch of each file would be a second look that counts."""
        clock, longest = time.monotonic(), 0.0
        ready = []
        for candidate in candidates:
            wait = settle_wait(candidate.file, clock - candidate.trace.since, self._options.settle)
            if candidate.held or wait > patience:
                log_held(candidate.file, candidate.held or "it has yet to settle")
            else:
                ready.append(candidate)
                longest = max(longest, wait)
        if not any(candidate.file.may_grow for candidate in ready):
            return ready
        preloaded = await self._wait(desk, ready, longest)
        fold = self._options.spelling.fold
        being_written = set(map(fold, await self._open_for_writing()))
        if preloaded:
            # After the handles, because an SMB writer's changes may show only as it closes.
            desk.preloads.confirm(await scan(self._client, self._options, desk.registry.actions()))
        for candidate in ready:
            if fold(candidate.file.path) in being_written:
                log_held(candidate.file, "it is open for writing")
        return [each for each in ready if fold(each.file.path) not in being_written]

    async def _wait(self, desk: Desk, ready: list[Candidate], seconds: float) -> bool:
        """Wait, and say whether files were downloaded meanwhile."""
        options, ends = self._options, time.monotonic() + seconds
        # A listener that will take only some of the files would download the rest for nothing.
        takes_all = self._group is None and options.max_files_per_poll is None
        files = worth_preloading(each.file for each in ready) if seconds and takes_all else []
        if files:
            await desk.preloads.fill(self._client, files, seconds=seconds, settle=options.settle)
        await asyncio.sleep(ends - time.monotonic())
        return bool(files)

    async def _open_for_writing(self) -> set[str]:
        try:
            return await self._client.open_for_writing(self._options.folder)
        except NotFoundError:
            return set()
        except (AuthorizationError, UnsupportedError):
            self.journal.warn_once(
                f"Open handles cannot be listed in {self.journal.place}, so a file that an SMB "
                "writer holds open but has stopped writing may be delivered. Use a done_marker."
            )
            return set()

    async def _deliver_fairly(
        self, desk: Desk, ready: list[Candidate], results: dict[str, Result]
    ) -> None:
        room = self._options.max_files_per_poll
        may_be_cron, self._may_be_cron = self._may_be_cron, False
        if room is None or len(ready) <= room:
            self._queue = {}
            async with asyncio.TaskGroup() as deliveries:
                async for _ in self._start(deliveries, desk, ready, results):
                    pass  # A backlog's finished tasks are not kept.
            return
        shared = await self._group.read_queue() if self._group else {}
        known = self._queue | {
            path: max(place, self._queue.get(path, place)) for path, place in shared.items()
        }
        queue = fairness.places((each.file for each in ready), known, self._client.now())
        waiting = sorted(ready, key=lambda each: queue[each.file.path])
        await self._deliver_some(desk, waiting, results, room, room // 2 if may_be_cron else 0)
        back = fairness.back_of_queue(queue)
        tried = {path: back for path, result in results.items() if result.counts}
        self._queue = queue | tried
        if self._group is not None:
            still_there = {path: place for path, place in shared.items() if path in queue}
            await self._group.write_queue(still_there | tried)
        elif may_be_cron and room == 1 and any(not results[path].goes for path in tried):
            self.journal.warn_once(
                "The one file that max_files_per_poll=1 let through stays in "
                f"{self.journal.place}. This process takes another next, but a new one would start "
                "with the same. If each poll is a new process, as under cron, raise the limit or "
                "pass group=."
            )

    async def _deliver_some(
        self, desk: Desk, waiting: list[Candidate], results: dict[str, Result], room: int, kept: int
    ) -> None:
        """Fill `room` places from the front. If no file goes, the last `kept` are drawn by lot."""

        async def start(deliveries: asyncio.TaskGroup, count: int) -> list[Started]:
            wave = sorted(waiting[:count], key=lambda each: fairness.by_age(each.file))
            del waiting[:count]
            return [each async for each in self._start(deliveries, desk, wave, results)]

        # A file that turns out not to be deliverable gives its place to the next.
        while room and waiting and not desk.session.stopping:
            async with asyncio.TaskGroup() as deliveries:
                started = await start(deliveries, room - kept)
                if kept and await self._any_goes(desk, started):
                    started += await start(deliveries, kept)
                    kept = 0
            room -= sum(task.result().counts for _, task in started)
            if kept and room == kept:
                waiting, kept = fairness.by_lot(waiting), 0

    async def _any_goes(self, desk: Desk, started: list[Started]) -> bool:
        """Whether one of these files leaves the backlog. Answers as soon as one does."""
        for finished in asyncio.as_completed([task for _, task in started]):
            if (await finished).goes:
                return True
        # A handler without an action may have consumed its file through the client.
        handled = next((file for file, task in started if task.result().column == "handled"), None)
        with contextlib.suppress(Error, Stopped):
            async with desk.session.interruptible():
                return handled is not None and not await self._client.exists(handled.path)
        return False

    async def _start(
        self,
        deliveries: asyncio.TaskGroup,
        desk: Desk,
        candidates: Iterable[Candidate],
        results: dict[str, Result],
    ) -> AsyncIterator[Started]:
        """Start each delivery in turn, as the window makes room for it."""

        async def deliver(candidate: Candidate, ticket: Ticket) -> Result:
            result = results[candidate.file.path] = await Delivery(desk, candidate, ticket).run()
            self.tally.finished(candidate.file.path, result.column or "skipped", waits=result.waits)
            return result

        for candidate in candidates:
            size = memory_needed(candidate.file, candidate.handler.binding)
            ticket = await desk.window.admit(size)
            if desk.session.stopping:
                desk.window.leave(ticket)
                break
            yield candidate.file, deliveries.create_task(deliver(candidate, ticket))


def _report(found: Survey, results: dict[str, Result]) -> PollReport:
    report = PollReport()
    files: list[FileInfo] = [candidate.file for candidate in found.candidates]
    files += [trace.file for trace in found.unrouted]
    for file in sorted(files, key=fairness.by_age):
        if column := results.get(file.path, _SKIPPED).column:
            getattr(report, column).append(file.path)
    return report
