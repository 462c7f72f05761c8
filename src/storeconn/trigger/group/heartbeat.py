"""A replica's heartbeat: one record that keeps all its claims alive and says how far each is."""

import asyncio
import secrets
import time

from storeconn.concurrency.background import background_loop
from storeconn.errors import Error
from storeconn.trigger.group.shared_call import SharedCall
from storeconn.trigger.handlers.outcomes import Ending
from storeconn.trigger.log import ListenerLog
from storeconn.trigger.records import Records, ReplicaRecord

_BEATS_PER_TIMEOUT = 4
# The rest of the timeout is the margin for a request that is sent on the strength of a check.
_TRUSTED_SHARE = 0.75


class Heartbeat:
    """Beats while the replica holds claims, and knows whether it has ever been silent too long.

    Attributes:
        owner: This replica's random name.
        running: The chains whose handler is running, or whose file is alone in the process.
        ended: The chains whose handler has ended, but whose action has not.
        failed: Whether the last beat could not be written.
        beat: Stores the state as it is now.
    """

    def __init__(self, records: Records, timeout: float, log: ListenerLog) -> None:
        self.owner = secrets.token_hex(12)
        self.timeout = timeout
        self.running: set[str] = set()
        self.ended: dict[str, Ending] = {}
        self._records = records
        self._log = log
        self._epoch = 0
        self._last: tuple[float, float] | None = None
        self.failed = False
        self.beat = SharedCall(self._write)
        self._retiring = asyncio.Lock()
        self._stopping = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    @property
    def is_unsure(self) -> bool:
        """Whether it is failing, or is being removed."""
        return self._retiring.locked() or (self._task is not None and self.failed)

    def unbroken_since(self, epoch: int) -> bool:
        """Whether no other replica can have found this one silent since `epoch` was returned."""
        return epoch == self._epoch and self._is_recent()

    async def epoch(self) -> int:
        """Make sure of the heartbeat, and return a number that changes whenever it has lapsed."""
        async with self._retiring:
            pass  # A beat must not be followed by the last one's delete.
        if self._task is None:
            self._stopping = asyncio.Event()
            self._task = asyncio.create_task(self._keep_beating())
        # Where records cannot be replaced, each further claim would be left there for good.
        if self.failed or not self._is_recent():
            await self.beat()
        return self._epoch

    async def _write(self) -> None:
        started = time.monotonic(), time.time()
        record = ReplicaRecord(self.timeout, sorted(self.running), dict(self.ended))
        write = self._records.write("replicas", self.owner, record)
        # A client has connections and a queue for each loop, so there no download is ahead.
        writing = asyncio.run_coroutine_threadsafe(write, background_loop("heartbeat"))
        try:
            await asyncio.wrap_future(writing)
        except Error:
            self.failed = True
            raise
        self.failed = False
        if not self._is_recent():
            self._epoch += 1
        self._last = started

    async def try_beat(self) -> None:
        """As `beat`, where a failure is only to be logged."""
        try:
            await self.beat()
        except Error as error:
            self._log.trouble("write the heartbeat", error)

    def abandon(self) -> None:
        """Stop beating at once, and leave the record to go stale."""
        if self._task is not None:
            self._task.cancel()
        self._task = self._last = None

    async def stop(self) -> None:
        """Stop beating and remove the record, now that no claim is held."""
        if self._task is None or self._retiring.locked():
            return
        async with self._retiring:
            # Not cancelled: a write cut short could leave a temporary file, or follow the delete.
            self._stopping.set()
            try:
                await self._task
            finally:
                self.abandon()
            try:
                await self._records.delete("replicas", self.owner)
            except Error as error:
                self._log.trouble("remove the heartbeat", error)

    async def _keep_beating(self) -> None:
        period = self.timeout / _BEATS_PER_TIMEOUT
        wait = period
        while True:
            try:
                await asyncio.wait_for(self._stopping.wait(), wait)
            except TimeoutError:
                if self._silence() >= period:
                    await self.try_beat()
                wait = max(period - self._silence(), period / 4)
            else:
                return

    def _silence(self) -> float:
        if self._last is None:
            return self.timeout
        # The monotonic clock stands still while a machine is suspended.
        return max(time.monotonic() - self._last[0], time.time() - self._last[1])

    def _is_recent(self) -> bool:
        return self._silence() < self.timeout * _TRUSTED_SHARE
