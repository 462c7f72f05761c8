"""`storeconn cp` and `mv`: decide where each source goes, and send it there."""

import contextlib
import os
import sys
import threading
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import attrs

from storeconn.cli import jobs, wildcards
from storeconn.cli.commands.files.cat import to_stdout
from storeconn.cli.output import progress, terminal
from storeconn.cli.places import Place, Places
from storeconn.errors import AlreadyExistsError, ConfigError, Error, InvalidPathError, TreeError
from storeconn.info import CopyInfo, fold_case
from storeconn.patterns import Filter

STREAM = "-"
_CHUNK = 4 << 20
_STORED = ("content_headers", "tags", "tier")
_COPYING = ("skip_unchanged", "checksum", "version_id", "preserve_times")


def target_path(source: Place, target: Place, *, source_is_dir: bool, target_is_dir: bool) -> str:
    """Where a source goes.

    A folder goes inside the target only if the target was typed as a folder, not because one is
    there. So a command that is run twice does the same thing twice.
    """
    inside = target.as_folder and not source.as_folder if source_is_dir else target_is_dir
    return target.prefix + source.name if inside else target.path


def run(options: Namespace) -> int:
    """Copy or move every source, going on past failures."""
    move = options.command == "mv"
    *sources, target = options.places
    if not sources:
        raise ConfigError("Give a source and a target.")
    if STREAM in sources and (len(sources) > 1 or target == STREAM):
        raise ConfigError("With - as the source, give just one target, and make it a file.")
    with Places(options.connectors) as places:
        if target == STREAM:
            if move:
                raise ConfigError("mv cannot know that a stream was stored. Use cp, then rm.")
            to_stdout(places, sources, options.version_id, quiet=options.quiet)
            return 0
        end = places.find(target)
        wildcards.refuse(end, "Name the folder that the files are to go in.")
        if sources == [STREAM]:
            with contextlib.suppress(*[AlreadyExistsError] * (not move and options.skip_existing)):
                _from_stdin(end, options)
            return 0
        chosen = Filter(options.include, options.exclude)
        found = [
            wildcards.expand(places, source, recursive=options.recursive, removes=move)
            for source in sources
        ]
        starts = [start for some, _ in found for start in some]
        several = len(sources) > 1 or found[0][1]
        if not move and options.preserve_times and end.client.url.startswith("azblob://"):
            terminal.tell("storeconn: Times are not kept: a blob's is always that of its upload.")
            options.preserve_times = False
        plan = _plan(starts, end, options.recursive, chosen, several=several)
        work = _preview if options.dry_run else _send
        return jobs.run(
            (
                (partial(work, start, end, path, options, move=move), _is_brief(start, options))
                for start, path in plan
            ),
            options,
        )


def _is_brief(start: Place, options: Namespace) -> bool:
    return not options.dry_run and start.size is not None and start.size <= _CHUNK


def _plan(
    starts: list[Place], end: Place, recursive: bool, chosen: Filter, *, several: bool
) -> list[tuple[Place, str]]:
    target_is_dir = end.as_folder or end.kind() == "folder"
    if several and not end.as_folder:
        if not target_is_dir:
            raise ConfigError(f"Several sources need a folder as the target: write {end.text}/")
        end = attrs.evolve(end, as_folder=True)
    plan, taken = [], set()
    for start in starts:
        if start.is_link:
            raise InvalidPathError(f"{start.text!r} is a symbolic link. Use cp, then rm.")
        is_dir = start.as_folder or (recursive and start.kind() == "folder")
        if start.as_folder and not recursive:
            raise InvalidPathError(f"{start.text!r} is a folder. To take all of it, pass -r.")
        kind = start.kind() if chosen and not is_dir else start.known
        if kind == "file" and not chosen.keeps(start.name):
            continue
        path = target_path(start, end, source_is_dir=is_dir, target_is_dir=target_is_dir)
        key = path if end.client.case_sensitive else fold_case(path)
        if key in taken and not is_dir:
            raise ConfigError(f"Two sources would both become {end.shown(path)!r}.")
        taken.add(key)
        plan.append((attrs.evolve(start, known=kind), path))
    return plan


