"""Run coroutines side by side, so that none outlives its caller and errors come out plain."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator
from typing import Any, TypeVar

from storeconn.errors import Error

T = TypeVar("T")

_CLEANUP_SECONDS = 5


async def each(items: Iterable[T], work: Callable[[T], Awaitable[object]], limit: int = 32) -> None:
    """Do `work` on every item, `limit` at a time. The first failure stops the rest."""
    rest = iter(items)

    async def worker(first: T) -> None:
        await work(first)
        for item in rest:
            await work(item)

    firsts = [item for _, item in zip(range(limit), rest, strict=False)]
    if len(firsts) == 1:
        await worker(firsts[0])
        return
    workers = [asyncio.create_task(worker(item)) for item in firsts]
    try:
        await asyncio.gather(*workers)
    finally:
        await stop(workers)


async def stop(tasks: Iterable[asyncio.Future[Any]]) -> None:
    """Cancel tasks and wait until they have cleaned up, dropping their errors."""
    tasks = list(tasks)
    running = [task for task in tasks if task.cancel()]
    if running:
        await asyncio.wait(running)
    for task in tasks:
        if not task.cancelled():
            task.exception()


async def tidy(step: Awaitable[object]) -> bool:
    """Try a clean-up briefly and say whether it worked; its failure must hide no other error."""
    with contextlib.suppress(Error, TimeoutError):
        async with asyncio.timeout(_CLEANUP_SECONDS):
            await step
        return True
    return False


def spans(start: int, end: int, step: int) -> Iterator[tuple[int, int]]:
    """Cut a range of bytes into `(offset, length)` parts."""
    return ((offset, min(step, end - offset)) for offset in range(start, end, step))


def in_background(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Start work that its owner may walk away from, so that a failure of it is not logged."""
    task = asyncio.create_task(work)
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    return task
