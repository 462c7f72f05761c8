"""Every request to one account is paced, signed, sent and retried here."""

from __future__ import annotations

import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine
from datetime import UTC, datetime
from email.utils import formatdate
from functools import lru_cache, partial
from typing import Any, TypeVar

from storeconn.concurrency import tasks
from storeconn.connector.backends import names
from storeconn.connector.backends.azure.auth.account import Account, Entra, Key, Sas
from storeconn.connector.backends.azure.auth.signing import Authoriser, KeyAuthoriser, SasAuthoriser
from storeconn.connector.backends.azure.http.concurrency_limit import ConcurrencyLimit
from storeconn.connector.backends.azure.http.errors import error_for
from storeconn.connector.backends.azure.http.pacing import LONG, Pacer
from storeconn.connector.backends.azure.http.pools import PerLoop
from storeconn.connector.backends.azure.http.retry import (
    THROTTLED,
    Transient,
    as_transient,
    log,
    retrying,
)
from storeconn.connector.backends.azure.http.tracing import traced
from storeconn.connector.backends.azure.http.transport import Consumer, Session
from storeconn.connector.backends.azure.messages import API_VERSION, Reply, Request, parse_date
from storeconn.connector.backends.azure.services import SERVICES
from storeconn.connector.backends.settings import Retry, Transport
from storeconn.errors import AuthorizationError, Error

T = TypeVar("T")


class ConnectionPool:
    """What a sender keeps on one event loop.

    Attributes:
        state: Whatever backends must share on this loop, under keys of their own.
        clean_ups: Requests to try, briefly, when the pool closes.
    """

    def __init__(self, sender: Sender) -> None:
        self._sender = sender
        self.pacer = Pacer()
        self.session = Session(sender.transport, sender.account.endpoint, self.pacer.moved)
        self.limit = ConcurrencyLimit(sender.transport.max_connections, self.session.sockets)
        self.state: dict[object, Any] = {}
        self.clean_ups: dict[str, Request] = {}

    async def close(self) -> None:
        async def clean_up(request: Request) -> None:
            with contextlib.suppress(Transient, Error):
                await self._sender.send_once(request, pool=self)

        try:
            await tasks.tidy(tasks.each(list(self.clean_ups.values()), clean_up))
        finally:
            self.limit.close()
            await tasks.tidy(self.session.close())

    def abandon(self) -> None:
        self.limit.close()
        self.session.abandon()


class Sender:
    """Usable from any number of event loops at once."""

    def __init__(self, account: Account, retry: Retry, transport: Transport) -> None:
        self.account = account
        self.retry = retry
        self.transport = transport
        self.authoriser = _authoriser_for(account, transport)
        self.pools = PerLoop(partial(ConnectionPool, self))
        self._can_keep_dots = SERVICES[account.service].can_keep_dots
        self._clock_offset: float | None = None

    def service_time(self, moment: float) -> datetime:
        """What the service's clock showed, at the least, at a moment of `time.monotonic`."""
        offset = self._clock_offset
        if offset is None:
            offset = time.time() - time.monotonic()
        return datetime.fromtimestamp(moment + offset, UTC)

    def send(self, request: Request) -> Coroutine[Any, Any, Reply]:
        """Send a request that is safe to repeat."""
        return retrying(self.retry, partial(self.send_once, request))

    def send_reconciled(
        self,
        request: Request,
        result: Callable[[Reply], T],
        reconcile: Callable[[], Awaitable[T | None]] | None,
    ) -> Coroutine[Any, Any, T]:
        """Send a request that is repeated only once `reconcile` has found that it had no effect."""

        async def attempt() -> T:
            return result(await self.send_once(request))

        return retrying(self.retry, attempt, reconcile)

    def sign(self, request: Request, headers: dict[str, str]) -> Awaitable[str]:
        """Date and authorise a request, in `headers`, and return its URL."""
        headers["x-ms-date"] = _http_date(int(time.time()))
        if self._can_keep_dots and _may_meet_dots(request):
            headers["x-ms-allow-trailing-dot"] = "true"
        return self.authoriser.sign(request, headers)

    async def send_once(
        self,
        request: Request,
        consume: Consumer | None = None,
        *,
        pool: ConnectionPool | None = None,
        renewed: bool = False,
    ) -> Reply:
        """One try, for use inside `retrying`. Only a success returns."""
        pool = pool or await self.pools.get()
        limit = pool.limit
        successes = limit.successes
        if is_long := len(request.body) + request.reply_size >= LONG:
            await pool.pacer.enter(request.path)
        ticket = None
        try:
            ticket = await limit.enter()
            headers = request.headers | {"x-ms-version": API_VERSION}
            if request.method in ("PUT", "POST"):
                headers["Content-Length"] = str(len(request.body))
            url = await self.sign(request, headers)
            sent_at = time.monotonic()
            reply = await traced(request, pool.session.exchange(request, url, headers, consume))
            if reply.status in THROTTLED:
                limit.overloaded(ticket)
            elif reply.status < 500:
                limit.succeeded()
        finally:
            if ticket is not None:
                limit.leave()
            if is_long:
                pool.pacer.leave(request.path)
        self._set_clock(reply, sent_at)
        if log.isEnabledFor(logging.DEBUG):
            log.debug("%s %s: %d", request.method, request.full_url(), reply.status)
        if reply.status < 300:
            return reply

        error = error_for(request, reply, self.account)
        if failure := as_transient(reply, error, lambda: limit.successes > successes):
            raise failure
        if isinstance(error, AuthorizationError) and error.code != "CannotVerifyCopySource":
            worthwhile = await self.authoriser.refused(reply, sent_at, error)
            if worthwhile and not renewed:
                return await self.send_once(request, consume, pool=pool, renewed=True)
        raise error

    def _set_clock(self, reply: Reply, sent_at: float) -> None:
        try:
            date = parse_date(reply.headers["Date"]).timestamp()
        except (KeyError, ValueError):
            return
        # Date is cut to the second and was stamped before now, so the latest bound is the best,
        # unless this reply shows that a clock has stepped back.
        least = date - time.monotonic()
        if self._clock_offset is None or not least < self._clock_offset < date + 2 - sent_at:
            self._clock_offset = least


def _authoriser_for(account: Account, transport: Transport) -> Authoriser:
    """The authoriser for an account's credential. Each loads only the SDK that it needs."""
    match account.credential:
        case Key() as key:
            return KeyAuthoriser(account, key)
        case Sas() as sas:
            return SasAuthoriser(sas)
        case Entra() as entra:
            from storeconn.connector.backends.azure.auth.entra import BearerAuthoriser

            return BearerAuthoriser(account, entra, transport)
    return Authoriser()


def _may_meet_dots(request: Request) -> bool:
    """Whether `name.` could be taken for `name`. Each header makes signing markedly slower."""
    return (
        names.ends_in_dot(request.url)
        or request.query.get("comp") in ("list", "listhandles")
        or "x-ms-source-allow-trailing-dot" in request.headers
    )


@lru_cache(maxsize=2)
def _http_date(second: int) -> str:
    return formatdate(second, usegmt=True)
