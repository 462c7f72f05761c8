"""Gathers one listener's figures, for OpenTelemetry and for the status port alike."""

import bisect
import functools
import os
import time
import weakref
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from storeconn.telemetry import recorder
from storeconn.telemetry.instruments import BUCKETS, Instrument
from storeconn.trigger.discovery.backlog import DEFERRED, Backlog, Result
from storeconn.trigger.discovery.candidates import Candidate
from storeconn.trigger.monitoring.expectations import Expectations
from storeconn.trigger.monitoring.stats import Counters
from storeconn.trigger.monitoring.status import is_healthy

if TYPE_CHECKING:
    from storeconn.telemetry.recording import Recorder

Samples = Iterable[tuple[Mapping[str, str], float]]

_DURATION = Instrument("messaging.process.duration", "s", "Deliveries, from claim to action.")
_CONSUMED = Instrument("messaging.client.consumed.messages", "{message}", "Files delivered.")


class Durations:
    """A histogram: a count for each bucket, then one for all that took longer."""

    def __init__(self) -> None:
        self.counts = [0] * (len(BUCKETS) + 1)
        self.total = 0.0


class Monitor:
    """The listener's loop writes it, and any thread may read it.

    Attributes:
        durations: Those of deliveries, by handler and status.
    """

    def __init__(
        self, place: str, counters: Counters, backlog: Backlog, expectations: Expectations
    ) -> None:
        self.place = place.encode(errors="backslashreplace").decode()
        self.counters = counters
        self.backlog = backlog
        self.expectations = expectations
        self.durations: defaultdict[tuple[str, str], Durations] = defaultdict(Durations)

    def publish(self) -> None:
        """Offer the figures to the meter provider, which may be set at any time."""
        if (recording := recorder()) is not None:
            _published.setdefault(self)
            for figure in FIGURES:
                read = functools.partial(_read_published, figure)
                recording.observe(figure.instrument, read, only_rises=figure.only_rises)

    async def deliver(self, candidate: Candidate, turn: Awaitable[Result | None]) -> Result | None:
        """Run a delivery, timed and in a span that its handler and its requests inherit."""
        handler, began = candidate.handler.signature.name, time.monotonic()
        recording = recorder()
        result = await (self._in_span(recording, candidate, turn) if recording else turn)
        if result is not None and _was_delivered(result):
            seconds, durations = time.monotonic() - began, self.durations[handler, _status(result)]
            durations.counts[bisect.bisect_left(BUCKETS, seconds)] += 1
            durations.total += seconds
        return result

    async def _in_span(
        self, recording: "Recorder", candidate: Candidate, turn: Awaitable[Result | None]
    ) -> Result | None:
        labels = {
            "messaging.system": "storeconn",
            "messaging.operation.name": "process",
            "messaging.operation.type": "process",
            "messaging.destination.name": self.place,
            "storeconn.handler": candidate.handler.signature.name,
        }
        operation = recording.begin(f"process {self.place}", "CONSUMER", _DURATION, labels)
        operation.note("storeconn.path", candidate.file.path)
        operation.note("storeconn.size", candidate.file.size)
        operation.note("messaging.message.id", candidate.file.etag)
        result = None
        try:
            with operation.current():
                result = await turn
            return result
        finally:
            operation.labels["storeconn.status"] = status = _status(result)
            operation.note("storeconn.reason", result.reason if result else None)
            if result is not None and status == "failed":
                operation.fail(result.failure or "_OTHER")
            if delivered := result is not None and _was_delivered(result):
                recording.count(_CONSUMED, operation.labels)
            operation.end(timed=delivered)


def _status(result: Result | None) -> str:
    if result is None:
        return "skipped"
    return "deferred" if result.counts and result.reason == DEFERRED else result.status or "skipped"


def _was_delivered(result: Result) -> bool:
    """Whether the turn was more than a look at a file that is unready, or another replica's."""
    return result.counts or result.status in ("handled", "failed")


class Figure(NamedTuple):
    """A metric that is read when it is asked for."""

    instrument: Instrument
    read: Callable[[Monitor], Samples]
    only_rises: bool = False


def _plain(name: str, unit: str, description: str, read: Callable[[Monitor], float]) -> Figure:
    instrument = Instrument(f"storeconn.listener.{name}", unit, description)
    return Figure(instrument, lambda monitor: [({}, read(monitor))])


def _polls(monitor: Monitor) -> Samples:
    stats = monitor.counters.snapshot()
    return [({"status": "listed"}, stats.polls), ({"status": "failed"}, stats.failed_polls)]


def _files(monitor: Monitor) -> Samples:
    stats = monitor.counters.snapshot()
    return [({"status": "handled"}, stats.handled), ({"status": "failed"}, stats.failed)]


def _handling(monitor: Monitor) -> int:
    return sum(each.handler_since is not None for each in monitor.backlog.entries.copy().values())


def _waits(monitor: Monitor) -> list[float]:
    """When each file that `status()` has as waiting was first seen."""
    entries = monitor.backlog.entries.copy().values()
    routed = [e.candidate.state for e in entries if e.reason and e.handler_since is None]
    return [state.since for state in (*routed, *monitor.backlog.unrouted.values())]


def _longest_wait(monitor: Monitor) -> float:
    waits = _waits(monitor)
    return time.monotonic() - min(waits) if waits else 0


def _overdue(monitor: Monitor) -> Samples:
    return [({"pattern": e.pattern.pattern}, int(e.is_overdue)) for e in monitor.expectations.all]


FIGURES = (
    Figure(Instrument("storeconn.listener.polls", "{poll}", "Listings."), _polls, True),
    Figure(Instrument("storeconn.listener.files", "{file}", "Deliveries."), _files, True),
    _plain(
        *("healthy", "", "0 while the listing keeps failing, else 1."),
        lambda monitor: int(is_healthy(monitor.counters.failed_listings)),
    ),
    _plain("handling", "{file}", "Files in a handler.", _handling),
    _plain("waiting", "{file}", "Files that wait.", lambda monitor: len(_waits(monitor))),
    _plain(
        *("unrouted", "{file}", "Waiting files that no handler takes."),
        lambda monitor: len(monitor.backlog.unrouted),
    ),
    _plain("longest_wait", "s", "How long ago the first waiting file was seen.", _longest_wait),
    Figure(Instrument("storeconn.listener.overdue", "", "1 if expect() is not met."), _overdue),
)


def named(monitors: Iterable[Monitor]) -> Iterator[tuple[str, Monitor]]:
    """Each with its label: its place, numbered where listeners share one."""
    seen: Counter[str] = Counter()
    for monitor in monitors:
        seen[place := monitor.place] += 1
        yield place if seen[place] == 1 else f"{place} ({seen[place]})", monitor


def samples(figure: Figure, monitors: Iterable[Monitor]) -> Samples:
    """A figure's values for several listeners."""
    return [
        ({"listener": name, **labels}, value)
        for name, monitor in named(monitors)
        for labels, value in figure.read(monitor)
    ]


_published: weakref.WeakKeyDictionary[Monitor, None] = weakref.WeakKeyDictionary()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_published.clear)


def _read_published(figure: Figure) -> Samples:
    return samples(figure, filter(None, (each() for each in _published.keyrefs())))
