"""The operations that Blob and Files spell alike."""

from __future__ import annotations

import asyncio
import time
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from datetime import timedelta
from typing import Any, Protocol, Self, TypeVar, cast
from urllib.parse import parse_qs, quote, unquote

from storeconn.concurrency import tasks
from storeconn.connector.backends import names, parts
from storeconn.connector.backends.azure import headers, sas, sdk
from storeconn.connector.backends.azure.auth.account import Entra, Key
from storeconn.connector.backends.azure.http.retry import Transient, outcome_unknown, retrying
from storeconn.connector.backends.azure.messages import (
    API_VERSION,
    Action,
    Reply,
    Request,
    escaped,
)
from storeconn.connector.backends.azure.store import AzureStore, check_container
from storeconn.connector.backends.capabilities import (
    Appends,
    BackgroundCopies,
    Containers,
    ContentHeaders,
    Grant,
    OfficialSdk,
    SasLinks,
    ServerSideCopies,
)
from storeconn.connector.backends.protocol import (
    NO_CONTAINER,
    Backend,
    Sink,
    Upload,
    Version,
    changed,
    check_version,
)
from storeconn.errors import (
    AlreadyExistsError,
    AuthorizationError,
    ChangedError,
    Error,
    NotFoundError,
    ServiceError,
    UnsupportedError,
)
from storeconn.info import CopyInfo, CopyStatus, FileInfo

T = TypeVar("T")

_REMEMBERED = 1024
_LONGEST_SOURCE = 1500  # A copy's source URL has at most 2,048 characters, with its SAS.
_SOURCE_LIFETIME = timedelta(hours=1)


class RemoteUpload(Protocol):
    """An upload whose parts the service can fetch itself."""

    async def put_from(self, offset: int, length: int, source: dict[str, str], etag: str) -> None:
        """`etag` is empty where the source takes no condition."""


