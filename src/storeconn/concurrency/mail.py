"""Hand callbacks from threads to an event loop, waking it once for many.

Each waking is a system call, for which the thread loses the GIL and must win it back.
"""

import asyncio
import weakref
from collections import deque
from collections.abc import Callable


class _Mailbox:
    def __init__(self) -> None:
        self._letters: deque[Callable[[], object]] = deque()
        self._round_to_come: list[None] = []

    def post(self, loop: asyncio.AbstractEventLoop, callback: Callable[[], object]) -> None:
        if loop.is_closed():
            self._letters.clear()  # They would keep the loop alive.
            raise RuntimeError("Event loop is closed")
        self._letters.append(callback)
        if not self._round_to_come:
            # Noted only once it is sure to come, so that Ctrl-C here strands no other thread.
            this_round = [None]
            loop.call_soon_threadsafe(self._deliver, loop, this_round)
            self._round_to_come = this_round

    def _deliver(self, loop: asyncio.AbstractEventLoop, this_round: list[None]) -> None:
        this_round.clear()
        try:
            for _ in range(len(self._letters)):
                self._letters.popleft()()
        except BaseException:
            loop.call_soon(self._deliver, loop, [])  # Ctrl-C, on a loop that may be run again.
            raise


_mailboxes: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Mailbox]
_mailboxes = weakref.WeakKeyDictionary()


def post(loop: asyncio.AbstractEventLoop, callback: Callable[[], object]) -> None:
    """Like `call_soon_threadsafe`, but the callback runs in no set context."""
    (_mailboxes.get(loop) or _mailboxes.setdefault(loop, _Mailbox())).post(loop, callback)
