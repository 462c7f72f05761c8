"""Copy and move files: within the account, to the disk and from it."""

import asyncio
import os
import posixpath
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from functools import partial
from glob import has_magic
from pathlib import Path
from typing import Any

from fsspec.callbacks import DEFAULT_CALLBACK
from fsspec.implementations.local import make_path_posix, trailing_sep
from fsspec.utils import isfilelike, stringify_path

from storeconn.connector import AsyncClient, connect_async
from storeconn.errors import ConflictError, Error, NotFoundError, TreeError
from storeconn.filesystem import failures, names, options, running, selecting
from storeconn.filesystem.contents import Contents
from storeconn.filesystem.names import is_dir
from storeconn.filesystem.selecting import Pair

Work = Callable[[Pair, Any], Awaitable[object]]
"""Transfers a pair, telling a callback of its bytes."""

_UPLOADS_AT_ONCE = 64
"""Each may hold 4 MiB."""
_DOWNLOADS_AT_ONCE = 96
"""Each may hold a file open beside the connections, and a process may have only 256 descriptors."""


class Transfers(Contents):
    """`get`, `put`, `cp` and `mv`. They go on past a failure, and then report every one."""

    async def _remote_pairs(
        self,
        source: Any,
        target: str | list[str],
        into: Callable[[], Awaitable[bool]],
        recursive: bool,
        maxdepth: int | None,
    ) -> list[Pair]:
        wanted = self._strip_protocol(source)
        return await _pairs(self, source, wanted, target, into, recursive, maxdepth)

    async def _takes_files(self, target: Any) -> bool:
        return trailing_sep(stringify_path(target)) or await self._isdir(target)

    async def _get_file(
        self,
        rpath: Any,
        lpath: Any = None,
        callback: Any = DEFAULT_CALLBACK,
        outfile: Any = None,
        **hints: Any,
    ) -> None:
        options.check_reading(hints)
        name = self._strip_protocol(rpath)
        if outfile is not None or isfilelike(lpath):
            await self._pour(name, lpath if outfile is None else outfile, callback)
            return
        container, path = names.split(name)
        try:
            await self.client.download_file(
                path, lpath, progress=_progress(callback), container=container
            )
        except (NotFoundError, ConflictError):
            if not await self._isdir(name):
                raise
            await connect_async(Path(lpath)).create_container()

    async def _pour(self, name: str, file: Any, callback: Any) -> None:
        reader = await self.pin(name, self.blocksize)
        callback.set_size(reader.info.size)
        async with aclosing(reader.chunks()) as chunks:
            async for chunk in chunks:
                await asyncio.to_thread(file.write, chunk)
                callback.relative_update(len(chunk))

    async def _get(
        self,
        rpath: Any,
        lpath: Any,
        recursive: bool = False,
        callback: Any = DEFAULT_CALLBACK,
        maxdepth: int | None = None,
        batch_size: int | None = None,
        **hints: Any,
    ) -> None:
        options.check_reading(hints)
        target = _on_disk(lpath)
        into = partial(_is_local_folder, lpath)
        pairs = await self._remote_pairs(rpath, target, into, recursive, maxdepth)
        # A client rooted at the target refuses every name, and every link, that leads out of it.
        root = connect_async(Path(target)) if isinstance(target, str) else None

        async def get(pair: Pair, child: Any) -> None:
            if root and pair.target != target:
                await self._get_into(root, pair, pair.target[len(target) :], child)
            elif root and pair.is_dir:
                await root.create_container()
            else:
                names.split(pair.source)
                await self._get_file(pair.source, pair.target, child)

        key = partial(_local_identity, root.case_sensitive if root else sys.platform == "linux")
        limit = self._at_once(batch_size, _DOWNLOADS_AT_ONCE)
        await _run("get", pairs, get, key, callback, limit)

    async def _get_into(self, root: AsyncClient, pair: Pair, inside: str, callback: Any) -> None:
        container, path = names.split(pair.source)
        if pair.is_dir:
            await root.make_dir(inside)
        else:
            progress = _progress(callback)
            await self.client.copy(path, inside, to=root, progress=progress, container=container)

    async def _put_file(
        self,
        lpath: Any,
        rpath: Any,
        callback: Any = DEFAULT_CALLBACK,
        mode: str = "overwrite",
        **more: Any,
    ) -> None:
        name = self._strip_protocol(rpath)
        if os.path.isdir(lpath):  # noqa: ASYNC240
            await self._make_directory(name)
        else:
            await self._upload(lpath, name, callback, options.for_writing({"mode": mode, **more}))

    async def _upload(self, local: Any, name: str, callback: Any, spec: dict[str, Any]) -> None:
        container, path = names.split(name)
        if self._intrans:
            await self.transaction.stage(name, _chunks_of(local), spec)
        else:
            progress = _progress(callback)
            await self.client.upload_file(
                local, path, progress=progress, container=container, **spec
            )
            self._made.filled(name)

    async def _put(
        self,
        lpath: Any,
        rpath: Any,
        recursive: bool = False,
        callback: Any = DEFAULT_CALLBACK,
        maxdepth: int | None = None,
        batch_size: int | None = None,
        **more: Any,
    ) -> None:
        spec = options.for_writing(more)
        target, into = self._strip_protocol(rpath), partial(self._takes_files, rpath)
        disk = selecting.Disk()
        pairs = await _pairs(disk, lpath, _on_disk(lpath), target, into, recursive, maxdepth)

        async def put(pair: Pair, child: Any) -> None:
            if pair.is_dir:
                await self._make_directory(pair.target)
            elif isinstance(target, list):
                await self._put_file(pair.source, pair.target, child, **spec)
            else:
                await self._upload(pair.source, pair.target, child, spec)

        limit = self._at_once(batch_size, _UPLOADS_AT_ONCE)
        await _run("put", pairs, put, self._identity, callback, limit)

    async def _cp_file(self, path1: Any, path2: Any, overwrite: bool = True, **_: Any) -> None:
        pair = Pair(self._strip_protocol(path1), self._strip_protocol(path2))
        await self._carry(self.client.copy, overwrite, pair, DEFAULT_CALLBACK)

    async def _mv_file(self, path1: Any, path2: Any, overwrite: bool = True, **_: Any) -> None:
        pair = Pair(self._strip_protocol(path1), self._strip_protocol(path2))
        if pair.source != pair.target:
            await self._carry(self.client.move, overwrite, pair, DEFAULT_CALLBACK)

    async def _carry(
        self, call: Callable[..., Awaitable[object]], overwrite: bool, pair: Pair, callback: Any
    ) -> None:
        if pair.is_dir:
            await self._make_directory(pair.target)
            return
        (container, path), (target_container, target) = map(names.split, (pair.source, pair.target))
        step = call(
            path,
            target,
            overwrite=overwrite,
            progress=_progress(callback),
            container=container,
            target_container=target_container,
        )
        await self._reading(pair.source, step)
        self._made.filled(pair.target)

    async def _copy(
        self,
        path1: Any,
        path2: Any,
        recursive: bool = False,
        maxdepth: int | None = None,
        on_error: str | None = None,
        batch_size: int | None = None,
        callback: Any = DEFAULT_CALLBACK,
        overwrite: bool = True,
        **hints: Any,
    ) -> None:
        options.check_reading(hints)
        pairs = await self._account_pairs(path1, path2, recursive, maxdepth)

        async def copy(pair: Pair, child: Any) -> None:
            try:
                await self._carry(self.client.copy, overwrite, pair, child)
            except failures.DirectoryError:
                await self._make_directory(pair.target)
            except NotFoundError as error:
                if on_error != "ignore" or failures.lacks_container(error):
                    raise

        await _run("copy", pairs, copy, self._identity, callback, self._at_once(batch_size))

    async def _account_pairs(
        self, source: Any, target: Any, recursive: bool, maxdepth: int | None
    ) -> list[Pair]:
        into = partial(self._takes_files, target)
        pairs = await self._remote_pairs(
            source, self._strip_protocol(target), into, recursive, maxdepth
        )
        sources = {self._identity(pair.source): pair for pair in pairs if not pair.is_dir}
        for pair in pairs:
            if sources.get(self._identity(pair.target), pair) != pair:
                raise ConflictError(
                    f"{pair.target!r} is both a source and a target. Do this in two steps.",
                    path=pair.target,
                )
        return pairs

    async def _mv(
        self,
        path1: Any,
        path2: Any,
        recursive: bool = False,
        maxdepth: int | None = None,
        batch_size: int | None = None,
        callback: Any = DEFAULT_CALLBACK,
        overwrite: bool = True,
        **_: Any,
    ) -> None:
        source, target = self._strip_protocol(path1), self._strip_protocol(path2)
        if source == target:
            return
        if isinstance(source, str) and isinstance(target, str):
            entry = await self._look(source)
            if entry and is_dir(entry) and not recursive:
                raise failures.not_a_file(source)
            if entry and is_dir(entry) and maxdepth is None:
                if "/" in source and not _ends_in_slash(path1) and await self._takes_files(path2):
                    target = f"{target}/{source.rpartition('/')[2]}"
                await self._move_tree(overwrite, Pair(source, target), callback)
                return
        pairs = await self._account_pairs(path1, path2, recursive, maxdepth)
        pairs = [pair for pair in pairs if pair.source != pair.target]
        move = partial(self._carry, self.client.move, overwrite)
        await _run("move", pairs, move, self._identity, callback, self._at_once(batch_size))
        await self._prune(pair.source for pair in pairs if pair.is_dir)

    async def _move_tree(self, overwrite: bool, pair: Pair, callback: Any) -> None:
        call = partial(self.client.move, recursive=True)
        if pair.source == pair.target:
            return
        try:
            with self._removing(pair.source):
                await self._carry(call, overwrite, pair, callback)
        except TreeError as error:
            failures.report("move", failures.by_name(pair.source, error), alone=False)
            raise