class AzureBackend(
    Backend,
    Appends,
    BackgroundCopies,
    Containers,
    ContentHeaders,
    OfficialSdk,
    SasLinks,
    ServerSideCopies,
):
    """One container or share, from one root."""

    version_id: str | None = None
    """The version that each path means, where that is not simply the current one."""

    def __init__(self, store: AzureStore, container: str, root: str) -> None:
        check_container(container)
        super().__init__(container)
        self.store = store
        self.sender = store.sender
        self.root = f"{root}/" if root else ""
        self.container_url = f"{self.sender.account.endpoint}/{quote(container)}"
        self._last_seen: dict[str, tuple[str, bool]] = {}
        self._unreadable: set[str] = set()

    def address(self, path: str) -> str:
        return self._with_version(f"{self.container_url}/{self.root}{path}".removesuffix("/"))

    def _with_version(self, url: str) -> str:
        if self.version_id is None:
            return url
        return f"{url}{'&' if '?' in url else '?'}versionid={escaped(self.version_id, '')}"

    def without_root(self) -> Self:
        """The same container, from its top."""
        return type(self)(self.store, self.container, "") if self.root else self

    def key(self, path: str) -> str:
        """The name of a file or directory in the container."""
        return self.root + path if path else self.root[:-1]

    def url(self, path: str) -> str:
        """The URL of a file or directory."""
        key = self.key(path)
        return f"{self.container_url}/{escaped(key)}" if key else self.container_url

    async def sdk_file(
        self,
        action: Action,
        path: str,
        work: sdk.Work[T],
        reconcile: Callable[[], Awaitable[T | None]] | None = None,
    ) -> T:
        """`sdk.call`, with the SDK's client of one file."""

        def on_file(account: Any) -> Awaitable[T]:
            return work(self.store.calls.file(account, self.container, self.key(path)))

        return await sdk.call(self.sender, action, path, on_file, reconcile)

    def request(self, method: str, action: Action, path: str, **query: str) -> Request:
        """A request about a file or directory."""
        if self.version_id:
            query["versionid"] = self.version_id
        return Request(method, self.url(path), action, path, query)

    def describe(self, path: str, reply: Reply) -> FileInfo:
        """The file that a HEAD or GET answered for, which must be the version asked for."""
        info = headers.describe(self.container, path, reply)
        if self.version_id and info.version_id != self.version_id:
            raise UnsupportedError(
                f"Cannot reach version {self.version_id!r} of {path!r}: the service answered with "
                "another. The account needs blob versioning, which Azurite lacks.",
                path=path,
            )
        return info

    def remember(self, info: FileInfo) -> FileInfo:
        """Note a version just seen, which may later reconcile a lost reply."""
        if len(self._last_seen) >= _REMEMBERED:
            self._last_seen = {}
        self._last_seen[info.path] = info.etag, info.is_dir
        return info

    def was_directory(self, path: str) -> bool | None:
        """Whether what was lately seen at `path` was a directory; `None` if nothing was."""
        return self._last_seen.get(path, (None, None))[1]

    def older_than_now(self, path: str) -> Callable[[FileInfo], bool]:
        """Call before a request; the result tells whether a version is surely from before it."""
        began, seen = time.monotonic(), self._last_seen.get(path, (None, None))[0]

        def is_older(found: FileInfo) -> bool:
            second_ended = found.last_modified + timedelta(seconds=1)
            return found.etag == seen or second_ended <= self.sender.service_time(began)

        return is_older

    async def stat(self, path: str) -> FileInfo:
        reply = await self.sender.send(self.request("HEAD", "read", path))
        return self.remember(self.describe(path, reply))

    async def find(self, path: str) -> FileInfo | None:
        """`stat`, with `None` for a missing file."""
        try:
            return await self.stat(path)
        except NotFoundError as error:
            if error.code in NO_CONTAINER:
                raise
            return None

    async def read(
        self, path: str, offset: int, length: int, version: Version, sink: Sink
    ) -> FileInfo:
        reading = _Reading(self, path, offset, length, version, sink)
        try:
            return await retrying(self.sender.retry, reading.attempt)
        except NotFoundError:
            if isinstance(reading.version, FileInfo):
                raise changed(path) from None
            raise
        except ChangedError as error:
            if error.status == 412 and isinstance(reading.version, str):
                await self.stat(path)  # If-Match fails on a missing blob too.
            raise

    @abstractmethod
    def read_conditions(self, version: Version) -> dict[str, str]:
        """The headers that make the service refuse to send another version, if it has any."""

    def deletion_reconciler(
        self, path: str, etag: str | None
    ) -> Callable[[], Awaitable[bool | None]]:
        """Call before a delete; the result finds out whether it happened, after a lost reply."""
        is_older = self.older_than_now(path)

        async def reconcile() -> bool | None:
            found = await self.find(path)
            if found is None:
                return True
            if etag is not None:
                # Another version that was there all along means a refusal, which a retry hears.
                return None if found.etag == etag or is_older(found) else True
            if is_older(found):
                return None
            raise outcome_unknown(path, "the file there now may be a newer one")

        return reconcile

    async def create_container(self) -> None:
        create = self.store.calls.create_container
        try:
            await sdk.call(
                self.sender, "manage", "", lambda account: create(account, self.container)
            )
        except AlreadyExistsError:
            pass
        except AuthorizationError:
            # A container's own SAS cannot create it, but can show that it is there.
            if not await tasks.tidy(self.list_page(names.STATE_FOLDER, None)):
                raise

    async def delete_container(self) -> None:
        async def reconcile() -> bool | None:
            try:
                await self.list_page(names.STATE_FOLDER, None)
            except NotFoundError:
                return True
            return None

        delete = self.store.calls.delete_container
        await sdk.call(
            self.sender, "manage", "", lambda account: delete(account, self.container), reconcile
        )

    async def set_metadata(self, path: str, metadata: Mapping[str, str]) -> None:
        is_older = self.older_than_now(path)

        async def reconcile() -> bool | None:
            found = await self.stat(path)
            if found.metadata == metadata:
                return True
            if is_older(found):
                return None
            raise outcome_unknown(path, "the file there now may be a newer one")

        replace = self.store.calls.set_metadata
        await self.sdk_file("write", path, lambda file: replace(file, dict(metadata)), reconcile)

    async def sas_url(self, path: str, grant: Grant) -> str:
        if self.root and not path:
            raise UnsupportedError(
                f"A link to the container would also reach what is outside {self.root!r}. If that "
                "is meant, connect to the container itself."
            )
        if self.version_id:
            await self.stat(path)
        token = await sas.mint(self.store, self.container, self.key(path), grant, self.version_id)
        return self._with_version(f"{self.url(path)}?{token}")

    async def _source_url(self, path: str, lifetime: timedelta) -> str:
        token = await sas.mint(self.store, self.container, self.key(path), Grant("r", lifetime))
        return self._with_version(f"{self.url(path)}?{token}")

    def sdk_client(self, *, blocking: bool) -> Any:
        from storeconn.connector.backends.azure import sdk_clients

        return sdk_clients.make(self.sender, self.container, blocking=blocking)

    async def as_source(self, path: str) -> dict[str, str]:
        """The headers with which the service may read one of our files, for a copy."""
        if isinstance(self.sender.account.credential, Key):
            return {"x-ms-copy-source": await self._source_url(path, _SOURCE_LIFETIME)}
        signed: dict[str, str] = {}
        url = await self.sender.authoriser.sign(self.request("GET", "read", path), signed)
        if token := signed.pop("Authorization", None):
            signed["x-ms-copy-source-authorization"] = token
        # The service makes this request, at a version of its own choosing.
        return signed | {"x-ms-copy-source": url.replace(f"?api-version={API_VERSION}&", "?")}

    async def as_source_range(self, path: str, offset: int, length: int) -> dict[str, str]:
        """`as_source`, for one part."""
        span = f"bytes={offset}-{offset + length - 1}"
        return await self.as_source(path) | {"x-ms-source-range": span}

    def can_reach(self, source: Backend, path: str) -> AzureBackend | None:
        """`source`, if this service can fetch `path` there and be trusted with the means."""
        if not isinstance(source, AzureBackend) or source.container_url in self._unreadable:
            return None
        if len(source.url(path)) > _LONGEST_SOURCE:
            return None
        ours, theirs = self.sender.account, source.sender.account
        same_cloud = ours.cloud is not None and ours.cloud == theirs.cloud
        return source if same_cloud or ours.endpoint == theirs.endpoint else None

    def cannot_read(self, source: AzureBackend, error: Error) -> bool:
        """Whether `error` says that the service may not fetch from `source`; if so, stop asking."""
        # A bare 500 is how Azurite answers an account SAS here.
        unable = error.status == 501 or (error.status, error.code) == (500, None)
        refused = unable or error.code == "CannotVerifyCopySource"
        about_one_file = error.status in (404, 409, 412, 416)
        if refused and not about_one_file:
            self._unreadable.add(source.container_url)
        return refused

    async def carry_over(self, old: FileInfo, upload: Upload) -> None:
        async def send(span: tuple[int, int]) -> None:
            offset, length = span
            if self.can_reach(self, old.path):
                source = await self.as_source_range(old.path, offset, length)
                try:
                    # The commit is on condition of `old`, so the parts need not be.
                    await cast(RemoteUpload, upload).put_from(offset, length, source, "")
                except Error as error:
                    # Sending the part ourselves works, or says better what is wrong.
                    if not self.cannot_read(self, error) and not 400 <= (error.status or 0) < 500:
                        raise
                else:
                    return
            await upload.put(offset, await parts.body(self, old, offset, length))

        step = min(parts.part_size(old.size, buffered=True), self.traits.largest_part)
        await tasks.each(tasks.spans(0, old.size, step), send, parts.PARALLEL_ON_SERVER)

    async def background_source(self, source: Backend, path: str) -> str:
        """The URL of a source for Copy Blob or Copy File, which take no bearer token for it.

        The target's readers can see that URL, so a SAS in it only ever reads that file.
        """
        if not isinstance(source, AzureBackend):
            raise UnsupportedError("A background copy needs a source in Azure; leave wait=True.")
        names.check_readable(await source.stat(path))
        ours, theirs = self.sender.account, source.sender.account
        if ours.endpoint == theirs.endpoint and isinstance(ours.credential, Key | Entra):
            return source._with_version(source.url(path))
        if isinstance(theirs.credential, Key | Entra):
            return await source._source_url(path, sas.LONGEST_DELEGATION)
        url = (await source.as_source(path))["x-ms-copy-source"]
        if _grants_more(url):
            raise UnsupportedError(
                f"Cannot copy {path!r} in the background: Azure would show your SAS to all who "
                "can read the copy. Leave wait=True, or connect to the source with a key, "
                "Entra ID, or a SAS that only reads that file.",
                path=path,
            )
        return url

    async def send_copy(self, url: str, path: str, more: Mapping[str, str]) -> CopyInfo:
        """Start a background copy from `url`, with `more` headers."""
        is_older = self.older_than_now(path)

        async def start(file: Any) -> CopyInfo:
            started = await file.start_copy_from_url(url, headers=dict(more))
            return _copy_info(started["copy_status"] or "pending", started["copy_id"])

        async def reconcile() -> CopyInfo | None:
            found = await self.find(path)
            if found is None or is_older(found):
                return None
            copy = await self._copy_properties(path)
            if _without_query(copy.source or "") == _without_query(url):
                return _copy_info(copy.status, copy.id, copy.progress)
            raise outcome_unknown(path, "someone else has written it since")

        return await self.sdk_file("write", path, start, reconcile)

    async def _copy_properties(self, path: str) -> Any:
        return (await self.sdk_file("read", path, self.store.calls.properties)).copy

    async def copy_status(self, path: str) -> CopyInfo | None:
        copy = await self._copy_properties(path)
        return _copy_info(copy.status, copy.id, copy.progress) if copy.status else None

    async def abort_copy(self, path: str, copy_id: str) -> None:
        async def reconcile() -> bool | None:
            state = await self.copy_status(path)
            return bool(state and (state.copy_id, state.status) == (copy_id, "aborted")) or None

        await self.sdk_file("write", path, lambda file: file.abort_copy(copy_id), reconcile)

    async def wait_for_copy(self, path: str) -> FileInfo:
        """Describe the target of a background copy, once that has ended in any way."""
        wait = 0.05
        while (info := await self.stat(path)).copy_status == "pending":
            await asyncio.sleep(wait)
            wait = min(wait * 2, 2)
        return info


