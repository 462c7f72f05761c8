"""Run coroutines side by side, and from blocking code."""

import asyncio
import sys
import threading
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

from fsspec.exceptions import FSTimeoutError

from storeconn.concurrency import tasks
from storeconn.errors import ConfigError, Error

T = TypeVar("T")
R = TypeVar("R")

AT_ONCE = 128
_CLEANUP_SECONDS = 5


async def mapped(
    work: Callable[[T], Awaitable[R]], items: Sequence[T], limit: int = AT_ONCE
) -> list[R]:
    """The results in order, from `limit` workers. The first failure stops the rest."""
    results: list[Any] = [None] * len(items)

    async def keep(index: int) -> None:
        results[index] = await work(items[index])

    await tasks.each(range(len(items)), keep, limit)
    return results


async def outcome(step: Awaitable[R]) -> R | Error:
    """The result of a step, or its error."""
    try:
        return await step
    except Error as error:
        return error


def wait_for(
    loop: asyncio.AbstractEventLoop, call: Callable[[], Awaitable[R]], timeout: float | None = None
) -> R:
    """Block until `call()` is done. Unlike in fsspec's `sync`, Ctrl-C and a timeout cancel it."""
    if asyncio._get_running_loop() is loop:
        raise ConfigError("A blocking call on fsspec's own loop would hang; await fs._METHOD().")
    if sys.is_finalizing():
        raise ConfigError("Python is exiting, so no request can be made. Close files before that.")
    ended = threading.Event()

    async def run() -> R:
        try:
            return await call()
        finally:
            ended.set()

    future = asyncio.run_coroutine_threadsafe(run(), loop)
    try:
        return future.result(timeout or None)
    except BaseException as error:
        if future.cancel():
            ended.wait(_CLEANUP_SECONDS)
            if isinstance(error, TimeoutError):
                raise FSTimeoutError(f"The call was cancelled after {timeout} s.") from None
        raise
