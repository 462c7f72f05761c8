"""What a filesystem instance is: its client, and how it is cached, forked and pickled."""

import asyncio
import os
import re
import secrets
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, ClassVar, TypeVar, cast

from fsspec.asyn import AsyncFileSystem, get_loop
from fsspec.utils import stringify_path

from storeconn.connector import AsyncClient, connect_async
from storeconn.errors import ConfigError
from storeconn.filesystem import callers, names, options, running
from storeconn.filesystem.empty import EmptyDirectories
from storeconn.filesystem.transactions import Transaction

R = TypeVar("R")


class _Instances(type(AsyncFileSystem)):  # type: ignore[misc]
    """fsspec's cache of instances, kept from handing out one that does not fit."""

    @property
    def _environment(cls) -> list[tuple[str, str]]:
        return sorted((name, os.environ[name]) for name in os.environ if name.startswith("AZURE_"))

    def __call__(cls, **given: Any) -> Any:
        found = super().__call__(**given)
        # The cache compares options by their repr, which may leave a secret out.
        alike = all(given[k] == v for k, v in found.storage_options.items() if k in given)
        if not alike or (found._intrans and found.transaction.is_foreign()):
            given |= {"skip_instance_cache": True, "_client": found.client if alike else None}
            found = super().__call__(**given)
        if given.get("skip_instance_cache"):
            found._fs_token_ = secrets.token_hex(16)
        return found


class Connected(AsyncFileSystem, metaclass=_Instances):  # type: ignore[misc]
    """One service of one account.

    Attributes:
        client: The `AsyncClient` that does the work. Its calls need `container=`.
    """

    protocol: ClassVar[str]
    schemes: ClassVar[tuple[str, ...]]
    """Every scheme that its URLs may have."""
    keeps_empty_directories: ClassVar[bool]

    transaction_type = Transaction
    _extra_tokenize_attributes = ("_environment",)
    _strip_tokenize_options = ("_client",)

    def __init__(
        self,
        *,
        account: str | None = None,
        blocksize: int | None = None,
        default_cache_type: str | None = None,
        asynchronous: bool = False,
        loop: asyncio.AbstractEventLoop | None = None,
        batch_size: int | None = None,
        _client: AsyncClient | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(
            asynchronous=asynchronous, loop=loop, batch_size=batch_size, use_listings_cache=False
        )
        self.read_block_size = blocksize
        self.default_cache_type = default_cache_type
        self._made = EmptyDirectories()
        url = f"{self.protocol}://*" + (f"@{account}" if account else "")
        self.client = _client or connect_async(url, **options.settings(settings, os.environ))
        # fsspec calls this on the class too, where there is no account to hold a URL to.
        checked = partial(_strip_checked, type(self), self.client.url.partition("@")[2])
        self.__dict__.update(_strip_protocol=checked)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.client.url}>"

    def __reduce__(self) -> tuple[object, ...]:
        # The client carries what it took from the environment, which a worker may lack.
        given = {name: value for name, value in self.storage_options.items() if name != "loop"}
        return _restore, (type(self), self._fs_token, self.client, given)

    def to_dict(self, *, include_password: bool = True) -> dict[str, Any]:
        """The options as JSON values; without `include_password`, less every secret."""
        hidden = () if include_password else (*options.SECRETS, "transport")
        return {name: value for name, value in super().to_dict().items() if name not in hidden}

    @property
    def fsid(self) -> str:
        """The same for this service and account on any machine."""
        return self.client.url

    @property
    def loop(self) -> asyncio.AbstractEventLoop:
        """Where blocking calls run. A forked child gets its own."""
        loop = self._loop if self._loop and self._pid == os.getpid() else get_loop()
        return cast(asyncio.AbstractEventLoop, loop)

    def wait_for(self, call: Callable[[], Awaitable[R]], timeout: float | None = None) -> R:
        """Block until `call()` has finished on the filesystem's loop."""
        return running.wait_for(self.loop, call, timeout)

    def _at_once(self, batch_size: int | None, usual: int = running.AT_ONCE) -> int:
        limit = batch_size or self.batch_size or usual
        return limit if limit > 0 else running.AT_ONCE

    @classmethod
    def _strip_protocol(cls, path: Any) -> Any:
        return _strip_checked(cls, None, path)

    @classmethod
    def _get_kwargs_from_urls(cls, path: str) -> dict[str, str]:
        account = names.parse(stringify_path(path), cls.schemes)[1]
        if account and (chosen := callers.filesystem_for_a_list()) is not None:
            chosen._strip_protocol(path)  # Refuses another account.
        return {"account": account} if account else {}

    def unstrip_protocol(self, name: str) -> str:
        """The URL of a name."""
        return name if name.partition("://")[0] in self.schemes else f"{self.protocol}://{name}"

    def invalidate_cache(self, path: str | None = None) -> None:
        """Do nothing: no listing is ever cached."""


def _strip_checked(kind: type[Connected], ours: str | None, path: Any) -> Any:
    if isinstance(path, list | tuple | set):
        return [_strip_checked(kind, ours, each) for each in path]
    text = stringify_path(path)
    if not isinstance(text, str):
        raise ConfigError(f"A path must be a string, not {type(path).__name__}.")
    name, account = names.parse(text, kind.schemes)
    if account and ours is not None and account.partition(".")[0] != ours:
        raise ConfigError(
            f"{name!r} is in another account, {account!r}, than this filesystem, which is for "
            f"{ours!r}. Open the URLs of each account in a call of their own."
        )
    # On Blob, `a//b` is a name of its own.
    return re.sub("//+", "/", name) if kind.keeps_empty_directories else name


def _restore(kind: Any, token: str, client: AsyncClient, given: dict[str, Any]) -> Any:
    """A worker unpickles a filesystem for every task, and should keep one set of connections."""
    if (found := kind._cache.get(token)) is None:
        found = kind(**given, _client=client, skip_instance_cache=True)
        found._fs_token_ = token
        kind._cache[token] = found
    return found
