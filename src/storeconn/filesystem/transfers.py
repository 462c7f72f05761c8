"""`get`, `put`, `cp` and `mv`: name each copy as fsspec does, and have the client make it."""

import asyncio
import contextlib
import os
import posixpath
import sys
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from glob import has_magic
from pathlib import Path
from typing import Any, NamedTuple

from fsspec.callbacks import DEFAULT_CALLBACK
from fsspec.implementations.local import LocalFileSystem, make_path_posix, trailing_sep
from fsspec.utils import isfilelike, other_paths, stringify_path

from storeconn.connector import AsyncReader, AsyncWriter, Transfers, connect_async
from storeconn.errors import (
    AuthorizationError,
    ConfigError,
    ConflictError,
    NotFoundError,
    TreeError,
)
from storeconn.filesystem import (
    contents,
    directories,
    errors,
    expansion,
    listing,
    names,
    options,
    pending_writes,
)
from storeconn.filesystem.account import Account, is_many
from storeconn.filesystem.names import Entry, is_dir
from storeconn.info import fold_case

_UPLOADS_AT_ONCE = 64
"""Each may hold 4 MiB."""
_DOWNLOADS_AT_ONCE = 96
"""Each may hold a file open beside the connections, and a process may have only 256 descriptors."""
_FIRST_CHUNK = 4 << 20


class Pair(NamedTuple):
    """A file or directory, and the name of its copy."""

    source: str
    target: str
    is_dir: bool = False


async def get_file(
    account: Account,
    rpath: Any,
    lpath: Any = None,
    callback: Any = DEFAULT_CALLBACK,
    outfile: Any = None,
    if_match: str | None = None,
    checksum: bool = False,
) -> None:
    if (lpath is None) == (outfile is None):
        raise ConfigError("get_file takes either lpath or outfile.")
    name, target = await account.name(rpath, versions=True), outfile if lpath is None else lpath
    if lpath is None or isfilelike(lpath):
        if checksum:
            raise ConfigError("checksum=True needs a local path, not an open file.", path=name)
        reader = await contents.pin(account, name, _FIRST_CHUNK, if_match)
        await _copy_chunks(reader, partial(asyncio.to_thread, target.write), callback)
        return
    path, where = account.locate(name)
    try:
        await account.client.download_file(
            path, lpath, if_match=if_match, checksum=checksum, progress=_progress(callback), **where
        )
    except (NotFoundError, ConflictError):
        if if_match is not None or not await listing.isdir(account, name):
            raise
        await connect_async(Path(lpath)).create_container()


async def get(
    account: Account,
    rpath: Any,
    lpath: Any,
    recursive: bool = False,
    callback: Any = DEFAULT_CALLBACK,
    maxdepth: int | None = None,
    batch_size: int | None = None,
    checksum: bool = False,
) -> None:
    target, wanted = _local_names(lpath), await _remote_names(account, rpath, versions=True)
    into = partial(_is_local_folder, lpath)
    pairs = await _pairs(
        expansion.remote(account), rpath, wanted, target, into, recursive, maxdepth, to_disk=True
    )
    # A client rooted at the target refuses every name, and every link, that leads out of it.
    root = connect_async(Path(target)) if isinstance(target, str) else None

    async def get_one(pair: Pair, child: Any) -> None:
        path, where = account.locate(pair.source)
        inside = pair.target[len(target) :]
        if root and pair.is_dir:
            await (root.make_dir(inside) if inside else root.create_container())
        elif root and inside:
            progress = _progress(child)
            await account.client.copy(
                path, inside, to=root, checksum=checksum, progress=progress, **where
            )
        else:
            await get_file(account, pair.source, pair.target, child, checksum=checksum)

    def identity(path: str) -> str:
        exact = root.case_sensitive if root else sys.platform == "linux"
        return posixpath.normpath(path if exact else fold_case(path))

    limit = account.at_once(batch_size, _DOWNLOADS_AT_ONCE)
    await _run("get", pairs, get_one, identity, callback, limit)


async def put_file(
    account: Account,
    lpath: Any,
    rpath: Any,
    callback: Any = DEFAULT_CALLBACK,
    mode: str = "overwrite",
    checksum: bool = False,
    **more: Any,
) -> None:
    name, spec = await account.name(rpath), options.for_writing(more, mode)
    if os.path.isdir(lpath):  # noqa: ASYNC240
        await directories.store_directory(account, name)
    else:
        await _upload(account, lpath, name, callback, spec, checksum)


