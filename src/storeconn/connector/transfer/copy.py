"""Copy or move one file between any two backends."""

import asyncio
import base64
import hashlib
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

import attrs

from storeconn.concurrency import tasks
from storeconn.connector.backends import names, parts
from storeconn.connector.backends.capabilities import (
    Blobs,
    Disk,
    Renames,
    ServerSideCopies,
    tags_of,
)
from storeconn.connector.backends.protocol import (
    SMALL,
    Sink,
    Upload,
    Version,
    WriteSpec,
    check_version,
)
from storeconn.connector.paths import Location
from storeconn.connector.transfer.checksums import MD5, checked_md5
from storeconn.connector.transfer.compare import equal_versions
from storeconn.connector.transfer.download import read_bytes, read_into
from storeconn.connector.transfer.open_files.reader import AsyncReader
from storeconn.connector.transfer.progress import Meter
from storeconn.connector.transfer.upload import refuse_early
from storeconn.errors import (
    AlreadyExistsError,
    AuthorizationError,
    ChangedError,
    Error,
    NotFoundError,
    UnsupportedError,
)
from storeconn.info import FileInfo, fold_case
from storeconn.patterns import Filter

_SOURCE_MARK = "source"

_downloaded: ContextVar[dict[tuple[str, str], bytes]] = ContextVar("downloaded")


@attrs.frozen
class Plan:
    """How to copy.

    Attributes:
        spec: The conditions and, without `keep_properties`, the content type and metadata.
        one_file: Whether the file's size is the whole job's, for the meter.
        mark: Whether to note on the copy which version it is of.
        chosen: Which files of a folder to take.
        preserve_times: Whether the copy gets the time at which its source was last written.
        moving: Whether the source will go, so that all that it has must come along.
        checksum: Whether to check the source's MD5, if it has one, and store one with the copy.
        on_server: Whether to let the service copy the bytes, where it can.
    """

    spec: WriteSpec
    meter: Meter
    keep_properties: bool = True
    one_file: bool = True
    mark: bool = False
    moving: bool = False
    checksum: bool = False
    chosen: Filter = attrs.Factory(Filter)
    preserve_times: bool = False
    on_server: bool = True

    def begin(self, source: Location, info: FileInfo) -> WriteSpec:
        """Note the version being copied, and say what to store with its copy."""
        if self.one_file:
            self.meter.total = info.size
        if not self.keep_properties:
            return self.spec
        content_headers = dict(info.content_headers or {})
        if info.may_grow:
            content_headers.pop("Content-MD5", None)  # An edit in place leaves it stale.
        return attrs.evolve(
            self.spec,
            content_type=self.spec.content_type or info.content_type,
            metadata=info.metadata or {},
            content_headers={**content_headers, **self.spec.content_headers},
            marks={_SOURCE_MARK: _fingerprint(source, info)} if self.mark else {},
            written=(info.written or info.last_modified) if self.preserve_times else None,
        )


@attrs.frozen
class Copied:
    """The version that was copied, and its copy."""

    source: FileInfo
    target: FileInfo


@contextmanager
def already_downloaded(address: str, etag: str, content: bytes) -> Iterator[None]:
    """In this block, a move of that blob sends these bytes: one request, where a copy takes two."""
    token = _downloaded.set({(address, etag): content})
    try:
        yield
    finally:
        _downloaded.reset(token)


def _content_of(source: Location, info: FileInfo, plan: Plan) -> bytes | None:
    content = _downloaded.get({}).get((source.address, info.etag))
    if content is None or len(content) != info.size:
        return None
    # Put Blob stores an MD5 of its own, which would hide that the source's does not fit.
    md5 = base64.b64encode(hashlib.md5(content, usedforsecurity=False).digest()).decode()
    return content if _expected_md5(info, plan) in (None, md5) else None


def refuse_same(source: Location, target: Location) -> None:
    """Refuse to copy a file onto itself."""
    if type(source.backend) is type(target.backend) and source.address == target.address:
        raise names.invalid(target.path, "the source and the target are the same file")


