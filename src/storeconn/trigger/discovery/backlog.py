"""Every file that a listener has yet to finish with: where it stands, and which goes next."""

import asyncio
import contextlib
import enum
import heapq
import itertools
import time
from collections.abc import Iterator
from datetime import datetime
from typing import Literal

import attrs

from storeconn.trigger.discovery.candidates import Candidate, FileState, Offer
from storeconn.trigger.log import logger

Place = tuple[datetime, str]
Status = Literal["handled", "failed", "skipped"]

SETTLING = "it has yet to settle"
NO_WORKER = "no worker is free"
PAUSED = "its folder is paused"
DEFERRED = "its handler put it off with RetryLater"
NEXT_POLL = "it is left for the next poll"
UNROUTED = "no handler takes it"


class Stage(enum.Enum):
    """How far a file is on its way to a handler. An idle one waits to be offered again."""

    IDLE = enum.auto()
    SETTLING = enum.auto()
    READY = enum.auto()
    IN_HAND = enum.auto()


@attrs.frozen
class Result:
    """How one turn of a file ended.

    Attributes:
        status: Its list in the report; `None` for a file found to be remembered.
        reason: Why it still waits; `None` if it needs nothing more.
        counts: Whether it used up a place under `max_files_per_poll`.
        stays: Whether it had its turn, and no action follows.
        retry_in: The seconds for which `RetryLater` put it off.
        failure: The type of the error that it failed with.
    """

    status: Status | None
    reason: str | None = None
    counts: bool = False
    stays: bool = False
    retry_in: float = 0
    failure: str | None = None


@attrs.define(eq=False)
class Entry:
    """One version of a file in the backlog.

    Attributes:
        place: Its order among ready files. After a turn it goes behind all that had arrived by
            then, or files that stay would keep new ones from ever starting.
        reason: Why it waits; `None` if it needs nothing more.
        turn: Gets the result of the turn that it is having, or last had.
        not_before: When `RetryLater` lets it have another, on the monotonic clock.
        handler_since: When the handler that is running began, on the monotonic clock.
        backoff: Set while it waits between attempts, to cut that wait short.
        outdated: Whether a listing has lacked this version since it was taken in hand.
        failures: The log's count when it was taken in hand, until a turn passes without another.
    """

    candidate: Candidate
    place: Place
    stage: Stage = Stage.IDLE
    reason: str | None = NEXT_POLL
    turn: asyncio.Future[Result] | None = None
    not_before: float = 0
    handler_since: float | None = None
    backoff: asyncio.Event | None = None
    outdated: bool = False
    failures: int | None = None
    path: str = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        self.path = self.candidate.file.path


class Backlog:
    """Keeps one entry for each path, so that no path is in hand twice. Makes no request.

    Attributes:
        entries: By path.
        unrouted: By path, the files that no handler takes.
    """

    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self.unrouted: dict[str, FileState] = {}
        self._ready: list[tuple[Place, int, Entry]] = []
        self._numbers = itertools.count()
        self._ended: dict[str, Entry] | None = None

    @contextlib.contextmanager
    def listing(self) -> Iterator[None]:
        """Hold from a listing's start to its `update`: it may show files that end meanwhile."""
        self._ended = {}
        try:
            yield
        finally:
            self._ended = None

    def update(
        self, found: Offer, known: dict[str, FileState], *, complete: bool, now: datetime
    ) -> list[Entry]:
        """Take in an offer. Returns the entries that nothing in it holds back, oldest first.

        Args:
            known: The tracker's states, by path.
            complete: Whether the offer holds every file, so that any others are forgotten.
        """
        before, offered = self.entries, []
        entries = {} if complete else before
        for candidate in found.candidates:
            file = candidate.file
            entry = before.get(file.path)
            ended = self._ended.get(file.path) if complete and self._ended else None
            # On a disk a move is a link and an unlink, and between them the file has a new ETag.
            if ended is not None and (entry is None or ended.candidate.state is candidate.state):
                if entry is not None:
                    entries[file.path] = entry
                continue
            if entry is not None and entry.candidate.state is not candidate.state:
                entry = self._outlive(entry)
            if entry is None:
                entry = Entry(candidate, (min(file.last_modified, now), file.path))
            entries[file.path] = entry
            if entry.stage is not Stage.IN_HAND:
                entry.candidate = candidate
                if candidate.wait:
                    self.hold(entry, candidate.wait)
                    continue
            offered.append(entry)
        unrouted = {file.path: known[file.path] for file in found.unrouted}
        if complete:
            for path in before.keys() - entries.keys():
                if (kept := self._outlive(before[path])) is not None:
                    entries[path] = kept
            self._ready = [each for each in self._ready if each[2].stage is Stage.READY]
            heapq.heapify(self._ready)
        self.entries = entries
        if complete or unrouted:
            self.unrouted = unrouted if complete else self.unrouted | unrouted
        return offered

    def forget(self, path: str) -> None:
        """Drop a file that is gone, or that needs nothing more."""
        if (entry := self.entries.get(path)) is not None and self._outlive(entry) is None:
            del self.entries[path]
        if self._ended:
            self._ended.pop(path, None)
        if path in self.unrouted:
            self.unrouted = {each: self.unrouted[each] for each in self.unrouted if each != path}

    def begin(self, entry: Entry) -> asyncio.Future[Result]:
        """Start an idle file's turn."""
        entry.stage, entry.reason = Stage.SETTLING, SETTLING
        entry.turn = asyncio.get_running_loop().create_future()
        return entry.turn

    def make_ready(self, entry: Entry) -> None:
        """Queue a file for a worker."""
        entry.stage, entry.reason = Stage.READY, NO_WORKER
        heapq.heappush(self._ready, (entry.place, next(self._numbers), entry))

    def oldest_ready(self) -> Entry | None:
        """The file that goes next. It leaves the queue by a change of its stage."""
        while self._ready and self._ready[0][2].stage is not Stage.READY:
            heapq.heappop(self._ready)
        return self._ready[0][2] if self._ready else None

    def hold(self, entry: Entry, reason: str) -> None:
        """Leave a file that is not in hand until it is offered again."""
        logger.debug("%r is skipped: %s.", entry.path, reason)
        entry.stage, entry.reason, entry.failures = Stage.IDLE, reason, None
        if entry.turn is not None and not entry.turn.done():
            entry.turn.set_result(Result("skipped", reason))

    def hold_ready(self) -> None:
        """Empty the queue."""
        while (entry := self.oldest_ready()) is not None:
            self.hold(entry, NEXT_POLL)

    def end(self, entry: Entry, result: Result, now: datetime) -> None:
        """End the turn of a file in hand."""
        entry.stage, entry.reason, entry.place = Stage.IDLE, result.reason, (now, entry.path)
        entry.not_before = time.monotonic() + result.retry_in
        entry.candidate.state.is_finished = result.reason is None
        if entry.outdated or (result.reason is None and not result.stays):
            del self.entries[entry.path]
        if self._ended is not None:
            self._ended[entry.path] = entry
        assert entry.turn is not None
        entry.turn.set_result(result)

    def _outlive(self, entry: Entry) -> Entry | None:
        """Drop the entry of a version that is gone, unless it is in hand: then it is returned."""
        if entry.stage is Stage.IN_HAND:
            entry.outdated = True
            if entry.backoff is not None:
                entry.backoff.set()
            return entry
        if entry.stage is not Stage.IDLE:
            self.hold(entry, "it has changed or gone")
        return None
