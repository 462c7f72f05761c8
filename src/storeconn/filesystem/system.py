"""The class that fsspec meets: which function serves each call, and how instances are shared."""

import asyncio
import inspect
import os
import secrets
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator
from typing import Any, ClassVar

from fsspec import AbstractFileSystem, register_implementation
from fsspec.asyn import AsyncFileSystem
from fsspec.callbacks import DEFAULT_CALLBACK
from fsspec.compression import compr
from fsspec.core import get_compression
from fsspec.exceptions import FSTimeoutError
from fsspec.utils import stringify_path

from storeconn.concurrency import bridge
from storeconn.concurrency.background import background_loop
from storeconn.connector import AsyncClient, AsyncReader, AsyncWriter, connect_async
from storeconn.errors import ConfigError, UnsupportedError
from storeconn.filesystem import (
    callers,
    contents,
    directories,
    expansion,
    files,
    listing,
    names,
    options,
    pending_writes,
    transfers,
)
from storeconn.filesystem.account import Account, strip
from storeconn.filesystem.adlfs import calls as adlfs
from storeconn.filesystem.options import LINK_OPTIONS, LISTING_HINTS, TRANSFER_HINTS, WRITE_OPTIONS

_PREFETCH = 1 << 20
"""A file up to this size comes whole with the request that opens it."""
_ADLFS_SCHEMES = ("abfs", "az", "abfss", "wasb", "wasbs")
_TAKE_A_VERSION = {
    "cat", "cat_file", "checksum", "copy", "cp_file", "created", "exists", "get", "get_file",
    "getxattr", "info", "isfile", "ls", "modified", "rm", "rm_file", "sign", "size", "ukey", "url",
}  # fmt: skip
"""The calls in which `version_id=` is a way to end the first path with `?versionid=`."""


def _keywords_of(function: Callable[..., Any]) -> set[str]:
    """After its account. `**more` stands for the options of a write, `**link` for a link's."""
    _, *takes, last = inspect.signature(function).parameters
    return {*takes, *{"more": WRITE_OPTIONS, "link": LINK_OPTIONS}.get(last, [last])}


def _calls(
    function: Callable[..., Awaitable[Any]], hints: Collection[str] = ()
) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The coroutine and the blocking method for a function. They refuse keywords that it lacks."""
    name, takes = function.__name__, _keywords_of(function)
    first = list(inspect.signature(function).parameters)[1]

    async def call(self: "AzureFileSystem", *args: Any, **more: Any) -> Any:
        timeout = more.pop("timeout", None)
        if more:
            if name in _TAKE_A_VERSION and (args or first in more):
                path, *rest = args or [more.pop(first)]
                args = (self.account.at_version(path, more.pop("version_id", None)), *rest)
            more = options.keywords(name, more, takes, hints)
            if more.get("callback", DEFAULT_CALLBACK) is None:
                del more["callback"]
        if not timeout:
            return await function(self.account, *args, **more)
        try:
            async with asyncio.timeout(timeout):
                return await function(self.account, *args, **more)
        except TimeoutError:
            raise FSTimeoutError(f"{name} was cancelled after {timeout} s.") from None

    def blocking(self: "AzureFileSystem", *args: Any, **more: Any) -> Any:
        return bridge.run(lambda: getattr(self, f"_{name}")(*args, **more), self.loop)

    call.__name__, blocking.__name__ = f"_{name}", name
    call.__doc__ = blocking.__doc__ = getattr(AbstractFileSystem, name, function).__doc__
    return call, blocking


def _refuse_a_cached_version() -> None:
    if callers.cache_was_given_a_version():
        raise ConfigError("A cache ignores version_id=. End the path with ?versionid= instead.")


class _Instances(type(AsyncFileSystem)):  # type: ignore[misc]
    """fsspec's cache of instances, kept from handing out one that does not fit."""

    @property
    def _environment(cls) -> list[tuple[str, str]]:
        return sorted((name, os.environ[name]) for name in os.environ if name.startswith("AZURE_"))

    def __call__(cls, account_name: str | None = None, **given: Any) -> Any:
        if account_name is not None:  # adlfs takes it by position too.
            given["account_name"] = account_name
        found = super().__call__(**given)
        # The cache compares options by their repr, which may leave a secret out.
        alike = all(given[k] == v for k, v in found.storage_options.items() if k in given)
        in_transaction = found.account.transaction is not None
        if not alike or (in_transaction and found.transaction.thread != threading.get_ident()):
            given |= {"skip_instance_cache": True, "_client": found.client if alike else None}
            found = super().__call__(**given)
        if given.get("skip_instance_cache"):
            found._fs_token_ = secrets.token_hex(16)
        return found


