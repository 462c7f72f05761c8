"""Fetches the listed version of a file, unless a closer look shows it is not finished."""

import contextlib

from storeconn.connector import AsyncClient
from storeconn.errors import ChangedError, ConflictError, Error, NotFoundError
from storeconn.info import FileInfo
from storeconn.trigger.bindings import Binding
from storeconn.trigger.content import Content
from storeconn.trigger.readiness import may_have_holes, unchanged

_SMALL_STREAM = 256 << 10


class Held(Exception):
    """The file is not to be delivered in this poll, for the reason given.

    Attributes:
        gone: Whether it has stopped waiting, rather than being left for later.
        flaw: What to tell `on_error`, if waiting may not cure it.
    """

    def __init__(self, reason: str, *, gone: bool = False, flaw: ConflictError | None = None):
        super().__init__(reason)
        self.gone = gone
        self.flaw = flaw


def memory_needed(file: FileInfo, binding: Binding) -> int:
    """The bytes that a fetched file holds while it waits for its handler."""
    return min(file.size, _SMALL_STREAM) if binding.streams else file.size


async def look_again(client: AsyncClient, file: FileInfo) -> FileInfo:
    """The file's properties now. Raises `Held` unless it is still the version that was listed."""
    try:
        info = await _properties(client, file.path)
    except NotFoundError:
        raise Held("it is gone", gone=True) from None
    _check(file, info)
    return info


async def _properties(client: AsyncClient, path: str) -> FileInfo:
    """`head` would also look for a folder of that name, which slows a replica that trails."""
    try:
        async with client.open(path, "rb", prefetch=0) as reader:
            return reader.info
    except ConflictError:
        return await client.head(path)


async def fetch(
    client: AsyncClient, file: FileInfo, binding: Binding, *, allow_sparse: bool, had_holes: bool
) -> Content:
    """Download a file, or open it if it is a large stream. Raises `Held` if it must wait.

    The request names the listed version, so it is also the second look that settles the file.
    """
    too_large = not binding.fits(file)
    may_be_sparse = file.may_grow and not allow_sparse
    streamed = binding.streams and file.size > _SMALL_STREAM
    try:
        if may_be_sparse and (streamed or too_large or had_holes):
            await _check_written(client, file)
        if too_large:
            # Not downloaded: binding raises LimitError, on the road of all malformed files.
            return Content(await look_again(client, file))
        first = memory_needed(file, binding)
        reader = await client.open(file.path, "rb", if_match=file.etag, prefetch=first)
        _check(file, reader.info)
        if streamed:
            return Content(reader.info, reader=reader)
        async with reader:
            data = await reader.read()
        if may_be_sparse and may_have_holes(data):
            await _check_written(client, file)
            # The writer may have filled the holes since they were read.
            await look_again(client, file)
        return Content(reader.info, data)
    except NotFoundError:
        raise Held("it is gone", gone=True) from None
    except ChangedError:
        raise Held("it is still changing") from None
    except ConflictError:
        # A share's listing does not show a pending copy.
        await look_again(client, file)
        raise


def _check(listed: FileInfo, now: FileInfo) -> None:
    if not unchanged(listed, now):
        raise Held("it is still changing")
    if now.copy_status == "pending":
        raise Held("a copy to it is pending")
    if now.copy_status in ("aborted", "failed"):
        raise _flawed(now, f"the copy that made it ended as {now.copy_status}", "Send it again.")


async def let_producer_in(client: AsyncClient, file: FileInfo) -> None:
    """A crash in an action can leave a lease on a file that the producer has yet to write."""
    with contextlib.suppress(Error):
        await client.release_lease(file.path)


async def _check_written(client: AsyncClient, file: FileInfo) -> None:
    if holes := await client.unwritten_ranges(file.path):
        await look_again(client, file)
        await let_producer_in(client, file)
        missing = sum(length for _, length in holes)
        raise _flawed(
            file,
            f"{missing} of its {file.size} bytes are unwritten",
            "Its upload is paused or was abandoned. For a sparse file, pass allow_sparse=True.",
        )


def _flawed(file: FileInfo, reason: str, advice: str) -> Held:
    message = f"{file.path!r} is held back, because {reason}. {advice}"
    return Held(reason, flaw=ConflictError(message, path=file.path))
