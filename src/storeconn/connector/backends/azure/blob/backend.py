"""A Blob container. Its conditional headers do the guarding; it has no rename."""

from __future__ import annotations

import contextlib
import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

import attrs

from storeconn.concurrency import tasks
from storeconn.connector.backends import names
from storeconn.connector.backends.azure import headers, pages, sdk, xml
from storeconn.connector.backends.azure.auth.account import Entra, Key, resolve_queue
from storeconn.connector.backends.azure.backend import AzureBackend
from storeconn.connector.backends.azure.blob import appends, batch, listing, upload, versions
from storeconn.connector.backends.azure.blob.parallel_listing import ParallelListing
from storeconn.connector.backends.azure.blob.upload import BlockUpload, check_target, put_blob
from storeconn.connector.backends.azure.http.retry import Transient, retrying
from storeconn.connector.backends.azure.messages import Action, Request
from storeconn.connector.backends.azure.queue import StorageQueue
from storeconn.connector.backends.azure.server_copy import RangeCopy
from storeconn.connector.backends.azure.store import AzureStore
from storeconn.connector.backends.capabilities import (
    Blobs,
    FlatNamespace,
    PreparedCopy,
    RaisesEvents,
)
from storeconn.connector.backends.protocol import (
    Backend,
    Page,
    Sink,
    Traits,
    Upload,
    Version,
    WriteSpec,
    check_version,
    directory,
    etag_of,
)
from storeconn.connector.backends.spool import Spool
from storeconn.errors import (
    AlreadyExistsError,
    AuthorizationError,
    ChangedError,
    ConflictError,
    Error,
    InvalidPathError,
    NotFoundError,
    ServiceError,
    UnsupportedError,
)
from storeconn.info import CopyInfo, FileInfo

# The service reads a backslash as a slash.
_ILLEGAL = re.compile(r"[\\\x00-\x1f\x7f\ud800-\udfff]")