async def _pairs(
    source: selecting.Source,
    given: Any,
    wanted: str | list[str],
    target: str | list[str],
    into: Callable[[], Awaitable[bool]],
    recursive: bool,
    maxdepth: int | None,
) -> list[Pair]:
    """`wanted` is what was `given`, cleaned; `into` says whether the target is a directory."""
    if isinstance(wanted, list) and isinstance(target, list):
        return selecting.zipped(wanted, target)
    single = isinstance(wanted, str)
    each = [wanted] if isinstance(wanted, str) else wanted
    selection = await selecting.select(source, each, recursive=recursive, maxdepth=maxdepth)
    if isinstance(wanted, str) and not recursive and not has_magic(wanted):
        if (entry := await source._look(wanted)) is None:
            raise failures.missing(wanted)
        selection.entries[wanted] = entry
    asks = single and isinstance(target, str) and not selection.by_pattern
    return selecting.pair_up(
        selection,
        target,
        single=single,
        whole=recursive and maxdepth is None,
        into=asks and not _ends_in_slash(given) and await into(),
    )


async def _run(
    verb: str, pairs: list[Pair], work: Work, key: Callable[[str], str], callback: Any, limit: int
) -> None:
    pairs = list(dict.fromkeys(pairs))
    clashes = selecting.collisions(pairs, key)
    failed: dict[str, Error] = {pair.source: error for pair, error in clashes.items()}
    # A directory that holds something is made on the way to that.
    parents = {pair.target.rpartition("/")[0] for pair in pairs}
    jobs = [p for p in pairs if p not in clashes and not (p.is_dir and p.target in parents)]
    callback.set_size(sum(not pair.is_dir for pair in jobs))

    async def attempt(pair: Pair) -> None:
        try:
            if pair.is_dir:
                await work(pair, DEFAULT_CALLBACK)
                return
            with callback.branched(pair.source, pair.target) as child:
                await work(pair, child)
            callback.relative_update()
        except Error as error:
            failed[pair.source] = error

    await running.mapped(attempt, jobs, limit)
    failures.report(verb, failed, alone=len(pairs) == 1)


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


def _on_disk(path: Any) -> str | list[str]:
    if isinstance(path, list | tuple):
        return [str(_on_disk(each)) for each in path]
    text: str = make_path_posix(stringify_path(path).removeprefix("file://"))
    return text.rstrip("/") or "/"


async def _is_local_folder(path: Any) -> bool:
    return _ends_in_slash(path) or await asyncio.to_thread(os.path.isdir, str(_on_disk(path)))


def _local_identity(case_sensitive: bool, path: str) -> str:
    return posixpath.normpath(path if case_sensitive else path.lower())


async def _chunks_of(local: Any) -> AsyncIterator[bytes]:
    file = await asyncio.to_thread(Path(local).resolve)
    async with connect_async(file.parent).open(file.name) as reader:
        async for chunk in reader.chunks():
            yield chunk
