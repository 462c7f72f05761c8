"""Fetches the listed version of a file, unless a closer look shows it is not finished."""

from storeconn.connector import AsyncClient
from storeconn.errors import ChangedError, ConflictError, NotFoundError
from storeconn.info import FileInfo
from storeconn.trigger.delivery.content import Content
from storeconn.trigger.discovery.readiness import held_back, may_have_holes
from storeconn.trigger.discovery.recheck import (
    NotReady,
    check_unchanged,
    look_again,
    release_stale_lease,
)
from storeconn.trigger.handlers.bindings import Binding

_SMALL_STREAM = 256 << 10


def memory_needed(file: FileInfo, binding: Binding) -> int:
    """The bytes that a fetched file holds while it waits for its handler."""
    return min(file.size, _SMALL_STREAM) if binding.streams else file.size


async def fetch(
    client: AsyncClient, file: FileInfo, binding: Binding, *, allow_sparse: bool, had_holes: bool
) -> Content:
    """Download a file, or open it if it is a large stream. Raises `NotReady` if it must wait.

    The request names the listed version, so it is also the second look that settles the file.
    """
    too_large = not binding.fits(file)
    may_be_sparse = file.may_grow and not allow_sparse
    streamed = binding.streams and file.size > _SMALL_STREAM
    try:
        if may_be_sparse and (streamed or too_large or had_holes):
            await _check_written(client, file)
        if too_large:
            # Not downloaded: binding raises LimitError, so it is a malformed file.
            return Content(await look_again(client, file))
        first = memory_needed(file, binding)
        reader = await client.open(file.path, "rb", if_match=file.etag, prefetch=first)
        check_unchanged(file, reader.info)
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
        raise NotReady("it is gone", gone=True) from None
    except ChangedError:
        raise NotReady("it is still changing") from None
    except ConflictError:
        # A share's listing does not show a pending copy.
        await look_again(client, file)
        raise


async def _check_written(client: AsyncClient, file: FileInfo) -> None:
    if holes := await client.unwritten_ranges(file.path):
        await look_again(client, file)
        await release_stale_lease(client, file)
        reason = f"{sum(length for _, length in holes)} of its {file.size} bytes are unwritten"
        advice = (
            "Its upload is paused or was abandoned. For a sparse file, pass allow_sparse=True "
            "or, with done_marker or folder_marker, write the marker after it."
        )
        raise NotReady(reason, problem=held_back(file, reason, advice))
