"""Which replies are retried, and the one retry loop. It sits above signing, so each try is new."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

import attrs

from storeconn.connector.backends.azure.http.tracing import resent
from storeconn.connector.backends.azure.messages import Reply, parse_date
from storeconn.connector.backends.settings import Retry
from storeconn.errors import Error, OutcomeUnknownError

T = TypeVar("T")

log = logging.getLogger("storeconn.requests")

THROTTLED = (429, 503)
_MOST_FREE_TRIES = 50


@attrs.define(eq=False)
class Transient(Exception):
    """A try failed in a way that another may not.

    Attributes:
        error: What to raise if none does.
        doubtful: The request may have taken effect.
        progressed: Bytes arrived that need not be asked for again.
        throttled: The service said that it is too busy.
        others_succeed: The service is throttling our own parallel requests, and others get through.
        retry_after: The wait that the service asked for.
    """

    error: Error
    doubtful: bool = False
    progressed: bool = False
    throttled: bool = False
    others_succeed: Callable[[], bool] = lambda: False
    retry_after: float = 0


def as_transient(
    reply: Reply, error: Error, others_succeed: Callable[[], bool]
) -> Transient | None:
    """The failure, if another try may go better."""
    if reply.status in THROTTLED:
        return Transient(
            error,
            # Azure's own refusal has no effect; a gateway's 503 says nothing either way.
            doubtful=reply.status == 503 and not error.code,
            throttled=True,
            others_succeed=others_succeed,
            retry_after=_retry_after(reply),
        )
    if reply.status == 408 or (reply.status >= 500 and reply.status not in (501, 505, 507)):
        busy = (reply.status, error.code) == (500, "OperationTimedOut")
        return Transient(error, doubtful=True, throttled=busy, retry_after=_retry_after(reply))
    return None


def _retry_after(reply: Reply) -> float:
    text = reply.headers.get("Retry-After", "0")
    with contextlib.suppress(ValueError):
        return max(0.0, float(text))
    with contextlib.suppress(ValueError):
        return max(0.0, parse_date(text).timestamp() - time.time())
    return 0


async def retrying(
    policy: Retry,
    attempt: Callable[[], Awaitable[T]],
    reconcile: Callable[[], Awaitable[T | None]] | None = None,
) -> T:
    """Call `attempt` until it works or `policy` says to stop.

    A request that is not safe to repeat comes with `reconcile`, which is called after a lost reply.
    It returns the result if the request took effect, returns `None` if trying again is safe, and
    otherwise raises `OutcomeUnknownError`.
    """
    failures = free_tries = 0
    began = 0.0
    throttled_until = None
    doubt = False
    resends = 0
    while True:
        try:
            return await (resent(resends, attempt) if resends else attempt())
        except Transient as transient:
            failure = transient
        except Error as error:
            # A refusal may be of our own making, if the lost request landed late.
            if doubt and reconcile and (result := await _reconciled(reconcile, error)) is not None:
                return result
            raise
        resends += 1
        doubt = doubt or failure.doubtful
        if failure.progressed:
            throttled_until = None
        if failure.progressed or not failures:
            failures, began = 0, time.monotonic()
        if failure.throttled and throttled_until is None:
            throttled_until = time.monotonic() + policy.throttle_timeout
        failures += 1
        asked = min(failure.retry_after, policy.max_delay)
        began += asked
        wait = max(asked, policy.wait(failures))
        log.debug("Try %d failed: %s", failures, failure.error)
        if (
            failure.doubtful
            and reconcile
            and (result := await _reconciled(reconcile, failure.error))
        ):
            return result
        late = policy.timeout is not None and time.monotonic() + wait - began > policy.timeout
        if policy.attempts > 1 and free_tries < _MOST_FREE_TRIES and failure.others_succeed():
            failures, free_tries = 0, free_tries + 1
        elif failures >= policy.attempts or late:
            if not (failure.throttled and time.monotonic() < (throttled_until or 0)):
                raise failure.error
            failures = 0
        await asyncio.sleep(wait)
        # Again, because someone else may have written during the wait.
        if doubt and reconcile and (result := await _reconciled(reconcile, failure.error)):
            return result


async def _reconciled(reconcile: Callable[[], Awaitable[T | None]], cause: Error) -> T | None:
    try:
        return await reconcile()
    except OutcomeUnknownError:
        raise
    except Error as error:
        raise outcome_unknown(cause.path or "", f"looking at it failed too ({error})") from cause


def outcome_unknown(path: str, reason: str) -> OutcomeUnknownError:
    """The error for a lost reply that cannot be reconciled."""
    return OutcomeUnknownError(
        f"The reply about {path!r} was lost, and {reason}. The call may or may not have taken "
        "effect; look at the file before repeating it.",
        path=path,
    )
