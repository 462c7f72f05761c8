"""Find what matches a glob, listing only the folders that can hold a match."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from datetime import datetime
from functools import partial
from itertools import takewhile

from storeconn.concurrency import tasks
from storeconn.connector import paths
from storeconn.connector.backends.protocol import Backend, directory
from storeconn.connector.transfer import listing
from storeconn.connector.transfer.trees import with_parents
from storeconn.errors import InvalidPathError
from storeconn.info import FileInfo
from storeconn.patterns import ANY_DEPTH, Glob, any_name, has_wildcard, literal_start

_AT_ONCE = 128
_MANY_FOLDERS = 32


async def matching(
    backend: Backend, pattern: str, now: Callable[[], datetime], *, directories: bool
) -> AsyncGenerator[list[FileInfo]]:
    """The matches of a clean pattern. A name that exists just as it is written is no pattern."""
    Glob(pattern)  # A wrong one is refused before any request.
    parts = pattern.split("/")
    folders = [""]
    for index, part in enumerate(parts):
        is_last = index == len(parts) - 1
        if part == ANY_DEPTH:
            rest = Glob("/".join(parts[index:]))
            for folder in folders:
                async with aclosing(_below(backend, folder, now, directories)) as pages:
                    async for page in pages:
                        yield [entry for entry in page if rest.matches(entry.path[len(folder) :])]
            return
        if not is_last and not has_wildcard(part):
            folders = [f"{folder}{part}/" for folder in folders]
            continue
        found: list[FileInfo] = []
        levels = await _levels_together(backend, parts, folders, now) if is_last else None
        if levels is None:
            await tasks.each(folders, partial(_add_level, found, backend, part, now), _AT_ONCE)
        else:
            found = [entry for level in levels for entry in _itself_or_all(part, level)]
        if is_last:
            yield [entry for entry in found if directories or not entry.is_dir]
        # The path of a folder with no name, `in//`, has its slash already.
        folders = [f"{entry.path.removesuffix('/')}/" for entry in found if entry.is_dir]


def _itself_or_all(part: str, candidates: list[FileInfo]) -> list[FileInfo]:
    return [entry for entry in candidates if entry.name == part] or candidates


async def _add_level(
    found: list[FileInfo], backend: Backend, part: str, now: Callable[[], datetime], folder: str
) -> None:
    start, matches = folder + literal_start(part), any_name([part]).match
    level: list[FileInfo] = []
    batches = listing.visible(backend, start, now, recursive=False, directories=True)
    async with aclosing(batches):
        async for batch in batches:
            level += [e for e in batch.entries if matches(name := e.name) or name == part]
    found += _itself_or_all(part, level)


async def _levels_together(
    backend: Backend, parts: list[str], folders: list[str], now: Callable[[], datetime]
) -> list[list[FileInfo]] | None:
    """The candidates in each of many folders, from one flat listing; None if that is waste.

    It may pay on Blob, if the wildcards rule out no folder and no start of a name.
    """
    literal = list(takewhile(lambda part: not has_wildcard(part), parts))
    if backend.traits.real_directories or len(folders) < _MANY_FOLDERS:
        return None
    if set(parts[len(literal) : -1]) != {"*"} or not parts[-1].startswith("*"):
        return None
    levels: dict[str, list[FileInfo]] = {folder[:-1]: [] for folder in folders}
    matches, allowed = any_name(parts[-1:]).match, len(folders)
    async with aclosing(_below(backend, "/".join([*literal, ""]), now, True)) as pages:
        async for page in pages:
            for entry in page:
                if "//" in entry.path:  # A folder with no name would be taken for its parent.
                    return None
                folder, _, name = entry.path.rpartition("/")
                if not entry.is_dir:
                    allowed += 1 if folder in levels else -1
                if folder in levels and (matches(name) or name == parts[-1]):
                    levels[folder].append(entry)
            if allowed < 0:
                return None
    return list(levels.values())


async def _below(
    backend: Backend, prefix: str, now: Callable[[], datetime], directories: bool
) -> AsyncGenerator[list[FileInfo]]:
    folders: set[str] = set()
    batches = listing.visible(backend, prefix, now, recursive=True, directories=directories)
    async with aclosing(batches):
        async for batch in batches:
            yield [entry for entry in batch.entries if not entry.is_dir]
            if directories:  # On Blob, most are only implied by their files.
                folders |= {
                    entry.path if entry.is_dir else entry.path.rpartition("/")[0]
                    for entry in batch.entries
                }
    inside = (path for path in with_parents(folders) if len(path) > len(prefix))
    yield [listing.as_of(now(), directory(backend.container, path)) for path in inside]


def checked(backend: Backend, pattern: paths.PathLike) -> str:
    """A pattern as `matching` takes it."""
    text = paths.clean(pattern, keep_empty_parts=not backend.traits.real_directories)
    if not text.rstrip("/"):
        raise InvalidPathError("The pattern is empty. For every file, write '**'.")
    for part in text.rstrip("/").split("/"):
        backend.check_name(literal_start(part) + "_" * has_wildcard(part))
    return text
