"""Expand the wildcards that no shell has: those in a remote place, or in quotes."""

from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TypeVar

import attrs

from storeconn.cli import jobs
from storeconn.cli.places import Place, Places
from storeconn.errors import InvalidPathError, NotFoundError
from storeconn.info import FileInfo
from storeconn.patterns import has_wildcard, is_surely_pattern

T = TypeVar("T")

_SMALL = 256 << 10
"""Dozens of such files may be held at once, and parsed they are many times as large."""


def is_pattern(place: Place) -> bool:
    """Whether it has wildcards, and nothing has just that name."""
    if not has_wildcard(place.path) or place.is_link:
        return False
    return place.client.path_error(place.path) is not None or place.kind() is None


def matches(place: Place, *, folders: bool) -> list[FileInfo]:
    """What a pattern matches, in order; an error if nothing does."""
    pattern = place.path + "/" * place.as_folder
    found = sorted(place.client.glob(pattern, directories=folders), key=lambda info: info.path)
    if not found:
        raise NotFoundError(
            f"{place.text!r} does not exist, and no file matches it.", path=place.path
        )
    return found


def expand(
    places: Places, text: str, *, recursive: bool = False, removes: bool = False
) -> tuple[list[Place], bool]:
    """The places that `text` stands for, and whether it is a pattern.

    With `recursive`, folders match too, and stand for what is in them. For a command that
    `removes`, `r[1].csv` is no pattern even if it is gone: a repeat must not take `r1.csv`.
    """
    place = places.find(text, follow_link=not removes)
    if not is_pattern(place):
        return [places.existing(text, follow_link=not removes)], False
    found = matches(place, folders=recursive)
    if removes and not is_surely_pattern(place.path):
        raise InvalidPathError(
            f"Nothing is named {place.text!r}. If it is a pattern, give it to --include, with -r."
        )
    folders = {info.path for info in found if info.is_dir}
    outermost = (info for info in found if folders.isdisjoint(_parents(info.path)))
    return [at(place, info) for info in outermost], True


def fetch_each(
    places: Places, texts: Iterable[str], fetch: Callable[[Place], T], use: Callable[[T], object]
) -> None:
    """`use` what is fetched of each file, in order. Small matches are fetched side by side."""
    for text in texts:
        found, _ = expand(places, text)
        fetches = ((partial(fetch, p), p.size is not None and p.size <= _SMALL) for p in found)
        with closing(jobs.started(fetches)) as results:
            for result in results:
                use(result())


def at(pattern: Place, match: FileInfo) -> Place:
    """The place of one match."""
    on_disk = pattern.on_disk and Path(pattern.client.url, match.path)
    typed = pattern.text.rstrip("/")
    text = str(on_disk or match.path)
    if typed.endswith(pattern.path):
        text = typed.removesuffix(pattern.path) + match.path
    known, size = ("folder", None) if match.is_dir else ("file", match.size)
    return attrs.evolve(
        pattern, path=match.path, text=text, on_disk=on_disk, known=known, size=size
    )


def refuse(place: Place, advice: str) -> None:
    """For a place that cannot be several."""
    if "*" in place.path and is_pattern(place):
        raise InvalidPathError(f"Cannot expand the wildcard in {place.text!r} here. {advice}")


def _parents(path: str) -> list[str]:
    return [path[:end] for end, char in enumerate(path) if char == "/"]
