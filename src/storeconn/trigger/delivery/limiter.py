"""Paces a listener: how many files are in hand, and which of them gets a handler next."""

import asyncio
import bisect
import operator
import time
from datetime import UTC, datetime

import attrs

from storeconn.trigger.discovery.backlog import Place

_FILES_AHEAD = 64
_ACTIONS_BEHIND = 64
_BYTES_IN_HAND = 64 << 20
# A replica claims files ahead only while they go by quickly, and gives them back when they stop.
# Otherwise it would sit on work that an idle replica could start.
_QUICK_HANDLER = 0.25
_MISSES_TO_CATCH_UP = 8
_FIRST: Place = (datetime.min.replace(tzinfo=UTC), "")
_PLACE = operator.attrgetter("place")


class Requeue(Exception):
    """The file cannot start soon, so it returns to the backlog with nothing held for it."""


@attrs.define(eq=False)
class Reservation:
    """One file's share of memory, and its place in the queue for a handler."""

    place: Place = _FIRST
    size: int = 0
    ready: bool = False
    may_give_back: bool = False
    granted: bool = False
    queued: bool = False
    answered: asyncio.Event | None = None


class Limiter:
    """Admits files within bounds, and gives worker slots to the oldest of them."""

    def __init__(self, concurrency: int, *, shared: bool) -> None:
        self._concurrency = concurrency
        self._shared = shared
        self._ahead = 0 if shared else _FILES_AHEAD
        self._misses = 0
        self._free_slots = concurrency
        self._last_grant = 0.0
        self._queue: list[Reservation] = []
        self._in_hand: set[Reservation] = set()
        self._in_memory: set[Reservation] = set()
        self._bytes = 0
        self._returning = 0
        self._returns = asyncio.Lock()
        self._changed = asyncio.Event()
        self._watch: asyncio.TimerHandle | None = None

    async def changed(self) -> None:
        """Wait until there may be room, or until `wake`."""
        self._changed.clear()
        await self._changed.wait()

    def wake(self) -> None:
        """End the waits in `changed`."""
        self._changed.set()

    def admit(self, place: Place, size: int) -> Reservation | None:
        """Join the queue, if there is room now to hold `size` more bytes."""
        if self._returning or not self._has_room(place, size):
            return None
        return self._reserve(place, size)

    async def readmit(self, place: Place, size: int) -> Reservation:
        """Wait for room for a file that has been in hand, ahead of those that have not."""
        self._returning += 1
        try:
            async with self._returns:
                while not self._has_room(place, size):
                    await self.changed()
                return self._reserve(place, size)
        finally:
            self._returning -= 1
            self.wake()

    async def take_slot(self, reservation: Reservation | None = None) -> None:
        """Wait for one of the `concurrency` slots. Without a place in the queue, go first.

        Raises `Requeue` if the reservation allows that, and every handler turns out slow.
        """
        if reservation is None or not reservation.queued:
            reservation = Reservation()
            self._enqueue(reservation)
        reservation.ready = True
        self._advance()
        if reservation.granted:
            return
        reservation.answered = asyncio.Event()
        try:
            if reservation.may_give_back and self._watch is None:
                self._give_back_if_stuck()
            await reservation.answered.wait()
        except BaseException:
            if reservation.granted:
                self.leave_slot()
            self.leave_queue(reservation)
            raise
        if not reservation.granted:
            raise Requeue

    def leave_slot(self) -> None:
        """Give back what `take_slot` gave."""
        self._free_slots += 1
        self._advance()
        self._made_room()

    def leave_queue(self, reservation: Reservation) -> None:
        """Leave the queue, if still in it."""
        if reservation.queued:
            self._dequeue(reservation)
            self._advance()
            self._made_room()

    def free_memory(self, reservation: Reservation) -> None:
        """Give back the bytes of a file that has only its action left."""
        if reservation in self._in_memory:
            self._in_memory.remove(reservation)
            self._bytes -= reservation.size
            self._made_room()
        self.leave_queue(reservation)

    def release(self, reservation: Reservation) -> None:
        """Give back all that the reservation holds."""
        if reservation in self._in_hand:
            if self._is_hand_full():
                self.wake()
            self._in_hand.remove(reservation)
            self.free_memory(reservation)

    def handler_took(self, seconds: float) -> None:
        """Learn how quickly files go by."""
        self._misses = 0
        self._pace(quick=seconds < _QUICK_HANDLER)

    def missed(self) -> None:
        """Learn that another replica got to a file first."""
        self._misses += 1
        if self._misses >= _MISSES_TO_CATCH_UP:
            self._pace(quick=True)

    def _pace(self, *, quick: bool) -> None:
        if self._shared:
            self._ahead = min(4 * self._concurrency + 4, _FILES_AHEAD) if quick else 0
            self._made_room()

    def _made_room(self) -> None:
        # A full hand admits nothing until `release`, which then ends the waits.
        if not self._is_hand_full():
            self.wake()

    def _is_hand_full(self) -> bool:
        return len(self._in_hand) >= self._concurrency + _FILES_AHEAD + _ACTIONS_BEHIND

    def _has_room(self, place: Place, size: int) -> bool:
        # A file that is older than those fetched ahead does not wait for them.
        before = len(self._queue) if self._shared else self._position(place)
        return (
            before < self._free_slots + self._ahead
            and not self._is_hand_full()
            # However large the files, each slot gets one, and one more is on its way.
            and (self._bytes + size <= _BYTES_IN_HAND or len(self._in_memory) <= self._concurrency)
        )

    def _position(self, place: Place) -> int:
        return bisect.bisect(self._queue, place, key=_PLACE)

    def _enqueue(self, reservation: Reservation) -> None:
        self._queue.insert(self._position(reservation.place), reservation)
        reservation.queued = True

    def _dequeue(self, reservation: Reservation) -> None:
        self._queue.remove(reservation)
        reservation.queued = False
        if reservation.answered is not None:
            reservation.answered.set()

    def _reserve(self, place: Place, size: int) -> Reservation:
        reservation = Reservation(place, size)
        self._enqueue(reservation)
        self._in_hand.add(reservation)
        self._in_memory.add(reservation)
        self._bytes += size
        return reservation

    def _advance(self) -> None:
        # A file that is still downloading keeps one slot for itself, and holds up no other.
        for reservation in self._queue[: self._free_slots]:
            if reservation.ready:
                self._dequeue(reservation)
                self._free_slots -= 1
                self._last_grant = time.monotonic()
                reservation.granted = True

    def _give_back_if_stuck(self) -> None:
        self._watch = None
        waiting = [each for each in self._queue if each.ready and each.may_give_back]
        if not waiting:
            return
        if time.monotonic() - self._last_grant < 2 * _QUICK_HANDLER:
            loop = asyncio.get_running_loop()
            self._watch = loop.call_later(_QUICK_HANDLER, self._give_back_if_stuck)
            return
        self._misses = 0
        self._pace(quick=False)
        for reservation in waiting:
            self._dequeue(reservation)
        self._advance()