async def copy_file(
    source: Location, target: Location, plan: Plan, version: Version = None
) -> Copied:
    """Copy one version, on the server where that is possible."""
    refuse_same(source, target)
    direct = isinstance(target.backend, Disk) and not isinstance(source.backend, Disk)
    if plan.checksum:
        reader = await AsyncReader.open(source, version, SMALL)
        if direct:
            return await _by_chunks(source, target, plan, partial(_checking, reader, plan))
        md5 = await checked_md5(reader, _expected_md5(reader.info, plan))
        spec = attrs.evolve(
            plan.spec,
            content_headers={**plan.spec.content_headers, MD5: md5},
            headers_given=plan.spec.headers_given | {MD5},
        )
        plan, version = attrs.evolve(plan, spec=spec), reader.info
        await reader.close()
    on_server = None
    if plan.on_server and isinstance(target.backend, ServerSideCopies):
        on_server = await target.backend.prepare_copy(source.backend, source.path)
    if plan.moving and isinstance(source.backend, Blobs):
        info = on_server.source if on_server else await source.backend.stat(source.path)
        check_version(info, version)
        plan, version = await _keeping_tags_and_tier(source, info, target, plan), info
        if isinstance(target.backend, Blobs) and info.blob_type != "BlockBlob":
            spec = plan.begin(source, info)
            clone = await target.backend.clone(source.backend, info, target.path, spec)
            await plan.meter.advance(info.size)
            return Copied(info, clone)
        if isinstance(target.backend, Blobs) and (content := _content_of(source, info, plan)):
            names.check_readable(info)
            written = await target.backend.write(target.path, content, plan.begin(source, info))
            await plan.meter.advance(info.size)
            return Copied(info, written)
    if on_server:
        info = on_server.source
        check_version(info, version)
        names.check_readable(info)
        await refuse_early(target, plan.spec, info.size)
        try:
            if done := await on_server.to(
                target.path, plan.begin(source, info), plan.meter.advance
            ):
                return Copied(info, done)
        except Error as error:
            # Through this machine, a blob can be read as it grows, and sent without blocks.
            grew = isinstance(error, ChangedError) and info.blob_type == "AppendBlob"
            if not (grew or names.takes_no_blocks(error)):
                raise
    if direct:
        return await _by_chunks(source, target, plan, partial(read_into, source, 0, None, version))
    return await _by_parts(source, target, plan, version)


def _expected_md5(info: FileInfo, plan: Plan) -> str | None:
    return plan.spec.content_headers.get(MD5, (info.content_headers or {}).get(MD5))


async def _checking(reader: AsyncReader, plan: Plan, sink: Sink) -> FileInfo:
    """Read for a download, whose very bytes are checked before they get the target's name."""
    sink.opened(reader.info)
    await checked_md5(reader, _expected_md5(reader.info, plan), sink.write)
    return reader.info


async def _keeping_tags_and_tier(
    source: Location, info: FileInfo, target: Location, plan: Plan
) -> Plan:
    assert info.blob is not None
    if isinstance(target.backend, Blobs):
        tags = await tags_of(source.backend, info) if plan.spec.tags is None else plan.spec.tags
        spec = attrs.evolve(plan.spec, tags=tags, tier=plan.spec.tier or info.blob.tier)
        return attrs.evolve(plan, spec=spec)
    if info.blob.has_tags:
        raise UnsupportedError(
            f"Cannot move {source.path!r} out of Blob Storage: its tags would be lost. If they "
            "may go, copy it and delete it.",
            path=source.path,
        )
    return plan