async def _upload(
    account: Account, local: Any, name: str, callback: Any, spec: Any, checksum: bool
) -> None:
    container, path = names.split(name)
    if account.transaction is None:
        with await account.claim(name):
            await account.client.upload_file(
                local,
                path,
                checksum=checksum,
                progress=_progress(callback),
                container=container,
                **spec,
            )
        return
    if checksum:
        raise ConfigError("checksum=True is not supported in a transaction.", path=name)
    source = await asyncio.to_thread(Path(local).resolve)
    reader = await connect_async(source.parent).open(source.name)
    async with AsyncWriter(await pending_writes.begin(account, name, spec)) as file:
        await _copy_chunks(reader, file.write, callback)


async def put(
    account: Account,
    lpath: Any,
    rpath: Any,
    recursive: bool = False,
    callback: Any = DEFAULT_CALLBACK,
    maxdepth: int | None = None,
    batch_size: int | None = None,
    mode: str = "overwrite",
    checksum: bool = False,
    **more: Any,
) -> None:
    spec, target = options.for_writing(more, mode), await _remote_names(account, rpath)
    into = partial(_takes_files, account, rpath)
    pairs = await _pairs(_DISK, lpath, _local_names(lpath), target, into, recursive, maxdepth)

    async def put_one(pair: Pair, child: Any) -> None:
        if pair.is_dir or isinstance(target, list):
            await put_file(account, pair.source, pair.target, child, checksum=checksum, **spec)
        else:
            await _upload(account, pair.source, pair.target, child, spec, checksum)

    limit = account.at_once(batch_size, _UPLOADS_AT_ONCE)
    await _run("put", pairs, put_one, account.identity, callback, limit)


async def cp_file(
    account: Account, path1: Any, path2: Any, overwrite: bool = True, checksum: bool = False
) -> None:
    pair = Pair(await account.name(path1, versions=True), await account.name(path2))
    await _send(account, pair, None, overwrite, checksum=checksum)


async def mv_file(
    account: Account, path1: Any, path2: Any, overwrite: bool = True, if_match: str | None = None
) -> None:
    pair = Pair(await account.name(path1), await account.name(path2))
    if pair.source != pair.target:
        await _send(account, pair, None, overwrite, move=True, if_match=if_match)


async def _send(
    account: Account, pair: Pair, callback: Any, overwrite: bool, move: bool = False, **more: Any
) -> None:
    """Copy or move within the account."""
    if pair.is_dir:
        await directories.store_directory(account, pair.target)
        return
    if move:
        more["container"], path = names.split(pair.source)
    else:
        path, where = account.locate(pair.source)
        more |= where
    more["target_container"], target = names.split(pair.target)
    call = account.client.move if move else account.client.copy
    with await account.claim(pair.target, renames=pair.source if move else ""):
        step = call(path, target, overwrite=overwrite, progress=_progress(callback), **more)
        await directories.on_a_file(account, pair.source, step)


async def copy(
    account: Account,
    path1: Any,
    path2: Any,
    recursive: bool = False,
    maxdepth: int | None = None,
    on_error: str | None = None,
    batch_size: int | None = None,
    callback: Any = DEFAULT_CALLBACK,
    overwrite: bool = True,
    checksum: bool = False,
) -> None:
    options.check_choice("on_error", on_error, None, "raise", "ignore")

    async def copy_one(pair: Pair, child: Any) -> None:
        try:
            await _send(account, pair, child, overwrite, checksum=checksum)
        except errors.DirectoryError:
            await directories.store_directory(account, pair.target)
        except NotFoundError as error:
            if on_error != "ignore" or errors.lacks_container(error):
                raise

    pairs = await _account_pairs(account, path1, path2, recursive, maxdepth)
    await _run("copy", pairs, copy_one, account.identity, callback, account.at_once(batch_size))


