"""Writes under way: appended, compressed, or held back until a transaction ends."""

import asyncio
import contextlib
import io
import os
import tempfile
import threading
from collections.abc import AsyncIterator
from typing import Any

from fsspec import transaction
from fsspec.compression import compr

from storeconn.concurrency import bridge
from storeconn.connector import AsyncClient, Ending, WriteStream, at_exit
from storeconn.errors import AlreadyExistsError, AuthorizationError, ConfigError
from storeconn.filesystem import errors, listing, names
from storeconn.filesystem.account import Account, Claim, mapped
from storeconn.info import FileInfo

_IN_MEMORY = 4 << 20


async def begin(
    account: Account,
    name: str,
    spec: dict[str, Any],
    mode: str = "wb",
    compression: str | None = None,
    autocommit: bool | None = None,
) -> "Write":
    """Start a write. By default, it takes part in a transaction that is open."""
    container, path = names.split(name)
    waiting = None if autocommit else account.transaction
    stream: WriteStream
    if mode == "ab":
        if "overwrite" in spec:
            raise ConfigError("Mode 'a' does not support overwrite=.", path=name)
        if (entry := await listing.look(account, name)) and names.is_dir(entry):
            raise errors.not_a_file(name)
        ends = [write.tell() for write in waiting or () if write.path == name and write.ready]
        stream = _Append(
            account.client, name, spec, ends[-1] if ends else entry["size"] if entry else 0
        )
    else:
        # Only an early answer: the write decides, also for a credential that may not look.
        with contextlib.suppress(AuthorizationError):
            if mode == "xb" and await listing.exists(account, name):
                raise AlreadyExistsError(f"Cannot create {name!r}: it exists.", path=name)
        stream = (await account.client.open(path, "wb", container=container, **spec)).detach()
    write = Write(stream, await account.claim(name, appends=mode == "ab"), compression)
    write.metadata = dict(spec.get("metadata", {}))
    write.replaces = mode == "wb" and spec.get("overwrite", True) and "if_match" not in spec
    if waiting is not None or autocommit is False:
        write.held = True
        at_exit(write, Write.__del__)
    if waiting is not None:
        waiting.append(write)
    return write


class Write:
    """The filesystem's `WriteStream`, around the one that uploads.

    Attributes:
        held: Whether `commit` only uploads, and publishes nothing yet.
        replaces: Whether it takes no account of what is there.
        ready: Whether it has all of its content.
        given_up: Whether its writer aborted it, and so knows.
    """

    def __init__(self, stream: WriteStream, claim: Claim, compression: str | None) -> None:
        self.path = claim.name
        self.claim = claim
        self.info: FileInfo | None = None
        self.metadata: dict[str, str] = {}
        self.held = self.replaces = self.ready = self.given_up = False
        self._stream = stream
        self._position = stream.tell()
        self._ending = Ending(self.path)
        self._packed = _Sink()
        self._compressor = compr[compression](self._packed, mode="w") if compression else None

    @property
    def closed(self) -> bool:
        return self.ready or not self.claim.under_way

    def tell(self) -> int:
        return self._position

    async def write(self, data: memoryview) -> None:
        async with self._step():
            if self._compressor:
                await asyncio.to_thread(self._compressor.write, data)
            await self._stream.write(self._packed.take() if self._compressor else data)
        self._position += len(data)

    async def stage(self) -> None:
        async with self._step():
            await self._stream.stage()

    async def commit(self) -> None:
        if not self.ready:
            async with self._step():
                if self._compressor:
                    await asyncio.to_thread(self._compressor.close)
                    await self._stream.write(self._packed.take())
                if self.held:
                    await self._stream.stage()
            self.ready = True
        if not self.held:
            with self.claim:
                await self._stream.commit()
            self.info = self._stream.info

    async def abort(self) -> None:
        self.given_up = self.given_up or self.claim.under_way
        self.claim.end(published=False)
        await self._stream.abort()
        if self._compressor:
            await asyncio.to_thread(self._compressor.close)  # A dropped `ZipFile` would complain.

    @contextlib.asynccontextmanager
    async def _step(self) -> AsyncIterator[None]:
        if self.closed:
            raise ConfigError(f"The write of {self.path!r} is closed, or failed.", path=self.path)
        try:
            yield
        except BaseException:
            self.claim.end(published=False)
            await self._stream.abort()
            raise

    def __del__(self) -> None:
        if self.ready and self.claim.under_way and not self._ending.inherited:
            self._ending.report("it waited for commit(), or for the end of its transaction")
        self.claim.end(published=False)


