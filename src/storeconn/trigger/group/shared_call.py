"""Lets deliveries that need the same request at the same time share one."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class SharedCall(Generic[T]):
    """Gives each caller the result of a run of `work` that began after it asked."""

    _result: T

    def __init__(self, work: Callable[[], Awaitable[T]]) -> None:
        self._work = work
        self._running = asyncio.Lock()
        self._begun = 0
        self._ended = 0

    async def __call__(self) -> T:
        wanted = self._begun + 1
        async with self._running:
            if self._ended < wanted:
                self._begun += 1
                self._result = await self._work()
                self._ended = self._begun
            return self._result
