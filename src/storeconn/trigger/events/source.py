"""Takes messages from the queue, has their paths looked at, and deletes them when all is done."""

import asyncio
import collections
import contextlib
import functools
import math
import time
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

import attrs

from storeconn.concurrency import tasks
from storeconn.connector import EventQueue
from storeconn.errors import ContentBindingError, Error, ServiceError
from storeconn.trigger.config.options import POLLING_INTERVAL
from storeconn.trigger.delivery.pipeline import Pipeline
from storeconn.trigger.discovery.backlog import PAUSED, Entry, Stage
from storeconn.trigger.events.held_messages import LONGEST_HIDING, HeldMessage, HeldMessages
from storeconn.trigger.events.hints import Hint, Origin, hints_in
from storeconn.trigger.events.lookups import Lookups, Turns
from storeconn.trigger.log import logger
from storeconn.trigger.running.session import Stopped

PROBE_LIFETIME = timedelta(minutes=5)
_HIDDEN = range(3, 31)
# Files often come in runs, so the first waits after a message are shorter.
_FIRST_WAIT, _IDLE_WAIT = 0.25, 1.0
_WAIT_WHILE_DOWN = 3
_TICK = 0.25
_PER_RECEIVE = 32
_MOST_AHEAD = 256
_MOST_WAITING = 2000
_PER_SINGLE_POLL = 1024


@attrs.define
class QueueHealth:
    """Whether the queue can be read. It outlasts a session, so that each outage is told once.

    Attributes:
        failed_at: When a receive last failed, on the monotonic clock.
    """

    failed_at: float = -math.inf
    is_down: bool = False
    told: set[type[Error]] = attrs.Factory(set)


