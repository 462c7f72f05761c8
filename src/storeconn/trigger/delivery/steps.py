"""Takes one file from the listing to its end: claim, fetch, handler, action."""

import asyncio
import contextlib
import time
import traceback

from storeconn.errors import ConflictError, Error
from storeconn.info import FileInfo
from storeconn.trigger.actions import REMEMBER, Action, Move, destination, for_marker
from storeconn.trigger.delivery.content import Content
from storeconn.trigger.delivery.context import Context
from storeconn.trigger.delivery.disposal import OVERWRITTEN
from storeconn.trigger.delivery.fetch import fetch, memory_needed
from storeconn.trigger.delivery.isolation import Permit
from storeconn.trigger.delivery.limiter import Requeue, Reservation
from storeconn.trigger.delivery.reasons import reason_text
from storeconn.trigger.discovery.backlog import (
    DEFERRED,
    NEXT_POLL,
    NO_WORKER,
    Entry,
    Result,
    Status,
)
from storeconn.trigger.discovery.readiness import marker_wait
from storeconn.trigger.discovery.recheck import NotReady, look_again
from storeconn.trigger.group import Claim
from storeconn.trigger.handlers.outcomes import (
    Ending,
    Outcome,
    action_for,
    deferred_for,
    outcome_of_handler,
    outcome_of_report,
    retry_wait,
)
from storeconn.trigger.log import logger
from storeconn.trigger.running.session import Stopped

# A download that has waited this many seconds for its handler may be of a file since withdrawn.
_STALE_DOWNLOAD = 10
# Up to this size a file is kept for its move, though the limiter no longer counts it.
_KEPT_FOR_MOVE = 64 << 10