def _grants_more(url: str) -> bool:
    """Whether a URL holds a SAS for more than reading one file."""
    query = parse_qs(url.partition("?")[2])
    return "sig" in query and not (query.get("sr") in (["b"], ["f"]) and query.get("sp") == ["r"])


def _without_query(url: str) -> str:
    return unquote(url.partition("?")[0])


def _copy_info(status: CopyStatus, copy_id: str | None, progress: str | None = None) -> CopyInfo:
    done = (progress or "").partition("/")[0]
    copied = int(done) if done.isdecimal() else 0
    return CopyInfo(status, copy_id, files=int(status == "success"), bytes=copied)


class _Reading:
    """One range on its way to a sink. Each try goes on from where the last one broke."""

    def __init__(
        self,
        backend: AzureBackend,
        path: str,
        offset: int,
        length: int,
        version: Version,
        sink: Sink,
    ) -> None:
        self._backend = backend
        self._path = path
        self._position = offset
        self._end = offset + length
        self._sink = sink
        self._info: FileInfo | None = None
        self.version = version

    async def attempt(self) -> FileInfo:
        start = self._position
        if start < self._end:
            request = self._backend.request("GET", "read", self._path)
            request.headers = self._backend.read_conditions(self.version)
            # `Range` itself is left out of the SDK's signature.
            request.headers["x-ms-range"] = f"bytes={start}-{self._end - 1}"
            seen = self.version
            size = seen.size if isinstance(seen, FileInfo) else self._sink.likely_size
            request.reply_size = min(self._end, size) - start
            try:
                await self._backend.sender.send_once(request, self._consume)
            except Transient as failure:
                failure.progressed = self._position > start
                raise
            except ServiceError as error:
                if error.status != 416:
                    raise
            else:
                assert self._info is not None
                return self._info
        # The range is empty or past the end, so there are only the properties to get.
        info = self._info or await self._backend.stat(self._path)
        if start < min(self._end, info.size):
            check_version(info, self.version)
            raise Transient(changed(self._path))  # It has grown since the 416.
        self._meet(info)
        return info

    def _meet(self, info: FileInfo) -> None:
        check_version(info, self.version)
        names.check_readable(info)
        if self._info is None:
            self._info = self.version = self._backend.remember(info)
            self._sink.opened(info)

    async def _consume(self, reply: Reply, next_chunk: Callable[[], Awaitable[bytes]]) -> None:
        info = self._backend.describe(self._path, reply)
        self._meet(info)
        sent = reply.headers.get("Content-Range", "bytes 0-")
        end = min(self._end, info.size)
        if self._position < end and not sent.startswith(f"bytes {self._position}-"):
            raise headers.not_storage(self._path)
        while (chunk := await next_chunk()) and self._position < end:
            chunk = chunk[: end - self._position]
            await self._sink.write(self._position, chunk)
            self._position += len(chunk)
        if self._position < end:
            raise Transient(
                ServiceError(f"The reply for {self._path!r} fell short.", path=self._path)
            )
