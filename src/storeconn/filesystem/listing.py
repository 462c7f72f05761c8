"""Describe and list. Only not-found ever counts as absence, and nothing is cached."""

import hashlib
import itertools
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from datetime import datetime
from functools import partial
from glob import has_magic
from operator import itemgetter
from typing import Any

from storeconn.errors import Error, InvalidPathError, NotFoundError, UnsupportedError
from storeconn.filesystem import errors, names, options
from storeconn.filesystem.account import Account, mapped
from storeconn.filesystem.names import Entry, is_dir

_WALK_AHEAD = 32

Step = tuple[str, Any, Any]
"""A directory, its directories and its files."""


async def info(account: Account, path: Any) -> Entry:
    name = await account.name(path, versions=True)
    if account.names_a_version(name):
        inside, where = account.locate(name)
        return names.describe(await account.client.head(inside, **where)) | {"name": name}
    if not name:
        return names.directory("")
    container, inside = names.split(name)
    # Tools look a pattern up before they expand it. No container, nor a file on a share,
    # can have such a name.
    if has_magic(container):
        raise errors.missing(name)
    try:
        found = await account.client.head(inside, container=container)
    except NotFoundError as error:
        if name in account.made and not errors.lacks_container(error):
            return names.directory(name)
        raise
    except InvalidPathError:
        if has_magic(inside):
            raise errors.missing(name) from None
        raise
    account.filled(name)
    return names.describe(found)


async def look(account: Account, path: Any) -> Entry | None:
    """Like `info`, or `None` if nothing is there."""
    try:
        return await info(account, path)
    except NotFoundError:
        return None


async def exists(account: Account, path: Any) -> bool:
    return await look(account, path) is not None


async def isdir(account: Account, path: Any) -> bool:
    entry = await look(account, path)
    return entry is not None and is_dir(entry)


async def isfile(account: Account, path: Any) -> bool:
    entry = await look(account, path)
    return entry is not None and not is_dir(entry)


async def size(account: Account, path: Any) -> int:
    return int((await info(account, path))["size"])


async def sizes(account: Account, paths: Any, batch_size: int | None = None) -> list[int]:
    return await mapped(partial(size, account), list(paths), account.at_once(batch_size))


async def modified(account: Account, path: Any) -> datetime:
    return await _time(account, path, "last_modified")


async def created(account: Account, path: Any) -> datetime:
    return await _time(account, path, "creation_time")


async def getxattr(account: Account, path: Any, attr: str) -> str:
    """One value of a file's metadata; a `KeyError` if it has none of that name."""
    return str(((await info(account, path))["metadata"] or {})[attr])


async def _time(account: Account, path: Any, key: str) -> datetime:
    entry = await info(account, path)
    if is_dir(entry):
        raise UnsupportedError(
            f"{entry['name']!r} is a directory, which has no time that tells the age of its "
            "files. Take theirs from find(path, detail=True).",
            path=entry["name"],
        )
    time: datetime = entry[key]
    return time


async def ukey(account: Account, path: Any) -> str:
    entry = await info(account, path)
    version = [account.client.url, entry["name"], entry["etag"], entry["size"]]
    return hashlib.sha256(repr(version).encode()).hexdigest()


async def checksum(account: Account, path: Any) -> int:
    return int((await ukey(account, path))[:32], 16)


async def listed(account: Account, folder: str, start: str = "", deep: bool = False) -> list[Entry]:
    """What is in a folder and has a name beginning with `start`; nothing if it is missing."""
    if not folder:
        found = await account.client.list_containers()
        return [names.directory(each.path) for each in found if each.path.startswith(start)]
    container, inside = names.split(folder)
    prefix = f"{inside}/{start}" if inside else start
    pages = account.client.list_pages(prefix, recursive=deep, directories=True, container=container)
    entries: list[Entry] = []
    try:
        async with aclosing(pages):
            async for page in pages:
                entries += map(names.describe_listed, page)
    except NotFoundError:
        if entries:
            raise
    return entries


async def _versions(account: Account, name: str) -> list[Entry]:
    """Those of the blobs in a directory, or else of a blob. Deleted blobs have versions too."""
    container, path = names.split(name)
    found = await account.client.versions(f"{path}/", container=container)
    if not found and not await isdir(account, name):
        found = await account.client.versions(path, container=container)
    entries = list(map(names.describe_listed, found))
    for entry in entries:
        entry["name"] = names.at_version(entry["name"], entry.get("version_id"))
    return entries


