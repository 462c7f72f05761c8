"""What a listener tells of its work: the report of one poll, and running figures."""

import time
from collections import OrderedDict
from collections.abc import Iterable
from datetime import UTC, datetime

import attrs

from storeconn.info import FileInfo
from storeconn.trigger.discovery.backlog import Status


@attrs.frozen
class PollReport:
    """What one poll did, as lists of paths, oldest file first.

    Attributes:
        handled: The handler returned, and its action is done.
        failed: The handler raised, the content did not bind, or the read or the action failed.
        skipped: Left for later: not ready, past the limit, put off with `RetryLater`, taken by
            another replica, or wanted by no handler. Remembered files are in no list.
    """

    handled: list[str] = attrs.Factory(list)
    failed: list[str] = attrs.Factory(list)
    skipped: list[str] = attrs.Factory(list)


@attrs.frozen
class ListenerStats:
    """A listener's figures at one moment, for health checks.

    Attributes:
        polls: Polls whose listing worked.
        failed_polls: Polls whose listing failed.
        handled: Deliveries that a report counts as handled.
        failed: Deliveries that a report counts as failed.
        backlog: Files of the last listing that still wait for a handler or an action.
        oldest_waiting_age: Seconds since the oldest of those was written; `None` if none waits.
        last_good_poll: When a listing last worked, in UTC.
        last_delivery: When a delivery last ended, in UTC.
    """

    polls: int = 0
    failed_polls: int = 0
    handled: int = 0
    failed: int = 0
    backlog: int = 0
    oldest_waiting_age: float | None = None
    last_good_poll: datetime | None = None
    last_delivery: datetime | None = None


class Counters:
    """Keeps the figures. The listener's loop writes them, and any thread may read them.

    Attributes:
        failed_listings: Those since the last good one.
    """

    def __init__(self) -> None:
        self.failed_listings = 0
        self._stats = ListenerStats()
        # When each waiting file was written, on the monotonic clock, oldest first.
        self._waiting: OrderedDict[str, float] = OrderedDict()
        self._backlog: tuple[int, float | None] = (0, None)
        self._deliveries: tuple[int, int, datetime | None] = (0, 0, None)

    def snapshot(self) -> ListenerStats:
        """The figures now."""
        backlog, oldest = self._backlog
        age = None if oldest is None else max(0.0, time.monotonic() - oldest)
        handled, failed, last = self._deliveries
        return attrs.evolve(
            self._stats,
            handled=handled,
            failed=failed,
            last_delivery=last,
            backlog=backlog,
            oldest_waiting_age=age,
        )

    def listed(self, waiting: Iterable[FileInfo], now: datetime) -> None:
        """Count a good listing. `waiting` comes oldest first, and `now` is the service's."""
        self.failed_listings = 0
        self._waiting = OrderedDict()
        self.offered(waiting, now)
        self._stats = attrs.evolve(
            self._stats, polls=self._stats.polls + 1, last_good_poll=datetime.now(UTC)
        )

    def offered(self, waiting: Iterable[FileInfo], now: datetime) -> None:
        """Count files that wait, be they listed or found between listings."""
        offset = time.monotonic() - now.timestamp()
        for file in waiting:
            self._waiting.setdefault(file.path, file.last_modified.timestamp() + offset)
        self._publish_backlog()

    def listing_failed(self) -> None:
        """Count a poll that could not list."""
        self.failed_listings += 1
        self._stats = attrs.evolve(self._stats, failed_polls=self._stats.failed_polls + 1)

    def finished(self, path: str, status: Status, *, waits: bool) -> None:
        """Count the end of one file's turn."""
        if not waits:
            self._waiting.pop(path, None)
            self._publish_backlog()
        if status != "skipped":
            handled, failed, _ = self._deliveries
            was_handled = status == "handled"
            self._deliveries = handled + was_handled, failed + (not was_handled), datetime.now(UTC)

    def _publish_backlog(self) -> None:
        self._backlog = len(self._waiting), next(iter(self._waiting.values()), None)