class Delivery:
    """One turn of one file."""

    def __init__(self, context: Context, entry: Entry, reservation: Reservation, permit: Permit):
        candidate = entry.candidate
        self._context = context
        self._entry = entry
        self._file = candidate.file
        self._state = candidate.state
        self._vouched_for = candidate.is_vouched_for
        self._marker = candidate.marker
        self._handler = candidate.handler
        self._reservation = reservation
        self._isolation = permit
        self._has_slot = False
        self._claim: Claim | None = None
        self._kept = b""
        self._seconds = 0.0
        self._attempts_made = 0
        self._cause: BaseException | None = None
        self._counts = False
        self._error: BaseException | None = None

    async def run(self) -> Result | None:
        """Deliver the file, or give it back with `None`. Whatever goes wrong stays with it."""
        self._isolation.enclose()
        try:
            try:
                return await self._deliver()
            finally:
                self._leave_slot()
        except Requeue:
            return None
        except Stopped:
            return Result("skipped", NEXT_POLL)
        except NotReady as why:
            return await self._skip(why)
        except Exception as error:
            self._context.limiter.leave_queue(self._reservation)
            self._error = None if isinstance(error, Error) else error
            self._log(Ending.UNREADABLE, "it stays", error if isinstance(error, Error) else None)
            await self._context.report(error)
            kind = type(error).__name__
            return Result("failed", f"it could not be fetched ({kind})", True, failure=kind)
        finally:
            # A traceback holds the content, and through its frames this object.
            self._error = self._cause = None
            self._context.limiter.release(self._reservation)
            try:
                if self._claim is not None:
                    await self._claim.release()
            finally:
                self._isolation.leave()

    async def _deliver(self) -> Result:
        self._entry.reason = "it is being fetched"
        owed = self._state.owed
        if (group := self._context.group) is not None:
            self._context.session.check()
            if (claim := await group.claim(self._file, will_fetch=owed is None)) is None:
                return Result(None)
            self._claim = claim
            if owed is None and claim.deferred_for > 0:
                return Result("skipped", DEFERRED, retry_in=claim.deferred_for)
            # Releasing a claim that was taken over would erase the deaths that it records.
            self._reservation.may_give_back = not claim.is_inherited
            # The record may date from a program whose handlers had other actions.
            if owed is None and claim.owed is not None and self._can_finish(claim.owed):
                owed = claim.owed
            if owed is None and (claim.history.kills or claim.owed is Ending.SET_ASIDE):
                return await self._set_aside()
        if owed is not None:
            self._context.limiter.free_memory(self._reservation)
            return await self._conclude(owed)
        return await self._conclude(await self._attempts())

    async def _attempts(self) -> Ending:
        attempt = 1
        while True:
            outcome = await self._attempt(attempt)
            if (wait := retry_wait(outcome, attempt, self._handler.max_attempts)) is None:
                return outcome
            logger.warning(
                "%r: attempt %d of %d raised %r; the next is in %d s.",
                *(self._file.path, attempt, self._handler.max_attempts, self._error, wait),
            )
            await self._back_off(wait, f"attempt {attempt} of {self._handler.max_attempts} failed")
            attempt += 1

    async def _back_off(self, seconds: float, reason: str) -> None:
        """Wait between attempts. Other files get the memory, and this one is fetched anew."""
        context, entry = self._context, self._entry
        self._error = self._cause = None
        context.limiter.release(self._reservation)
        self._isolation.leave()
        entry.reason, entry.backoff = reason, asyncio.Event()
        try:
            async with context.session.interruptible():
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(entry.backoff.wait(), seconds)
                # A new version need not sit out the rest of this one's wait.
                if entry.outdated:
                    await look_again(context.client, self._file)
                if not (self._claim and self._claim.history.alone):
                    await self._isolation.until_open()
                    self._isolation.enter()
                    await self._readmit()
        finally:
            entry.backoff = None

    async def _readmit(self) -> None:
        size = memory_needed(self._file, self._handler.binding)
        self._reservation = await self._context.limiter.readmit(self._entry.place, size)

    async def _attempt(self, attempt: int) -> Ending:
        context, claim = self._context, self._claim
        if claim is not None and claim.history.alone:
            self._entry.reason = "replicas died with it in hand, so it waits to run alone"
            context.limiter.release(self._reservation)
            async with context.session.interruptible():
                await self._isolation.enter_alone(context.registry.options.claim_timeout)
                await self._readmit()
            # The download itself may be what kills.
            await self._record_start()
        content = context.preloads.take(self._file) or await self._fetch()
        fetched, self._entry.reason = time.monotonic(), NO_WORKER
        try:
            await self._take_slot()
            if self._entry.outdated or time.monotonic() - fetched > _STALE_DOWNLOAD:
                async with context.session.interruptible():
                    await look_again(context.client, self._file)
            outcome = await self._handle(content)
            last = retry_wait(outcome, attempt, self._handler.max_attempts) is None
            if last and len(content.data) <= _KEPT_FOR_MOVE:
                self._kept = content.data
            if claim is not None:
                await claim.ended(outcome if last and self._action(outcome) else None)
            # Otherwise `on_outcome` and the action would wait for the next file's handler.
            if not (last and context.registry.on_outcome) or outcome is Ending.DEFERRED:
                self._leave_slot()
        finally:
            await content.close()
        if content.failure is not None:
            raise content.failure
        if self._error is None:
            context.limiter.free_memory(self._reservation)
        return outcome

    async def _take_slot(self) -> None:
        if not self._has_slot:
            await self._context.limiter.take_slot(self._reservation)
            self._has_slot = True

    def _leave_slot(self) -> None:
        if self._has_slot:
            self._has_slot = False
            self._context.limiter.leave_slot()

    async def _record_start(self) -> None:
        if self._claim is not None and not await self._claim.starting():
            raise NotReady("another replica took it over")

    async def _fetch(self) -> Content:
        async with self._context.session.interruptible():
            return await fetch(
                self._context.client,
                self._file,
                self._handler.binding,
                allow_sparse=self._context.registry.options.allow_sparse or self._vouched_for,
                had_holes=self._state.reported,
            )

    async def _handle(self, content: Content) -> Ending:
        context, signature, binding = self._context, self._handler.signature, self._handler.binding

        def first() -> object:
            context.session.check()
            return content.value(binding, is_async=signature.is_async)

        call = context.call_of(signature, first, content.info)
        async with context.session.thread_for(signature):
            context.session.check()
            self._check_not_paused()
            await self._record_start()
            self._check_not_paused()
            self._entry.handler_since = started = time.monotonic()
            try:
                await context.session.call(call)
            finally:
                self._entry.reason, self._entry.handler_since = "its action is under way", None
        took = time.monotonic() - started
        self._error, call.error = call.error or content.passed_over, None
        if isinstance(self._error, Stopped):
            raise Stopped
        entered = call.entered
        if content.undecodable and isinstance(self._error, Exception | None):
            self._error, entered = content.undecodable, False
        self._counts = True
        self._seconds += took
        self._attempts_made += 1
        self._cause = self._error
        context.limiter.handler_took(took)
        outcome = outcome_of_handler(
            self._error, entered=entered, read_failed=content.failure is not None
        )
        if outcome is Ending.MALFORMED and context.registry.on_error and self._error is not None:
            raised = await context.tell(context.registry.on_error.signature, self._error)
            self._error = raised or self._error
            return outcome_of_report(raised)
        return outcome

    def _check_not_paused(self) -> None:
        if self._context.pauses.is_paused(self._file.path):
            raise Requeue

    async def _set_aside(self) -> Result:
        self._context.limiter.leave_queue(self._reservation)
        self._error = ConflictError(
            f"{self._file.path!r} is set aside: three or more replicas died or stalled "
            "with it in hand, the last with no other file. Find the cause, such as too little "
            "memory, then upload it again.",
            path=self._file.path,
        )
        self._cause = self._error
        await self._context.report(self._error)
        return await self._conclude(Ending.SET_ASIDE)

    def _action(self, outcome: Ending) -> Action | None:
        return action_for(outcome, self._handler, self._context.registry.on_error)

    def _can_finish(self, owed: Ending) -> bool:
        """Whether another replica's ending is enough. Its error is not stored, and may be asked."""
        action = self._action(owed)
        asks_why = self._context.registry.on_outcome or (isinstance(action, Move) and action.reason)
        return action is not None and (owed is Ending.HANDLED or not asks_why)

    def _owe(self, ending: Ending, action: Action | None) -> None:
        """Keep what the steps after the handler need, so that a later poll can repeat them."""
        state, file, error, context = self._state, self._file, self._cause, self._context
        state.owed, state.untold, state.reason = ending, None, None
        move = action if isinstance(action, Move) else None
        if move and move.reason and error is not None:
            name, now = self._handler.signature.name, context.client.now()
            state.reason = reason_text(file.path, name, self._attempts_made, error, now)
        if context.registry.on_outcome is not None:
            state.untold = Outcome(
                file,
                "handled" if ending is Ending.HANDLED else "failed",
                error,
                destination(move, context.registry.options.folder, file) if move else None,
                self._attempts_made,
                self._seconds,
            )

    async def _conclude(self, ending: Ending) -> Result:
        if ending is Ending.DEFERRED:
            self._log(ending, "it stays")
            seconds = deferred_for(self._error) or 0
            if seconds and self._claim is not None:
                await self._claim.note_deferral(seconds)
            return Result("skipped", DEFERRED, self._counts, stays=True, retry_in=seconds)
        status: Status = "handled" if ending is Ending.HANDLED else "failed"
        state, action = self._state, self._action(ending)
        on_outcome = self._context.registry.on_outcome
        if state.owed is None:
            self._owe(ending, action)
        try:
            if on_outcome and state.untold is not None and await self._is_mine():
                await self._take_slot()
                if (raised := await self._context.tell(on_outcome, state.untold)) is not None:
                    return await self._try_later(ending, "on_outcome", raised)
                state.untold = None
            self._leave_slot()
            if self._marker is not None and action not in (None, REMEMBER):
                await self._let_marker_age(self._marker.file)
            if (action or state.untold) and not await self._is_mine():
                # A success stands, should the file come back. A failure may be due to the stall.
                state.owed = ending if ending is Ending.HANDLED else None
                self._log(ending, "another replica took it over, so it is left alone")
                return Result("skipped", "another replica took it over", self._counts)
            disposition = await self._act(action) if action else "it stays"
        except Error as error:
            return await self._try_later(ending, repr(action), error)
        state.owed = state.reason = None
        self._log(ending, disposition)
        stays = action is None
        reason = "it failed, and no action follows" if stays and status != "handled" else None
        failure = None if self._error is None else type(self._error).__name__
        return Result(status, reason, self._counts, stays, failure=failure)

    async def _let_marker_age(self, marker: FileInfo) -> None:
        context = self._context
        if seconds := marker_wait(marker, context.registry.options, context.client.now()):
            # A burst would otherwise fill the hand. An error's traceback still holds the content.
            if self._cause is None:
                self._kept = b""
                context.limiter.release(self._reservation)
            await asyncio.sleep(seconds)

    async def _is_mine(self) -> bool:
        return self._claim is None or await self._claim.still_mine()

    async def _try_later(self, ending: Ending, step: str, error: BaseException) -> Result:
        self._leave_slot()
        if (untold := self._state.untold) is not None and untold.error is not None:
            traceback.clear_frames(untold.error.__traceback__)  # They hold the content.
        self._log(ending, f"{step} failed, and the next poll tries it again", error)
        if self._claim is not None and self._action(ending) is not None:
            await self._claim.note_action_owed(ending)
        if isinstance(error, Exception):
            await self._context.report(error)
        reason = f"{step} failed ({type(error).__name__})"
        return Result("failed", reason, self._counts, failure=type(self._error or error).__name__)

    async def _act(self, action: Action) -> str:
        if action is REMEMBER:
            assert self._context.group is not None
            await self._context.group.receipts.remember(self._file)
            disposition = "remembered"
        else:
            disposition = await self._context.disposer.dispose(
                self._file, action, self._state.reason, self._kept
            )
            # The marker goes second: a file that had lost its marker would wait for ever.
            if self._marker is not None and disposition != OVERWRITTEN:
                await self._context.clear_marker(self._marker, for_marker(action, self._file))
        if self._claim is not None:
            await self._claim.remove_note()
        return disposition

    async def _skip(self, why: NotReady) -> Result:
        self._context.limiter.missed()
        if self._context.group is not None:
            self._context.group.missed()
        self._context.limiter.leave_queue(self._reservation)
        logger.debug("%r is skipped: %s.", self._file.path, why)
        if why.problem is not None and not self._state.reported:
            self._state.reported = True
            logger.warning("%s", why.problem)
            await self._context.report(why.problem)
        return Result("skipped", None if why.gone else str(why), self._counts)

    def _log(
        self, outcome: Ending, disposition: str, storage_error: BaseException | None = None
    ) -> None:
        path, handler = self._file.path, self._handler.signature.name
        self._context.log.delivery(
            path, handler, outcome, self._seconds, disposition, self._error, storage_error
        )
