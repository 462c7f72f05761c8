"""The asyncio client: each public call checks its arguments, then hands over to `transfer`."""

from __future__ import annotations

import builtins
from collections.abc import AsyncGenerator, AsyncIterable, Iterable, Mapping
from contextlib import aclosing
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeVar, Unpack, overload

import attrs

from storeconn.concurrency import bridge
from storeconn.connector import content, links
from storeconn.connector.backends import names
from storeconn.connector.backends.capabilities import (
    BackgroundCopies,
    Containers,
    FlatNamespace,
    OfficialSdk,
    SasLinks,
    ShareInspection,
    require,
)
from storeconn.connector.backends.protocol import Backend, Store, WriteSpec, check_flags
from storeconn.connector.calls import Call
from storeconn.connector.check import steps
from storeconn.connector.content import Rows
from storeconn.connector.options import (
    DownloadOptions,
    ReadArguments,
    ReaderOptions,
    WriterOptions,
)
from storeconn.connector.paths import (
    WHOLE_ACCOUNT,
    Location,
    PathLike,
    exactly,
    file_on,
    folder_on,
    prefix_on,
    refuse_namesakes,
)
from storeconn.connector.tracing import traced
from storeconn.connector.transfer import dispatch, globbing, listing, modes, trees
from storeconn.connector.transfer.append import append
from storeconn.connector.transfer.copy import Plan, copy_file, refuse_same
from storeconn.connector.transfer.open_files.ending import Dropped, may_be_success
from storeconn.connector.transfer.open_files.reader import AsyncReader
from storeconn.connector.transfer.open_files.writer import AsyncWriter
from storeconn.connector.transfer.progress import Meter, Progress
from storeconn.connector.transfer.properties import (
    at_version,
    blobs,
    change_headers,
    checked_tags,
    checked_tier,
    with_extras,
)
from storeconn.connector.transfer.upload import (
    UploadBody,
    checked_etag,
    checked_metadata,
    chunks_of,
    make_spec,
    upload,
)
from storeconn.errors import ConfigError, InvalidPathError, NotFoundError, UnsupportedError
from storeconn.formats import (
    Decoder,
    DocumentFormat,
    Encoder,
    Format,
    Member,
    RowFormat,
    TableFormat,
    WriteOptions,
)
from storeconn.info import CheckReport, CopyInfo, FileInfo, SyncReport
from storeconn.patterns import Filter, Patterns

if TYPE_CHECKING:
    from storeconn.connector.blocking.client import Client

T = TypeVar("T")


