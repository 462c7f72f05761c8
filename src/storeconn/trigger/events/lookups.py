"""Offers files to the pipeline a few at a time, and looks again at those that wait.

Without events, each listing offers every file anew and forgets the rest. With them a listing is
hours away, so both jobs are done here, path by path.
"""

import asyncio
import contextlib
import functools
import math
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from datetime import timedelta

import attrs

from storeconn.concurrency import tasks
from storeconn.errors import Error
from storeconn.info import FileInfo
from storeconn.trigger.actions import Action
from storeconn.trigger.config.options import POLLING_INTERVAL, Options
from storeconn.trigger.delivery.pipeline import Pipeline
from storeconn.trigger.discovery.backlog import DEFERRED, PAUSED, Backlog, Entry, Result, Stage
from storeconn.trigger.discovery.candidates import FileState, Offer, Tracker
from storeconn.trigger.discovery.filters import is_wanted
from storeconn.trigger.discovery.listing import FolderListing
from storeconn.trigger.discovery.readiness import Wait, unchanged, version_of
from storeconn.trigger.events.hints import Hint, if_mangled
from storeconn.trigger.monitoring.metrics import Monitor

# Files that events tell of go before all that a listing has found, and keep their own order.
_HEAD_START = timedelta(days=36_500)
_AT_ONCE = 16

Turns = dict[Entry, asyncio.Future[Result]]


def wait_between_looks(waited: float, *, was_tried: bool, interval: float) -> float:
    """Seconds until a waiting file is looked at again. One that was tried waits a usual poll."""
    usual = min(interval, POLLING_INTERVAL)
    if was_tried:
        return usual
    return min(interval, max(min(usual, max(1, waited / 2)), waited / 60))


