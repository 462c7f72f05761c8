"""The calls that adlfs answers in a way of its own."""

import contextlib
from typing import Any

from fsspec.utils import stringify_path

from storeconn.errors import AlreadyExistsError
from storeconn.filesystem import directories, expansion, listing, names
from storeconn.filesystem.account import Account
from storeconn.filesystem.adlfs.details import details
from storeconn.filesystem.names import Entry, is_dir
from storeconn.patterns import has_wildcard


def _results(account: Account, found: dict[str, Entry], detail: bool) -> Any:
    return {k: details(account, entry, 0) for k, entry in found.items()} if detail else list(found)


def _drop_directory(found: dict[str, Entry], name: str) -> None:
    if name in found and is_dir(found[name]):
        del found[name]


async def info(account: Account, path: Any) -> Entry:
    return details(account, await listing.info(account, path))


async def ls(
    account: Account, path: Any, detail: bool | None = None, versions: bool = False
) -> list[Any]:
    found = await listing.ls(account, path, detail, versions)
    return [details(account, entry) for entry in found] if detail else found


async def find(
    account: Account,
    path: Any,
    maxdepth: int | None = None,
    withdirs: bool = False,
    detail: bool = False,
    prefix: str = "",
) -> Any:
    found = await listing.find(account, path, maxdepth, withdirs, True, prefix)
    _drop_directory(found, account.strip(path))
    return _results(account, found, detail)


async def glob(
    account: Account,
    path: Any,
    maxdepth: int | None = None,
    detail: bool = False,
    withdirs: bool = True,
) -> Any:
    found = await expansion.glob(account, path, maxdepth, True, withdirs)
    pattern = account.strip(path)
    if pattern.endswith("/**"):
        _drop_directory(found, pattern.removesuffix("/**"))
    elif not has_wildcard(pattern) and stringify_path(path).endswith("/"):
        found = {f"{name}/" if is_dir(entry) else name: entry for name, entry in found.items()}
    return _results(account, found, detail)


async def makedir(account: Account, path: Any, exist_ok: bool = False) -> None:
    """Make a path's container. It is that which `exist_ok` is about."""
    name = await account.name(path)
    container = names.split(name)[0]
    if not exist_ok and await listing.exists(account, container):
        raise AlreadyExistsError(
            f"Cannot make {name!r}: its container exists. Pass exist_ok=True.", path=name
        )
    with contextlib.suppress(AlreadyExistsError):
        await directories.makedirs(account, name, exist_ok=True)


async def for_appending(account: Account, path: Any, given: dict[str, Any]) -> dict[str, Any]:
    """In mode `a`, `metadata` and `content_settings` are what a new file starts with."""
    later = {k: v for k, v in given.items() if k not in ("metadata", "content_settings")}
    if any(map(given.get, given.keys() - later.keys())) and await listing.exists(account, path):
        return later
    return given