@traced
class AsyncClient:
    """A container, share or folder. Make one with `connect_async`.

    Paths use `/`, are relative to the root and are literal. `container=` names another container
    of the account, under the same root. A client works on any event loop, or on several.
    """

    _blocking_type: ClassVar[type[Client]]
    """Set by `blocking.client`, which imports this module."""

    def __init__(self, store: Store, container: str, root: str) -> None:
        self._store = store
        self._root = root
        self._dropped = Dropped()
        self._backends: dict[str, Backend] = {}
        self.container = container
        if container != WHOLE_ACCOUNT:
            self._backend(container).check_name("")

    def _backend(self, container: str | None) -> Backend:
        name = self.container if container is None else container
        if name == WHOLE_ACCOUNT:
            raise ConfigError("This client is for a whole account, so the call needs container=.")
        if not isinstance(name, str):
            raise ConfigError(f"container must be a name, not {type(name).__name__}.")
        if name not in self._backends:
            self._backends[name] = self._store.backend(name, self._root)
        return self._backends[name]

    async def _file(
        self, path: PathLike, container: str | None, version_id: str | None = None
    ) -> Location:
        location = file_on(self._backend(container), path)
        if location.path != path:
            await refuse_namesakes(location.backend, [path])
        return at_version(location, version_id)

    async def _folder(self, path: PathLike, container: str | None) -> Location:
        location = folder_on(self._backend(container), path)
        if location.path != path:
            await refuse_namesakes(location.backend, [path])
        return location

    def path_error(self, path: str, *, container: str | None = None) -> InvalidPathError | None:
        """Why no call can reach the file listed as `path`, or `None`. It makes no request."""
        try:
            exactly(self._backend(container), path)
        except InvalidPathError as error:
            return error
        return None

    @property
    def url(self) -> str:
        """Where the client points, without secrets."""
        return self._store.url(self.container, self._root)

    @property
    def case_sensitive(self) -> bool:
        """Whether `A.csv` and `a.csv` are two files."""
        return self._store.case_sensitive

    def now(self) -> datetime:
        """The time by the service's clock, as of its last reply; up to a second behind it."""
        return self._store.now()

    async def close(self) -> None:
        """Close the connections. Using the client again opens new ones.

        It raises a `ConfigError` if one of the client's writers was dropped unclosed.
        """
        await self._store.close()
        self._dropped.raise_any()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        # A dropped writer's error is not to replace one that is on its way.
        await (self.close() if error is None or may_be_success(error) else self._store.close())

    def __reduce__(self) -> tuple[object, ...]:
        return AsyncClient, (self._store, self.container, self._root)

    def __repr__(self) -> str:
        return f"<AsyncClient {self.url}>"

    @property
    def blocking(self) -> Client:
        """The same client, for code that does not await."""
        return self._blocking_type(self)

    async def list(
        self, prefix: PathLike = "", *, recursive: bool = True, container: str | None = None
    ) -> AsyncGenerator[FileInfo]:
        """Iterate, in no set order, over what starts with `prefix`: `in/ord` finds `in/orders.csv`.

        Recursive, it gives files only. Otherwise it gives one level, directories included.
        """
        async with aclosing(
            self.list_pages(prefix, recursive=recursive, container=container)
        ) as it:
            async for page in it:
                for entry in page:
                    yield entry

    async def list_pages(
        self,
        prefix: PathLike = "",
        *,
        recursive: bool = True,
        directories: bool | None = None,
        container: str | None = None,
    ) -> AsyncGenerator[builtins.list[FileInfo]]:
        """Like `list`, a batch at a time. `directories` says whether to give those too."""
        check_flags(recursive=recursive, directories=directories)
        backend = self._backend(container)
        start = prefix_on(backend, prefix)
        if start != prefix:
            await refuse_namesakes(backend, [prefix])
        batches = listing.visible(
            backend,
            start,
            self.now,
            recursive=recursive,
            directories=not recursive if directories is None else directories,
            bulk=False,
        )
        async with aclosing(batches):
            async for batch in batches:
                yield batch.entries

    async def glob(
        self, pattern: PathLike, *, directories: bool = False, container: str | None = None
    ) -> AsyncGenerator[FileInfo]:
        """Iterate, in no set order, over the files whose whole path matches, as `in/**/*.csv`.

        `directories` says whether to give those too. A pattern that ends in `/` gives only those.
        """
        async with aclosing(self._glob_pages(pattern, directories, container)) as pages:
            async for page in pages:
                for entry in page:
                    yield entry

    async def _glob_pages(
        self, pattern: PathLike, directories: bool, container: str | None
    ) -> AsyncGenerator[builtins.list[FileInfo]]:
        check_flags(directories=directories)
        backend = self._backend(container)
        text = globbing.checked(backend, pattern)
        if text != pattern:
            await refuse_namesakes(backend, [pattern])
        only = text.endswith("/")
        found = globbing.matching(
            backend, text.rstrip("/"), self.now, directories=directories or only
        )
        async with aclosing(found):
            async for page in found:
                yield [entry for entry in page if entry.is_dir or not only]

    async def head(
        self, path: PathLike, *, version_id: str | None = None, container: str | None = None
    ) -> FileInfo:
        """The properties of a file or directory, or of one of a blob's `versions`."""
        if version_id is not None:
            location = await self._file(path, container, version_id)
            return await location.backend.stat(location.path)
        location = await self._folder(path, container)
        info = await dispatch.head(location)
        backend, as_folder = location.backend, location.prefix
        # On Blob, `a/` can exist beside `a`.
        may_be_both = not info.is_dir and path == as_folder
        if (
            may_be_both
            and isinstance(backend, FlatNamespace)
            and await backend.stores_under(as_folder)
        ):
            info = await backend.stat_dir(location.path)
        return listing.as_of(self.now(), info) if info.is_dir else info

    async def exists(
        self, path: PathLike, *, version_id: str | None = None, container: str | None = None
    ) -> bool:
        """Whether a file or directory is there. Any failure but not-found is raised."""
        try:
            await self.head(path, version_id=version_id, container=container)
        except NotFoundError:
            return False
        return True

    @overload
    def read(
        self,
        path: PathLike,
        format: Literal["text"] | None = None,
        **options: Unpack[ReadArguments],
    ) -> Call[str]: ...
    @overload
    def read(
        self, path: PathLike, format: Literal["zip"], **options: Unpack[ReadArguments]
    ) -> Call[Rows[Member]]: ...
    @overload
    def read(
        self, path: PathLike, format: TableFormat, **options: Unpack[ReadArguments]
    ) -> Call[Rows[dict[str, str | None]]]: ...
    @overload
    def read(
        self, path: PathLike, format: RowFormat, *, into: type[T], **options: Unpack[ReadArguments]
    ) -> Call[Rows[T]]: ...
    @overload
    def read(
        self,
        path: PathLike,
        format: RowFormat,
        *,
        into: Any = None,
        **options: Unpack[ReadArguments],
    ) -> Call[Rows[Any]]: ...
    @overload
    def read(
        self,
        path: PathLike,
        format: DocumentFormat | Literal["auto"] | None = None,
        *,
        into: type[T],
        **options: Unpack[ReadArguments],
    ) -> Call[T]: ...
    @overload
    def read(
        self,
        path: PathLike,
        format: Format | Literal["auto"] | None = None,
        *,
        into: Any = None,
        **options: Unpack[ReadArguments],
    ) -> Call[Any]: ...
    def read(
        self,
        path: PathLike,
        format: Format | Literal["auto"] | None = None,
        *,
        into: Any = None,
        **options: Unpack[ReadArguments],
    ) -> Call[Any]:
        """Read text, a document, the members of a zip archive, or rows, which come lazily.

        Args:
            path: The file.
            format: Text by default; by extension with `"auto"` or with `into`. Name `"csv"` or
                `"jsonl"` for a type checker to know that rows come back.
            into: The type of the document, or of one row.
            **options: `container`, `if_match`, `version_id`, and the format's options.
        """

        async def read() -> Any:
            version_id = options.pop("version_id", None)
            location = await self._file(path, options.pop("container", None), version_id)
            if_match = checked_etag(options.pop("if_match", None))
            return await content.read(
                location, Decoder(location.path, format, into, options), if_match
            )

        return Call(read())

    async def write(
        self,
        path: PathLike,
        data: object,
        format: Format | Literal["auto"] | None = None,
        *,
        content_type: str | None = None,
        metadata: Mapping[str, str] | None = None,
        content_headers: Mapping[str, str] | None = None,
        tags: Mapping[str, str] | None = None,
        tier: str | None = None,
        overwrite: bool = True,
        if_match: str | None = None,
        container: str | None = None,
        **options: Unpack[WriteOptions],
    ) -> FileInfo:
        """Write text, a document or rows, all or nothing.

        A `str` is text unless a format is named; other data takes its format from the extension.
        `overwrite=False` has exactly one winner, and `if_match` replaces only that version.
        `content_headers` are such as `Cache-Control`. Only a blob takes `tags` and a `tier`.
        """
        location = await self._file(path, container)
        encoder = Encoder(location.path, data, format, options)
        spec = make_spec(location.path, content_type, metadata, overwrite, if_match)
        spec = with_extras(spec, location.backend, content_headers, tags, tier)
        if not spec.type_given and encoder.content_type:
            spec = attrs.evolve(spec, content_type=encoder.content_type)
        return await content.write(location, data, encoder, spec)

    async def upload(
        self,
        path: PathLike,
        body: UploadBody,
        *,
        encoding: Literal["text", "base64"] | None = None,
        content_type: str | None = None,
        metadata: Mapping[str, str] | None = None,
        content_headers: Mapping[str, str] | None = None,
        tags: Mapping[str, str] | None = None,
        tier: str | None = None,
        overwrite: bool = True,
        if_match: str | None = None,
        container: str | None = None,
    ) -> FileInfo:
        """Store bytes, a string, a binary file or chunks as they are. Options as for `write`."""
        location = await self._file(path, container)
        spec = make_spec(location.path, content_type, metadata, overwrite, if_match)
        spec = with_extras(spec, location.backend, content_headers, tags, tier)
        return await upload(location, body, encoding, spec)

    async def append(
        self,
        path: PathLike,
        data: UploadBody,
        *,
        content_type: str | None = None,
        metadata: Mapping[str, str] | None = None,
        content_headers: Mapping[str, str] | None = None,
        tags: Mapping[str, str] | None = None,
        tier: str | None = None,
        if_match: str | None = None,
        container: str | None = None,
    ) -> FileInfo:
        """Add bytes, a string, a binary file or chunks to a file's end, creating it if need be.

        Appends that race all arrive, each in one piece. The file keeps its properties, except
        those that are given.
        """
        location = await self._file(path, container)
        chunks = chunks_of(data, location.path)
        spec = make_spec(location.path, content_type, metadata, True, if_match)
        spec = with_extras(spec, location.backend, content_headers, tags, tier)
        return await append(location, chunks, spec, keep_metadata=metadata is None)

    @overload
    async def download(
        self, path: PathLike, *, encoding: None = None, **options: Unpack[DownloadOptions]
    ) -> bytes: ...
    @overload
    async def download(
        self,
        path: PathLike,
        *,
        encoding: Literal["text", "base64"],
        **options: Unpack[DownloadOptions],
    ) -> str: ...
    async def download(
        self,
        path: PathLike,
        *,
        encoding: Literal["text", "base64"] | None = None,
        offset: int = 0,
        length: int | None = None,
        if_match: str | None = None,
        version_id: str | None = None,
        container: str | None = None,
    ) -> bytes | str:
        """The stored bytes, never inflated, or with `encoding` a string. A range is clipped."""
        location = await self._file(path, container, version_id)
        return await content.download(location, encoding, offset, length, checked_etag(if_match))

    async def upload_file(
        self,
        local: PathLike,
        path: PathLike,
        *,
        content_type: str | None = None,
        metadata: Mapping[str, str] | None = None,
        content_headers: Mapping[str, str] | None = None,
        tags: Mapping[str, str] | None = None,
        tier: str | None = None,
        overwrite: bool = True,
        if_match: str | None = None,
        checksum: bool = False,
        progress: Progress | None = None,
        container: str | None = None,
    ) -> FileInfo:
        """Upload a local file in parallel. One that changes meanwhile is a `ChangedError`.

        `checksum` stores its MD5 with it. Other options as for `write`.
        """
        check_flags(checksum=checksum)
        location = await self._file(path, container)
        spec = make_spec(location.path, content_type, metadata, overwrite, if_match)
        spec = with_extras(spec, location.backend, content_headers, tags, tier)
        plan = Plan(spec, Meter(progress), keep_properties=False, checksum=checksum)
        copied = await copy_file(dispatch.local_file(local), location, plan)
        await plan.meter.finish(copied.source.size)
        return copied.target

    async def download_file(
        self,
        path: PathLike,
        local: PathLike,
        *,
        overwrite: bool = True,
        if_match: str | None = None,
        version_id: str | None = None,
        checksum: bool = False,
        progress: Progress | None = None,
        container: str | None = None,
    ) -> FileInfo:
        """Download in parallel, and return the version that came. `local` changes at the end.

        With `checksum`, a file that does not match its stored MD5 leaves `local` as it was.
        """
        check_flags(checksum=checksum)
        spec = WriteSpec(overwrite=overwrite, only_copy=False)
        plan = Plan(spec, Meter(progress), checksum=checksum)
        source, target = await self._file(path, container, version_id), dispatch.local_file(local)
        copied = await copy_file(source, target, plan, checked_etag(if_match))
        await plan.meter.finish(copied.source.size)
        return copied.source

    @overload
    def open(
        self, path: PathLike, mode: Literal["rb"] = "rb", **options: Unpack[ReaderOptions]
    ) -> Call[AsyncReader]: ...
    @overload
    def open(
        self, path: PathLike, mode: Literal["wb", "xb"], **options: Unpack[WriterOptions]
    ) -> Call[AsyncWriter]: ...
    def open(self, path: PathLike, mode: str = "rb", **options: Any) -> Call[Any]:
        """A seekable reader of one version, or a writer that publishes on a clean close."""

        async def open_file() -> AsyncReader | AsyncWriter:
            location = await self._file(path, options.pop("container", None))
            return await modes.open_file(location, mode, options, self._dropped)

        return Call(open_file())

    async def delete(
        self,
        path: PathLike,
        *,
        recursive: bool = False,
        missing_ok: bool = False,
        include: Patterns = (),
        exclude: Patterns = (),
        if_match: str | None = None,
        snapshots: bool = False,
        version_id: str | None = None,
        container: str | None = None,
    ) -> None:
        """Delete a file, or with `recursive` that folder. To empty the root, spell it `"/"`.

        `snapshots` deletes a blob's snapshots with it. `version_id` deletes just that previous
        version.
        """
        check_flags(missing_ok=missing_ok, snapshots=snapshots)
        location = await self._end(path, container, recursive, if_match, version_id)
        if snapshots:
            if version_id is not None:
                raise ConfigError("A version has no snapshots. Leave out snapshots=True.")
            backend = blobs(location.backend, "snapshots of files").deleting_snapshots()
            location = attrs.evolve(location, backend=backend)
        if not location.path and path != "/":
            raise names.invalid(str(path), "to delete everything, spell the root '/'")
        etag = checked_etag(if_match)
        if (include, exclude) != ((), ()) and (chosen := Filter(include, exclude)):
            if not recursive:
                raise ConfigError("include and exclude need recursive=True.")
            await dispatch.delete_chosen(location, chosen, self.now, missing_ok=missing_ok)
            return
        await dispatch.delete(location, etag, recursive=recursive, missing_ok=missing_ok)

    async def delete_many(
        self,
        paths: Iterable[PathLike] | AsyncIterable[PathLike],
        *,
        missing_ok: bool = False,
        container: str | None = None,
    ) -> None:
        """Delete files in batches or in parallel. A `TreeError` reports every failure."""
        check_flags(missing_ok=missing_ok)
        if isinstance(paths, str | bytes) or not isinstance(paths, Iterable | AsyncIterable):
            raise ConfigError("delete_many takes a list of paths; delete takes one.")
        backend = self._backend(container)
        if isinstance(paths, Iterable):
            given: list[PathLike] = await bridge.call_back(partial(list, paths))
        else:
            given = [path async for path in paths]
        unique = {file_on(backend, path).path for path in given}
        await refuse_namesakes(backend, given)
        failures = await backend.delete_many([(path, None) for path in unique])
        trees.raise_failures(
            "delete", "", trees.unless_missing(failures) if missing_ok else failures
        )

    async def _end(
        self,
        path: PathLike,
        container: str | None,
        recursive: bool,
        if_match: str | None = None,
        version_id: str | None = None,
    ) -> Location:
        check_flags(recursive=recursive)
        if not recursive:
            return await self._file(path, container, version_id)
        if if_match is not None or version_id is not None:
            name = "version_id" if if_match is None else "if_match"
            raise ConfigError(f"{name} names one file's version, so it cannot go with recursive.")
        return await self._folder(path, container)

    async def _other_end(
        self,
        target: PathLike,
        to: AsyncClient | Client | None,
        containers: tuple[str | None, str | None],
        recursive: bool,
    ) -> Location:
        source_container, target_container = containers
        if to is None:
            container = source_container if target_container is None else target_container
            return await self._end(target, container, recursive)
        other = getattr(to, "aio", to)
        if not isinstance(other, AsyncClient):
            raise ConfigError("to= takes a client, such as connect('azblob://archive').")
        return await other._end(target, target_container, recursive)

    async def copy(
        self,
        source: PathLike,
        target: PathLike,
        *,
        to: AsyncClient | Client | None = None,
        recursive: bool = False,
        overwrite: bool = True,
        skip_unchanged: bool = False,
        skip_existing: bool = False,
        include: Patterns = (),
        exclude: Patterns = (),
        preserve_times: bool = False,
        wait: bool = True,
        content_headers: Mapping[str, str] | None = None,
        tags: Mapping[str, str] | None = None,
        tier: str | None = None,
        version_id: str | None = None,
        checksum: bool = False,
        progress: Progress | None = None,
        container: str | None = None,
        target_container: str | None = None,
    ) -> CopyInfo:
        """Copy a file, or merge a folder's contents into `target`, keeping type and metadata.

        Args:
            source: The file or folder.
            target: The full path of the copy.
            to: The client of the target, on any backend.
            recursive: Copy a folder. A `TreeError` reports every file that failed.
            overwrite: Whether a file may be replaced.
            skip_unchanged: Leave alone a target that already has the content, as `sync` does.
            skip_existing: Leave alone any file that is at the target.
            include: Globs for the only files of a folder to take, as for `sync`.
            exclude: Globs for files to leave out.
            preserve_times: Keep each file's last-write time. Blob cannot.
            wait: `False` starts the service's background copy, which is not all or nothing.
            content_headers: Those that are to differ from the source's.
            tags: The copy's index tags, on Blob.
            tier: The copy's access tier, on Blob.
            version_id: The source's version. Copied onto its own path, it is restored.
            checksum: Check the source's MD5, if it has one, and store one with the copy.
            progress: Called with the bytes done and the total.
            container: The source's container.
            target_container: The target's; by default the source's, or that of `to`.
        """
        check_flags(
            skip_unchanged=skip_unchanged,
            skip_existing=skip_existing,
            preserve_times=preserve_times,
            wait=wait,
            checksum=checksum,
        )
        chosen, skips = Filter(include, exclude), skip_unchanged or skip_existing
        start = await self._end(source, container, recursive, None, version_id)
        end = await self._other_end(target, to, (container, target_container), recursive)
        spec = WriteSpec(overwrite=False if skip_existing else overwrite, only_copy=False)
        spec = with_extras(spec, end.backend, content_headers, tags, tier)
        if skip_unchanged and spec.has_extras:
            raise ConfigError(
                "skip_unchanged cannot go with content_headers, tags or tier: a file that is left "
                "alone would not get them."
            )
        if not wait:
            if checksum or spec.headers_given:
                raise UnsupportedError(
                    "A background copy takes no checksum or content_headers; leave wait=True."
                )
            if recursive or skips or chosen or preserve_times or progress is not None:
                raise ConfigError(
                    "wait=False copies one file, without skipping, filters, times or progress. "
                    "copy_status tells how far it is."
                )
            refuse_same(start, end)
            copies = require(end.backend, BackgroundCopies, "background copies; leave wait=True")
            return await copies.start_copy(start.backend, start.path, end.path, spec)
        if preserve_times and not end.backend.traits.keeps_times:
            raise UnsupportedError("A blob's time is always that of its upload.", path=end.path)
        plan = Plan(
            spec, Meter(progress), checksum=checksum, chosen=chosen, preserve_times=preserve_times
        )
        if skips:
            from storeconn.connector.sync.mirror import Mirror, Rules

            mirror = Mirror(start, end, plan, Rules(skip_existing=skip_existing))
            done = await mirror.run(self.now, recursive=recursive)
            return CopyInfo("success", None, len(done.copied), done.bytes, done.skipped)
        return await dispatch.transfer(start, end, plan, self.now, move=False, recursive=recursive)

    async def sync(
        self,
        source: PathLike,
        target: PathLike,
        to: AsyncClient | Client | None = None,
        delete: bool = False,
        include: Patterns = (),
        exclude: Patterns = (),
        dry_run: bool = False,
        progress: Progress | None = None,
        *,
        checksum: bool = False,
        container: str | None = None,
        target_container: str | None = None,
    ) -> SyncReport:
        """Give the folder `target` the files of `source`, copying only what differs.

        An edit at either end is found, whatever its size and time. With nothing to do, it costs
        the two listings. A `TreeError` reports every file that failed.

        Args:
            source: The folder.
            target: The folder that is to mirror it. Neither may lie in the other.
            to: The client of the target, on any backend.
            delete: Also delete what the source lacks: last, and only if all else worked.
            include: Globs for the only files to take. One without `/` matches a name.
            exclude: Globs for files that are neither copied nor deleted.
            dry_run: Only report what would be done.
            progress: Called with the bytes done and the total.
            checksum: As for `copy`, for each file that is copied.
            container: The source's container.
            target_container: The target's; by default the source's, or that of `to`.
        """
        from storeconn.connector.sync.mirror import Mirror, Rules  # Slow to import.

        check_flags(delete=delete, dry_run=dry_run, checksum=checksum)
        spec, chosen = WriteSpec(only_copy=False), Filter(include, exclude)
        plan = Plan(spec, Meter(progress), checksum=checksum, chosen=chosen)
        start = await self._folder(source, container)
        end = await self._other_end(target, to, (container, target_container), recursive=True)
        rules = Rules(exact=True, delete=delete, dry_run=dry_run)
        return await Mirror(start, end, plan, rules).run(self.now, recursive=True)

    async def move(
        self,
        source: PathLike,
        target: PathLike,
        *,
        to: AsyncClient | Client | None = None,
        recursive: bool = False,
        overwrite: bool = False,
        include: Patterns = (),
        exclude: Patterns = (),
        if_match: str | None = None,
        content_headers: Mapping[str, str] | None = None,
        tags: Mapping[str, str] | None = None,
        tier: str | None = None,
        progress: Progress | None = None,
        container: str | None = None,
        target_container: str | None = None,
    ) -> CopyInfo:
        """Rename where that is possible; otherwise copy, then delete the version that was copied.

        Options as for `copy`, except that nothing is replaced by default.
        """
        start = await self._end(source, container, recursive, if_match)
        end = await self._other_end(target, to, (container, target_container), recursive)
        spec = with_extras(WriteSpec(overwrite=overwrite), end.backend, content_headers, tags, tier)
        return await dispatch.transfer(
            start,
            end,
            Plan(spec, Meter(progress), chosen=Filter(include, exclude)),
            self.now,
            move=True,
            recursive=recursive,
            if_match=checked_etag(if_match),
        )

    async def copy_status(self, path: PathLike, *, container: str | None = None) -> CopyInfo | None:
        """The state of the background copy to `path`, or `None` if it was never copied."""
        location = await self._file(path, container)
        if isinstance(location.backend, BackgroundCopies):
            return await location.backend.copy_status(location.path)
        await location.backend.stat(location.path)
        return None

    async def abort_copy(
        self, path: PathLike, copy_id: str, *, container: str | None = None
    ) -> None:
        """Stop a pending background copy. The service leaves the target empty."""
        location = await self._file(path, container)
        copies = require(location.backend, BackgroundCopies, "background copies")
        await copies.abort_copy(location.path, str(copy_id))

    async def make_dir(self, path: PathLike, *, container: str | None = None) -> None:
        """Make a directory and its parents. One that exists is fine."""
        location = await self._folder(path, container)
        await location.backend.make_dir(location.path)

    async def remove_dir(self, path: PathLike, *, container: str | None = None) -> None:
        """Remove an empty directory; any other is a `ConflictError`."""
        location = await self._file((await self._folder(path, container)).path, container)
        await location.backend.remove_dir(location.path)

    async def set_metadata(
        self, path: PathLike, metadata: Mapping[str, str], *, container: str | None = None
    ) -> None:
        """Replace all of a file's metadata. This makes a new version."""
        location = await self._file(path, container)
        await location.backend.set_metadata(location.path, checked_metadata(metadata))

    async def set_content_headers(
        self,
        path: PathLike,
        content_headers: Mapping[str, str | None],
        *,
        container: str | None = None,
    ) -> None:
        """Change the content headers named, `Content-Type` among them. `None` removes one."""
        await change_headers(await self._file(path, container), content_headers)

    async def tags(
        self, path: PathLike, *, version_id: str | None = None, container: str | None = None
    ) -> dict[str, str]:
        """A blob's index tags."""
        location = await self._file(path, container, version_id)
        return await blobs(location.backend, "tags").read_tags(location.path)

    async def set_tags(
        self,
        path: PathLike,
        tags: Mapping[str, str],
        *,
        version_id: str | None = None,
        container: str | None = None,
    ) -> None:
        """Replace all of a blob's index tags. Its ETag stays as it is."""
        location = await self._file(path, container, version_id)
        await blobs(location.backend, "tags").set_tags(location.path, checked_tags(tags))

    async def set_tier(
        self,
        path: PathLike,
        tier: str,
        *,
        version_id: str | None = None,
        container: str | None = None,
    ) -> None:
        """Move a block blob to `Hot`, `Cool`, `Cold` or `Archive`. The way back takes hours."""
        location = await self._file(path, container, version_id)
        await blobs(location.backend, "tiers").set_tier(location.path, checked_tier(tier))

    async def versions(
        self, path: PathLike, *, container: str | None = None
    ) -> builtins.list[FileInfo]:
        """The versions that the account keeps of a blob, even a deleted one, oldest first.

        A path that ends in `/` gives those of each blob in that folder, and the folders in it.
        """
        location = await self._folder(path, container)
        name = location.prefix if location.folder_only else file_on(location.backend, path).path
        return await blobs(location.backend, "versions").versions(name)

    def sdk(self, container: str | None = None) -> Any:
        """A new `ContainerClient` or `ShareClient` of the official SDK, signed in.

        It is blocking or for asyncio, as this client is, and is yours to close. Its names start
        at the container, whatever this client's root, and it raises the SDK's errors.
        """
        return self._sdk(container, blocking=False)

    def _sdk(self, container: str | None, *, blocking: bool) -> Any:
        backend = require(self._backend(container), OfficialSdk, "client in the Azure SDK")
        return backend.sdk_client(blocking=blocking)

    async def sas_url(
        self,
        path: PathLike,
        permissions: str = "r",
        expires_in: float | timedelta = 3600,
        *,
        ip: str | None = None,
        download_name: str | None = None,
        content_headers: Mapping[str, str] | None = None,
        version_id: str | None = None,
        container: str | None = None,
    ) -> str:
        """A URL that grants access. It needs a key or Entra ID.

        Args:
            path: One file, or `""` for the whole container.
            permissions: Letters for read, create, write and delete; on Blob also `a`, to add;
                for a container also `l`, to list.
            expires_in: Seconds for which it works.
            ip: The IPv4 address, range (`first-last`) or network that alone may use it.
            download_name: The name under which a browser saves the file.
            content_headers: What a download gets in place of the stored ones.
            version_id: The one version that it may read.
            container: Another container of the account.
        """
        grant = links.make_grant(permissions, expires_in, ip, download_name, content_headers)
        if path == "" and version_id is None:
            location = Location(self._backend(container), "")
        else:
            location = await self._file(path, container, version_id)
        return await require(location.backend, SasLinks, "SAS URLs").sas_url(location.path, grant)

    async def open_for_writing(
        self, folder: PathLike = "", *, container: str | None = None
    ) -> set[str]:
        """The files under `folder` that an SMB client has open for writing. Empty off a share."""
        location = await self._folder(folder, container)
        if not isinstance(location.backend, ShareInspection):
            return set()
        return await location.backend.open_for_writing(location.path)

    async def release_lease(self, path: PathLike, *, container: str | None = None) -> bool:
        """Free a file on a share that a crashed client left leased, and say whether it was.

        storeconn's own calls do this when they meet such a lease; other programs cannot. A lease
        that is not storeconn's stays.
        """
        location = await self._file(path, container)
        if not isinstance(location.backend, ShareInspection):
            return False
        return await location.backend.release_lease(location.path)

    async def unwritten_ranges(
        self, path: PathLike, *, container: str | None = None
    ) -> builtins.list[tuple[int, int]]:
        """The `(offset, length)` of each hole in a pre-sized file. Empty off a share."""
        location = await self._file(path, container)
        if not isinstance(location.backend, ShareInspection):
            return []
        return await location.backend.unwritten_ranges(location.path)

    async def create_container(self, container: str | None = None) -> None:
        """Create the container, share or folder. One that exists is fine."""
        backend = self._backend(container)
        await (
            backend.create_container() if isinstance(backend, Containers) else backend.make_dir("")
        )

    async def delete_container(self, container: str | None = None) -> None:
        """Delete a container or share with all that it holds, also outside the client's root."""
        lacking = "container to delete; use delete('/', recursive=True)"
        await require(self._backend(container), Containers, lacking).delete_container()

    async def list_containers(self) -> builtins.list[FileInfo]:
        """The account's containers or shares, as directories."""
        found = await self._store.list_containers()
        return [listing.as_of(self.now(), info) for info in found]

    async def check(self, deep: bool = False, *, container: str | None = None) -> CheckReport:
        """Try the credential, the container, a listing, and a write and delete of a probe.

        `deep` also tries, in a scratch folder, each behaviour that storeconn's promises rest on.
        """
        check_flags(deep=deep)
        return await steps.check(self._backend(container), deep=deep)


def address_of(client: AsyncClient, path: str) -> str:
    """Names a place the same through any client, with no slash at the end."""
    return Location(client._backend(None), path).address.rstrip("/")
