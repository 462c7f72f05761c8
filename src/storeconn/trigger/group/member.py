"""One listener's membership of a group: claiming files for it, and knowing when to sweep."""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncIterator

from storeconn.connector import AsyncClient
from storeconn.errors import Error, ServiceError
from storeconn.info import FileInfo
from storeconn.trigger.config.folders import RESERVED
from storeconn.trigger.config.options import Options
from storeconn.trigger.discovery.readiness import version_of
from storeconn.trigger.discovery.recheck import NotReady, look_again
from storeconn.trigger.group.claims import Claim, Claims
from storeconn.trigger.group.heartbeat import Heartbeat
from storeconn.trigger.group.receipts import Receipts
from storeconn.trigger.group.shared_call import SharedCall
from storeconn.trigger.group.sweep import sweep_claims
from storeconn.trigger.handlers.outcomes import Ending
from storeconn.trigger.log import ListenerLog
from storeconn.trigger.records import NoteRecord, Records, digest
from storeconn.trigger.running.session import Session, Stopped

_SWEEP_EVERY = 3600
# Replicas work through the same listing, and a write costs a dozen reads. So one that has met
# another looks before it writes a claim, until it has won this many in a row.
_LOOKS_AFTER_A_MISS = 16
# With fewer claims under way, reading each one's records costs less than the listing they share.
_WORTH_A_LISTING = 4


class Group:
    """What a listener does differently when it has a `group`."""

    def __init__(
        self, source: AsyncClient, state: AsyncClient | None, options: Options, log: ListenerLog
    ) -> None:
        folder = f"{RESERVED}/{options.group}"
        if state is not None and state.url != source.url:
            # One state store may serve several sources, whose paths must not be confused.
            folder += f"/{digest(source.url)}"
        self.records = Records(state or source, folder)
        self._source = source
        self._options = options
        self._log = log
        self._claims = Claims(
            self.records, Heartbeat(self.records, options.claim_timeout, log), log
        )
        self._sweep_at = -math.inf
        self._swept_at = -math.inf
        self._sweeping = False
        self._holders = 0
        self._claiming = 0
        self._looks_due = 0
        # A listing that began earlier could miss what a claim's last owner wrote.
        self._absent = SharedCall(self._list_absent)
        self.receipts = Receipts(source, self.records, options)

    @property
    def is_unsure(self) -> bool:
        """Whether a sweep or the heartbeat has yet to show that the records can be reached."""
        return self._sweeping or self._claims.heartbeat.is_unsure

    @contextlib.asynccontextmanager
    async def holding_claims(self) -> AsyncIterator[None]:
        """A block in which claims are held. The heartbeat ends with the last such block."""
        self._holders += 1
        try:
            yield
        except asyncio.CancelledError:
            if self._holders == 1:
                self._claims.heartbeat.abandon()
            raise
        finally:
            self._holders -= 1
            if not self._holders:
                await self._claims.heartbeat.stop()

    def missed(self) -> None:
        """Learn that a file was not to be had, so that others may not be either."""
        self._looks_due = _LOOKS_AFTER_A_MISS

    async def claim(self, file: FileInfo, *, will_fetch: bool) -> Claim | None:
        """Claim a file; `None` if it has a receipt. Raises `NotReady` if it is not to be had.

        A fetch names the version, and so rechecks the file. Where none may follow, this does.
        """
        key, in_use = self.receipts.key(file.path), self._claims.in_use
        if key in in_use:
            raise NotReady("its last claim is being removed")
        in_use.add(key)
        self._claiming += 1
        try:
            return await self._claim(key, file, will_fetch=will_fetch)
        except BaseException:
            in_use.discard(key)
            raise
        finally:
            self._claiming -= 1

    async def _claim(self, key: str, file: FileInfo, *, will_fetch: bool) -> Claim | None:
        if time.monotonic() - self._swept_at > _SWEEP_EVERY:
            self._sweep_at = -math.inf
        claim = None
        if will_fetch and not self._looks_due:
            claim = await self._claims.take(key, file.path, version_of(file), None)
        looked = claim is None
        if claim is None:
            claim = await self._look_and_take(key, file)
        try:
            # Only now is the answer final.
            done, note = await self._records_of(file)
            if (done or note) and not looked:
                await look_again(self._source, file)
        except (Error, NotReady):
            await claim.release()
            raise
        if note is not None:
            claim.noted = note.owed
            if note.owed is Ending.DEFERRED:
                claim.deferred_for = note.until - self.records.client.now().timestamp()
            else:
                claim.owed = note.owed
        if done:
            await claim.remove_note()
            await claim.release()
            return None
        return claim

    async def _look_and_take(self, key: str, file: FileInfo) -> Claim:
        first, _ = await asyncio.gather(self._claims.first(key), look_again(self._source, file))
        claim = await self._claims.take(key, file.path, version_of(file), first)
        if claim is None:
            raise NotReady("another replica has it")
        self._looks_due = _LOOKS_AFTER_A_MISS if first else max(self._looks_due - 1, 0)
        return claim

    async def _records_of(self, file: FileInfo) -> tuple[bool, NoteRecord | None]:
        """Whether this version has a receipt, and its note."""
        absent = await self._absent() if self._claiming >= _WORTH_A_LISTING else ()
        if not absent:
            return await asyncio.gather(self.receipts.exists(file), self.receipts.note_on(file))
        done = "receipts" not in absent and await self.receipts.exists(file)
        return done, None if "owed" in absent else await self.receipts.note_on(file)

    async def _list_absent(self) -> set[str]:
        """The kinds of record about files that the group has none of."""
        # A failed listing rules nothing out. The reads that follow meet the error, if it lasts.
        with contextlib.suppress(Error):
            return {"receipts", "owed"} - await self.records.subfolders()
        return set()

    async def sweep(self, session: Session) -> None:
        """Remove records that nothing needs. Makes no request unless there is cause."""
        if self._sweeping:
            return
        self._sweeping = True
        try:
            with contextlib.suppress(Stopped):
                async with session.interruptible():
                    await self.receipts.sweep()
            if time.monotonic() >= self._sweep_at:
                self._sweep_at, self._swept_at = math.inf, time.monotonic()
                self._claims.left_behind = False
                if await sweep_claims(self._claims, self.receipts, self._source):
                    self._claims.left_behind = True
        except Error as error:
            self._claims.left_behind = True
            if isinstance(error, ServiceError):
                # A poll that left the records alone would take the outage to be over.
                self._sweep_at = -math.inf
            self._log.trouble("sweep the group's records", error)
        finally:
            self._sweeping = False
        if self._claims.left_behind:
            self._claims.left_behind = False
            self._sweep_at = min(self._sweep_at, time.monotonic() + self._options.claim_timeout)
