"""What a listener is doing at one moment, and why each file waits."""

import time
from datetime import UTC, datetime, timedelta

import attrs

from storeconn.trigger.discovery.backlog import PAUSED, UNROUTED, Backlog
from storeconn.trigger.running.pauses import Pauses

# Each failed listing has already used up the client's retries.
_FAILURES_TO_BE_UNHEALTHY = 2


@attrs.frozen
class FileStatus:
    """One file that a listener has yet to finish with.

    Attributes:
        since: When this listener first saw this version or, in `handling`, when its handler
            began. In UTC.
        reason: What it waits for, in words for a person.
    """

    path: str
    since: datetime
    reason: str


@attrs.frozen
class Overdue:
    """An expectation that is not being met.

    Attributes:
        since: When a matching file last came or, if none has, when `expect` was called. In UTC.
    """

    pattern: str
    every: float
    since: datetime


@attrs.frozen
class ListenerStatus:
    """A listener at one moment.

    Attributes:
        healthy: False while its listing keeps failing. No file can make it false.
        running: Whether a `run()`, a `with` block or a `poll()` is under way.
        waiting: The files that are known and not in a handler, longest wait first.
        handling: The files that are in a handler, longest first.
        overdue: What `expect` has waited for too long.
    """

    healthy: bool
    running: bool
    waiting: list[FileStatus]
    handling: list[FileStatus]
    overdue: list[Overdue]


def is_healthy(failed_listings: int) -> bool:
    """Whether all is well after so many failed listings in a row."""
    return failed_listings < _FAILURES_TO_BE_UNHEALTHY


def status_of(
    backlog: Backlog, pauses: Pauses, overdue: list[Overdue], *, running: bool, failed_listings: int
) -> ListenerStatus:
    """Read the status, from any thread. `failed_listings` counts those since the last good one."""
    origin = datetime.now(UTC) - timedelta(seconds=time.monotonic())
    waiting: list[tuple[float, str, str]] = []
    handling: list[tuple[float, str, str]] = []
    # A copy is made in one step, so the listener's loop cannot change it half-way.
    for path, entry in backlog.entries.copy().items():
        if (began := entry.handler_since) is not None:
            handling.append((began, path, "its handler is running"))
        elif (reason := entry.reason) is not None:
            reason = PAUSED if pauses.is_paused(path) else str(reason)
            waiting.append((entry.candidate.state.since, path, reason))
    for path, state in backlog.unrouted.items():
        reason = "no call can reach its name" if state.unreachable else UNROUTED
        waiting.append((state.since, path, reason))

    def listed(rows: list[tuple[float, str, str]]) -> list[FileStatus]:
        return [
            FileStatus(path, origin + timedelta(seconds=since), reason)
            for since, path, reason in sorted(rows)
        ]

    healthy = is_healthy(failed_listings)
    return ListenerStatus(healthy, running, listed(waiting), listed(handling), overdue)
