"""Write a file on a share under a temporary name, then rename it into place.

Create File shows a file at full size before it has any content, so the real name must wait.
"""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from functools import partial

import attrs

from storeconn.concurrency import tasks
from storeconn.connector.backends import names
from storeconn.connector.backends.azure import headers
from storeconn.connector.backends.azure.backend import AzureBackend
from storeconn.connector.backends.azure.files import leases, operations
from storeconn.connector.backends.azure.files.operations import SOURCE_DOTS
from storeconn.connector.backends.azure.http.errors import LEASE_HELD
from storeconn.connector.backends.azure.messages import Request
from storeconn.connector.backends.azure.server_copy import RangeCopy
from storeconn.connector.backends.protocol import (
    MIB,
    NO_CONTAINER,
    SMALL,
    Body,
    LazyBody,
    WriteSpec,
    changed,
)
from storeconn.connector.backends.spool import Spool
from storeconn.errors import ConflictError, NotFoundError, ServiceError
from storeconn.info import FileInfo

_COPY_FAILED = "CopyFailed"
_BINARY = {"Content-Type": "application/octet-stream"}


class ShareUpload:
    """With `guarded=False` the temporary is the target itself, and conditions are checked first."""

    def __init__(self, backend: AzureBackend, path: str, spec: WriteSpec, size: int | None) -> None:
        self._backend = backend
        self._path = path
        self._spec = spec
        self._write_time = None
        if spec.marks or spec.written:
            self._write_time = f"{spec.written or backend.store.now():%Y-%m-%dT%H:%M:%S.%f}0Z"
        if spec.marks and self._write_time:
            self._spec = attrs.evolve(spec, marks={**spec.marks, headers.WRITTEN: self._write_time})
        self._size = size
        self._guarded = backend.store.guarded
        self._temporary = names.temporary_beside(path) if self._guarded else path
        self._created: FileInfo | None = None
        self._touched = False
        self._sizing = asyncio.Lock()
        self._creating: asyncio.Task[None] | None = None

    async def _create(self, size: int, data: bytes | memoryview = b"") -> None:
        if self._guarded:
            self._touched = True
        else:
            await _check_unguarded(self._backend, self._path, self._spec)
        self._created = await operations.create(
            self._backend,
            self._temporary,
            size,
            data,
            self._spec,
            guard=self._guarded,
            subject=self._path,
        )
        self._touched = len(data) < size or self._guarded

    async def _reserve(self, end: int) -> None:
        """A range can be written only inside the file's size, which a stream has to grow."""
        if self._created is None:
            # Cancelled half way, it could land after `abort` had looked, and be left behind.
            size = end if self._size is None else self._size
            self._creating = self._creating or tasks.in_background(self._create(size))
            await asyncio.shield(self._creating)
        assert self._created is not None
        if self._created.size < end:
            async with self._sizing:
                if self._created.size < end:
                    await self._resize(end + min(end // 2, 256 * MIB))

    async def _resize(self, size: int) -> None:
        assert self._created is not None
        request = _resizing(self._request(comp="properties"), size, self._spec)
        if self._spec.written and self._write_time:
            request.headers[headers.WRITE_TIME] = self._write_time
        reply = await self._backend.sender.send(request)
        info = headers.written(
            self._backend.container, self._temporary, size, self._spec, reply, may_grow=True
        )
        self._created = attrs.evolve(info, file_id=self._created.file_id)

    def _request(self, **query: str) -> Request:
        return Request("PUT", self._backend.url(self._temporary), "write", self._path, query)

    async def _put_range(self, offset: int, length: int, more: dict[str, str], body: Body) -> None:
        await self._reserve(offset + length)
        request = _filling(self._request(comp="range"), offset, length, more, body)
        await self._backend.sender.send(request)

    async def put(self, offset: int, body: Body) -> None:
        if len(body) == self._size and not isinstance(body, LazyBody):
            await self._create(len(body), body)  # The request that creates a small file fills it.
        else:
            await self._put_range(offset, len(body), _BINARY, body)

    async def put_from(self, offset: int, length: int, source: dict[str, str], etag: str) -> None:
        await self._put_range(offset, length, source | SOURCE_DOTS, b"")

    async def copy_from(self, url: str) -> None:
        """Have the service copy a whole file of this account into the temporary, and wait."""
        request = self._request()
        request.headers = SOURCE_DOTS | {"x-ms-copy-source": url}
        request.headers |= headers.metadata_headers(self._spec.metadata, self._spec.marks)
        self._touched = True
        try:
            await operations.with_parents(
                self._backend, self._temporary, lambda: self._backend.sender.send(request)
            )
        except ConflictError as error:
            if error.code != "PendingCopyOperation":  # Our own first try, whose reply was lost.
                raise
        temporary = await self._backend.wait_for_copy(self._temporary)
        if temporary.copy_status != "success":
            raise ServiceError(
                f"The service's copy to {self._path!r} ended as {temporary.copy_status!r}. The "
                "target is untouched.",
                path=self._path,
                code=_COPY_FAILED,
            )
        self._created = attrs.evolve(temporary, marks=self._spec.marks)
        if self._spec.headers_given:  # Copy File takes the source's.
            await self._resize(temporary.size)

    async def commit(self, size: int) -> FileInfo:
        await self._reserve(size)
        assert self._created is not None
        # Ranges land in any order, so in place only a last request of ours tells the ETag.
        if self._created.size != size or (
            (self._touched or self._spec.written) and not self._guarded
        ):
            await self._resize(size)
        backend, path, temporary = self._backend, self._path, self._created
        if not self._guarded:
            self._touched = False
            return backend.remember(temporary)

        def rename(lease: str | None = None) -> Awaitable[FileInfo]:
            more = {
                "x-ms-destination-lease-id": lease,
                headers.WRITE_TIME: self._write_time,
            }
            return operations.rename(
                backend, backend, temporary, path, more, overwrite=self._spec.overwrite
            )

        target = (backend, path)
        if not self._spec.overwrite:
            try:
                return await rename()
            except ConflictError as error:
                if error.code in LEASE_HELD:
                    raise names.exists(path) from None
                raise
        if self._spec.if_match is None:
            return await leases.past_leases([target], rename)
        try:
            return await leases.holding(target, self._spec.if_match, rename, ends_at=target)
        except NotFoundError as error:
            if error.code in NO_CONTAINER:
                raise
            raise changed(path) from None

    async def abort(self) -> None:
        if self._creating and not self._creating.done():
            await tasks.tidy(self._creating)
        # An unguarded file goes too: a file with holes would be read as if it were whole.
        if self._touched:
            await tasks.tidy(self._discard())

    async def _discard(self) -> None:
        with contextlib.suppress(NotFoundError):
            backend, temporary = self._backend, self._temporary
            pending = not self._created and (await backend.stat(temporary)).copy_status == "pending"
            if pending and (state := await backend.copy_status(temporary)) and state.copy_id:
                await backend.abort_copy(temporary, state.copy_id)
            await backend.sender.send(backend.request("DELETE", "delete", temporary))


async def _check_unguarded(share: AzureBackend, path: str, spec: WriteSpec) -> None:
    """Check a write's condition by looking first, which leaves a moment for a race."""
    if spec.if_match is not None or not spec.overwrite:
        found = await share.find(path)
        if found and not spec.overwrite:
            raise names.exists(path)
        if spec.if_match is not None and (found is None or found.etag != spec.if_match):
            raise changed(path)


async def extend(backend: AzureBackend, old: FileInfo, tail: Spool, spec: WriteSpec) -> None:
    """Add to the file itself, and cut it back to its old size if that fails."""
    request = partial(backend.request, "PUT", "write", old.path)

    async def resize(size: int) -> None:
        await backend.sender.send(_resizing(request(comp="properties"), size, spec))

    async def fill(span: tuple[int, int]) -> None:
        at, body = old.size + span[0], tail.body(*span)
        await backend.sender.send(_filling(request(comp="range"), at, len(body), _BINARY, body))

    try:
        await resize(old.size + tail.size)
        await tasks.each(tasks.spans(0, tail.size, SMALL), fill)
        if spec.metadata != old.metadata:
            await backend.set_metadata(old.path, spec.metadata)
    except BaseException:
        await tasks.tidy(resize(old.size))
        raise


def _resizing(request: Request, size: int, spec: WriteSpec) -> Request:
    # Set File Properties may clear the content headers that it is not given.
    request.headers = headers.content_headers(spec, "x-ms-") | {"x-ms-content-length": str(size)}
    return request


def _filling(
    request: Request, offset: int, length: int, more: dict[str, str], body: Body
) -> Request:
    span = f"bytes={offset}-{offset + length - 1}"
    request.headers, request.body = more | {"x-ms-write": "update", "x-ms-range": span}, body
    return request


class WholeFileCopy(RangeCopy):
    """Uses Copy File: one request for any size.

    The target keeps its source's URL for all to read, so this is only for where that needs no SAS.
    """

    async def copy(
        self, path: str, spec: WriteSpec, advance: Callable[[int], Awaitable[None]]
    ) -> FileInfo:
        upload = self.target.begin_write(path, spec, self.source.size)
        assert isinstance(upload, ShareUpload)
        try:
            await upload.copy_from(self.origin.url(self.source.path))
            await self.verify()
            await advance(self.source.size)
            return await upload.commit(self.source.size)
        except BaseException as error:
            await upload.abort()
            if isinstance(error, ServiceError) and error.code == _COPY_FAILED:
                await self.verify()  # A source that changes is the usual cause.
            raise
