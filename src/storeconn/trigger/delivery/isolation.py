"""Gives a file that may be killing replicas the process to itself, so that a crash points to it.

Such suspects run one at a time. Other files make way for each, but only for a while: a handler
that takes hours, or that waits for another listener, must not stop them all.
"""

import asyncio
import contextlib
import contextvars
import functools

import attrs

_LONGEST_CLOSURE = 30

# Handlers inherit this, which shows when a delivery runs inside another one's handler.
_enclosing: contextvars.ContextVar["Permit | None"] = contextvars.ContextVar("permit", default=None)


@attrs.define
class _Admission:
    inside: set["Permit"] = attrs.Factory(set)
    emptied: asyncio.Event = attrs.Factory(asyncio.Event)
    suspects: asyncio.Lock = attrs.Factory(asyncio.Lock)
    closure: asyncio.Event | None = None

    def open(self) -> None:
        if self.closure is not None:
            self.closure.set()
        self.closure = None


@functools.cache
def _admission_of(_: asyncio.AbstractEventLoop) -> _Admission:
    """All listeners of a process work on one loop, and a forked child has its own."""
    return _Admission()


class Permit:
    """Lets one delivery run in the process, beside others or alone."""

    def __init__(self) -> None:
        self._admission = _admission_of(asyncio.get_running_loop())
        self._outer = _enclosing.get()
        self._reopening: asyncio.TimerHandle | None = None

    @property
    def may_enter(self) -> bool:
        """Whether no suspect keeps new files out."""
        return self._admission.closure is None or self._is_nested

    @property
    def _is_nested(self) -> bool:
        # A handler that polls another listener would otherwise wait for itself.
        return self._outer in self._admission.inside

    async def until_open(self) -> None:
        """Wait until `may_enter`."""
        while not self.may_enter and (closure := self._admission.closure):
            await closure.wait()

    def enter(self) -> None:
        """Count as in hand, beside others."""
        self._admission.inside.add(self)

    def enclose(self) -> None:
        """Have this task's handlers inherit the permit."""
        _enclosing.set(self)

    async def enter_alone(self, seconds: float) -> None:
        """Keep new files out for at most `seconds`, and wait up to half of that for the rest."""
        admission, seconds = self._admission, min(seconds, _LONGEST_CLOSURE)
        self.leave()
        if not self._is_nested:
            await admission.suspects.acquire()
            admission.closure = asyncio.Event()
            self._reopening = asyncio.get_running_loop().call_later(seconds, admission.open)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds / 2):
                    while admission.inside:
                        admission.emptied.clear()
                        await admission.emptied.wait()
        self.enter()

    def leave(self) -> None:
        """Stop counting as in hand, alone or not."""
        admission = self._admission
        admission.inside.discard(self)
        if not admission.inside:
            admission.emptied.set()
        if self._reopening is not None:
            self._reopening.cancel()
            self._reopening = None
            admission.open()
            admission.suspects.release()
