"""Event loops that run on threads of their own for the life of the process."""

import asyncio
import atexit
import contextlib
import math
import os
import threading
from collections import deque
from collections.abc import Callable
from typing import Literal

from storeconn.concurrency.threads import POOL

Role = Literal["loop", "storage", "handlers", "heartbeat"]
"""`loop` serves blocking clients. A listener's `storage` never runs users' code, so that no handler
can stall a download, and its `heartbeat` has connections of its own."""

_loops: dict[tuple[int, Role], asyncio.AbstractEventLoop] = {}
_mailboxes: dict[asyncio.AbstractEventLoop, "_Mailbox"] = {}


def background_loop(role: Role = "loop") -> asyncio.AbstractEventLoop:
    """This process's loop for a role. A forked child starts its own, and leaves its parent's be."""
    key = os.getpid(), role
    if loop := _loops.get(key):
        return loop
    fresh = asyncio.new_event_loop()
    _mailboxes[fresh] = _Mailbox(fresh)
    loop = _loops.setdefault(key, fresh)
    if loop is fresh:
        loop.set_default_executor(POOL)
        loop.slow_callback_duration = math.inf  # Under `-X dev`, a busy GIL is no news to users.
        threading.Thread(target=_turn, args=[loop], name=f"storeconn-{role}", daemon=True).start()
    else:
        del _mailboxes[fresh]
        fresh.close()
    return loop


def post(loop: asyncio.AbstractEventLoop, callback: Callable[[], object]) -> None:
    """Have `loop` call `callback`, which must not raise, in turn and in no set context."""
    if mailbox := _mailboxes.get(loop):
        mailbox.post(callback)
    else:
        loop.call_soon_threadsafe(callback)


class _Mailbox:
    """Wakes its loop once for many threads: each waking is a system call, which costs the GIL."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._letters: deque[Callable[[], object]] = deque()
        self._round_to_come: list[None] = []

    def post(self, callback: Callable[[], object]) -> None:
        self._letters.append(callback)
        if not self._round_to_come:
            # Noted only once it is sure to come, so that Ctrl-C here strands no other thread.
            this_round = [None]
            self._loop.call_soon_threadsafe(self._deliver, this_round)
            self._round_to_come = this_round

    def _deliver(self, this_round: list[None]) -> None:
        this_round.clear()
        for _ in range(len(self._letters)):
            self._letters.popleft()()


def _turn(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # From a user's callback these two would stop the loop. Its caller still gets them.
        with contextlib.suppress(KeyboardInterrupt, SystemExit):
            loop.run_forever()


@atexit.register
def _hush() -> None:
    """Read-ahead that nobody will collect is not worth a warning at exit."""
    for loop in _loops.values():
        loop.set_exception_handler(lambda _loop, _context: None)