class AzureFileSystem(AsyncFileSystem, metaclass=_Instances):  # type: ignore[misc]
    """One service of one account. Paths are `CONTAINER/path`, and the root lists the containers.

    It takes the keywords of `storeconn.connect`, and adlfs's for credentials.

    Attributes:
        client: The `AsyncClient` that does the work. Its calls need `container=`.
        account_name: The storage account.
        anon: Whether requests go unsigned.
    """

    protocol: ClassVar[str | tuple[str, ...]]
    """The schemes of its URLs, of which it writes the first. A subclass may add its own."""
    schemes: ClassVar[tuple[str, ...]]
    """The service's schemes, which it reads whatever its `protocol`."""
    keeps_empty_directories: ClassVar[bool]

    transaction_type = pending_writes.Transaction
    # fsspec's blocking twins would go on with a call after Ctrl-C, and leave some calls out.
    mirror_sync_methods = False
    _extra_tokenize_attributes = ("_environment",)
    _strip_tokenize_options = ("_client",)

    def __init__(
        self,
        *,
        account: str | None = None,
        blocksize: int | None = None,
        default_cache_type: str | None = None,
        version_aware: bool = False,
        asynchronous: bool = False,
        loop: asyncio.AbstractEventLoop | None = None,
        batch_size: int | None = None,
        _client: AsyncClient | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(
            asynchronous=asynchronous,
            loop=loop or background_loop(),
            batch_size=batch_size,
            use_listings_cache=False,
        )
        if version_aware and self.keeps_empty_directories:
            raise UnsupportedError("version_aware=True is for Blob: a share keeps no versions.")
        self.read_block_size, self.blocksize = blocksize, blocksize or AsyncFileSystem.blocksize
        self.default_cache_type = default_cache_type
        self._given_loop = {os.getpid(): loop}
        url = f"{self.schemes[0]}://*" + (f"@{account}" if account else "")
        settings = options.settings(settings, os.environ)
        self.client = _client or connect_async(url, **settings)
        self.account_name = self.client.url.partition("@")[2]
        self.anon = options.is_anonymous(settings, os.environ)
        self.account = ours = Account(
            self.client, self._schemes(), self.keeps_empty_directories, batch_size, version_aware
        )
        self._cached_writes = cached = files.CachedWrites()

        def strip_checked(path: Any) -> Any:
            _refuse_a_cached_version()
            cached.note(name := ours.strip(path))
            return name

        # fsspec calls this on the class too, where there is no account to hold a URL to.
        self.__dict__.update(_strip_protocol=strip_checked)

    _info, info = _calls(listing.info, LISTING_HINTS)
    _exists, exists = _calls(listing.exists, LISTING_HINTS)
    lexists = exists
    _isdir, isdir = _calls(listing.isdir)
    _isfile, isfile = _calls(listing.isfile)
    _size, size = _calls(listing.size)
    _sizes, sizes = _calls(listing.sizes)
    _modified, modified = _calls(listing.modified)
    _created, created = _calls(listing.created)
    _getxattr, getxattr = _calls(listing.getxattr)
    _ukey, ukey = _calls(listing.ukey)
    _checksum, checksum = _calls(listing.checksum)
    _ls, ls = _calls(listing.ls, LISTING_HINTS)
    _find, find = _calls(listing.find, LISTING_HINTS)
    _du, du = _calls(listing.du, LISTING_HINTS)
    _glob, glob = _calls(expansion.glob, LISTING_HINTS)
    _expand_path, _expand_blocking = _calls(expansion.expand_path, LISTING_HINTS)
    _mkdir, mkdir = _calls(directories.mkdir, {"mode"})  # UPath always passes pathlib's.
    _makedirs, makedirs = _calls(directories.makedirs)
    _rmdir, rmdir = _calls(directories.rmdir)
    _rm_file, rm_file = _calls(directories.rm_file)
    _rm, rm = _calls(directories.rm, {"batch_size"})
    _cat_file, cat_file = _calls(contents.cat_file, TRANSFER_HINTS)
    _cat, cat = _calls(contents.cat, TRANSFER_HINTS)
    _cat_ranges, cat_ranges = _calls(contents.cat_ranges, TRANSFER_HINTS)
    _pipe_file, pipe_file = _calls(contents.pipe_file, TRANSFER_HINTS)
    _pipe, pipe = _calls(contents.pipe, TRANSFER_HINTS)
    _touch, touch = _calls(contents.touch)
    _sign, sign = _calls(contents.sign)
    _url, url = _calls(contents.url)
    _get_file, get_file = _calls(transfers.get_file, TRANSFER_HINTS)
    _get, get = _calls(transfers.get, TRANSFER_HINTS)
    _put_file, put_file = _calls(transfers.put_file, TRANSFER_HINTS)
    _put, _put_blocking = _calls(transfers.put, TRANSFER_HINTS)
    _cp_file, cp_file = _calls(transfers.cp_file)
    _copy, copy = _calls(transfers.copy)
    _mv_file, mv_file = _calls(transfers.mv_file)
    _mv, mv = _calls(transfers.mv)

    def put(self, lpath: Any, rpath: Any, *args: Any, **more: Any) -> None:
        """Upload files, a pattern's matches or, with `recursive`, a folder."""
        if not self._cached_writes.discards(lpath, rpath):
            self._put_blocking(lpath, rpath, *args, **more)

    def expand_path(self, *args: Any, **more: Any) -> Any:
        """The names that patterns and, with `recursive`, directories stand for."""
        _refuse_a_cached_version()  # All that the `cat` of `simplecache::` may ask of us.
        return self._expand_blocking(*args, **more)

    async def _setxattrs(self, path: Any, /, **metadata: str) -> None:
        await contents.setxattrs(self.account, path, metadata)

    def setxattrs(self, path: Any, /, **metadata: str) -> None:
        """Replace all of a file's metadata."""
        bridge.run(lambda: self._setxattrs(path, **metadata), self.loop)

    def split_path(self, path: Any) -> tuple[str, str, str | None]:
        """The container, the path in it and, with `version_aware`, the version."""
        name, version_id = names.split_version(self.account.strip(path))
        container, _, inside = name.partition("/")
        return container, inside, version_id if self.version_aware else None

    @property
    def version_aware(self) -> bool:
        """Whether `version_id=` and `?versionid=` name a version of a blob."""
        return self.account.version_aware

    def _walk(self, *args: Any, **more: Any) -> AsyncIterator[listing.Step]:
        more = options.keywords("walk", more, _keywords_of(listing.walk), LISTING_HINTS)
        return listing.walk(self.account, *args, **more)

    def walk(self, *args: Any, **more: Any) -> Iterator[listing.Step]:
        """Yield each directory with its directories and its files, as `os.walk` does."""
        return bridge.iterate(self._walk(*args, **more), self.loop)

    def open(
        self,
        path: Any,
        mode: str = "rb",
        block_size: int | None = None,
        cache_options: dict[str, Any] | None = None,
        compression: str | None = None,
        **more: Any,
    ) -> Any:
        """Open a file to read one version of it, or to write (`w`, `x`, `a`) all or nothing."""
        text = {name: more.pop(name, None) for name in ("encoding", "errors", "newline")}
        files.check_text(mode, **text)
        compression = get_compression(self.split_path(path)[1], compression)
        binary = mode.replace("t", "").replace("b", "") + "b"
        if binary != "rb":
            more["compression"] = compression
        file = self._open(path, binary, block_size, cache_options=cache_options, **more)
        if binary == "rb":
            file = compr[compression](file, mode="r")
        return file if "b" in mode else files.as_text(file, **text)

    def _open(
        self,
        path: Any,
        mode: str = "rb",
        block_size: int | None = None,
        autocommit: bool | None = None,
        cache_options: dict[str, Any] | None = None,
        **more: Any,
    ) -> Any:
        if mode != "rb":
            stream = bridge.run(lambda: self._begin(path, mode, autocommit, more))
            return files.Writer(self, stream, mode)
        cache_type = more.get("cache_type", self.default_cache_type)
        prefetch = 0 if cache_type in ("none", "parts") else _PREFETCH
        name, source = bridge.run(lambda: self._pin(path, prefetch, more), self.loop)
        details = names.describe(source.info)
        if self.account.names_a_version(name):
            details["name"] = name
        block_size = block_size or self.read_block_size
        return files.Reader(self, details, block_size, cache_type, cache_options, source)

    async def open_async(self, path: Any, mode: str = "rb", **more: Any) -> Any:
        """The client's own reader or writer, in binary; use it with `async with`."""
        if more.pop("compression", None) or "b" not in mode:
            raise ConfigError("open_async reads and writes bytes as they are stored.")
        if mode != "rb":
            return AsyncWriter(await self._begin(path, mode, None, more))
        _, reader = await self._pin(path, _PREFETCH, more)
        vars(reader)["size"] = reader.info.size  # Every fsspec file has one.
        return reader

    async def _pin(self, path: Any, prefetch: int, more: dict[str, Any]) -> tuple[str, AsyncReader]:
        more = options.keywords("Reading", more, ["if_match", "version_id"], TRANSFER_HINTS)
        path = self.account.at_version(path, more.pop("version_id", None))
        name = await self.account.name(path, versions=True)
        return name, await contents.pin(self.account, name, prefetch, **more)

    async def _begin(
        self, path: Any, mode: str, autocommit: bool | None, more: dict[str, Any]
    ) -> pending_writes.Write:
        name = await self.account.name(path)
        if mode not in ("wb", "xb", "ab"):
            kind = UnsupportedError if "+" in mode else ConfigError
            raise kind(f"There is no mode {mode!r} here. Use r, w, x or a.", path=name)
        more = options.keywords("Writing", more, ["compression", *WRITE_OPTIONS], TRANSFER_HINTS)
        compression = more.pop("compression", None)
        spec = options.for_writing(more, "create" if mode == "xb" else "overwrite")
        return await pending_writes.begin(self.account, name, spec, mode, compression, autocommit)

    def start_transaction(self) -> Any:
        """Hold writes back until `end_transaction`."""
        self.transaction.start()
        return self.transaction

    def invalidate_cache(self, path: str | None = None) -> None:
        """Do nothing: no listing is ever cached."""

    @property
    def fsid(self) -> str:
        """The same for this service and account on any machine."""
        return self.client.url

    @property
    def loop(self) -> asyncio.AbstractEventLoop:
        """Where blocking calls run: by default, and after a fork, on the client's loop."""
        return self._given_loop.get(os.getpid()) or background_loop()

    @classmethod
    def _schemes(cls) -> tuple[str, ...]:
        own = (cls.protocol,) if isinstance(cls.protocol, str) else cls.protocol
        return (*own, *cls.schemes)

    @classmethod
    def _strip_protocol(cls, path: Any) -> Any:
        return strip(path, cls._schemes(), cls.keeps_empty_directories, None)

    @classmethod
    def _get_kwargs_from_urls(cls, path: str) -> dict[str, Any]:
        name, account = names.parse(stringify_path(path), cls._schemes())
        if account and (chosen := callers.filesystem_for_a_list()) is not None:
            chosen._strip_protocol(path)  # Refuses another account.
        found = {"account": account, "version_aware": names.split_version(name)[1] is not None}
        return {option: value for option, value in found.items() if value}

    def unstrip_protocol(self, name: str) -> str:
        """The URL of a name."""
        scheme, slashes, _ = name.partition("://")
        return name if slashes and scheme in self._schemes() else f"{self._schemes()[0]}://{name}"

    def to_dict(self, *, include_password: bool = True) -> dict[str, Any]:
        """The options as JSON values; without `include_password`, less every secret."""
        hidden = () if include_password else (*options.SECRETS, "transport")
        return {name: value for name, value in super().to_dict().items() if name not in hidden}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.client.url}>"

    def __reduce__(self) -> tuple[object, ...]:
        # The client carries what it took from the environment, which a worker may lack.
        given = {name: value for name, value in self.storage_options.items() if name != "loop"}
        return _restore, (type(self), self._fs_token, self.client, given)


