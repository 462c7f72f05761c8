"""The listener's log: one line a file, and one at each end of an outage."""

import logging

from storeconn.errors import (
    AuthorizationError,
    Error,
    NotFoundError,
    OutcomeUnknownError,
    QuotaExceededError,
    ServiceError,
)
from storeconn.trigger.handlers.outcomes import Ending

logger = logging.getLogger("storeconn.trigger")

# Failures that meet every request, by cause. A lost reply is one more sign of an outage.
_CAUSES: dict[type[BaseException], type[BaseException]] = {
    ServiceError: ServiceError,
    OutcomeUnknownError: ServiceError,
    AuthorizationError: AuthorizationError,
    QuotaExceededError: QuotaExceededError,
}
_LEVELS = {Ending.HANDLED: logging.INFO, Ending.DEFERRED: logging.WARNING}


class ListenerLog:
    """Writes the log of one listener, and knows which troubles it has already told of.

    Attributes:
        failures: How many signs of an outage it has been shown.
    """

    def __init__(self, place: str) -> None:
        self.place = place
        self.failures = 0
        self._outages: dict[type[BaseException], int] = {}
        self._said: set[str] = set()

    def delivery(
        self,
        path: str,
        handler: str,
        outcome: Ending,
        seconds: float,
        disposition: str,
        error: BaseException | None = None,
        storage_error: BaseException | None = None,
    ) -> None:
        """The line for one file: what its handler did, and the file's `disposition`."""
        level = _LEVELS.get(outcome, logging.ERROR)
        if storage_error is not None:
            repeated = self._is_repeat(storage_error)
            level = logging.ERROR if not repeated else level if error else logging.DEBUG
        if not logger.isEnabledFor(level):
            return
        causes = "".join(
            f" {type(cause).__name__}: {cause}"
            for cause in (error, storage_error)
            if cause is not None
        )
        in_user_code = outcome in (Ending.FAILED, Ending.MALFORMED_REPORT_FAILED)
        # %r keeps a name with a line break in it from passing for a second entry.
        logger.log(
            level,
            "%r: %s (%s, %.3f s); %s.%s",
            *(path, outcome, handler, seconds, disposition, causes),
            exc_info=error if in_user_code else None,
            extra={"path": path, "handler": handler, "outcome": str(outcome), "seconds": seconds},
        )

    def problem(self, error: Error) -> None:
        """Tell of a file or folder that needs a person."""
        # By this attribute the command knows to end a single poll as a failure.
        missing = {"missing_folder": error.path} if isinstance(error, NotFoundError) else None
        logger.warning("%s", error, extra=missing)

    def trouble(self, doing: str, error: BaseException) -> None:
        """Tell of a storage failure that is no one file's."""
        level = logging.DEBUG if self._is_repeat(error) else logging.WARNING
        logger.log(level, "Could not %s for %s: %s", doing, self.place, error)

    def listing_failed(self, error: BaseException) -> None:
        """Tell of a failed listing, unless its cause has been told."""
        level = (
            logging.DEBUG
            if self._seen_before(_CAUSES.get(type(error), type(error)))
            else logging.ERROR
        )
        logger.log(level, "Cannot list %s; the next poll tries again. %s", self.place, error)

    @property
    def in_outage(self) -> bool:
        """Whether an outage has begun and not ended."""
        return bool(self._outages)

    def worked_since(self, failures: int) -> None:
        """End the outages that a whole poll did not meet. It began at that count."""
        before = self._outages
        self._outages = {cause: last for cause, last in before.items() if last > failures}
        if before and not self._outages:
            logger.info("Recovered: %s works again.", self.place)

    def warn_once(self, message: str) -> None:
        """Warn of something that will not change while the process runs."""
        if message not in self._said:
            self._said.add(message)
            logger.warning("%s", message)

    def _is_repeat(self, error: BaseException) -> bool:
        return type(error) in _CAUSES and self._seen_before(_CAUSES[type(error)])

    def _seen_before(self, cause: type[BaseException]) -> bool:
        seen = cause in self._outages
        self.failures += 1
        self._outages[cause] = self.failures
        return seen