class BlobBackend(AzureBackend, Blobs, FlatNamespace, RaisesEvents):
    """A folder exists while it holds something, or has a marker blob."""

    traits = Traits(keeps_times=False, real_directories=False)

    def __init__(self, store: AzureStore, container: str, root: str) -> None:
        super().__init__(store, container, root)
        self._growing = appends.GrowingReads()
        self._delete_headers: dict[str, str] = {}

    def at_version(self, version_id: str) -> Backend:
        view = BlobBackend(self.store, self.container, self.root[:-1])
        view.version_id = version_id
        return view

    def deleting_snapshots(self) -> Backend:
        view = BlobBackend(self.store, self.container, self.root[:-1])
        view._delete_headers = {"x-ms-delete-snapshots": "include"}
        return view

    @property
    def account_name(self) -> str:
        return self.sender.account.name

    def queue(self, name_or_url: str) -> StorageQueue:
        return StorageQueue(self.sender, *resolve_queue(self.sender.account, name_or_url))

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

    async def read(
        self, path: str, offset: int, length: int, version: Version, sink: Sink
    ) -> FileInfo:
        return await self._growing.read(super().read, path, offset, length, version, sink)

    async def stores_under(self, prefix: str) -> str | None:
        # After either error, no listing gave the name.
        with contextlib.suppress(AuthorizationError, InvalidPathError):
            for entry in await self._first_entries(prefix, 1):
                # A hierarchical namespace has no such names, and may clean the prefix.
                return entry.path if entry.path.startswith(prefix) else None
        return None

    async def tags(self, info: FileInfo) -> Mapping[str, str]:
        if not (info.blob and info.blob.has_tags):
            return {}
        try:
            return await self.read_tags(info.path)
        except AuthorizationError as error:
            error.args = (
                f"Cannot keep the tags of {info.path!r}, so it is left as it is: reading them "
                "needs the tag (t) permission in a SAS, or the role 'Storage Blob Data Owner'.",
            )
            raise

    async def _on_blob(self, action: Action, path: str, method: str, *arguments: object) -> Any:
        """Call the SDK's blob client, once it is sure that the service heeds any version."""
        if self.version_id:
            await self.stat(path)
        return await self.sdk_file(
            action, path, lambda blob: getattr(blob, method)(*arguments, version_id=self.version_id)
        )

    async def read_tags(self, path: str) -> dict[str, str]:
        tags = await self._on_blob("read", path, "get_blob_tags")
        return {name: value or "" for name, value in (tags or {}).items()}

    async def set_tags(self, path: str, tags: Mapping[str, str]) -> None:
        await self._on_blob("write", path, "set_blob_tags", dict(tags))

    async def set_tier(self, path: str, tier: str) -> None:
        _check_has_tier(await self.stat(path))
        await self._on_blob("write", path, "set_standard_blob_tier", tier)

    async def set_content_headers(self, old: FileInfo, spec: WriteSpec) -> None:
        def replace(blob: Any) -> Any:
            from azure.core import MatchConditions
            from azure.storage.blob import ContentSettings

            settings = ContentSettings(**headers.content_settings(spec))
            same = MatchConditions.IfNotModified
            return blob.set_http_headers(settings, etag=old.etag, match_condition=same)

        await self.sdk_file("write", old.path, replace)

    async def versions(self, path: str) -> list[FileInfo]:
        find = versions.in_folder if path[-1:] in ("", "/") else versions.of_blob
        return await find(self, path)

    async def is_immutable(self) -> bool | None:
        def ask(account: Any) -> Any:
            return account.get_container_client(self.container).get_container_properties()

        try:
            found = await sdk.call(self.sender, "manage", "", ask)
        except Error:
            return None  # A container's own SAS may not ask.
        by_version = found.immutable_storage_with_versioning_enabled
        return bool(found.has_immutability_policy or found.has_legal_hold or by_version)

    async def set_metadata(self, path: str, metadata: Mapping[str, str]) -> None:
        if self.was_directory(path) is not False:
            await upload.refuse_marker(self, path)
        await super().set_metadata(path, metadata)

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
        return ParallelListing(self.root, prefix, fetch, parse).batches()

    async def _list(self, prefix: str, marker: str | None, more: Mapping[str, str]) -> Page:
        body = await self._fetch_page(prefix, {**more, "marker": marker} if marker else more)
        batches = self._parse_page(prefix, body)
        entries = partial(pages.entries, lambda: list(chain.from_iterable(batches)), len(body))
        return Page(entries, xml.next_marker(body, marker))

    async def _fetch_page(self, prefix: str, more: Mapping[str, str]) -> bytes:
        query = {"restype": "container", "comp": "list", "include": "metadata,copy", **more}
        if self.root or prefix:
            query["prefix"] = self.root + prefix
        request = Request("GET", self.container_url, "list", prefix, query)
        return (await pages.fetch(self.sender, request)).body

    def _parse_page(self, prefix: str, body: bytes) -> Iterator[list[FileInfo]]:
        return listing.parse(body, self.container, self.root, prefix)

    async def write(self, path: str, data: bytes | memoryview, spec: WriteSpec) -> FileInfo:
        return await put_blob(self, path, data, spec)

    def begin_write(self, path: str, spec: WriteSpec, size: int | None) -> Upload:
        return BlockUpload(self, path, spec, size)

    async def append_in_place(self, old: FileInfo, tail: Spool, spec: WriteSpec) -> FileInfo | None:
        if old.blob_type == "PageBlob":
            raise UnsupportedError(
                f"Cannot append to {old.path!r}: it is a page blob, and would not stay one.",
                path=old.path,
            )
        if old.blob_type == appends.APPEND_BLOB:
            return await appends.append_block(self, old, tail, spec)
        return None

    async def carry_over(self, old: FileInfo, upload: Upload) -> None:
        assert isinstance(upload, BlockUpload)
        if old.size and not await upload.reuse(old):
            await super().carry_over(old, upload)

    def _delete_request(self, path: str, version: Version) -> Request:
        request = self.request("DELETE", "delete", path)
        request.headers = self.read_conditions(version) | self._delete_headers
        return request

    async def delete(self, path: str, version: Version = None) -> None:
        # A service that ignores the id would delete the blob itself; `stat` finds that out.
        if self.version_id and (blob := (await self.stat(path)).blob) and blob.is_current:
            raise ConflictError(
                f"Cannot delete version {self.version_id!r} of {path!r}: it is the current one. "
                "Delete the file first, which makes it a previous version.",
                path=path,
            )
        await self._delete(path, version, self.deletion_reconciler(path, etag_of(version)))

    async def _delete(
        self, path: str, version: Version, reconcile: Callable[[], Awaitable[bool | None]]
    ) -> None:
        try:
            await self.sender.send_reconciled(self._delete_request(path, version), bool, reconcile)
        except ChangedError:
            await self.stat(path)  # If-Match fails on a missing blob too.
            raise

    async def delete_many(self, files: Sequence[tuple[str, Version]]) -> dict[str, Error]:
        failures: dict[str, Error] = {}

        async def delete_some(start: int) -> None:
            some = files[start : start + batch.MOST]
            reconcilers = [
                self.deletion_reconciler(path, etag_of(version)) for path, version in some
            ]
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
                    if not (answer == batch.UNKNOWN and await reconcilers[index]()):
                        await self._delete(*some[index], reconcilers[index])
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
                request = await batch.envelope(self.sender, self.container_url, deletes)
                return batch.answers((await self.sender.send_once(request)).body)
            except Transient as failure:
                if failure.doubtful:
                    return dict.fromkeys(range(len(files)), batch.UNKNOWN)
                raise
            except Error:
                return {}  # Some accounts and tokens allow deletes but no batch.

        return await retrying(self.sender.retry, attempt)

    async def make_dir(self, path: str) -> None:
        if not path:
            return
        try:
            spec = WriteSpec(metadata={"hdi_isfolder": "true"}, overwrite=False)
            self.remember(attrs.evolve(await self.write(path, b"", spec), is_dir=True))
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

    async def prepare_copy(self, source: Backend, path: str) -> PreparedCopy | None:
        origin = self.can_reach(source, path)
        if origin is None or names.ends_in_dot(origin.root + path):
            return None
        pinned = isinstance(origin, BlobBackend)
        return RangeCopy(self, origin, await origin.stat(path), pinned)

    async def clone(self, source: Backend, info: FileInfo, path: str, spec: WriteSpec) -> FileInfo:
        # Only Copy Blob keeps the type. From elsewhere it needs a SAS, and can fail half way.
        account = self.sender.account
        if not (
            isinstance(source, BlobBackend)
            and source.sender.account.endpoint == account.endpoint
            and isinstance(account.credential, Key | Entra)
        ):
            raise UnsupportedError(
                f"Cannot move {info.path!r} and keep its type, {info.blob_type}: that needs one "
                "account, and a key or Entra ID. For a block blob, copy it and delete it.",
                path=info.path,
            )
        if spec.tier:
            _check_has_tier(info)
        if spec.headers_given:
            raise UnsupportedError(
                f"Cannot move {info.path!r} with other content headers and keep its type, "
                f"{info.blob_type}. Move it, then call set_content_headers.",
                path=info.path,
            )
        more = headers.metadata_headers(spec.metadata, spec.marks) | upload.blob_headers(spec)
        more["x-ms-source-if-match"] = info.etag
        try:
            started = await self._copy_blob(source, info.path, path, more, overwrite=spec.overwrite)
        except ChangedError:
            check_version(await source.stat(info.path), info)
            raise names.exists(path) from None
        copy = await self.wait_for_copy(path)
        if (copy.copy_status, copy.size) != ("success", info.size):
            raise ServiceError(
                f"The service's copy {started.copy_id} to {path!r} ended as "
                f"{copy.copy_status!r}. {info.path!r} stays where it is.",
                path=path,
            )
        return copy

    async def _copy_blob(
        self, source: Backend, old: str, new: str, more: dict[str, str], *, overwrite: bool
    ) -> CopyInfo:
        check_target(self, new)
        if names.ends_in_dot(source.address(old)):
            raise names.invalid(old, "Blob Storage would fetch it without its dot; leave wait=True")
        url = await self.background_source(source, old)
        if overwrite:
            await upload.refuse_marker(self, new)
        return await self.send_copy(url, new, more if overwrite else more | {"If-None-Match": "*"})

    async def start_copy(self, source: Backend, old: str, new: str, spec: WriteSpec) -> CopyInfo:
        more = upload.blob_headers(spec)
        try:
            return await self._copy_blob(source, old, new, more, overwrite=spec.overwrite)
        except ChangedError:
            raise names.exists(new) from None


def _check_has_tier(info: FileInfo) -> None:
    if info.blob_type != "BlockBlob":
        raise UnsupportedError(
            f"Cannot set the tier of {info.path!r}: only a block blob has one.", path=info.path
        )


class BlobStore(AzureStore):
    """The Blob service of one account."""

    case_sensitive = BlobBackend.traits.case_sensitive
    calls = sdk.Calls(
        file=lambda account, container, key: account.get_blob_client(container, key),
        list_containers=lambda account: account.list_containers(),
        create_container=lambda account, name: account.create_container(name),
        delete_container=lambda account, name: account.delete_container(name),
        delegation_key=lambda account, start, end: account.get_user_delegation_key(start, end),
        properties=lambda blob: blob.get_blob_properties(),
        set_metadata=lambda blob, metadata: blob.set_blob_metadata(metadata),
    )

    def backend(self, container: str, root: str) -> BlobBackend:
        return BlobBackend(self, container, root)