def _restore(kind: Any, token: str, client: AsyncClient, given: dict[str, Any]) -> Any:
    """A worker unpickles a filesystem for every task, and should keep one set of connections."""
    if (found := kind._cache.get(token)) is None:
        found = kind(**given, _client=client, skip_instance_cache=True)
        found._fs_token_ = token
        kind._cache[token] = found
    return found


class BlobFileSystem(AzureFileSystem):
    """Azure Blob Storage, as `azblob://CONTAINER/path`. It also reads adlfs's URLs."""

    protocol = schemes = ("azblob", *_ADLFS_SCHEMES)
    keeps_empty_directories = False


class AbfsFileSystem(BlobFileSystem):
    """The same under adlfs's name, and with adlfs's answers where they differ from fsspec's."""

    protocol = (*_ADLFS_SCHEMES, "azblob")

    def __init__(self, *, max_concurrency: int | None = None, **more: Any) -> None:
        # adlfs's limit is on the parts of one file. dlt passes 1, and loads files side by side.
        super().__init__(**more)

    _info, info = _calls(adlfs.info, LISTING_HINTS)
    _ls, ls = _calls(adlfs.ls, LISTING_HINTS)
    _find, find = _calls(adlfs.find, LISTING_HINTS)
    _glob, glob = _calls(adlfs.glob, LISTING_HINTS)
    _makedir, makedir = _calls(adlfs.makedir)

    async def _begin(
        self, path: Any, mode: str, autocommit: bool | None, more: dict[str, Any]
    ) -> pending_writes.Write:
        if mode == "ab":
            more = await adlfs.for_appending(self.account, path, more)
        return await super()._begin(path, mode, autocommit, more)


class FilesFileSystem(AzureFileSystem):
    """Azure Files, as `azfile://SHARE/path`."""

    protocol = schemes = ("azfile",)
    keeps_empty_directories = True


def register() -> None:
    """Serve `abfs[s]://`, `az://` and `wasb[s]://` in this process, in place of adlfs."""
    for scheme in _ADLFS_SCHEMES:
        register_implementation(scheme, AbfsFileSystem, clobber=True)
