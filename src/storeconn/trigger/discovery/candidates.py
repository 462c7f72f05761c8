"""Turns the files that a source offers into candidates for delivery, and remembers them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime

import attrs

from storeconn.errors import Error
from storeconn.info import FileInfo
from storeconn.trigger.actions import Action
from storeconn.trigger.config.options import Options
from storeconn.trigger.discovery.fairness import by_age
from storeconn.trigger.discovery.filters import is_too_old, is_wanted
from storeconn.trigger.discovery.readiness import (
    Wait,
    endless_wait,
    reason_to_wait,
    unchanged,
    version_of,
    vouches_for,
)
from storeconn.trigger.handlers.outcomes import Ending, Outcome
from storeconn.trigger.handlers.registry import Handler
from storeconn.trigger.handlers.routing import route
from storeconn.trigger.log import logger


@attrs.define(eq=False)
class FileState:
    """What a listener knows about one version of a file that is still there.

    Attributes:
        file: The version.
        since: When it was first offered, on the monotonic clock.
        unreachable: Why no call can name it, if another tool stored it under such a path.
        owed: How its delivery ended, if the action has yet to succeed.
        untold: With `owed`, what `on_outcome` has yet to hear.
        reason: With `owed`, the note to store beside it.
        reported: Whether the log has said that it is held back, or that no handler takes it.
        leftover: For a marker whose file has gone without it, the action that it still needs.
        last_file: For a marker of several files, the path of the one that is likely to go last.
        is_finished: Whether its last turn left nothing to do.
    """

    file: FileInfo
    since: float
    unreachable: Error | None = None
    owed: Ending | None = None
    untold: Outcome | None = None
    reason: str | None = None
    reported: bool = False
    leftover: Action | None = None
    last_file: str | None = None
    is_finished: bool = False


@attrs.frozen
class Candidate:
    """A file that a handler takes, with its marker. `wait` says why it must wait, if it must."""

    file: FileInfo
    state: FileState
    handler: Handler
    marker: FileState | None
    wait: Wait | None

    @property
    def is_vouched_for(self) -> bool:
        """Whether its marker shows it to be complete, holes and all."""
        return self.marker is not None and vouches_for(self.marker.file, self.file)


@attrs.frozen
class Offer:
    """The files that were offered together, sorted.

    Attributes:
        candidates: Oldest first.
        unrouted: The files that no handler takes, or that no call can reach.
        leftover_markers: The markers that have yet to follow their files.
        problems: What `on_error` has not heard before.
    """

    candidates: list[Candidate] = attrs.Factory(list)
    unrouted: list[FileInfo] = attrs.Factory(list)
    leftover_markers: list[FileState] = attrs.Factory(list)
    problems: list[Error] = attrs.Factory(list)


class Tracker:
    """The one way in for files, from whichever source. Makes no request.

    Attributes:
        known: By path, the files and markers that were offered and may still be there.
    """

    def __init__(self, options: Options, path_error: Callable[[str], Error | None]) -> None:
        self._options = options
        self._path_error = path_error
        self.known: dict[str, FileState] = {}

    def offer(
        self,
        files: Iterable[FileInfo],
        handlers: Sequence[Handler],
        remembered: Mapping[str, str],
        *,
        complete: bool,
        now: datetime,
        clock: float,
    ) -> Offer:
        """Sort files of the watched folder. A file's marker must be offered with it.

        Args:
            remembered: The versions, by path, that have a receipt.
            complete: Whether these are all the files there are, so that any others are forgotten.
            now: The service's time.
            clock: The monotonic time.
        """
        options, before = self._options, self.known
        fold = options.spelling.fold
        self.known = {} if complete else before
        markers: dict[str, FileState] = {}
        wanted: list[FileInfo] = []
        for file in files:
            if remembered and remembered.get(file.path) == version_of(file):
                continue
            is_marker = options.is_marker(file.path)
            if is_too_old(file, options) or not (
                is_marker or is_wanted(file.path, options, handlers)
            ):
                continue
            state = before.get(file.path)
            if state is None or not unchanged(state.file, file):
                state = FileState(file, clock, self._path_error(file.path))
            self.known[file.path] = state
            if is_marker:
                markers[fold(file.path)] = state
            else:
                wanted.append(file)
        offer = Offer(leftover_markers=[each for each in markers.values() if each.leftover])
        for file in sorted(wanted, key=by_age):
            state = self.known[file.path]
            if state.unreachable is not None:
                offer.unrouted.append(file)
                if _first_report(state):
                    offer.problems.append(state.unreachable)
                continue
            if (handler := route(options.below(file.path), handlers)) is None:
                offer.unrouted.append(file)
                if _first_report(state):
                    logger.warning("%r stays where it is: no handler takes it.", file.path)
                continue
            marker = self._marker_of(file, markers)
            wait = None
            if not state.owed:
                marker_file = marker.file if marker else None
                wait = reason_to_wait(file, marker_file, options, now, clock - state.since)
            # Noted on a stale marker, because a file that grows is a new version every time.
            cause = marker if marker and wait is Wait.STALE_MARKER else state
            if (problem := endless_wait(file, wait, now)) and _first_report(cause):
                offer.problems.append(problem)
            offer.candidates.append(Candidate(file, state, handler, marker, wait))
        return offer

    def _marker_of(self, file: FileInfo, markers: Mapping[str, FileState]) -> FileState | None:
        if (rule := self._options.markers) is None:
            return None
        for path in rule.markers_of(file.path, self._options.folder):
            marker = markers.get(self._options.spelling.fold(path))
            # One file's leftover marker spoke for an earlier file of this name.
            if marker is not None and (rule.is_shared or not marker.leftover):
                return marker
        return None


def _first_report(state: FileState) -> bool:
    first, state.reported = not state.reported, True
    return first
