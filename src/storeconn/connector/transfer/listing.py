"""Walk a backend's pages, several at a time, and hide what is ours."""

import asyncio
import math
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from datetime import UTC, datetime

import attrs

from storeconn.concurrency import tasks
from storeconn.connector.backends import names
from storeconn.connector.backends.capabilities import FlatNamespace
from storeconn.connector.backends.protocol import Backend, Page
from storeconn.info import FileInfo

_LEAST_PARALLEL, _MOST_PARALLEL = 16, 64
_HANDSHAKE_SECONDS = 0.004
"""The CPU time that one more connection costs."""
_BULK = 4096


@attrs.frozen
class Batch:
    """Some of a listing: see `Page`."""

    entries: list[FileInfo]
    strays: list[FileInfo]


def as_of(now: datetime, info: FileInfo) -> FileInfo:
    """Date a directory to the present: its own time ignores its files, and would make it seem old.

    `now` is by the service's clock, which may be ahead of ours.
    """
    return attrs.evolve(info, last_modified=max(now, datetime.now(UTC))) if info.is_dir else info


def parallelism(pages: int, latency: float) -> int:
    """How many of `pages` to ask for at once: where one more connection saves what it costs."""
    best = round(math.sqrt(pages * latency / _HANDSHAKE_SECONDS))
    return min(max(best, _LEAST_PARALLEL), _MOST_PARALLEL)


async def walk(
    backend: Backend, prefix: str, *, recursive: bool, into_state: bool = False, bulk: bool = True
) -> AsyncGenerator[Batch]:
    """Everything stored under `prefix`, as the backend names it, with bounded read-ahead.

    `into_state` says whether to descend into folders of our own records. `bulk` gathers a
    flat namespace's short batches, which are quicker to pass on, into long ones to act on at once.
    """
    if recursive and isinstance(backend, FlatNamespace):
        gathered: list[FileInfo] = []
        async with aclosing(backend.list_flat(prefix)) as flat:
            async for entries in flat:
                gathered += entries
                if not bulk or len(gathered) >= _BULK:
                    yield Batch(gathered, [])
                    gathered = []
        yield Batch(gathered, [])
        return
    waiting: list[tuple[str, str | None]] = [(prefix, None)]
    running: dict[asyncio.Task[Page], str] = {}
    began, latency, asked = time.monotonic(), 0.0, 0

    def start_more() -> None:
        nonlocal asked
        while waiting and len(running) < parallelism(asked + len(waiting), latency):
            asked += 1
            start, marker = waiting.pop()
            running[tasks.in_background(backend.list_page(start, marker))] = start

    try:
        start_more()
        while running:
            done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            latency = latency or time.monotonic() - began
            batch = Batch([], [])
            for task in done:
                page, start = task.result(), running.pop(task)
                if page.marker:
                    waiting.append((start, page.marker))
                    start_more()
                entries = await page.entries()
                if recursive:
                    waiting += [
                        (f"{entry.path}/", None)
                        for entry in entries
                        if entry.is_dir and (into_state or entry.name != names.STATE_FOLDER)
                    ]
                batch.entries.extend(entries)
                batch.strays.extend(page.strays)
            start_more()
            yield batch
    finally:
        await tasks.stop(running)


async def visible(
    backend: Backend,
    prefix: str,
    now: Callable[[], datetime],
    *,
    recursive: bool,
    directories: bool,
    bulk: bool = True,
) -> AsyncGenerator[Batch]:
    """What users see under `prefix`. Stale temporary files met on the way are swept."""
    asked_for_state = names.is_state(prefix.rpartition("/")[0])
    # On Blob a folder can be listed twice: as a prefix and by its marker.
    seen_folders = {prefix.removesuffix("/")} if prefix.endswith("/") or not prefix else set()
    batches = walk(backend, prefix, recursive=recursive, into_state=asked_for_state, bulk=bulk)
    async with aclosing(batches):
        async for batch in batches:
            shown, stale = [], []
            for entry in batch.entries:
                if names.STATE_FOLDER in entry.path:
                    if names.is_temporary(entry.path):
                        if not entry.is_dir and now() - entry.last_modified > names.STALE:
                            stale.append(entry)
                        continue
                    if names.is_state(entry.path) and not asked_for_state:
                        continue
                if not entry.is_dir:
                    shown.append(entry)
                elif entry.path == "/" and not recursive:
                    # That path is the root, so this folder's files are shown in its place.
                    async for inside in walk(backend, "/", recursive=True):
                        shown += [file for file in inside.entries if not file.is_dir]
                elif directories and (path := entry.path.removesuffix("/")) not in seen_folders:
                    if not backend.traits.real_directories:
                        seen_folders.add(path)
                    # The folder `in//` is not `in/`.
                    path = entry.path if path.endswith("/") else path
                    shown.append(as_of(now(), attrs.evolve(entry, path=path)))
            await backend.sweep(stale)
            if shown or batch.strays:
                yield Batch(shown, batch.strays)
