"""Notices when files that ought to keep coming have stopped."""

import re
import time
from collections.abc import Collection, Iterable
from datetime import UTC, datetime, timedelta

import attrs

from storeconn.errors import (
    ConfigError,
    Error,
    OutcomeUnknownError,
    OverdueError,
    QuotaExceededError,
    ServiceError,
)
from storeconn.trigger.config import validation
from storeconn.trigger.config.options import Options
from storeconn.trigger.discovery.candidates import FileState
from storeconn.trigger.discovery.readiness import version_of
from storeconn.trigger.log import ListenerLog
from storeconn.trigger.monitoring.status import Overdue
from storeconn.trigger.records import ArrivalRecord, Records, digest

_PASSING = (ServiceError, OutcomeUnknownError, QuotaExceededError)


@attrs.define
class Expectation:
    """One call of `expect`.

    Attributes:
        last: When a matching file last came, or the wait began, on the monotonic clock.
        noted: When the latest file that has been counted was first seen, on that clock.
        unstored: The digest of the files that were there then, until it is stored.
        is_recalled: Whether the record of earlier processes has been read.
    """

    pattern: re.Pattern[str]
    every: float
    last: float = attrs.Factory(time.monotonic)
    noted: float = attrs.Factory(time.monotonic)
    unstored: str | None = None
    is_recalled: bool = False
    is_overdue: bool = False


class Expectations:
    """A listener's expectations. Its loop writes them, and any thread may read them."""

    def __init__(self, options: Options) -> None:
        self.all: tuple[Expectation, ...] = ()
        self._options = options
        self._is_refused = False

    def add(self, pattern: str | re.Pattern[str], every: float) -> None:
        """Check an expectation, and start its clock."""
        if (compiled := validation.path_pattern(pattern)) is None or not compiled.pattern:
            raise ConfigError("expect() takes a regular expression for a path, such as 'acme/.*'.")
        self._options.check_path_pattern(compiled)
        validation.check_seconds("every", every, positive=True)
        if any(each.pattern.pattern == compiled.pattern for each in self.all):
            raise ConfigError(f"{compiled.pattern!r} is already expected. Give a pattern once.")
        self.all += (Expectation(compiled, every),)

    def overdue(self) -> list[Overdue]:
        """Those that the last look found overdue."""
        origin = datetime.now(UTC) - timedelta(seconds=time.monotonic())
        return [
            Overdue(each.pattern.pattern, each.every, origin + timedelta(seconds=each.last))
            for each in self.all
            if each.is_overdue
        ]

    def note(self, files: Collection[FileState]) -> None:
        """Take in files that have been seen."""
        for each in self.all:
            if new := self._matching(each, (s for s in files if s.since > each.noted)):
                each.noted = max(state.since for state in new)
                each.last, each.is_overdue = max(each.last, each.noted), False
                there = (f"{s.file.path} {version_of(s.file)}" for s in self._matching(each, files))
                each.unstored = digest("\n".join(sorted(there)))

    def _matching(self, each: Expectation, files: Iterable[FileState]) -> list[FileState]:
        return [s for s in files if each.pattern.fullmatch(self._options.below(s.file.path))]

    async def review(self, records: Records, log: ListenerLog) -> list[Error]:
        """After a look that worked: returns an error for each new silence."""
        errors: list[Error] = []
        for each in self.all:
            try:
                if not self._is_refused:
                    await self._compare(each, records)
            except Error as error:
                if self._options.group or isinstance(error, _PASSING):
                    log.trouble(f"record when {each.pattern.pattern!r} last came", error)
                else:
                    self._is_refused = True
                    log.warn_once(
                        f"When files last came cannot be stored in {records.client.url} "
                        f"({type(error).__name__}), so a restart begins the wait of expect() "
                        "anew. To keep it, pass group= and state=."
                    )
                if self._options.group:
                    continue  # Another replica may have seen one.
            was, each.is_overdue = each.is_overdue, _is_late(each)
            if each.is_overdue and not was:
                message = (
                    f"No file that matches {each.pattern.pattern!r} has come to {log.place} for "
                    f"{each.every:g} seconds. Ask its sender."
                )
                errors.append(OverdueError(message, path=self._options.folder))
        return errors

    async def _compare(self, each: Expectation, records: Records) -> None:
        """An earlier process, or another replica, may have taken a file that this one never saw."""
        folder = self._options.spelling.in_records(self._options.folder)
        name = digest(f"{folder}\n{each.pattern.pattern}")
        if not each.is_recalled or (each.unstored is None and _is_late(each)):
            stored = await records.read("arrivals", name, ArrivalRecord)
            if stored is None or stored.record is None:
                if not each.is_recalled:
                    each.unstored = each.unstored or ""
            elif each.unstored in (None, stored.record.files):
                came = time.monotonic() - max(0, records.silent_for(stored.info))
                each.last = max(each.last, came) if each.is_recalled else came
                each.unstored = None
            each.is_recalled = True
        if (files := each.unstored) is not None:
            await records.write("arrivals", name, ArrivalRecord(each.pattern.pattern, files))
            if each.unstored == files:
                each.unstored = None


def _is_late(each: Expectation) -> bool:
    return time.monotonic() - each.last > each.every
