"""Read and write whole files and ranges, one or many at a time."""

import contextlib
from collections import Counter
from collections.abc import Awaitable, Iterable
from itertools import repeat
from typing import Any

from fsspec.callbacks import DEFAULT_CALLBACK

from storeconn.connector import AsyncReader, AsyncWriter
from storeconn.errors import AlreadyExistsError, ConfigError, ConflictError, Error, NotFoundError
from storeconn.filesystem import errors, expansion, listing, names, options, pending_writes
from storeconn.filesystem.account import Account, is_many, mapped
from storeconn.filesystem.directories import on_a_file
from storeconn.filesystem.names import is_dir


async def pin(
    account: Account, name: str, prefetch: int = 0, if_match: str | None = None
) -> AsyncReader:
    """A reader of the version that is there now, which must be `if_match` if that is given."""
    path, where = account.locate(name)
    opening = account.client.open(path, prefetch=prefetch, if_match=if_match, **where)
    return await on_a_file(account, name, opening)


async def cat_file(
    account: Account,
    path: Any,
    start: int | None = None,
    end: int | None = None,
    if_match: str | None = None,
) -> bytes:
    return await _range(account, await account.name(path, versions=True), start, end, if_match)


async def _range(
    account: Account, name: str, start: int | None, end: int | None, if_match: str | None = None
) -> bytes:
    offset = int(start or 0)
    if offset < 0 or (end or 0) < 0:
        return await _slice(await pin(account, name, 0, if_match), start, end)
    path, where = account.locate(name)
    length = None if end is None else max(0, int(end) - offset)
    step: Awaitable[bytes] = account.client.download(
        path, offset=offset, length=length, if_match=if_match, **where
    )
    return await on_a_file(account, name, step)


async def _slice(reader: AsyncReader, start: int | None, end: int | None) -> bytes:
    first, last, _ = slice(start, end).indices(reader.info.size)
    return await reader.read_at(first, max(0, last - first))


async def cat(
    account: Account,
    path: Any,
    recursive: bool = False,
    on_error: str = "raise",
    batch_size: int | None = None,
    callback: Any = DEFAULT_CALLBACK,
    maxdepth: int | None = None,
    start: int | None = None,
    end: int | None = None,
) -> Any:
    options.check_choice("on_error", on_error, "raise", "omit", "return")
    wanted = await account.names(path, versions=True)
    selection = await expansion.select(expansion.remote(account), wanted, recursive, maxdepth)
    expands = recursive or selection.by_pattern
    files = [name for name, entry in selection.entries.items() if not (expands and is_dir(entry))]
    callback.set_size(len(files))

    async def read(name: str) -> bytes | Error:
        result = await errors.outcome(_range(account, name, start, end))
        # To omit any other failure would pass it off as a missing file.
        absent = isinstance(result, NotFoundError | errors.DirectoryError)
        passes = on_error == "return" or (on_error == "omit" and absent)
        if isinstance(result, Error) and not passes:
            raise result
        callback.relative_update()
        return result

    results = await mapped(read, files, account.at_once(batch_size))
    if not is_many(path) and files == wanted:
        return results[0]
    found = zip(files, results, strict=True)
    return {name: data for name, data in found if on_error != "omit" or type(data) is bytes}


async def cat_ranges(
    account: Account,
    paths: list[Any],
    starts: Any,
    ends: Any,
    max_gap: int | None = None,
    on_error: str = "return",
    batch_size: int | None = None,
) -> list[bytes | Error]:
    options.check_choice("on_error", on_error, "raise", "return")
    if not isinstance(paths, list):
        raise TypeError("cat_ranges takes a list of paths.")
    files = await account.names(paths, versions=True)
    starts, ends = (
        list(bound if isinstance(bound, Iterable) else repeat(bound, len(files)))
        for bound in (starts, ends)
    )
    if not len(files) == len(starts) == len(ends):
        raise ConfigError("cat_ranges needs as many starts and ends as paths.")
    # Ranges of one file must all come from one version of it.
    shared = [name for name, count in Counter(files).items() if count > 1]
    pins = await mapped(lambda name: errors.outcome(pin(account, name)), shared)
    readers = dict(zip(shared, pins, strict=True))

    async def read(job: tuple[str, int | None, int | None]) -> bytes | Error:
        result: bytes | Error
        if isinstance(reader := readers.get(job[0]), Error):
            result = reader
        else:
            step = _slice(reader, *job[1:]) if reader else _range(account, *job)
            result = await errors.outcome(step)
        if isinstance(result, Error) and on_error != "return":
            raise result
        return result

    jobs = list(zip(files, starts, ends, strict=True))
    return await mapped(read, jobs, account.at_once(batch_size))