@contextlib.contextmanager
def _advising(*, move: bool) -> Iterator[None]:
    try:
        yield
    except AlreadyExistsError as error:
        if not move:
            raise
        raise AlreadyExistsError(f"{error} To replace it, pass --overwrite.") from error


def _given(options: Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names}


def _send(start: Place, end: Place, path: str, options: Namespace, *, move: bool) -> list[str]:
    shown = progress.wanted(quiet=options.quiet) and not _is_brief(start, options)
    total = _size_in_background(start) if shown and options.recursive else None
    with progress.bar(start.name or start.text, shown=shown, total=total) as advance:
        more = _filters(start, options) | _given(options, *_STORED, *(() if move else _COPYING))
        skips = not move and options.skip_existing
        # One file needs no look first, which a write-only credential could not take.
        if skips and options.recursive:
            more["skip_existing"] = True
        send: Callable[..., CopyInfo] = start.client.move if move else start.client.copy
        done = CopyInfo("success", skipped=1)
        with _advising(move=move), contextlib.suppress(*[AlreadyExistsError] * skips):
            done = send(
                start.path,
                path,
                to=end.client,
                recursive=options.recursive,
                overwrite=options.overwrite and not skips,
                progress=advance if shown else None,
                **more,
            )
    files = terminal.files_text(done.files, done.bytes)
    if done.skipped:
        files += f"; {done.skipped:,} {'already there' if skips else 'unchanged'}"
    return [] if options.quiet else [f"{'Moved' if move else 'Copied'} {start.text}: {files}."]


def _filters(start: Place, options: Namespace) -> dict[str, Any]:
    """A file's own name has been tried already."""
    wanted = options.recursive and start.known != "file"
    return {"include": options.include, "exclude": options.exclude} if wanted else {}


def _preview(start: Place, end: Place, path: str, options: Namespace, *, move: bool) -> list[str]:
    if not options.recursive and start.kind() == "folder":
        raise InvalidPathError(f"{start.text!r} is a folder. To take all of it, pass -r.")
    filters, target = _filters(start, options), attrs.evolve(end, path=path)
    files = {below: info.path for below, info in start.files(Filter(**filters))}
    if not move and options.skip_unchanged:
        stale = start.client.sync(start.path, path, end.client, dry_run=True, **filters).copied
        files = {below: files[below] for below in files.keys() & {*stale, *[""] * len(stale)}}
    taken: set[str] = set()
    skips = not move and options.skip_existing
    key = str if end.client.case_sensitive else fold_case
    if (skips or not options.overwrite) and target.kind():
        taken = {key(below) for below, _ in target.files(Filter())}
    refused = {}
    for below, source in sorted(files.items()):
        name = end.shown(target.prefix + below if below else path)
        if key(below) not in taken:
            terminal.show([f"Would {'move' if move else 'copy'} {start.shown(source)} to {name}"])
        elif not skips:
            refused[source] = AlreadyExistsError(f"Cannot write {name!r}: it already exists.")
    if refused:
        raise TreeError("Some targets exist.", failures=refused)
    return []


def _size_in_background(folder: Place) -> Callable[[], int | None]:
    """A tree's copy begins before its size is known, so a second listing adds that up."""
    found: list[int] = []

    def add_up() -> None:
        with contextlib.suppress(Error):
            found.append(sum(file.size for file in folder.client.list(folder.prefix)))

    threading.Thread(target=add_up, daemon=True).start()
    return lambda: found[0] if found else None


def _from_stdin(end: Place, options: Namespace) -> None:
    if end.as_folder or end.kind() == "folder":
        raise InvalidPathError(f"Standard input has no name. Add one to {end.text!r}.")
    shown = progress.wanted(quiet=options.quiet) and not sys.stdin.isatty()
    overwrite = options.overwrite and not getattr(options, "skip_existing", False)
    # An interruption leaves this block by an exception, and the writer then publishes nothing.
    with (
        progress.bar(end.name, shown=shown) as advance,
        end.client.open(end.path, "wb", overwrite=overwrite, **_given(options, *_STORED)) as file,
    ):
        # Unlike a file object, this raises on a stream that would block, and never ends early.
        while chunk := os.read(sys.stdin.fileno(), _CHUNK):
            file.write(chunk)
            advance(file.tell(), None)