@attrs.define
class Lookups:
    """One listener's looks at single paths.

    Attributes:
        announce: Tells of an offer's problems, and clears its leftover markers.
    """

    options: Options
    listing: FolderListing
    tracker: Tracker
    backlog: Backlog
    monitor: Monitor
    announce: Callable[[Pipeline, Offer], None]
    _seen_meanwhile: dict[str, str | None] | None = None
    _next_look: dict[FileState, float] = attrs.Factory(dict)
    _failed_at: float = -math.inf

    def needs_more(self, path: str) -> bool:
        """Whether the file that was last seen at `path` has yet to be finished with."""
        if (entry := self.backlog.entries.get(path)) is not None:
            return entry.reason is not None
        state = self.tracker.known.get(path)
        # A new version has no entry while the old one is in hand, nor just after.
        return not (
            state is None
            or state.is_finished
            or path in self.backlog.unrouted
            or self.options.is_marker(path)
        )

    async def follow(
        self, hint: Hint, pipeline: Pipeline, *, retry: bool = False
    ) -> tuple[list[str], Turns]:
        """Look, and start what is ready. Returns the paths found, and the turns begun.

        Only with `retry` does a file that has been tried get another turn.
        """
        files = await self._look(hint, pipeline)
        if not (files or hint.is_prefix or retry) and (other := if_mangled(hint.path)):
            files = await self._look(other, pipeline)
        if not files:
            return [], {}
        self._note(files)
        entries = [
            entry
            for entry in self.offer(files, pipeline)
            if entry.reason is not None and (retry or not _was_tried(entry))
        ]
        for entry in entries:
            if entry.turn is None:
                entry.place = entry.candidate.file.last_modified - _HEAD_START, entry.path
        turns = pipeline.start(entries)
        return [f.path for f in files], {e: turns[e.path] for e in entries if e.path in turns}

    def offer(self, files: Sequence[FileInfo], pipeline: Pipeline) -> list[Entry]:
        """Add files to the backlog, and forget none."""
        context, tracker = pipeline.context, self.tracker
        now, clock = context.client.now(), time.monotonic()
        handlers = context.registry.handlers
        found = tracker.offer(files, handlers, {}, complete=False, now=now, clock=clock)
        entries = self.backlog.update(found, tracker.known, complete=False, now=now)
        self.monitor.expectations.note([s for f in files if (s := tracker.known.get(f.path))])
        self.monitor.counters.offered(
            (c.file for c in found.candidates if self.needs_more(c.file.path)), now
        )
        self.announce(pipeline, found)
        return entries

    @contextlib.contextmanager
    def beside_listing(self) -> Iterator[dict[str, str | None]]:
        """Gives the versions, by path, that are seen during the block; `None` for a file gone."""
        self._seen_meanwhile = {}
        try:
            yield self._seen_meanwhile
        finally:
            self._seen_meanwhile = None

    def forget(self, path: str) -> None:
        """Drop all that is known of a path."""
        self.tracker.known.pop(path, None)
        self.backlog.forget(path)
        self.monitor.counters.finished(path, "skipped", waits=False)

    def review(self, pipeline: Pipeline) -> None:
        """Forget the files that are finished with, and spawn the looks that are due."""
        clock, entries, pauses = time.monotonic(), self.backlog.entries, pipeline.context.pauses
        in_use = set()
        if self.options.markers is not None:
            in_use = {e.candidate.marker.file.path for e in entries.values() if e.candidate.marker}
        before, self._next_look = self._next_look, {}
        due, resumed = [], []
        for path, state in list(self.tracker.known.items()):
            entry = entries.get(path)
            if entry is not None and (entry.stage is not Stage.IDLE or entry.reason is None):
                continue
            if entry is None and not state.leftover and not self.needs_more(path):
                if path not in in_use and path not in self.backlog.unrouted:
                    self.forget(path)
            elif pauses.is_paused(path) or (entry is not None and clock < entry.not_before):
                continue
            elif entry is not None and entry.reason == PAUSED:
                resumed.append(entry)
            else:
                look_at = before.get(state) or clock + self._wait(state, entry, pipeline)
                self._next_look[state] = look_at if clock < look_at else math.inf
                due += [state] * (clock >= look_at)
        if resumed:
            pipeline.start(resumed)
        if due:
            pipeline.spawn(lambda: self.again(due, pipeline))

    async def again(self, states: Sequence[FileState], pipeline: Pipeline) -> None:
        """Look at files that wait."""
        try:
            await self.at_each([state.file.path for state in states], pipeline, retry=True)
        finally:
            for state in states:
                self._next_look.pop(state, None)

    async def at_each(self, paths: Iterable[str], pipeline: Pipeline, *, retry: bool) -> None:
        """Look at paths of which no message tells."""

        async def look(path: str) -> None:
            try:
                await self.follow(Hint(path), pipeline, retry=retry)
            except Error as error:
                self.failed(error, pipeline)

        await tasks.each(paths, look, _AT_ONCE)

    def failed(self, error: Error, pipeline: Pipeline) -> None:
        """Report a look that failed as a failed poll, but no more often than polls would fail."""
        clock = time.monotonic()
        if clock - self._failed_at >= min(self.options.polling_interval, POLLING_INTERVAL):
            self._failed_at = clock
            pipeline.listing_failed(error)

    def _wait(self, state: FileState, entry: Entry | None, pipeline: Pipeline) -> float:
        if entry is None and not state.leftover:
            return 0
        waited, options = time.monotonic() - state.since, self.options
        tried = entry is not None and (_was_tried(entry) or entry.reason == DEFERRED)
        wait = wait_between_looks(waited, was_tried=tried, interval=options.polling_interval)
        if entry is not None and entry.candidate.wait is Wait.TOO_YOUNG:
            age = (pipeline.context.client.now() - state.file.last_modified).total_seconds()
            return options.min_file_age - max(age, waited)
        return wait

    async def _look(self, hint: Hint, pipeline: Pipeline) -> list[FileInfo]:
        registry, path = pipeline.context.registry, hint.path
        if not (
            hint.is_prefix
            or self.options.is_marker(path)
            or is_wanted(path, self.options, registry.handlers)
        ):
            return []
        look: Callable[[str, Iterable[Action]], Awaitable[list[FileInfo]]] = self.listing.around
        if hint.is_prefix:
            look = functools.partial(self.listing.below, wanted=hint.covers)
        while True:
            began = time.monotonic()
            async with pipeline.context.session.interruptible():
                files = await look(path, registry.actions())
            if not self._is_overtaken(path, files, began):
                break
        if not files and not hint.is_prefix and self.listing.watches(path, registry.actions()):
            self.forget(path)
            if self._seen_meanwhile is not None:
                self._seen_meanwhile[path] = None
        return files

    def _is_overtaken(self, path: str, files: Sequence[FileInfo], began: float) -> bool:
        """Whether another look has since seen something else, and so either may be the later."""
        found, rule = {file.path: file for file in files}, self.options.markers
        paths = {path, *found}
        if rule is not None:
            paths.update(*(rule.markers_of(each, self.options.folder) for each in found))
        states = (self.tracker.known.get(each) for each in paths)
        return any(
            state.file.path not in found or not unchanged(state.file, found[state.file.path])
            for state in states
            if state is not None and state.since > began
        )

    def _note(self, files: Iterable[FileInfo]) -> None:
        if self._seen_meanwhile is not None:
            self._seen_meanwhile.update((file.path, version_of(file)) for file in files)


def _was_tried(entry: Entry) -> bool:
    if entry.turn is None or not entry.turn.done():
        return False
    return entry.turn.result().counts or entry.turn.result().status == "failed"
