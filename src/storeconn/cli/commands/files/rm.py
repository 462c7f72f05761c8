"""`storeconn rm`: delete files, and folders once that is confirmed."""

import itertools
import re
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial

from storeconn.cli import jobs, wildcards
from storeconn.cli.output import terminal
from storeconn.cli.places import Place, Places
from storeconn.connector import Client
from storeconn.errors import ConfigError, InvalidPathError, NotFoundError
from storeconn.patterns import Filter

_DOTS = re.compile(r"(^|[/\\])\.\.?[/\\]*\Z")


def run(options: Namespace) -> int:
    chosen = Filter(options.include, options.exclude)
    with Places(options.connectors) as places:
        doomed = [place for text in options.places for place in _expand(places, text, options)]
        for place in doomed:
            _check(place, options)
        asks = doomed and options.recursive and not (options.yes or options.dry_run)
        if asks and not _confirmed(doomed, chosen):
            terminal.tell("Nothing was deleted.")
            return 1
        return jobs.run(_jobs(doomed, chosen, options), options)


def _jobs(
    doomed: list[Place], chosen: Filter, options: Namespace
) -> Iterator[tuple[Callable[[], list[str]], bool]]:
    """The files that patterns matched go in batches, unless a flag needs a call for each."""
    work = _preview if options.dry_run else _delete
    plain = not (options.dry_run or options.snapshots) and options.version_id is None

    def batch_of(place: Place) -> Client | None:
        fits = plain and place.known == "file" and not place.client.path_error(place.path)
        return place.client if fits else None

    def delete_many(client: Client, paths: list[str]) -> list[str]:
        client.delete_many(paths, missing_ok=options.missing_ok)
        return []

    for client, group in itertools.groupby(doomed, batch_of):
        if client:
            paths = [place.path for place in group if chosen.keeps(place.name)]
            yield partial(delete_many, client, paths), False
        else:
            yield from ((partial(work, p, chosen, options), p.known == "file") for p in group)


def _expand(places: Places, text: str, options: Namespace) -> list[Place]:
    try:
        found, by_pattern = wildcards.expand(
            places, text, recursive=options.recursive, removes=True
        )
    except NotFoundError as error:
        if not options.missing_ok or error.code:
            raise
        terminal.tell(f"storeconn: {error}")
        return []
    place = places.find(text, follow_link=False)
    # `archive:$NAME*` comes to this when the variable is unset.
    everything = by_pattern and not place.on_disk and not place.path.strip("*/")
    if everything and options.recursive and not options.all:
        raise InvalidPathError(f"{place.text!r} is all of the root. To empty it, also pass --all.")
    return found


def _delete(place: Place, chosen: Filter, options: Namespace) -> list[str]:
    # Only the link goes, never what it leads to.
    recursive = options.recursive and not place.is_link and place.known != "file"
    delete = partial(
        place.client.delete,
        place.path or "/",
        missing_ok=options.missing_ok,
        snapshots=options.snapshots,
        version_id=options.version_id,
    )
    if chosen and recursive and place.kind() != "file":
        delete(recursive=True, include=options.include, exclude=options.exclude)
    elif chosen.keeps(place.name):
        delete(recursive=recursive)
    return []


def _preview(place: Place, chosen: Filter, options: Namespace) -> list[str]:
    kind = "file" if place.is_link else place.kind()
    if kind == "folder" and not options.recursive:
        raise InvalidPathError(f"{place.text!r} is a folder. To delete all of it, pass -r.")
    if kind == "file":
        paths = [place.path] * chosen.keeps(place.name)
    else:
        paths = [i.path for _, i in place.files(chosen)] if kind or not options.missing_ok else []
    return [f"Would delete {place.shown(path)}" for path in sorted(paths)]


def _check(place: Place, options: Namespace) -> None:
    if place.on_disk and (not place.path or _DOTS.search(place.text)):
        raise InvalidPathError(f"Will not delete {place.text!r}. Give the folder's own name.")
    if place.as_folder and not options.recursive:
        raise InvalidPathError(f"{place.text!r} is a folder. To delete all of it, pass -r.")
    # `archive:$FOLDER` comes to this when the variable is unset.
    if not place.path and not options.all:
        raise InvalidPathError(f"{place.text!r} is the root. To empty it, also pass --all.")


def _confirmed(doomed: list[Place], chosen: Filter) -> bool:
    if not sys.stdin.isatty():
        raise ConfigError("rm -r asks first, and there is no terminal to ask on. Pass --yes.")
    names = ", ".join(f"{place.client.url.rstrip('/')}/{place.path}" for place in doomed)
    what = f"the chosen files in {names}" if chosen else f"{names} and everything inside"
    return terminal.ask(f"Delete {what}? [y/N] ").lower() in ("y", "yes")
