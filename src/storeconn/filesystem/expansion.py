"""Expand patterns and directories. A name that exists just as it is written is no pattern."""

import itertools
import re
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from fsspec.utils import stringify_path

from storeconn.errors import NotFoundError
from storeconn.filesystem import errors, listing, names, options
from storeconn.filesystem.account import Account, mapped
from storeconn.filesystem.names import Entry, is_dir
from storeconn.patterns import Glob, has_wildcard, is_surely_pattern

_LITERAL_END = re.compile(r"(.*[*?[][^/*?[]*)/([^*?[]*)", re.DOTALL)


class Source(NamedTuple):
    """Somewhere to select from, the account or the disk: its `look`, `matches` and `tree`."""

    look: Callable[[str], Awaitable[Entry | None]]
    matches: Callable[[str, int | None], Awaitable[list[Entry]]]
    tree: Callable[[str, int | None], Awaitable[list[Entry]]]


class Selection(NamedTuple):
    """What a bulk call is about.

    Attributes:
        entries: By name. One without a size was not looked up: using it will show what it is.
        folders: Every directory. On Blob, `entries` may have a file of the same name.
        by_pattern: Whether any came from a pattern.
    """

    entries: dict[str, Entry]
    folders: set[str]
    by_pattern: bool


def remote(account: Account) -> Source:
    """The account as a `Source`."""
    return Source(*(partial(call, account) for call in (listing.look, _matches, listing.tree)))  # type: ignore[arg-type]


async def select(
    source: Source,
    wanted: Sequence[str],
    recursive: bool,
    maxdepth: int | None = None,
    *,
    literal: bool = False,
    removes: bool = False,
) -> Selection:
    """Expand patterns and, if `recursive`, directories.

    For a call that `removes`, `r[1].csv` is no pattern even if it is gone: a repeat of the call
    must not take `r1.csv`.
    """
    options.check_depth(maxdepth)
    patterns: list[str] = []

    async def expand(name: str) -> list[Entry]:
        if not literal and has_wildcard(name):
            if itself := await source.look(name):
                return await source.tree(name, maxdepth) if recursive else [itself]
            if removes and not is_surely_pattern(name):
                raise NotFoundError(
                    f"Nothing is named {name!r}. If it is a pattern, pass fs.glob(pattern).",
                    path=name,
                )
            patterns.append(name)
            return await _by_pattern(source, name, recursive, maxdepth)
        found = await source.tree(name, maxdepth) if recursive else None
        return found or [{"name": name, "type": "file"}]

    entries = list(itertools.chain.from_iterable(await mapped(expand, wanted)))
    if wanted and not entries:
        raise errors.missing(wanted[0])
    folders = {entry["name"] for entry in entries if is_dir(entry)}
    return Selection(names.in_order(entries, withdirs=True, detail=True), folders, bool(patterns))


async def _by_pattern(
    source: Source, pattern: str, recursive: bool, maxdepth: int | None
) -> list[Entry]:
    found = await source.matches(pattern, maxdepth)
    if recursive and maxdepth != 1:
        folders = [entry["name"] for entry in found if is_dir(entry)]
        if maxdepth is None:
            folders = outermost(folders)
        for inside in await mapped(lambda f: source.tree(f, maxdepth and maxdepth - 1), folders):
            found += inside
    return found


def outermost(paths: Sequence[str]) -> list[str]:
    """Those that do not lie in another."""
    kept: list[str] = []
    for path in sorted(paths, key=lambda path: path.split("/")):
        if not kept or not f"{path}/".startswith(f"{kept[-1]}/"):
            kept.append(path)
    return kept


async def expand_path(
    account: Account,
    path: Any,
    recursive: bool = False,
    maxdepth: int | None = None,
    assume_literal: bool = False,
) -> list[str]:
    wanted = await account.names(path, versions=True)
    selection = await select(remote(account), wanted, recursive, maxdepth, literal=assume_literal)
    found = [name for name, entry in selection.entries.items() if not recursive or "size" in entry]
    if wanted and not found:
        raise errors.missing(wanted[0])
    return found


async def glob(
    account: Account,
    path: Any,
    maxdepth: int | None = None,
    detail: bool = False,
    withdirs: bool = True,
) -> Any:
    options.check_depth(maxdepth)
    pattern = await account.name(path, versions=True)
    entries = await _matches(account, pattern, maxdepth)
    if has_wildcard(pattern) and stringify_path(path).endswith("/"):
        entries = list(filter(is_dir, entries))
    entries = [entry for entry in entries if entry["name"] == pattern] or entries
    return names.in_order(entries, withdirs=withdirs, detail=detail)


async def _matches(account: Account, pattern: str, maxdepth: int | None) -> list[Entry]:
    """The client's matches, with what fsspec adds: containers, versions and its own `**`."""
    if account.names_a_version(pattern) or not has_wildcard(pattern):
        return [entry] if (entry := await listing.look(account, pattern)) else []
    top, deep, _ = f"/{pattern}/".partition("/**/")
    container, _, inside = pattern.partition("/")
    if deep:
        search = partial(_match_deep, account, pattern[len(top) :], maxdepth)
        return await _in_each(account, top[1:], search)
    if ends := _LITERAL_END.fullmatch(pattern):
        return await _in_each(account, ends[1], partial(_match_name, account, ends[2]))
    if inside:
        return await _in_each(account, container, partial(_match_inside, account, inside))
    matches = Glob(container).matches
    return [entry for entry in await listing.listed(account, "") if matches(entry["name"])]


async def _in_each(
    account: Account, pattern: str, search: Callable[[str], Awaitable[list[Entry]]]
) -> list[Entry]:
    """What `search` finds in the directories that match."""
    folders = [pattern]
    if has_wildcard(pattern):
        folders = [e["name"] for e in await _matches(account, pattern, None) if is_dir(e)]
    return list(itertools.chain.from_iterable(await mapped(search, folders)))


async def _match_name(account: Account, name: str, folder: str) -> list[Entry]:
    return [entry] if (entry := await listing.look(account, f"{folder}/{name}")) else []


async def _match_inside(account: Account, pattern: str, container: str) -> list[Entry]:
    try:
        found = account.client.glob(pattern, directories=True, container=container)
        return [names.describe_listed(info) async for info in found]
    except NotFoundError as error:
        if not errors.lacks_container(error):
            raise
        return []


async def _match_deep(
    account: Account, rest: str, maxdepth: int | None, folder: str
) -> list[Entry]:
    matches = Glob(rest).matches
    # A trailing `**` matches a directory itself, as well as what is in it.
    slash = "/" if f"/{rest}".endswith("/**") else ""
    cut = len(folder) + 1 if folder else 0
    return [
        entry
        for entry in listing.with_directories(
            folder, await listing.below(account, folder, maxdepth)
        )
        if slash or entry["name"] != folder
        if matches((entry["name"] + slash if is_dir(entry) else entry["name"])[cut:])
        or entry["name"][cut:] == rest
    ]
