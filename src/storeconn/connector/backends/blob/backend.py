"""A Blob container. Its conditional headers do the guarding; it has no rename."""

from __future__ import annotations

import contextlib
import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from functools import partial

from storeconn.concurrency import tasks
from storeconn.concurrency.threads import in_thread
from storeconn.connector.backends import names
from storeconn.connector.backends.blob import batch, listing
from storeconn.connector.backends.blob.scan import Scan
from storeconn.connector.backends.blob.upload import BlockUpload, check_target, put_blob
from storeconn.connector.backends.protocol import (
    KIB,
    Backend,
    Page,
    Pull,
    Traits,
    Upload,
    Version,
    WriteSpec,
    directory,
    etag_of,
)
from storeconn.connector.backends.rest import pages, xml
from storeconn.connector.backends.rest.backend import RestBackend
from storeconn.connector.backends.rest.messages import Request
from storeconn.connector.backends.rest.pull import RangePull
from storeconn.connector.backends.rest.retry import Transient, retrying
from storeconn.errors import (
    AlreadyExistsError,
    AuthorizationError,
    ChangedError,
    ConflictError,
    Error,
    NotFoundError,
    ServiceError,
)
from storeconn.info import CopyInfo, FileInfo

# The service reads a backslash as a slash.
_ILLEGAL = re.compile(r"[\\\x00-\x1f\x7f\ud800-\udfff]")


