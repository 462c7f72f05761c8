"""Copy on the server, part by part, so that the target changes only once the copy is whole."""

from collections.abc import Awaitable, Callable
from typing import cast

import attrs

from storeconn.connector.backends import parts
from storeconn.connector.backends.azure.backend import AzureBackend, RemoteUpload
from storeconn.connector.backends.protocol import Upload, WriteSpec, changed, check_version
from storeconn.errors import Error
from storeconn.info import FileInfo


@attrs.frozen
class RangeCopy:
    """Uses Put Block From URL or Put Range From URL.

    Attributes:
        pinned: Whether the service itself holds each part to the source's ETag, which it does
            only from Blob to Blob. Otherwise the source is looked at again before the commit.
    """

    target: AzureBackend
    origin: AzureBackend
    source: FileInfo
    pinned: bool = False

    async def to(
        self, path: str, spec: WriteSpec, advance: Callable[[int], Awaitable[None]]
    ) -> FileInfo | None:
        if not self.source.size:
            return await self.target.write(path, b"", spec)
        try:
            return await self.copy(path, spec, advance)
        except Error as error:
            if error.code == "SourceConditionNotMet":
                raise changed(self.source.path) from None
            if error.status in (404, 416) or error.code == "CannotVerifyCopySource":
                await self.verify()  # These do not say which end they are about.
            if not self.target.cannot_read(self.origin, error):
                raise
        return None

    async def copy(
        self, path: str, spec: WriteSpec, advance: Callable[[int], Awaitable[None]]
    ) -> FileInfo:
        """The copy itself, of a file that is not empty."""
        etag = self.source.etag if self.pinned else ""

        async def send_part(upload: Upload, offset: int, length: int) -> None:
            source = await self.origin.as_source_range(self.source.path, offset, length)
            await cast(RemoteUpload, upload).put_from(offset, length, source, etag)
            await advance(length)

        size, verify = self.source.size, None if self.pinned else self.verify
        return await parts.publish(
            self.target,
            path,
            spec,
            size,
            send_part,
            parallel=parts.PARALLEL_ON_SERVER,
            verify=verify,
        )

    async def verify(self) -> None:
        """Make sure that the source stayed one version."""
        found = await self.origin.find(self.source.path)
        if found is None:
            raise changed(self.source.path)
        check_version(found, self.source)
