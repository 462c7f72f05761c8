"""What deliveries share, and how they call `on_error`."""

from collections.abc import Callable

import attrs

from storeconn.connector import AsyncClient, Client
from storeconn.errors import Error
from storeconn.trigger.actions import Action
from storeconn.trigger.delivery.disposal import Disposer
from storeconn.trigger.delivery.limiter import Limiter
from storeconn.trigger.delivery.preload import Preloads
from storeconn.trigger.discovery.candidates import FileState
from storeconn.trigger.group import Group
from storeconn.trigger.handlers.registry import Registry
from storeconn.trigger.handlers.signatures import Signature
from storeconn.trigger.log import ListenerLog, logger
from storeconn.trigger.running.pauses import Pauses
from storeconn.trigger.running.session import Call, Session


@attrs.frozen
class Context:
    """What the deliveries of one session share."""

    client: AsyncClient
    registry: Registry
    session: Session
    limiter: Limiter
    disposer: Disposer
    log: ListenerLog
    group: Group | None
    pauses: Pauses
    preloads: Preloads = attrs.Factory(Preloads)

    def call_of(self, signature: Signature, first: Callable[[], object], file: object) -> Call:
        """A call with the arguments that the function asked for."""

        def arguments() -> list[object]:
            client = self.client if signature.is_async else Client(self.client)
            return [first(), *(file if extra == "file" else client for extra in signature.extras)]

        return Call(signature, arguments)

    async def tell(self, signature: Signature, argument: object) -> BaseException | None:
        """Call `on_error` or `on_outcome`, from a slot already held. Returns what it raised."""
        call = self.call_of(signature, lambda: argument, None)
        async with self.session.thread_for(call.signature):
            await self.session.call(call)
        raised, call.error = call.error, None
        return raised

    async def report(self, error: BaseException) -> None:
        """Tell `on_error` of a failure that leaves files where they are, whatever it does."""
        if self.registry.on_error is not None:
            await self.limiter.take_slot()
            try:
                raised = await self.tell(self.registry.on_error.signature, error)
            finally:
                self.limiter.leave_slot()
            if isinstance(raised, Exception) and raised is not error:
                logger.error("on_error raised when told: %s", error, exc_info=raised)

    async def clear_marker(self, marker: FileState, action: Action) -> None:
        """Send a marker after its file. If that fails, later polls try again."""
        try:
            await self.disposer.dispose_of_marker(marker, action, self.registry.handlers)
        except Error as error:
            self.log.trouble(f"clear the marker {marker.file.path!r}", error)
            await self.report(error)
