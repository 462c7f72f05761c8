"""One run of a listener: where it runs users' code, and how it is stopped."""

import asyncio
import contextlib
import contextvars
import functools
import inspect
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from storeconn.concurrency.background import background_loop
from storeconn.concurrency.bridge import CallerThread
from storeconn.errors import ConfigError
from storeconn.trigger.handlers.signatures import Signature
from storeconn.trigger.log import logger

# How long a stop waits for storage once no handler runs. What follows a cancelled request gets a
# tick for each step, so that all is over within 30 seconds.
_GRACE = 20.0
_TICK = 0.5


class Stopped(Exception):
    """The listener is stopping, so this work was dropped."""


class Call:
    """One call of a user's function, with whatever it raised kept as a value.

    Attributes:
        entered: Whether its arguments were built, so that the function itself was called.
        error: `None` only if it ran to its end.
    """

    def __init__(self, signature: Signature, arguments: Callable[[], Sequence[object]]) -> None:
        self.signature = signature
        self.entered = False
        # Until the call is seen to end, it counts as cut short.
        self.error: BaseException | None = asyncio.CancelledError()
        self.awaitable: Awaitable[object] | None = None
        self._unbuilt = [arguments]

    def in_thread(self) -> None:
        """Build the arguments, which may mean parsing a large file, and call the function.

        Calling a coroutine function runs none of it: that is left to `on_loop`.
        """
        if not self._unbuilt:
            return
        process = os.getpid()
        try:
            arguments = self._unbuilt.pop()()
            self.entered = True
            result = self.signature.function(*arguments)
            if inspect.isawaitable(result):
                self.awaitable = result
            else:
                self._returned(result)
        except BaseException as error:
            if os.getpid() != process:
                raise  # A child that the function forked is leaving, as by `sys.exit()`.
            self.error = error

    async def on_loop(self) -> None:
        """Await what the function returned."""
        try:
            result: object = self.awaitable
            self.awaitable = None
            while inspect.isawaitable(result):
                result = await result
            self._returned(result)
        except BaseException as error:
            self.error = error

    def _returned(self, result: object) -> None:
        if inspect.isgenerator(result) or inspect.isasyncgen(result):
            raise ConfigError(
                f"Handler {self.signature.name} returned a generator, so its work was never "
                "done. Remove `yield`."
            )
        self.error = None


class Session:
    """The threads, the loop and the stop flag of one `poll()`, `run()` or `with` block.

    Attributes:
        stopping: Set once no further handler is to start.
        fatal: The `KeyboardInterrupt` or `SystemExit` of a handler, for the caller to raise.
    """

    def __init__(
        self,
        concurrency: int,
        *,
        caller: CallerThread | None = None,
        loop: asyncio.AbstractEventLoop | None = None,
    ) -> None:
        self.stopping = False
        self.fatal: BaseException | None = None
        self._caller = caller if concurrency == 1 else None
        self._loop = loop
        self._pool = ThreadPoolExecutor(concurrency, thread_name_prefix="storeconn-handler")
        self._scopes: set[asyncio.Timeout] = set()
        self._process = os.getpid()
        self._calls = 0
        self._bounded: set[asyncio.Task[Any]] = set()
        self._grace = _GRACE
        self._countdown: asyncio.TimerHandle | None = None
        self._closed = False

    @property
    def inherited(self) -> bool:
        """Whether this is a forked child, in which nothing of the session runs."""
        return os.getpid() != self._process

    def stop(self) -> None:
        """Start no more handlers. Takes no lock, so any thread or signal handler may call it."""
        self.stopping = True
        background_loop("storage").call_soon_threadsafe(self._interrupt)

    def close(self) -> None:
        """Let the handlers' threads end."""
        self._closed = True
        self._pool.shutdown(wait=False)

    def check(self) -> None:
        """Raise `Stopped` if the listener is stopping."""
        if self.stopping:
            raise Stopped

    @contextlib.asynccontextmanager
    async def interruptible(self) -> AsyncIterator[None]:
        """A block that changes nothing in storage, which a stop cuts short with `Stopped`."""
        self.check()
        try:
            async with asyncio.timeout(None) as scope:
                self._scopes.add(scope)
                try:
                    yield
                finally:
                    self._scopes.discard(scope)
        except TimeoutError:
            if scope.expired():
                raise Stopped from None
            raise

    @contextlib.contextmanager
    def within_grace(self) -> Iterator[None]:
        """A block that a stop lets finish, but ends quietly if storage keeps it waiting."""
        task = asyncio.current_task()
        assert task is not None
        self._bounded.add(task)
        try:
            yield
        except asyncio.CancelledError:
            if self._grace > 0:
                raise
        finally:
            self._bounded.discard(task)

    async def sleep(self, seconds: float) -> None:
        """Wait, or raise `Stopped`."""
        async with self.interruptible():
            await asyncio.sleep(seconds)

    def thread_for(self, signature: Signature) -> contextlib.AbstractAsyncContextManager[Any]:
        """Hold this around `call`: once it is entered, the function starts without waiting."""
        if self._caller is None or signature.is_coroutine:
            return contextlib.nullcontext()
        return self._caller.turn

    async def call(self, call: Call) -> None:
        """Run a user's function where it belongs, to its end."""
        self._calls += 1
        try:
            await self._run(call)
        finally:
            self._calls -= 1
        if not isinstance(call.error, Exception | asyncio.CancelledError | None):
            self.fatal = self.fatal or call.error
            self.stop()

    async def _run(self, call: Call) -> None:
        job = functools.partial(contextvars.copy_context().run, call.in_thread)
        if self._caller is None or call.signature.is_coroutine:
            await asyncio.get_running_loop().run_in_executor(self._pool, job)
        else:
            await self._caller.run(job)
        if call.awaitable is not None:
            loop = self._loop or background_loop("handlers")
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call.on_loop(), loop))

    def _interrupt(self) -> None:
        while self._scopes:
            self._scopes.pop().reschedule(0)
        if self._countdown is None:
            self._count_down()

    def _count_down(self) -> None:
        if self._closed and not self._bounded:
            return
        if self._grace > 0 and not self._calls:
            self._grace -= _TICK
            if self._grace <= 0:
                logger.warning(
                    "Stopping without waiting longer for storage. Unfinished files stay."
                )
        if self._grace <= 0:
            for task in self._bounded:
                task.cancel()
        self._countdown = asyncio.get_running_loop().call_later(_TICK, self._count_down)