class EventSource:
    """The queue's side of one `poll()`, `run()` or `with` block."""

    def __init__(self, events: EventQueue, lookups: Lookups, health: QueueHealth) -> None:
        options = lookups.options
        hidden = min(max(math.ceil(options.claim_timeout), _HIDDEN[0]), _HIDDEN[-1])
        self._events = events
        self._origin = Origin(events.account, events.container, events.root)
        self._lookups = lookups
        self._health = health
        self._held = HeldMessages(events, hidden, self._step_failed)
        self._untold: list[Error] = []
        # The paths on which each message waits, once they have been looked at.
        self._waiting: dict[HeldMessage, list[str]] = {}
        self._looking = 0
        self._started: set[Entry] = set()
        self._ended_at: collections.deque[float] = collections.deque(maxlen=2 * _MOST_AHEAD)
        self._has_room = asyncio.Event()

    def open(self) -> contextlib.AbstractAsyncContextManager[None]:
        """Hold this until the last delivery has ended, even after a stop."""
        return self._held.open(self._is_finished)

    async def keep_receiving(self, pipeline: Pipeline) -> None:
        """Follow each message, until the session stops."""
        session, wait = pipeline.context.session, _IDLE_WAIT
        while True:
            async with session.interruptible():
                taken = await self._take(await self._room(), pipeline)
            if not taken:
                await session.sleep(wait if taken is not None else _WAIT_WHILE_DOWN)
                wait = min(2 * wait, _IDLE_WAIT)
                continue
            wait = _FIRST_WAIT
            merged: dict[tuple[Hint, ...], list[HeldMessage]] = {}
            for each in taken:
                if (hints := self._read(each, pipeline)) is not None:
                    merged.setdefault(hints, []).append(each)
            self._looking += len(merged)
            for hints, messages in merged.items():
                pipeline.spawn(functools.partial(self._follow, hints, messages, pipeline))

    async def keep_reviewing(self, pipeline: Pipeline, each_time: Callable[[], None]) -> None:
        """Look after the files and messages that wait, until the session stops."""
        while True:
            began = time.monotonic()
            each_time()
            self._lookups.review(pipeline)
            self._review_messages(pipeline)
            self._has_room.set()
            # The cost grows with the backlog, and is kept to a small share of the time.
            await pipeline.context.session.sleep(max(_TICK, 20 * (time.monotonic() - began)))

    async def take_queued(self, pipeline: Pipeline) -> list[HeldMessage]:
        """For a single poll: take messages, whose files a listing that begins later will show."""
        found: list[HeldMessage] = []
        async with pipeline.context.session.interruptible():
            while len(found) < _PER_SINGLE_POLL and (
                taken := await self._take(_PER_RECEIVE, pipeline)
            ):
                found += taken
        return found

    async def finish_queued(
        self, taken: list[HeldMessage], listed: datetime, pipeline: Pipeline
    ) -> None:
        """For a single poll: end those messages, and any more from before its listing began."""
        more = len(taken) >= _PER_SINGLE_POLL
        while taken:
            unfinished = self._unfinished()
            for each in taken:
                if (hints := self._read(each, pipeline)) is not None:
                    self._waiting[each] = [p for hint in hints for p in unfinished(hint)]
            finished = [each for each in taken if self._is_finished(each)]
            await tasks.each(finished, self._delete)
            batch = await self.take_queued(pipeline) if more else []
            taken = [t for t in batch if t.message.inserted < listed and t not in self._waiting]
            more = len(taken) >= _PER_SINGLE_POLL
        self._tell(pipeline)

    def _unfinished(self) -> Callable[[Hint], list[str]]:
        by_path: dict[str, list[str]] = {}
        for path, entry in self._lookups.backlog.entries.items():
            if entry.reason is not None:
                by_path[path] = [path]
                if (marker := entry.candidate.marker) is not None:
                    by_path.setdefault(marker.file.path, []).append(path)
        return lambda hint: (
            [path for path in by_path if path.startswith(hint.path)]
            if hint.is_prefix
            else by_path.get(hint.path, [])
        )

    async def _take(self, count: int, pipeline: Pipeline) -> list[HeldMessage] | None:
        health, name = self._health, self._events.queue.name
        try:
            taken = await self._held.take(count)
        except Error as error:
            health.failed_at = time.monotonic()
            unheard = pipeline.context.registry.on_error is None
            if pipeline.once and unheard and not isinstance(error, ServiceError):
                pipeline.error = error
            if not health.is_down:
                health.is_down = True
                logger.error("Cannot read the queue %r, so files are listed. %s", name, error)
                pipeline.spawn(functools.partial(pipeline.context.report, error))
            return None
        if health.is_down:
            health.is_down = False
            health.told.clear()
            logger.info("Recovered: the queue %r works again.", name)
        return taken

    def _step_failed(self, error: Error) -> None:
        """A renewal or a delete failed. If the queue is down, the next receive says so."""
        if isinstance(error, ServiceError) or error.code == "QueueNotFound":
            logger.debug("A message will come again: %s", error)
        elif type(error) not in self._health.told:
            self._health.told.add(type(error))
            logger.error("Messages will come again, since they cannot be kept or ended. %s", error)
            self._untold.append(error)

    def _tell(self, pipeline: Pipeline) -> None:
        while self._untold:
            pipeline.spawn(functools.partial(pipeline.context.report, self._untold.pop()))

    def _read(self, taken: HeldMessage, pipeline: Pipeline) -> tuple[Hint, ...] | None:
        """A message's hints; `None` if it is not to be followed, and has been seen to."""
        message = taken.message
        try:
            hints = hints_in(message.text, self._origin)
        except ValueError as error:
            pipeline.spawn(functools.partial(self._poison, taken, str(error), pipeline))
            return None
        is_probe = any(self._events.is_probe(hint.path) for hint in hints)
        if is_probe and pipeline.context.client.now() - message.inserted < PROBE_LIFETIME:
            # `storeconn check` is waiting for it.
            pipeline.spawn(functools.partial(self._held.give_back, taken, 2))
            return None
        return () if is_probe else tuple(hints)

    async def _poison(self, taken: HeldMessage, why: str, pipeline: Pipeline) -> None:
        queue, message = self._events.queue, taken.message
        refusal = await self._held.poison(taken)
        fate = f"It stays there. {refusal}" if refusal else f"It is now in {queue.poison_name!r}."
        error = ContentBindingError(
            f"Message {message.id} of the queue {queue.name!r} cannot be read: {why}. {fate} "
            "Only Event Grid should write to this queue.",
            content=message.text.encode(errors="replace"),
        )
        pipeline.context.log.problem(error)
        await pipeline.context.report(error)

    async def _follow(
        self, hints: Sequence[Hint], taken: list[HeldMessage], pipeline: Pipeline
    ) -> None:
        paths: list[str] = []
        turns: Turns = {}
        try:
            for hint in hints:
                found, begun = await self._lookups.follow(hint, pipeline)
                paths += found
                turns |= begun
        except Stopped:
            raise
        except Exception as error:
            await self._pass_on(taken, POLLING_INTERVAL)
            if not isinstance(error, Error):
                raise
            self._lookups.failed(error, pipeline)
            return
        finally:
            self._looking -= 1
            self._has_room.set()
        self._waiting |= dict.fromkeys(taken, paths)
        self._started.update(turns)
        if turns:
            await asyncio.wait(turns.values())
        self._started.difference_update(turns)
        self._ended_at.append(time.monotonic())
        self._has_room.set()
        for each in taken:
            if self._is_finished(each):
                await self._delete(each)

    def _is_finished(self, taken: HeldMessage) -> bool:
        paths = self._waiting.get(taken)
        return paths is not None and not any(map(self._lookups.needs_more, paths))

    async def _delete(self, taken: HeldMessage) -> None:
        self._waiting.pop(taken, None)
        await self._held.delete(taken)

    async def _pass_on(self, taken: list[HeldMessage], longest: int) -> None:
        """Let any replica try these messages, later each time."""
        await tasks.each(
            taken,
            lambda t: self._held.give_back(t, min(2 ** min(t.message.deliveries, 10), longest)),
        )

    def _review_messages(self, pipeline: Pipeline) -> None:
        """Delete the messages whose files have stopped waiting, and keep the rest few."""
        entries, finished, paused, idle = self._lookups.backlog.entries, [], [], []
        for taken, paths in self._waiting.items():
            if self._is_finished(taken):
                finished.append(taken)
                continue
            own = [entries[path] for path in paths if path in entries]
            taken.is_waiting = all(entry.stage is Stage.IDLE for entry in own)
            # A pause is one replica's own, and another may be free to take the file.
            if self._lookups.options.group and any(entry.reason == PAUSED for entry in own):
                paused.append(taken)
            elif taken.is_waiting:
                idle.append(taken)
        surplus = idle[: max(0, len(idle) - _MOST_WAITING)]
        for taken in finished + paused + surplus:
            del self._waiting[taken]
        if finished:
            pipeline.spawn(lambda: tasks.each(finished, self._held.delete))
        if paused:
            pipeline.spawn(lambda: self._pass_on(paused, LONGEST_HIDING))
        if surplus:
            give_back = functools.partial(self._held.give_back, seconds=LONGEST_HIDING)
            pipeline.spawn(lambda: tasks.each(surplus, give_back))
        self._tell(pipeline)

    async def _room(self) -> int:
        """Wait until more files can soon be started, and say how many."""
        options = self._lookups.options
        # What one replica holds ready, another cannot take.
        least = options.concurrency + (0 if options.group else _PER_RECEIVE)
        while True:
            while self._ended_at and time.monotonic() - self._ended_at[0] > 1:
                self._ended_at.popleft()
            limit = least + len(self._ended_at) // 2
            room = limit - self._looking - sum(map(_needs_worker, self._started))
            if room >= min(_PER_RECEIVE, max(1, limit - options.concurrency)):
                return min(room, _PER_RECEIVE)
            self._has_room.clear()
            await self._has_room.wait()


def _needs_worker(entry: Entry) -> bool:
    if entry.stage is Stage.SETTLING:
        return not entry.candidate.file.may_grow
    return entry.stage is not Stage.IDLE and entry.backoff is None
