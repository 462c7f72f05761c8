"""The outcome table: how a delivery ended, and what then happens to the file."""

import enum
from typing import Literal

import attrs

from storeconn.errors import ContentBindingError, LimitError
from storeconn.info import FileInfo
from storeconn.trigger.actions import REMEMBER, Action, Move
from storeconn.trigger.config.validation import check_seconds
from storeconn.trigger.handlers.registry import ErrorHandler, Handler

_LONGEST_WAIT = 300


class RetryLater(Exception):
    """Raise this from a handler to leave its file, untouched, for the next poll.

    Attributes:
        after: Seconds for which the file is left instead, at no cost in requests.
    """

    def __init__(self, *args: object, after: float | None = None) -> None:
        if after is not None:
            check_seconds("after", after)
        super().__init__(*args)
        self.after = after


def deferred_for(error: BaseException | None) -> float | None:
    """The longest wait that a `RetryLater`, or those in a group of errors, asks for."""
    if isinstance(error, BaseExceptionGroup):
        waits = [wait for each in error.exceptions if (wait := deferred_for(each)) is not None]
        return max(waits, default=None)
    return error.after if isinstance(error, RetryLater) else None


@attrs.frozen
class Outcome:
    """What `on_outcome` hears of a file, after its handler and before its action.

    Attributes:
        file: The version that was delivered.
        status: `"handled"` or `"failed"`.
        error: Why it failed: what the handler raised, or why the content did not bind.
        destination: The path that a `Move` is about to give it, under that move's client.
        attempts: How often this process tried it; 0 if only another replica did.
        seconds: How long those attempts took, without the waits between them.
    """

    file: FileInfo
    status: Literal["handled", "failed"]
    error: BaseException | None = None
    destination: str | None = None
    attempts: int = 0
    seconds: float = 0.0


class Ending(enum.StrEnum):
    """How a delivery ended. The values appear in the log and in a group's records."""

    HANDLED = "handled"
    FAILED = "failed"
    DEFERRED = "deferred"
    UNREADABLE = "unreadable"
    MALFORMED = "malformed"
    MALFORMED_REPORTED = "malformed-reported"
    MALFORMED_REPORT_FAILED = "malformed-report-failed"
    SET_ASIDE = "set-aside"


def outcome_of_handler(error: BaseException | None, *, entered: bool, read_failed: bool) -> Ending:
    """Classify one attempt.

    Args:
        error: What decoding or the handler raised.
        entered: Whether the content bound, so that the handler was called.
        read_failed: Whether storage failed under a stream, whatever the handler made of that.
    """
    if read_failed:
        return Ending.UNREADABLE
    if error is None:
        return Ending.HANDLED
    if _puts_off(error):
        return Ending.DEFERRED
    if not entered and isinstance(error, ContentBindingError | LimitError):
        return Ending.MALFORMED
    return Ending.FAILED


def outcome_of_report(error: BaseException | None) -> Ending:
    """Classify a malformed file by what `on_error` raised when told of it."""
    if error is None:
        return Ending.MALFORMED_REPORTED
    return Ending.DEFERRED if _puts_off(error) else Ending.MALFORMED_REPORT_FAILED


def _puts_off(error: BaseException) -> bool:
    """Ctrl-C, `sys.exit()` and cancellation say nothing about the file, as `RetryLater` does."""
    if isinstance(error, ExceptionGroup):
        return all(map(_puts_off, error.exceptions))
    return isinstance(error, RetryLater) or not isinstance(error, Exception)


def retry_wait(outcome: Ending, attempt: int, max_attempts: int) -> float | None:
    """Seconds until the next attempt, or `None` if attempt number `attempt` was the last."""
    if outcome is not Ending.FAILED or attempt >= max_attempts:
        return None
    return min(1 << (attempt - 1), _LONGEST_WAIT)


def action_for(outcome: Ending, handler: Handler, on_error: ErrorHandler | None) -> Action | None:
    """What to do with the file; `None` leaves it for the next poll."""
    reported = report_failed = handler.after_error
    if on_error is not None and (on_error.after_process or on_error.after_error):
        reported, report_failed = on_error.after_process, on_error.after_error
    match outcome:
        case Ending.HANDLED:
            return handler.after_process
        case Ending.FAILED | Ending.MALFORMED:
            return handler.after_error
        case Ending.MALFORMED_REPORTED:
            return reported
        case Ending.MALFORMED_REPORT_FAILED:
            return report_failed
        case Ending.SET_ASIDE:
            # Nobody has seen this file through, so it is never deleted.
            choices = (handler.after_error, reported, report_failed)
            return next((action for action in choices if isinstance(action, Move)), REMEMBER)
        case Ending.DEFERRED | Ending.UNREADABLE:
            return None
