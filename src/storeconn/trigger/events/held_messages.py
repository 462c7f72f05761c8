"""Keeps the messages that a listener has taken hidden, until each is deleted or given back."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable

import attrs

from storeconn.concurrency import tasks
from storeconn.connector import EventQueue, Message
from storeconn.errors import Error, ServiceError

LONGEST_HIDING = 600
_TICK = 0.25
# A queue that does not answer must not put off the listing that stands in for it.
_RECEIVE_TIMEOUT = 20


@attrs.define(eq=False)
class HeldMessage:
    """A message in hand.

    Attributes:
        since: When it was taken, on the monotonic clock, as is `renew_at`.
        is_waiting: Whether its file only waits, so that it may be hidden for ever longer.
        lock: Each renewal replaces the receipt that a delete needs.
    """

    message: Message
    since: float
    renew_at: float
    is_waiting: bool = False
    lock: asyncio.Lock = attrs.Factory(asyncio.Lock)


class HeldMessages:
    """Whatever fails here, the message comes back: that costs a look, and never loses a file."""

    def __init__(self, events: EventQueue, hidden: int, failed: Callable[[Error], None]) -> None:
        self._queue = events.queue
        self._hidden = hidden
        self._failed = failed
        self._taken: dict[str, HeldMessage] = {}

    @contextlib.asynccontextmanager
    async def open(self, is_finished: Callable[[HeldMessage], bool]) -> AsyncIterator[None]:
        """Renew messages for as long as the block lasts, then delete or give back the rest."""

        def end(taken: HeldMessage) -> Awaitable[None]:
            return self.delete(taken) if is_finished(taken) else self.give_back(taken, 0)

        renewing = asyncio.create_task(self._keep_renewing())
        try:
            yield
            await tasks.tidy(tasks.each(list(self._taken.values()), end))
        finally:
            await tasks.stop([renewing])
            await self._queue.close()

    async def take(self, count: int) -> list[HeldMessage]:
        """Receive some messages. One that comes again while it is in hand keeps its record."""
        began = time.monotonic()
        try:
            async with asyncio.timeout(_RECEIVE_TIMEOUT):
                messages = await self._queue.receive(count, self._hidden)
        except TimeoutError:
            raise ServiceError(
                f"The queue {self._queue.name!r} has not answered for {_RECEIVE_TIMEOUT} seconds."
            ) from None
        found = []
        for message in messages:
            taken = self._taken.setdefault(message.id, HeldMessage(message, began, 0))
            taken.message, taken.renew_at = message, began + self._hidden / 3
            found.append(taken)
        return found

    async def delete(self, taken: HeldMessage) -> None:
        """Finish with a message."""
        await self._last_step(taken, lambda: self._queue.delete(taken.message))

    async def give_back(self, taken: HeldMessage, seconds: int) -> None:
        """Let any replica have the message after so many seconds."""
        await self._last_step(taken, lambda: self._queue.hide(taken.message, seconds))

    async def poison(self, taken: HeldMessage) -> Error | None:
        """Move a message to the poison queue, or else return why it stays."""
        try:
            await self._queue.copy_to_poison(taken.message)
        except Error as error:
            await self.give_back(taken, LONGEST_HIDING)
            return error
        await self.delete(taken)
        return None

    async def _last_step(self, taken: HeldMessage, step: Callable[[], Awaitable[object]]) -> None:
        async with taken.lock:
            if self._is_in_hand(taken):
                try:
                    await step()
                except Error as error:
                    self._failed(error)
                del self._taken[taken.message.id]

    def _is_in_hand(self, taken: HeldMessage) -> bool:
        return self._taken.get(taken.message.id) is taken

    async def _keep_renewing(self) -> None:
        while True:
            await asyncio.sleep(_TICK)
            now = time.monotonic()
            await tasks.each([t for t in self._taken.values() if t.renew_at <= now], self._renew)

    async def _renew(self, taken: HeldMessage) -> None:
        async with taken.lock:
            if not self._is_in_hand(taken):
                return
            now, seconds, message = time.monotonic(), self._hidden, taken.message
            if taken.is_waiting:
                seconds = max(seconds, min(int(now - taken.since), LONGEST_HIDING))
            taken.renew_at = now + seconds / 2
            try:
                if not await self._queue.hide(message, seconds) and taken.message is message:
                    del self._taken[message.id]
            except Error as error:
                taken.renew_at = time.monotonic() + self._hidden / 6
                self._failed(error)