async def pipe_file(
    account: Account, path: Any, value: Any, mode: str = "overwrite", **more: Any
) -> None:
    name, spec = await account.name(path), options.for_writing(more, mode)
    container, inside = names.split(name)
    if account.transaction is not None:
        async with AsyncWriter(await pending_writes.begin(account, name, spec)) as file:
            await file.write(value.encode() if isinstance(value, str) else value)
    else:
        with await account.claim(name):
            await account.client.upload(inside, value, container=container, **spec)


async def pipe(
    account: Account,
    path: Any,
    value: Any = None,
    batch_size: int | None = None,
    callback: Any = DEFAULT_CALLBACK,
    mode: str = "overwrite",
    **more: Any,
) -> None:
    if isinstance(path, dict) and value is not None:
        raise ConfigError("pipe takes a path and a value, or a dict of them, and not both.")
    given = path if isinstance(path, dict) else {path: value}
    values = dict(zip(await account.names(list(given)), given.values(), strict=True))
    if len(set(map(account.identity, values))) < len(given):
        raise ConflictError("Two of the paths would both become one file. Rename one of them.")
    spec = options.for_writing(more, mode)
    callback.set_size(len(values))
    failed: dict[str, Error] = {}

    async def write(name: str) -> None:
        if error := await errors.outcome(pipe_file(account, name, values[name], **spec)):
            failed[name] = error
        callback.relative_update()

    await mapped(write, list(values), account.at_once(batch_size))
    errors.report("write", failed, alone=len(values) == 1)


async def touch(account: Account, path: Any, truncate: bool = True, **more: Any) -> None:
    if truncate:
        await pipe_file(account, path, b"", **more)
    elif spec := options.for_writing(more):
        raise ConfigError(f"touch(truncate=False) does not support {min(spec)}=.")
    elif (entry := await listing.look(account, await account.name(path))) is None:
        with contextlib.suppress(AlreadyExistsError):
            await pipe_file(account, path, b"", "create")
    elif not is_dir(entry):
        # Storing the same metadata again is the one way to move the time and no content.
        container, inside = names.split(entry["name"])
        await account.client.set_metadata(inside, entry["metadata"] or {}, container=container)


async def setxattrs(account: Account, path: Any, metadata: dict[str, str]) -> None:
    if account.version_aware and "version_id" in metadata:
        raise ConfigError("setxattrs cannot change a version, and takes no version_id here.")
    container, inside = names.split(await account.name(path))
    await account.client.set_metadata(inside, metadata, container=container)


async def sign(
    account: Account, path: Any, expiration: float = 100, permissions: str = "r", **link: Any
) -> str:
    return await url(account, path, expiration, permissions, **link)


async def url(
    account: Account, path: Any, expires: float = 3600, permissions: str = "r", **link: Any
) -> str:
    """A link to one file that works for `expires` seconds."""
    name = await account.name(path, versions=True)
    inside, where = account.locate(name)
    if not inside:  # The client would grant the whole container.
        raise errors.DirectoryError(f"{name!r} is no file. See the client's sas_url.", path=name)
    where |= {key: link.pop(key, None) for key in ("ip", "download_name")}
    headers = {key: value for key, value in link.items() if value is not None}
    return await account.client.sas_url(
        inside, permissions, expires, content_headers=headers or None, **where
    )