class BlobBackend(RestBackend):
    """A folder exists while it holds something, or has a marker blob."""

    traits = Traits(real_directories=False)
    resource_type = "container"

    def check_name(self, path: str) -> None:
        key = self.root + path
        if found := _ILLEGAL.search(key):
            raise names.invalid(path, f"{found[0]!r} is not allowed in a blob's name")
        if names.ends_in_dot(key):
            raise names.invalid(path, "Blob Storage silently drops a dot that ends a name")
        if len(key) > 1024 or key.count("/") >= 254:
            raise names.invalid(path, "a blob's name has at most 1,024 characters and 254 levels")

    def read_conditions(self, version: Version) -> dict[str, str]:
        etag = etag_of(version)
        return {"If-Match": etag} if etag else {}

    async def stat_dir(self, path: str) -> FileInfo:
        # A SAS that may not list can still say that no such file exists.
        with contextlib.suppress(*[AuthorizationError] * bool(path)):
            if await self._first_entries(f"{path}/" if path else "", 1) or not path:
                return directory(self.container, path)
        raise NotFoundError(f"There is no directory {path!r}.", path=path)

    async def _first_entries(self, prefix: str, count: int) -> list[FileInfo]:
        found: list[FileInfo] = []
        marker = None
        while True:
            page = await self._list(prefix, marker, {"maxresults": str(count)})
            found += await page.entries()
            if len(found) >= count or not (marker := page.marker):
                return found

    async def list_page(self, prefix: str, marker: str | None) -> Page:
        return await self._list(prefix, marker, {"delimiter": "/"})

    def list_flat(self, prefix: str) -> AsyncGenerator[list[FileInfo]]:
        fetch, parse = partial(self._fetch_page, prefix), partial(self._parse_page, prefix)
        return Scan(self.root, prefix, fetch, parse).batches()

    async def _list(self, prefix: str, marker: str | None, more: Mapping[str, str]) -> Page:
        body = await self._fetch_page(prefix, {**more, "marker": marker} if marker else more)
        return Page(partial(self._parse_page, prefix, body), xml.next_marker(body, marker))

    async def _fetch_page(self, prefix: str, more: Mapping[str, str]) -> bytes:
        query = {"restype": "container", "comp": "list", "include": "metadata,copy", **more}
        if self.root or prefix:
            query["prefix"] = self.root + prefix
        request = Request("GET", self.container_url, "list", prefix, query)
        return await pages.fetch(self.link, request)

    async def _parse_page(self, prefix: str, body: bytes) -> list[FileInfo]:
        parse = partial(listing.parse, body, self.container, self.root, prefix)
        return await in_thread(parse) if len(body) > 64 * KIB else parse()

    async def write(self, path: str, data: bytes | memoryview, spec: WriteSpec) -> FileInfo:
        return await put_blob(self, path, data, spec)

    def begin_write(self, path: str, spec: WriteSpec, size: int | None) -> Upload:
        return BlockUpload(self, path, spec)

    def _delete_request(self, path: str, version: Version) -> Request:
        request = self.request("DELETE", "delete", path)
        request.headers = self.read_conditions(version)
        return request

    async def delete(self, path: str, version: Version = None) -> None:
        await self._delete(path, version, self.deletion_settler(path, etag_of(version)))

    async def _delete(
        self, path: str, version: Version, settle: Callable[[], Awaitable[bool | None]]
    ) -> None:
        try:
            await self.link.send_settled(self._delete_request(path, version), bool, settle)
        except ChangedError:
            await self.stat(path)  # If-Match fails on a missing blob too.
            raise

    async def delete_many(self, files: Sequence[tuple[str, Version]]) -> dict[str, Error]:
        failures: dict[str, Error] = {}

        async def delete_some(start: int) -> None:
            some = files[start : start + batch.MOST]
            settlers = [self.deletion_settler(path, etag_of(version)) for path, version in some]
            try:
                answers = await self._batch(some) if len(some) > 1 else {}
            except ServiceError as error:
                failures.update(dict.fromkeys((path for path, _ in some), error))
                return

            # What a batch did not do is done singly, which retries and names the cause.
            async def delete_one(index: int) -> None:
                path, answer = some[index][0], answers.get(index)
                try:
                    if answer == batch.MISSING:
                        raise NotFoundError(
                            f"Cannot delete {path!r}: it does not exist.",
                            path=path,
                            status=404,
                            code="BlobNotFound",
                        )
                    if not (answer == batch.UNKNOWN and await settlers[index]()):
                        await self._delete(*some[index], settlers[index])
                except Error as error:
                    failures[path] = error

            left = (index for index in range(len(some)) if answers.get(index) != batch.DELETED)
            await tasks.each(left, delete_one, 32)

        await tasks.each(range(0, len(files), batch.MOST), delete_some, 16)
        return failures

    async def _batch(self, files: Sequence[tuple[str, Version]]) -> dict[int, str]:
        """What became of each delete, by position. One that was refused is left out.

        A throttled batch is sent again as a batch: 256 single deletes would only add to the load.
        """

        async def attempt() -> dict[int, str]:
            try:
                deletes = [self._delete_request(*file) for file in files]
                request = await batch.envelope(self.link, self.container_url, deletes)
                return batch.answers((await self.link.send_once(request)).body)
            except Transient as failure:
                if failure.doubtful:
                    return dict.fromkeys(range(len(files)), batch.UNKNOWN)
                raise
            except Error:
                return {}  # Some accounts and tokens allow deletes but no batch.

        return await retrying(self.link.retry, attempt)

    async def make_dir(self, path: str) -> None:
        if not path:
            return
        try:
            await self.write(
                path, b"", WriteSpec(metadata={"hdi_isfolder": "true"}, overwrite=False)
            )
        except AlreadyExistsError:
            if not (await self.stat(path)).is_dir:
                raise names.not_a_directory(path) from None

    async def remove_dir(self, path: str) -> None:
        inside = await self._first_entries(f"{path}/", 2)
        if any(entry.path != f"{path}/" or not entry.is_dir for entry in inside):
            raise ConflictError(
                f"Cannot remove {path!r}: the directory is not empty. Use delete(recursive=True).",
                path=path,
                code="DirectoryNotEmpty",
            )
        marker = await self.find(path)
        markers = [entry for entry in (*inside, marker) if entry and entry.is_dir]
        if not markers:
            raise NotFoundError(f"There is no directory {path!r}.", path=path)
        for entry in markers:
            await self.delete(entry.path, entry.etag)

    async def pull(self, source: Backend, path: str) -> Pull | None:
        origin = self.can_reach(source, path)
        if origin is None or names.ends_in_dot(origin.root + path):
            return None
        pinned = isinstance(origin, BlobBackend)
        return RangePull(self, origin, await origin.stat(path), pinned)

    async def start_copy(self, source: Backend, old: str, new: str, *, overwrite: bool) -> CopyInfo:
        check_target(self, new)
        if names.ends_in_dot(source.address(old)):
            raise names.invalid(old, "Blob Storage would fetch it without its dot; leave wait=True")
        request = await self.background_copy_request(source, old, new)
        if not overwrite:
            request.headers["If-None-Match"] = "*"
        try:
            return await self.send_copy(request)
        except ChangedError:
            raise names.exists(new) from None