async def ls(
    account: Account, path: Any, detail: bool | None = None, versions: bool = False
) -> list[Any]:
    name = await account.name(path, versions=not versions)
    name = "" if name in (".", "*") else name  # No container has such a name.
    if versions:
        account.require_versions("versions")
    if versions and name:
        entries = await _versions(account, name)
    elif not account.names_a_version(name) and (found := await listed(account, name)):
        entries = sorted(found, key=itemgetter("name"))
    elif not is_dir(itself := await info(account, name)):
        entries = [itself]
    elif name in account.made and "://" not in str(path):
        # fsspec's contract for a store without empty directories. DuckDB, which asks by URL,
        # lists the directory that it has just made and cannot go on after this error.
        raise errors.missing(name)
    else:
        entries = []
    if detail is None:
        return list(map(names.listed, entries))
    return entries if detail else [entry["name"] for entry in entries]


async def below(
    account: Account, folder: str, maxdepth: int | None, start: str = ""
) -> list[Entry]:
    """Files and stored directories, down to a depth."""
    if folder and maxdepth is None:
        return await listed(account, folder, start, deep=True)
    found = level = await listed(account, folder, start)
    # From the root without a limit, one deep listing of each container is the only step.
    for _ in range(maxdepth - 1 if maxdepth else 1):
        folders = [entry["name"] for entry in level if is_dir(entry)]
        if not folders:
            break
        lists = await mapped(partial(listed, account, deep=not maxdepth), folders)
        level = list(itertools.chain.from_iterable(lists))
        found = found + level
    return found


def with_directories(top: str, entries: list[Entry]) -> list[Entry]:
    """The entries, after the directories up to `top` that only their names imply."""
    known = {entry["name"] for entry in entries if is_dir(entry)}
    implied = {
        folder
        for name in {entry["name"].rpartition("/")[0] for entry in entries}
        for folder in (name, *names.parents(name))
        if folder and len(folder) >= len(top) and not folder.endswith("/")
    }
    return [*map(names.directory, implied - known), *entries]


async def find(
    account: Account,
    path: Any,
    maxdepth: int | None = None,
    withdirs: bool = False,
    detail: bool = False,
    prefix: str = "",
) -> Any:
    options.check_depth(maxdepth)
    entries = await tree(
        account, await account.name(path, versions=True), maxdepth, prefix, withdirs
    )
    return names.in_order(entries, withdirs=withdirs, detail=detail)


async def tree(
    account: Account, name: str, maxdepth: int | None, prefix: str = "", withdirs: bool = True
) -> list[Entry]:
    """A directory and what is in it, or a file."""
    entries = [] if account.names_a_version(name) else await below(account, name, maxdepth, prefix)
    if not entries and not prefix and name and (itself := await look(account, name)):
        entries = [itself]
    return with_directories(name, entries) if withdirs else entries


async def du(
    account: Account,
    path: Any,
    total: bool = True,
    maxdepth: int | None = None,
    withdirs: bool = False,
) -> int | dict[str, int]:
    found = await find(account, path, maxdepth, withdirs, detail=True)
    by_name: dict[str, int] = {name: entry["size"] for name, entry in found.items()}
    return sum(by_name.values()) if total else by_name


async def walk(
    account: Account,
    path: Any,
    maxdepth: int | None = None,
    topdown: bool = True,
    on_error: str | Callable[[Exception], object] = "omit",
    detail: bool = False,
) -> AsyncGenerator[Step]:
    options.check_depth(maxdepth)
    if not callable(on_error):
        options.check_choice("on_error", on_error, "omit", "raise")

    async def visit(folders: list[str], depth: int) -> AsyncGenerator[Step]:
        for first in range(0, len(folders), _WALK_AHEAD):
            some = folders[first : first + _WALK_AHEAD]
            listings = await mapped(lambda folder: errors.outcome(ls(account, folder, True)), some)
            for folder, listing in zip(some, listings, strict=True):
                if isinstance(listing, Error):
                    if callable(on_error):
                        on_error(listing)
                    elif on_error == "raise" or not isinstance(listing, NotFoundError):
                        raise listing
                    continue
                step = _step(folder, listing, detail)
                if topdown:
                    yield step  # The caller may prune the directories.
                if depth != maxdepth:
                    inner = [f"{folder}/{name}" if folder else name for name in step[1]]
                    async for deeper in visit(inner, depth + 1):
                        yield deeper
                if not topdown:
                    yield step

    async for step in visit([await account.name(path)], 1):
        yield step


def _step(folder: str, listing: list[Entry], detail: bool) -> Step:
    folders: dict[str, Entry] = {}
    files: dict[str, Entry] = {}
    for entry in listing:
        name = "" if entry["name"] == folder else entry["name"].rpartition("/")[2]
        if name == ".":  # Joined to its folder, it would lead back there.
            raise names.ambiguous(entry["name"])
        (folders if is_dir(entry) else files)[name] = entry
    return (folder, folders, files) if detail else (folder, list(folders), list(files))
