"""Make and remove directories, containers and files. Only `rmdir` ever deletes a container."""

import contextlib
from collections import defaultdict
from collections.abc import Awaitable, Iterable, Iterator
from glob import has_magic
from itertools import groupby
from typing import Any, TypeVar

from storeconn.errors import (
    AlreadyExistsError,
    ConfigError,
    ConflictError,
    Error,
    InvalidPathError,
    NotFoundError,
    TreeError,
)
from storeconn.filesystem import errors, expansion, listing, names
from storeconn.filesystem.account import Account, mapped
from storeconn.filesystem.names import is_dir

R = TypeVar("R")

_TREES_AT_ONCE = 16


async def mkdir(
    account: Account, path: Any, create_parents: bool = True, exist_ok: bool | None = None
) -> None:
    name = await account.name(path)
    parent = name.rpartition("/")[0]
    if not account.real_directories:
        # There a directory is only a prefix, so one that another process made cannot be seen.
        parent = parent.partition("/")[0]
    if not create_parents and not await listing.isdir(account, parent):
        raise errors.missing(parent)
    await makedirs(account, name, exist_ok)


async def makedirs(account: Account, path: Any, exist_ok: bool | None = None) -> None:
    name = await account.name(path)
    if exist_ok is None:  # Programs written for adlfs count on this.
        exist_ok = not account.real_directories
    try:
        entry = await listing.info(account, name)
    except NotFoundError as error:
        if errors.lacks_container(error) or "/" not in name:
            await account.client.create_container(names.split(name)[0])
        await store_directory(account, name)
        if not account.real_directories:
            account.made.update(each for each in (name, *names.parents(name)) if "/" in each)
    else:
        if not exist_ok or not is_dir(entry):
            raise AlreadyExistsError(f"Cannot make {name!r}: it already exists.", path=name)


async def store_directory(account: Account, name: str) -> None:
    """Make a directory, where there are such."""
    container, path = names.split(name)
    if path and account.real_directories:
        await account.client.make_dir(path, container=container)


async def rmdir(account: Account, path: Any) -> None:
    name, client = await account.name(path), account.client
    container, inside = names.split(name)
    if not inside:
        async with contextlib.aclosing(client.list(recursive=False, container=container)) as found:
            if await anext(found, None):
                raise ConflictError(
                    f"Cannot remove {name!r}: it is not empty. Use rm(recursive=True) first.",
                    path=name,
                )
    with removing(account, name):
        if inside:
            await client.remove_dir(inside, container=container)
        else:
            await client.delete_container(container)


@contextlib.contextmanager
def removing(account: Account, name: str) -> Iterator[None]:
    """Around a step that takes a directory away, which the service may never have known."""
    try:
        yield
    except NotFoundError as error:
        if not account.forget(name) or errors.lacks_container(error):
            raise
    else:
        account.forget(name)


async def prune(account: Account, folders: Iterable[str]) -> None:
    """Remove those of the directories that are now empty, other than containers."""

    async def remove(name: str) -> None:
        with contextlib.suppress(NotFoundError, ConflictError):
            await rmdir(account, name)

    def height(name: str) -> int:
        return -name.count("/")

    for _, level in groupby(sorted(filter(height, folders), key=height), height):
        await mapped(remove, list(level))


async def on_a_file(account: Account, name: str, step: Awaitable[R]) -> R:
    """A step that needs a file. On a directory it raises the error that fsspec's callers expect."""
    try:
        return await step
    except ConflictError:
        if await listing.isdir(account, name):
            raise errors.not_a_file(name) from None
        raise


async def rm_file(
    account: Account, path: Any, if_match: str | None = None, snapshots: bool = False
) -> None:
    name = await account.name(path, versions=True)
    inside, where = account.locate(name)
    if not inside:
        raise errors.not_a_file(name)
    step = account.client.delete(inside, if_match=if_match, snapshots=snapshots, **where)
    await on_a_file(account, name, step)


async def rm(
    account: Account, path: Any, recursive: bool = False, maxdepth: int | None = None
) -> None:
    wanted = await account.names(path, versions=True)
    for name in wanted:
        if has_magic(names.split(name)[0]):
            raise InvalidPathError(
                f"Will not remove {name!r}: name the container in full.", path=name
            )
    if versions := list(filter(account.names_a_version, wanted)):
        if len(versions) < len(wanted):
            raise ConfigError("Remove versions and current files in two calls.")
        results = await mapped(lambda name: errors.outcome(rm_file(account, name)), versions)
        failed = {name: error for name, error in zip(versions, results, strict=True) if error}
        errors.report("remove", failed, alone=len(versions) == 1)
        return
    by_level = recursive and maxdepth is not None
    source = expansion.remote(account)
    selection = await expansion.select(source, wanted, by_level, maxdepth, removes=True)
    if recursive and not by_level:
        await _remove_trees(account, selection)
    elif len(selection.entries) == 1 and not by_level and not selection.by_pattern:
        await rm_file(account, wanted[0])
    else:
        files = [name for name, entry in selection.entries.items() if not is_dir(entry)]
        failed = await _remove_files(account, files)
        if by_level:
            await prune(account, selection.folders)
        errors.report("remove", failed, alone=len(files) == 1)


async def _remove_trees(account: Account, selection: expansion.Selection) -> None:
    tops = expansion.outermost(list(selection.entries))
    files: list[str] = []
    trees: list[str] = []

    async def sort(name: str) -> None:
        entry: names.Entry | Error | None = selection.entries[name]
        # Files go in batches, which is worth a look at each name when there are several.
        if "size" not in selection.entries[name]:
            entry = await errors.outcome(listing.info(account, name)) if len(tops) > 1 else None
        is_file = isinstance(entry, dict) and not is_dir(entry)
        if is_file:
            files.append(name)
        if not is_file or name in selection.folders:
            trees.append(name)

    async def remove(name: str) -> None:
        try:
            container, path = names.split(name)
            with removing(account, name):
                await account.client.delete(path or "/", recursive=True, container=container)
        except Error as error:
            failed.update(errors.by_name(name, error))

    await mapped(sort, tops)
    failed = await _remove_files(account, files)
    await mapped(remove, trees, _TREES_AT_ONCE)
    errors.report("remove", failed, alone=len(tops) == 1 and tops[0] in failed)


async def _remove_files(account: Account, files: list[str]) -> dict[str, Error]:
    failed: dict[str, Error] = {}
    by_container = defaultdict(list)
    for name in files:
        container, _, path = name.partition("/")
        if refusal := account.client.path_error(path, container=container):
            failed[name] = refusal
        else:
            by_container[container].append(path)
    for container, paths in by_container.items():
        try:
            await account.client.delete_many(paths, container=container)
        except TreeError as error:
            failed |= errors.by_name(container, error)
    return failed
