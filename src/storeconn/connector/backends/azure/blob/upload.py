"""Write a blob, in one request or as staged blocks. Either way it appears whole or not at all."""

import base64
import contextlib
import hashlib
import secrets
from collections.abc import Callable
from urllib.parse import quote, urlencode

import attrs

from storeconn.connector.backends import names
from storeconn.connector.backends.azure import headers, xml
from storeconn.connector.backends.azure.backend import AzureBackend
from storeconn.connector.backends.azure.http.retry import outcome_unknown
from storeconn.connector.backends.azure.messages import Reply, Request
from storeconn.connector.backends.protocol import MIB, Body, WriteSpec, changed
from storeconn.connector.backends.spool import Spool
from storeconn.errors import (
    AuthorizationError,
    ChangedError,
    ConflictError,
    Error,
    NotFoundError,
)
from storeconn.info import FileInfo

_BINARY = {"Content-Type": "application/octet-stream"}
_LARGEST_PUT = 5000 * MIB
_MOST_REUSED = 9000  # A blob takes 50,000 blocks, and the new bytes may need 40,000.
_ID_LENGTH = 64


def check_target(backend: AzureBackend, path: str) -> None:
    """A name with `//` can be read and deleted, but is not written."""
    if "//" in backend.root + path:
        raise names.invalid(path, "an account with a hierarchical namespace takes '//' for '/'")


async def refuse_marker(backend: AzureBackend, path: str) -> None:
    """Refuse to make a file of a directory's marker, if the credential may look."""
    with contextlib.suppress(AuthorizationError):
        if (found := await backend.find(path)) and found.is_dir:
            raise ConflictError(f"Cannot write {path!r}: a directory has that name.", path=path)


def blob_headers(spec: WriteSpec) -> dict[str, str]:
    """The headers that set tags and a tier."""
    sent = {"x-ms-tags": urlencode(spec.tags, quote_via=quote)} if spec.tags else {}
    return sent | {"x-ms-access-tier": spec.tier} if spec.tier else sent


async def committed_blocks(backend: AzureBackend, info: FileInfo) -> list[str]:
    """The ids of the blocks that make up a version; none if it has none, or is gone."""
    request = backend.request("GET", "read", info.path, comp="blocklist", blocklisttype="committed")
    reply = await backend.sender.send(request)
    with xml.parsed(reply.body, "BlockList", info.path) as document:
        blocks = list(document.iterfind("CommittedBlocks/Block"))
        size = sum(int(block.findtext("Size") or "") for block in blocks)
        ids = [block.findtext("Name") or "" for block in blocks]
    return ids if (reply.headers.get("ETag", info.etag), size) == (info.etag, info.size) else []


async def put_blob(backend: AzureBackend, path: str, data: Body, spec: WriteSpec) -> FileInfo:
    """Write a blob with one request."""
    check_target(backend, path)
    # Put Blob works out its own MD5, and holds the content to one that it is told of.
    checked = "Content-MD5" in spec.headers_given
    expected = {"Content-MD5": spec.content_headers["Content-MD5"]} if checked else {}
    kept = {name: value for name, value in spec.content_headers.items() if name != "Content-MD5"}
    if len(kept) < len(spec.content_headers):
        spec = attrs.evolve(spec, content_headers=kept)
    request = backend.request("PUT", "write", path)
    request.headers = _BINARY | expected | {"x-ms-blob-type": "BlockBlob"}
    request.body = data

    def holds_data(found: FileInfo) -> bool:
        if not isinstance(data, bytes | memoryview):
            return False
        # Put Blob stores the MD5 of what it was sent.
        md5 = base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode()
        return (found.content_headers or {}).get("Content-MD5") == md5 and _fits(found, spec)

    return await _publish(backend, request, len(data), spec, holds_data)