async def mv(
    account: Account,
    path1: Any,
    path2: Any,
    recursive: bool = False,
    maxdepth: int | None = None,
    batch_size: int | None = None,
    callback: Any = DEFAULT_CALLBACK,
    overwrite: bool = True,
) -> None:
    source, target = await _remote_names(account, path1), await _remote_names(account, path2)
    if source == target:
        return
    if isinstance(source, str) and isinstance(target, str) and await listing.isdir(account, source):
        if not recursive:
            raise errors.not_a_file(source)
        if maxdepth is None:
            respells = account.identity(source) == account.identity(target)
            keeps_name = "/" in source and not respells and not _ends_in_slash(path1)
            if keeps_name and await _takes_files(account, path2):
                target = f"{target}/{source.rpartition('/')[2]}"
            if source != target:
                await _move_tree(account, Pair(source, target), callback, overwrite)
            return
    pairs = await _account_pairs(account, path1, path2, recursive, maxdepth, removes=True)
    pairs = [pair for pair in pairs if pair.source != pair.target]
    move = partial(_send, account, overwrite=overwrite, move=True)
    await _run("move", pairs, move, account.identity, callback, account.at_once(batch_size))
    await directories.prune(account, (pair.source for pair in pairs if pair.is_dir))


async def _move_tree(account: Account, pair: Pair, callback: Any, overwrite: bool) -> None:
    try:
        with directories.removing(account, pair.source):
            await _send(account, pair, callback, overwrite, move=True, recursive=True)
    except TreeError as error:
        errors.report("move", errors.by_name(pair.source, error), alone=False)
        raise


async def _account_pairs(
    account: Account,
    given: Any,
    to: Any,
    recursive: bool,
    maxdepth: int | None,
    removes: bool = False,
) -> list[Pair]:
    wanted = await _remote_names(account, given, versions=not removes)
    target = await _remote_names(account, to)
    source, into = expansion.remote(account), partial(_takes_files, account, to)
    pairs = await _pairs(source, given, wanted, target, into, recursive, maxdepth, removes=removes)
    if account.version_aware:  # Copied into a directory, a version takes its file's name.
        pairs = [pair._replace(target=names.split_version(pair.target)[0]) for pair in pairs]
    sources = {account.identity(pair.source): pair for pair in pairs if not pair.is_dir}
    for pair in pairs:
        if sources.get(account.identity(pair.target), pair) != pair:
            raise ConflictError(
                f"{pair.target!r} is both a source and a target. Do this in two steps.",
                path=pair.target,
            )
    return pairs


async def _pairs(
    source: expansion.Source,
    given: Any,
    wanted: str | list[str],
    target: str | list[str],
    into: Callable[[], Awaitable[bool]],
    recursive: bool,
    maxdepth: int | None,
    *,
    removes: bool = False,
    to_disk: bool = False,
) -> list[Pair]:
    """`wanted` is what was `given`, cleaned; `into` says whether the target is a directory."""
    if isinstance(wanted, list) and isinstance(target, list):
        return _zipped(wanted, target)
    single, whole = isinstance(wanted, str), recursive and maxdepth is None
    each = [wanted] if isinstance(wanted, str) else wanted
    entries, folders, by_pattern = await expansion.select(
        source, each, recursive, maxdepth, removes=removes
    )
    if single and not recursive and not has_magic(each[0]):
        if (entry := await source.look(each[0])) is None:
            raise errors.missing(each[0])
        entries[each[0]] = entry
    if to_disk:  # Some tools leave an empty blob for a folder, and a disk cannot have both.
        entries |= {name: names.directory(name) for name in folders if not entries[name]["size"]}
    if isinstance(target, list) or (by_pattern and not whole):
        entries = {name: entry for name, entry in entries.items() if not is_dir(entry)}
    if isinstance(target, list):
        return _zipped(list(entries), target)
    if not entries:
        return []
    keeps_name = single and (
        len(entries) == 1 if by_pattern else not _ends_in_slash(given) and await into()
    )
    targets = other_paths(list(entries), target, exists=keeps_name, flatten=not single)
    pairs = map(Pair, entries, targets, map(is_dir, entries.values()))
    return [pair for pair in pairs if whole or not pair.is_dir]


def _zipped(sources: list[str], targets: list[str]) -> list[Pair]:
    if len(sources) != len(targets):
        raise ConfigError(f"There are {len(sources)} sources for {len(targets)} targets.")
    return list(map(Pair, sources, targets))


