"""Looks at a listed file again, to see that it is still there and still the same."""

import contextlib

from storeconn.connector import AsyncClient
from storeconn.errors import ConflictError, Error, NotFoundError
from storeconn.info import FileInfo
from storeconn.trigger.discovery.readiness import Wait, held_back, unchanged


class NotReady(Exception):
    """The file is not to be delivered in this poll, for the reason given.

    Attributes:
        gone: Whether it has stopped waiting, rather than being left for later.
        problem: What to tell `on_error`, if waiting may not cure it.
    """

    def __init__(self, reason: str, *, gone: bool = False, problem: ConflictError | None = None):
        super().__init__(reason)
        self.gone = gone
        self.problem = problem


async def look_again(client: AsyncClient, file: FileInfo) -> FileInfo:
    """The file's properties now. Raises `NotReady` unless it is still the listed version."""
    try:
        info = await properties(client, file.path)
    except NotFoundError:
        raise NotReady("it is gone", gone=True) from None
    check_unchanged(file, info)
    return info


async def properties(client: AsyncClient, path: str) -> FileInfo:
    """`head` would also look for a folder of that name, which slows a replica that trails."""
    try:
        async with client.open(path, "rb", prefetch=0) as reader:
            return reader.info
    except ConflictError:
        return await client.head(path)


def check_unchanged(listed: FileInfo, now: FileInfo) -> None:
    """Raise `NotReady` unless `now` is the listed version, and no copy to it is unfinished."""
    if not unchanged(listed, now):
        raise NotReady("it is still changing")
    if now.copy_status == "pending":
        raise NotReady(Wait.COPY_PENDING)
    if now.copy_status in ("aborted", "failed"):
        reason = f"the copy that made it ended as {now.copy_status}"
        raise NotReady(reason, problem=held_back(now, reason, "Send it again."))


async def release_stale_lease(client: AsyncClient, file: FileInfo) -> None:
    """A crash in an action can leave a lease on a file that the producer has yet to write."""
    with contextlib.suppress(Error):
        await client.release_lease(file.path)
