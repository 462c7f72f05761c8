"""The event loops and threads that a listener's work runs on.

All storage work runs on one loop that never runs users' code, so no handler, however it blocks,
can stall a heartbeat or a download. Heartbeats are sent from a loop of their own.
"""

import asyncio
import contextlib
import os
import queue
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from typing import Literal, TypeVar

T = TypeVar("T")

# Windows delivers Ctrl-C only between waits.
_WAKE_EVERY = 0.2

_loops: dict[tuple[int, str], asyncio.AbstractEventLoop] = {}


def background_loop(role: Literal["storage", "handlers", "heartbeat"]) -> asyncio.AbstractEventLoop:
    """This process's loop for a role. It lasts, so connections made on it outlive a poll."""
    key = os.getpid(), role
    if key not in _loops:
        loop = asyncio.new_event_loop()
        if _loops.setdefault(key, loop) is loop:
            threading.Thread(target=loop.run_forever, name=f"storeconn-{role}", daemon=True).start()
        else:
            loop.close()
    return _loops[key]


async def for_each(
    items: Iterable[T], work: Callable[[T], Awaitable[object]], width: int = 32
) -> None:
    """Do the work for each item, `width` at a time. The first failure ends it, and is raised."""
    waiting = deque(items)

    async def worker() -> None:
        while waiting:
            await work(waiting.popleft())

    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(min(width, len(waiting))):
                workers.create_task(worker())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


class CallerThread:
    """Lends the thread that called `poll()` or `run()` to sync handlers.

    Attributes:
        turn: Held around each job, since several listeners may share the thread.
    """

    def __init__(self) -> None:
        self.turn = asyncio.Lock()
        self._jobs: deque[tuple[Callable[[], object], asyncio.Event]] = deque()
        self._bell: queue.SimpleQueue[None] = queue.SimpleQueue()

    async def run(self, job: Callable[[], object]) -> None:
        """Have the thread run a job, which must not raise and must do nothing a second time."""
        done = asyncio.Event()
        self._jobs.append((job, done))
        self.wake()
        await done.wait()

    def wake(self, _: object = None) -> None:
        """Make `serve` look again."""
        self._bell.put(None)

    def serve(self, finished: Callable[[], bool]) -> None:
        """Run jobs until `finished()`. Wherever Ctrl-C strikes, calling again carries on."""
        loop = background_loop("storage")
        while not finished():
            if self._jobs:
                job, done = self._jobs[0]
                job()
                loop.call_soon_threadsafe(done.set)
                self._jobs.popleft()
                del job
            with contextlib.suppress(queue.Empty):
                self._bell.get(timeout=_WAKE_EVERY)
