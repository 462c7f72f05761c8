"""An Azure file share. It has no conditional headers, so renames and leases do the guarding."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Awaitable, Mapping, Sequence
from functools import partial
from typing import Any

import attrs

from storeconn.concurrency import tasks
from storeconn.connector.backends import names
from storeconn.connector.backends.azure import headers, pages, sdk, xml
from storeconn.connector.backends.azure.auth.account import Account, Key
from storeconn.connector.backends.azure.backend import AzureBackend
from storeconn.connector.backends.azure.files import leases, listing, operations
from storeconn.connector.backends.azure.files.upload import (
    ShareUpload,
    WholeFileCopy,
    extend,
)
from storeconn.connector.backends.azure.messages import Request, parse_date
from storeconn.connector.backends.azure.server_copy import RangeCopy
from storeconn.connector.backends.azure.store import AzureStore
from storeconn.connector.backends.capabilities import PreparedCopy, Renames, ShareInspection
from storeconn.connector.backends.protocol import (
    NO_CONTAINER,
    SMALL,
    Backend,
    Page,
    Traits,
    Version,
    WriteSpec,
    check_version,
    delete_each,
    directory,
    etag_of,
    ready,
)
from storeconn.connector.backends.settings import Retry, Transport
from storeconn.connector.backends.spool import Spool
from storeconn.errors import (
    ChangedError,
    ConflictError,
    Error,
    NotFoundError,
    ServiceError,
    UnsupportedError,
)
from storeconn.info import CopyInfo, FileInfo

_UNSTORABLE = re.compile(r"[\x7f\ud800-\udfff]")


class FilesBackend(AzureBackend, Renames, ShareInspection):
    """Names keep their letter case, but are compared without it."""

    traits = Traits(case_sensitive=False, largest_part=SMALL)
    store: FilesStore

    def check_name(self, path: str) -> None:
        key = self.root + path
        names.check_windows_name(key, trailing_dots=True)
        if _UNSTORABLE.search(key):
            raise names.invalid(path, "it holds a control character, or is not valid Unicode")
        if len(key) > 255 and (len(key) > 2048 or max(map(len, key.split("/"))) > 255):
            raise names.invalid(path, "a name has at most 255 characters, and a path 2,048")
        if key.count("/") > 250:
            raise names.invalid(path, "a path has at most 250 levels")

    def read_conditions(self, version: Version) -> dict[str, str]:
        return {}

    async def stat_dir(self, path: str) -> FileInfo:
        reply = await self.sender.send(self.request("GET", "read", path, restype="directory"))
        try:
            return directory(self.container, path, parse_date(reply.headers["Last-Modified"]))
        except (KeyError, ValueError):
            raise headers.not_storage(path) from None

    async def list_page(self, prefix: str, marker: str | None) -> Page:
        folder, slash, start = prefix.rpartition("/")
        query = {"restype": "directory", "comp": "list"}
        query |= {name: value for name, value in (("prefix", start), ("marker", marker)) if value}
        try:
            body = await self._fetch_page(Request("GET", self.url(folder), "list", prefix, query))
        except (NotFoundError, ConflictError) as error:
            missing = isinstance(error, NotFoundError) and error.code not in NO_CONTAINER
            if not missing and error.code != "ResourceTypeMismatch":
                raise
            return Page(ready([]))
        marker = xml.next_marker(body, marker)
        if b"<Etag>" not in body:
            return Page(partial(self._look_up, *listing.bare_paths(body, folder + slash)), marker)
        parse = partial(listing.entries, body, self.container, folder + slash)
        return Page(partial(pages.entries, parse, len(body)), marker)

    async def _fetch_page(self, request: Request) -> bytes:
        """Ask for versions too, unless the share has refused that, as an NFS share does."""
        if self.container not in self.store.nfs_shares:
            query = {"include": "Timestamps,ETag", **request.query}
            try:
                return (await pages.fetch(self.sender, attrs.evolve(request, query=query))).body
            except (ServiceError, UnsupportedError) as error:
                if error.status != 400:
                    raise
        body = (await pages.fetch(self.sender, request)).body
        self.store.nfs_shares.add(self.container)
        return body

    async def _look_up(self, files: list[str], directories: list[str]) -> list[FileInfo]:
        """Describe the entries of a page that has only their names."""
        looks = dict.fromkeys(files, self.stat) | dict.fromkeys(directories, self.stat_dir)
        found: dict[str, FileInfo] = {}

        async def look(path: str) -> None:
            try:
                found[path] = await looks[path](path)
            except NotFoundError as error:
                if error.code in NO_CONTAINER:
                    raise

        await tasks.each(looks, look)
        return [found[path] for path in looks if path in found]

    async def make_dir(self, path: str) -> None:
        if (
            self.key(path)
            and not await operations.create_directory(self, path)
            and await self.find(path)
        ):
            raise names.not_a_directory(path)

    async def remove_dir(self, path: str) -> None:
        async def reconcile() -> bool | None:
            try:
                await self.stat_dir(path)
            except NotFoundError:
                return True
            return None

        request = self.request("DELETE", "delete", path, restype="directory")
        await self.sender.send_reconciled(request, bool, reconcile)

    def begin_write(self, path: str, spec: WriteSpec, size: int | None) -> ShareUpload:
        return ShareUpload(self, path, spec, size)

    async def append_in_place(self, old: FileInfo, tail: Spool, spec: WriteSpec) -> FileInfo | None:
        if self.store.guarded:
            return None
        async with await leases.own_turn((self, old.path)):
            check_version(await self.stat(old.path), old)
            await extend(self, old, tail, spec)
            return await self.stat(old.path)

    async def rename_from(
        self, source: Backend, old: str, new: str, version: Version, *, overwrite: bool
    ) -> FileInfo | None:
        if not (
            isinstance(source, FilesBackend)
            and source.container_url == self.container_url
            and source.sender.account.credential == self.sender.account.credential
            and self.store.guarded
            and source.store.guarded
        ):
            return None
        move = partial(self._move, source, old, new, version, overwrite=overwrite)
        for _ in range(4 if version is None else 0):  # Any version will do.
            with contextlib.suppress(ChangedError):
                return await move()
        return await move()

    async def _move(
        self, source: FilesBackend, old: str, new: str, version: Version, *, overwrite: bool
    ) -> FileInfo:
        info = await source.stat(old)
        check_version(info, version)
        origin, target = (source, old), (self, new)

        def rename(lease: str | None = None) -> Awaitable[FileInfo]:
            more = {"x-ms-source-lease-id": lease}
            step = partial(operations.rename, self, source, info, new, more, overwrite=overwrite)
            return leases.past_leases([target] if lease else [origin, target], step)

        try:
            # The metadata that goes with the rename must not land on a newer file.
            if version is None and not info.metadata:
                return await rename()
            return await leases.holding(origin, info.etag, rename, ends_at=target)
        except (NotFoundError, ConflictError) as error:
            # The service does not say which end is missing, or lacks its directory.
            if error.path == new:
                await source.stat(old)
            raise

    async def delete(self, path: str, version: Version = None) -> None:
        etag = etag_of(version)
        if etag is not None and self.store.guarded:
            await leases.holding(
                (self, path), etag, partial(self._delete, path, etag), ends_at=None
            )
            return
        if etag is not None:
            check_version(await self.stat(path), version)
        await self._delete_name(path, version)

    async def delete_many(self, files: Sequence[tuple[str, Version]]) -> dict[str, Error]:
        async def delete(path: str, seen: Version) -> None:
            # Only we write our own names, so any version will do, and no lease is needed.
            if names.is_temporary(path) or names.is_state(path):
                await self._delete_name(path, seen)
            else:
                await self.delete(path, seen or None)

        return await delete_each(files, delete)

    async def _delete_name(self, path: str, seen: Version) -> None:
        await leases.past_leases([(self, path)], partial(self._delete, path, etag_of(seen)))

    async def _delete(self, path: str, etag: str | None, lease: str | None = None) -> None:
        request = self.request("DELETE", "delete", path)
        if lease:
            request.headers["x-ms-lease-id"] = lease
        await self.sender.send_reconciled(request, bool, self.deletion_reconciler(path, etag))

    async def set_metadata(self, path: str, metadata: Mapping[str, str]) -> None:
        await leases.past_leases([(self, path)], partial(super().set_metadata, path, metadata))

    async def set_content_headers(self, old: FileInfo, spec: WriteSpec) -> None:
        async def replace(lease: str | None = None) -> None:
            def send(file: Any) -> Any:
                from azure.storage.fileshare import ContentSettings

                settings = ContentSettings(**headers.content_settings(spec))
                return file.set_http_headers(settings, lease=lease)

            await self.sdk_file("write", old.path, send)

        file = (self, old.path)
        await (
            leases.holding(file, old.etag, replace, ends_at=file)
            if self.store.guarded
            else replace()
        )

    async def prepare_copy(self, source: Backend, path: str) -> PreparedCopy | None:
        origin = self.can_reach(source, path)
        # Without a rename, a copy that fails half way would have destroyed the target.
        if origin is None or not self.store.guarded:
            return None
        ours, theirs = self.sender.account, origin.sender.account
        own_file = ours.endpoint == theirs.endpoint and isinstance(ours.credential, Key)
        return (WholeFileCopy if own_file else RangeCopy)(self, origin, await origin.stat(path))

    async def start_copy(self, source: Backend, old: str, new: str, spec: WriteSpec) -> CopyInfo:
        url = await self.background_source(source, old)
        if not spec.overwrite:
            # Copy File always overwrites, so the name is won first.
            await self.write(new, b"", WriteSpec(overwrite=False))
        send = partial(self.send_copy, url, new, operations.SOURCE_DOTS)
        return await operations.with_parents(self, new, send)

    async def open_for_writing(self, folder: str) -> set[str]:
        found: set[str] = set()
        if self.container in self.store.nfs_shares:
            return found
        key = self.key(folder)

        async def collect(account: Any) -> None:
            inside = account.get_share_client(self.container).get_directory_client(key)
            async for handle in inside.list_handles(recursive=True):
                if handle.access_rights is None or "Write" in handle.access_rights:
                    # Paths come back in their stored case, and get the folder as it was asked for.
                    path = (handle.path or "").replace("\\", "/").lstrip("/")
                    found.add(folder + path[len(self.root + folder) :])

        try:
            await sdk.call(self.sender, "read", folder, collect)
        except NotFoundError:
            pass
        except (ServiceError, UnsupportedError) as error:
            if error.status != 400 or self.store.guarded:  # An NFS share has no handles.
                raise
        return found

    async def release_lease(self, path: str) -> bool:
        reply = await self.sender.send(self.request("HEAD", "read", path))
        leased = reply.headers.get("x-ms-lease-state") == "leased"
        return leased and await leases.release_recorded([(self, path)])

    async def unwritten_ranges(self, path: str) -> list[tuple[int, int]]:
        # Not through the SDK: the listener asks this of each file.
        reply = await self.sender.send(self.request("GET", "read", path, comp="rangelist"))
        return listing.gaps(reply.body, reply.headers.get("x-ms-content-length", ""), path)


class FilesStore(AzureStore):
    """The Files service of one account."""

    case_sensitive = FilesBackend.traits.case_sensitive
    calls = sdk.Calls(
        file=lambda account, share, key: account.get_share_client(share).get_file_client(key),
        list_containers=lambda account: account.list_shares(),
        create_container=lambda account, name: account.create_share(name),
        delete_container=lambda account, name: account.get_share_client(name).delete_share(),
        delegation_key=lambda account, start, end: account.get_user_delegation_key(
            start=start, expiry=end
        ),
        properties=lambda file: file.get_file_properties(),
        set_metadata=lambda file, metadata: file.set_file_metadata(metadata),
    )

    def __init__(self, account: Account, retry: Retry, transport: Transport, guarded: bool) -> None:
        super().__init__(account, retry, transport, guarded)
        self.nfs_shares: set[str] = set()

    def backend(self, container: str, root: str) -> FilesBackend:
        return FilesBackend(self, container, root)
