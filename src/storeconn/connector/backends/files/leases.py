"""Guard one version of a file with a lease, since Azure Files has no If-Match.

Such leases never expire, so each client records its lease id on the share before first using it.
Whoever meets a lease that does not go away tries to release it with each recorded id. That is
safe even if the holder lives: its next step is refused, and it starts again. A lease whose id is
not recorded is another program's, and is never broken.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import random
import re
import uuid
import weakref
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, TypeVar

from storeconn.concurrency import tasks
from storeconn.connector.backends import names
from storeconn.connector.backends.protocol import WriteSpec, changed
from storeconn.connector.backends.rest.failures import LEASE_HELD, LEASE_LOST
from storeconn.connector.backends.rest.link import Pool
from storeconn.connector.backends.rest.messages import Reply, quoted_etag
from storeconn.errors import ChangedError, ConflictError, Error, NotFoundError, UnsupportedError

if TYPE_CHECKING:
    from storeconn.connector.backends.files.backend import FilesBackend

T = TypeVar("T")
File = tuple["FilesBackend", str]

RECORDS = f"{names.STATE_FOLDER}/.leases/"
_RECORD_FORMAT = 1
_RECORD_NAME = re.compile(r"([0-9a-f-]{36})\.json")
_PATIENCE = (0.03, 0.06, 0.12, 0.25, 0.5, 0.5)
"""Seconds between tries before a lease is taken for a crash's. A live one lasts two requests."""
_ROUNDS = 5


class _Holder:
    """This client's lease id on one share and event loop, and the record of it."""

    def __init__(self, pool: Pool) -> None:
        self.id = str(uuid.uuid4())
        self._pool = pool
        self._recorded = False
        self._recording = asyncio.Lock()
        self._outstanding = 0
        self._turns: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()

    def turn(self, address: str) -> asyncio.Lock:
        """The service lets one id acquire twice, so our own tasks must take turns."""
        return self._turns.setdefault(address, asyncio.Lock())

    async def about_to_lease(self, backend: FilesBackend) -> None:
        if not self._recorded:
            async with self._recording:
                if not self._recorded:
                    record = json.dumps({"version": _RECORD_FORMAT, "lease_id": self.id}).encode()
                    spec = WriteSpec("application/json")
                    top = backend.share_top()
                    await top.create(self._record, len(record), record, spec, guard=True)
                    self._recorded = True
        self._outstanding += 1
        self._pool.farewells.pop(self.id, None)

    def lease_is_gone(self, backend: FilesBackend) -> None:
        """Once none of our leases can be left anywhere, closing may delete the record."""
        self._outstanding -= 1
        if not self._outstanding:
            request = backend.share_top().request("DELETE", "delete", self._record)
            self._pool.farewells[self.id] = request

    @property
    def _record(self) -> str:
        return f"{RECORDS}{self.id}.json"


async def holding(
    file: File,
    etag: str,
    act: Callable[[str], Awaitable[T]],
    *,
    ends_at: File | None,
) -> T:
    """Call `act(lease_id)` while `file` is leased at version `etag`.

    `ends_at` is where the leased file is once `act` has worked, or `None` if it is gone.
    """
    backend, path = file
    pool = await backend.link.pools.get()
    key = ("leases", backend.container)
    holder: _Holder = pool.state.get(key) or pool.state.setdefault(key, _Holder(pool))
    addresses = {names.fold_case(each.address(name)) for each, name in (file, ends_at or file)}
    async with contextlib.AsyncExitStack() as turns:
        for address in sorted(addresses):
            await turns.enter_async_context(holder.turn(address))
        for _ in range(_ROUNDS):
            try:
                return await _hold_once(holder, file, etag, act, ends_at)
            except ConflictError as error:
                if error.code not in LEASE_LOST:
                    raise
    raise ConflictError(f"Other clients keep taking over the lease on {path!r}.", path=path)


async def _hold_once(
    holder: _Holder, file: File, etag: str, act: Callable[[str], Awaitable[T]], ends_at: File | None
) -> T:
    backend, path = file
    await holder.about_to_lease(backend)
    may_be_leased = [file]
    answered = False
    try:
        try:
            found = await past_leases([file], partial(_acquire, file, holder.id, etag))
        except (ChangedError, ConflictError, NotFoundError, UnsupportedError):
            may_be_leased, answered = [], True
            raise
        answered = True
        if found != etag:
            raise changed(path)
        if ends_at and ends_at != file:
            may_be_leased.append(ends_at)
        result = await act(holder.id)
        may_be_leased = [ends_at] if ends_at else []
        return result
    finally:
        # The record stays for whoever meets the lease if a release fails, or if an acquire that
        # got no answer may yet arrive.
        released = [await tasks.tidy(_release(each, holder.id)) for each in may_be_leased]
        if answered and all(released):
            holder.lease_is_gone(backend)


async def _acquire(file: File, lease_id: str, wanted: str) -> str:
    """Lease a file, and return its ETag."""
    backend, path = file
    try:
        reply = await _lease(
            file, "acquire", {"x-ms-lease-duration": "-1", "x-ms-proposed-lease-id": lease_id}
        )
    except ConflictError as error:
        # There is no point in waiting for a version that is gone.
        if error.code in LEASE_HELD and (await backend.stat(path)).etag != wanted:
            raise changed(path) from None
        raise
    return quoted_etag(reply.headers.get("ETag", ""))


async def past_leases(files: Sequence[File], step: Callable[[], Awaitable[T]]) -> T:
    """Do `step`, waiting out live leases on `files` and releasing those that a crash left."""
    for _ in range(_ROUNDS):
        for wait in _PATIENCE:
            try:
                return await step()
            except ConflictError as error:
                if error.code not in LEASE_HELD:
                    raise
            await asyncio.sleep(wait * random.uniform(0.5, 1))
        if not await release_recorded(files):
            break
    return await step()


async def release_recorded(files: Sequence[File]) -> bool:
    """Try each recorded lease id on `files`, and say whether one fitted."""
    released = False

    async def release(lease_id: str) -> None:
        nonlocal released
        for file in files:
            if not released and await _release(file, lease_id):
                released = True

    top, marker = files[0][0].share_top(), None
    # A SAS that may not list the records leaves the conflict to be reported as it is.
    with contextlib.suppress(Error):
        while True:
            page = await top.list_page(RECORDS, marker)
            # Every crash leaves a record for good, and the latest is the likeliest.
            records = sorted(await page.entries(), key=attrgetter("last_modified"), reverse=True)
            found = (_RECORD_NAME.fullmatch(record.name) for record in records)
            await tasks.each((record[1] for record in found if record), release, 16)
            if released or not (marker := page.marker):
                break
    return released


async def _release(file: File, lease_id: str) -> bool:
    """Whether the file had that lease."""
    try:
        await _lease(file, "release", {"x-ms-lease-id": lease_id})
    except (ConflictError, NotFoundError):
        return False
    return True


async def _lease(file: File, action: str, headers: dict[str, str]) -> Reply:
    backend, path = file
    request = backend.request("PUT", "write", path, comp="lease")
    request.headers = headers | {"x-ms-lease-action": action}
    request.guard = True
    return await backend.link.send(request)