class _Sink(io.RawIOBase):
    """What a compressor has put out. It cannot seek, which tells `zipfile` to stream."""

    def __init__(self) -> None:
        self._data = bytearray()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._data += data
        return memoryview(data).nbytes

    def take(self) -> memoryview:
        data, self._data = self._data, bytearray()
        return memoryview(data)


class _Append:
    """A `WriteStream` that collects the new bytes, and adds them to the file in one piece."""

    def __init__(self, client: AsyncClient, name: str, spec: dict[str, Any], size: int) -> None:
        self.path = name
        self.info: FileInfo | None = None
        self._client, self._spec, self._size = client, spec, size
        self._tail = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115

    @property
    def closed(self) -> bool:
        return self._tail.closed

    def tell(self) -> int:
        return self._size

    async def write(self, data: memoryview) -> None:
        self._size += self._tail.write(data)

    async def stage(self) -> None:
        """Do nothing: what comes before the new bytes is not known until `commit`."""

    async def commit(self) -> None:
        container, path = names.split(self.path)
        if self.info is None:
            if self.closed:
                raise ConfigError(f"The write of {self.path!r} was aborted.", path=self.path)
            with self._tail as tail:
                tail.seek(0)
                self.info = await self._client.append(path, tail, container=container, **self._spec)

    async def abort(self) -> None:
        self._tail.close()


class Transaction(transaction.Transaction):  # type: ignore[misc]
    """Every file is uploaded before any is published. They then appear one by one, each whole."""

    def __init__(self, fs: Any) -> None:
        super().__init__(fs)
        self.thread = threading.get_ident()
        self._account: Account = fs.account

    def start(self) -> None:
        """Begin. fsspec's own would forget the files of a transaction that is still open."""
        if self._account.transaction is not None:
            raise ConfigError(
                "This filesystem is already in a transaction. For a second one, make another "
                "with skip_instance_cache=True."
            )
        self.thread = threading.get_ident()
        self._account.transactions[os.getpid()] = []
        super().start()

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        lost = [write.path for write in self._account.transaction or () if not write.given_up]
        super().__exit__(kind, error, trace)
        if lost and (complaint := Ending(lost[0]).by_block(error).error):
            complaint.add_note("In a transaction, leave its with block first.")
            raise complaint

    def complete(self, commit: bool = True) -> None:
        """Publish the files, or discard them."""
        writes = self._account.transactions.pop(os.getpid(), [])
        try:
            bridge.run(lambda: _finish(writes, commit))
        except BaseException:
            commit = False
            raise
        finally:
            super().complete(commit)


async def _finish(writes: list[Write], commit: bool) -> None:
    async def publish(of_one_file: list[Write]) -> None:
        for write in of_one_file:
            write.held = False
            await write.commit()

    try:
        if commit:
            await mapped(publish, _by_file([write for write in writes if not write.given_up]))
    finally:
        await mapped(Write.abort, writes)


def _by_file(writes: list[Write]) -> list[list[Write]]:
    """The writes that count for each file. On Blob, a commit would void a later one's blocks."""
    files: dict[str, list[Write]] = {}
    for write in writes:
        files[write.path] = [write] if write.replaces else [*files.get(write.path, []), write]
    for path, counted in files.items():
        if not all(write.ready for write in counted):
            raise ConfigError(
                f"{path!r} failed or was not closed, so nothing was published. Close every file "
                "before its transaction ends.",
                path=path,
            )
    return list(files.values())