async def _run(
    verb: str,
    pairs: list[Pair],
    work: Callable[[Pair, Any], Awaitable[object]],
    identity: Callable[[str], str],
    callback: Any,
    limit: int,
) -> None:
    """Do `work` on each pair, with a callback for its bytes. Go on past a failure, then raise."""
    # A directory that holds something is made on the way to that.
    parents = {pair.target.rpartition("/")[0] for pair in pairs}
    jobs = [pair for pair in dict.fromkeys(pairs) if not (pair.is_dir and pair.target in parents)]
    callback.set_size(sum(not pair.is_dir for pair in jobs))

    async def one(pair: Pair) -> None:
        if pair.is_dir:
            await work(pair, DEFAULT_CALLBACK)
            return
        transfers.claim(pair.source, pair.target, identity(pair.target))
        with callback.branched(pair.source, pair.target) as child:
            await work(pair, child)
        callback.relative_update()

    async with Transfers(limit) as transfers:
        for pair in jobs:
            await transfers.add(pair.source, partial(one, pair))
    errors.report(verb, transfers.failures, alone=len(set(pairs)) == 1)


async def _copy_chunks(
    reader: AsyncReader, write: Callable[[bytes], Awaitable[Any]], callback: Any
) -> None:
    callback.set_size(reader.info.size)
    async with contextlib.aclosing(reader.chunks()) as chunks:
        async for chunk in chunks:
            await write(chunk)
            callback.relative_update(len(chunk))


def _progress(callback: Any) -> Callable[[int, int | None], None] | None:
    def report(done: int, total: int | None) -> None:
        if total is not None and total != callback.size:
            callback.set_size(total)
        callback.relative_update(done - reported.pop())
        reported.append(done)

    reported = [0]
    return None if callback is DEFAULT_CALLBACK or callback is None else report


def _ends_in_slash(path: Any) -> bool:
    return bool(trailing_sep(stringify_path(path)))


async def _remote_names(account: Account, path: Any, versions: bool = False) -> str | list[str]:
    return await (account.names if is_many(path) else account.name)(path, versions=versions)


async def _takes_files(account: Account, target: Any) -> bool:
    with contextlib.suppress(AuthorizationError):  # A credential may write and not look.
        return _ends_in_slash(target) or await listing.isdir(account, target)
    return False


def _local_names(path: Any) -> str | list[str]:
    if is_many(path):
        return [str(_local_names(each)) for each in path]
    text: str = make_path_posix(stringify_path(path).removeprefix("file://"))
    return text.rstrip("/") or "/"


async def _is_local_folder(path: Any) -> bool:
    return _ends_in_slash(path) or await asyncio.to_thread(os.path.isdir, str(_local_names(path)))


def _on_disk(name: str) -> Entry | None:
    if not os.path.lexists(name):
        return None
    return {"name": name, "type": "directory" if os.path.isdir(name) else "file"}


def _disk_matches(pattern: str, maxdepth: int | None) -> list[Entry]:
    return list(filter(None, map(_on_disk, LocalFileSystem().glob(pattern, maxdepth))))


def _disk_tree(path: str, maxdepth: int | None) -> list[Entry]:
    top = _on_disk(path)
    return [top, *(_scan(path, maxdepth) if is_dir(top) else ())] if top else []


def _scan(folder: str, depth: int | None) -> Iterator[Entry]:
    """Unlike fsspec's own scan, this never skips a folder that it cannot read."""
    try:
        with os.scandir(folder) as scan:
            # A link to a directory counts as a file, so that its upload fails and is reported.
            found = [(entry.name, entry.is_dir(follow_symlinks=False)) for entry in scan]
    except PermissionError:
        raise AuthorizationError(f"Cannot list {folder!r}: permission denied.") from None
    for name, is_folder in found:
        path = f"{folder.rstrip('/')}/{name}"
        yield {"name": path, "type": "directory" if is_folder else "file"}
        if is_folder and depth != 1:
            yield from _scan(path, depth and depth - 1)


_DISK = expansion.Source(
    lambda name: asyncio.to_thread(_on_disk, name),
    lambda pattern, depth: asyncio.to_thread(_disk_matches, pattern, depth),
    lambda name, depth: asyncio.to_thread(_disk_tree, name, depth),
)