class BlockUpload:
    """Staged blocks are invisible, and the service drops those never committed after a week.

    Some names take no blocks: see `names.takes_no_blocks`. There the parts are gathered, and go
    as one Put Blob, which replaces anything.
    """

    def __init__(self, backend: AzureBackend, path: str, spec: WriteSpec, size: int | None) -> None:
        check_target(backend, path)
        self._backend = backend
        self._path = path
        self._spec = spec
        self._writer = secrets.token_hex(14)
        self._size = size
        self._reused: list[str] = []
        self._blocks: dict[int, str] = {}
        self._staged = False
        self._spool: Spool | None = None
        self._refusal: Error | None = None

    async def reuse(self, old: FileInfo) -> bool:
        """Start with the blocks of the version being replaced, if they can go beside ours."""
        ids = await committed_blocks(self._backend, old)
        if len(ids) <= _MOST_REUSED and all(len(b) == _ID_LENGTH and "=" not in b for b in ids):
            self._reused = ids
        return bool(self._reused)

    def _stage(self, offset: int) -> Request:
        # 64 characters, like the SDK's: ids must be as long as any abandoned on this blob.
        block = self._blocks[offset] = base64.b64encode(
            f"{self._writer}{offset:020d}".encode()
        ).decode()
        return self._backend.request("PUT", "write", self._path, comp="block", blockid=block)

    async def put(self, offset: int, body: Body) -> None:
        if self._refusal is None:
            request = self._stage(offset)
            request.headers, request.body = dict(_BINARY), body
            try:
                await self._backend.sender.send(request)
            except Error as error:
                if self._staged or self._reused or not names.takes_no_blocks(error):
                    raise
                self._refusal = error
            else:
                self._staged = True
                return
        if max(self._size or 0, offset + len(body)) > _LARGEST_PUT:
            raise self._refusal
        self._spool = self._spool or Spool(self._path)
        await self._spool.put(offset, body)

    async def put_from(self, offset: int, length: int, source: dict[str, str], etag: str) -> None:
        request = self._stage(offset)
        request.headers = source | ({"x-ms-source-if-match": etag} if etag else {})
        await self._backend.sender.send(request)
        self._staged = True

    async def commit(self, size: int) -> FileInfo:
        if self._refusal and self._staged:
            raise self._refusal  # What was in the way went meanwhile, so each has some parts.
        if self._spool:
            try:
                return await put_blob(
                    self._backend, self._path, self._spool.body(0, size), self._spec
                )
            finally:
                self._spool.close()
        blocks = self._reused + [block for _, block in sorted(self._blocks.items())]
        request = self._backend.request("PUT", "write", self._path, comp="blocklist")
        request.headers = {"Content-Type": "application/xml"}
        listed = "".join(f"<Latest>{block}</Latest>" for block in blocks)
        request.body = (
            f"<?xml version='1.0' encoding='utf-8'?>\n<BlockList>{listed}</BlockList>".encode()
        )
        try:
            return await _publish(self._backend, request, size, self._spec, None)
        except ConflictError as error:
            # The winner's commit discards our blocks, which the service may notice first.
            if error.status == 400 and (found := await self._backend.find(self._path)):
                if not self._spec.overwrite:
                    raise names.exists(self._path) from None
                if self._spec.if_match not in (None, found.etag):
                    raise changed(self._path) from None
            raise

    async def abort(self) -> None:
        """There is no call that discards staged blocks."""
        if self._spool:
            self._spool.close()


async def _publish(
    backend: AzureBackend,
    request: Request,
    size: int,
    spec: WriteSpec,
    holds_data: Callable[[FileInfo], bool] | None,
) -> FileInfo:
    """Send the request that makes the blob appear, and reconcile a lost reply.

    A conditional write carries a token, since a rival may write the very same bytes. Other
    writes leave the user's metadata alone: `holds_data` knows them again, or, for a block list,
    the blocks do, since repeating a commit fails once someone else has written.
    """
    path = request.path
    conditional = spec.if_match is not None or not spec.overwrite
    # A look before every write would double its time, to save a marker that holds nothing.
    if not conditional and backend.was_directory(path):
        await refuse_marker(backend, path)
    token = {"token": secrets.token_hex(16)} if conditional else {}
    request.headers |= headers.content_headers(spec, "x-ms-blob-")
    request.headers |= headers.metadata_headers(spec.metadata, {**spec.marks, **token})
    request.headers |= blob_headers(spec)
    if conditional:
        request.headers |= {"If-Match": spec.if_match} if spec.if_match else {"If-None-Match": "*"}
    is_older = backend.older_than_now(path)
    doubted = False

    def result(reply: Reply) -> FileInfo:
        return headers.written(backend.container, path, size, spec, reply, may_grow=not size)

    async def reconcile() -> FileInfo | None:
        nonlocal doubted
        doubted = True
        if not conditional and holds_data is None:
            return None
        found = await backend.find(path)
        if found is None:
            if spec.if_match:
                raise outcome_unknown(path, "the file is gone")
            return None
        if conditional and (found.marks or {}).get("token") == token["token"]:
            return found
        if found.etag in (spec.if_match, spec.replaces) or is_older(found):
            return None
        if not conditional and holds_data and holds_data(found):
            return found
        raise outcome_unknown(path, "someone else has written it at about the same time")

    try:
        return backend.remember(await backend.sender.send_reconciled(request, result, reconcile))
    except ConflictError as error:
        if doubted and error.status == 400:
            raise outcome_unknown(path, "someone else has since replaced or deleted it") from None
        raise
    except ChangedError:
        if not spec.overwrite:
            raise names.exists(path) from None
        raise
    except NotFoundError as error:
        if spec.if_match and error.code == "BlobNotFound":
            raise changed(path) from None
        raise


def _fits(found: FileInfo, spec: WriteSpec) -> bool:
    return found.metadata == spec.metadata and spec.content_type in (None, found.content_type)