async def _by_chunks(
    source: Location, target: Location, plan: Plan, read: Callable[[Sink], Awaitable[FileInfo]]
) -> Copied:
    """Each chunk goes to the target as it arrives, so no part is ever held in memory."""
    uploads: list[Upload] = []
    reporting: list[asyncio.Task[None]] = []

    def opened(info: FileInfo) -> None:
        uploads.append(target.backend.begin_write(target.path, plan.begin(source, info), info.size))

    async def write(offset: int, chunk: bytes) -> None:
        await uploads[0].put(offset, chunk)
        if reporting and reporting[0].done():
            reporting.pop().result()
        # Not awaited here, where we hold a connection that the callback may need.
        if plan.meter.count(len(chunk)) and not reporting:
            reporting.append(tasks.in_background(plan.meter.advance(0)))

    try:
        info = await read(Sink(opened, write))
        for report in reporting:
            await report
        return Copied(info, await uploads[0].commit(info.size))
    except BaseException:
        for report in reporting:
            report.cancel()
        for upload in uploads:
            await upload.abort()
        raise


async def _by_parts(source: Location, target: Location, plan: Plan, version: Version) -> Copied:
    info, head = await read_bytes(source, 0, SMALL, version)
    spec = plan.begin(source, info)
    if len(head) == info.size:
        written = await target.backend.write(target.path, head, spec)
        await plan.meter.advance(info.size)
        return Copied(info, written)
    await refuse_early(target, spec, info.size)

    async def send_part(upload: Upload, offset: int, length: int) -> None:
        if offset + length <= len(head):
            await upload.put(offset, memoryview(head)[offset : offset + length])
        else:
            await upload.put(offset, await parts.body(source.backend, info, offset, length))
        await plan.meter.advance(length)

    buffered = not isinstance(source.backend, Disk)
    written = await parts.publish(
        target.backend, target.path, spec, info.size, send_part, buffered=buffered
    )
    return Copied(info, written)


async def move_file(
    source: Location, target: Location, plan: Plan, version: Version = None
) -> FileInfo:
    """Rename; or copy, and then delete just the version that was copied.

    Of several who move one file at once, the one whose delete works is the one who succeeds.
    """
    old, new = source.path.rpartition("/")[2], target.path.rpartition("/")[2]
    if old == new or fold_case(old) != fold_case(new):
        refuse_same(source, target)  # A rename may change just the letter case of a name.
    as_it_is = not plan.spec.has_extras
    renamed = (
        as_it_is
        and isinstance(target.backend, Renames)
        and await target.backend.rename_from(
            source.backend, source.path, target.path, version, overwrite=plan.spec.overwrite
        )
    )
    if renamed:
        if not plan.one_file:
            await plan.meter.advance(renamed.size)
        return renamed
    try:
        marked = attrs.evolve(plan, mark=not plan.spec.overwrite, moving=True)
        copied = await copy_file(source, target, marked, version)
    except AlreadyExistsError:
        if not as_it_is or (earlier := await _earlier_copy(source, target, version)) is None:
            raise
        copied = earlier
    try:
        await source.backend.delete(source.path, copied.source)
    except Error as error:
        error.args = (f"{error} The version that was copied stays at {target.path!r}.",)
        raise
    return copied.target


async def _earlier_copy(source: Location, target: Location, version: Version) -> Copied | None:
    """The copy, if any, that a move of this very version left when it was cut short."""
    try:
        found = await target.backend.stat(target.path)
    except (NotFoundError, AuthorizationError):
        return None
    if (mark := (found.marks or {}).get(_SOURCE_MARK)) is None:
        return None
    info = await source.backend.stat(source.path)
    check_version(info, version)
    if mark != _fingerprint(source, info):
        return None
    # The only other copy is about to go, so the mark alone is not trusted.
    if not await equal_versions(source, target, info, found):
        return None
    # Either end's tags or tier can have changed since, which makes no new version.
    if await tags_of(source.backend, info) != await tags_of(target.backend, found):
        return None
    if info.blob and found.blob:
        tier = info.blob.tier or found.blob.tier
        if (info.blob.type, tier) != (found.blob.type, found.blob.tier):
            return None
    if isinstance(target.backend, Disk):
        await target.backend.flush(target.path)
    return Copied(info, found)


def _fingerprint(source: Location, info: FileInfo) -> str:
    identity = f"{source.address}\n{info.etag}\n{info.size}\n{info.file_id}"
    return hashlib.sha256(identity.encode(errors="surrogatepass")).hexdigest()[:32]
