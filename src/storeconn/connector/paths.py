"""Check a user's path once, at the edge."""

import os
import re
from collections.abc import Iterable

import attrs

from storeconn.concurrency import tasks
from storeconn.connector.backends import names
from storeconn.connector.backends.capabilities import FlatNamespace
from storeconn.connector.backends.protocol import Backend
from storeconn.errors import InvalidPathError
from storeconn.info import fold_case

PathLike = str | os.PathLike[str]
WHOLE_ACCOUNT = "*"
"""The container of a client that has none of its own."""

_UP_TO_DROPPED_PART = re.compile(r"/|(?:.*?/)??\.(?=/|\Z)|.*?//(?=/*\Z)", re.S)


@attrs.frozen
class Location:
    """A clean path on a backend."""

    backend: Backend
    path: str
    likely_size: int = 0
    """See `Sink`."""
    folder_only: bool = False
    """Whether it was spelt with a slash at the end, and so cannot mean a file."""

    @property
    def address(self) -> str:
        """Equal for the same file through any client."""
        address = self.backend.address(self.path)
        return address if self.backend.traits.case_sensitive else fold_case(address)

    @property
    def prefix(self) -> str:
        """What the paths inside this folder start with."""
        return f"{self.path}/" if self.path else ""

    def holds(self, other: "Location") -> bool:
        """Whether `other` is this folder, or lies in it."""
        return f"{other.address}/".startswith(self.address.removesuffix("/") + "/")


def clean(path: PathLike, *, keep_empty_parts: bool) -> str:
    """Drop leading slashes and `.` parts, and refuse `..`. A trailing slash stays.

    On Blob, `a//b` is a name of its own, so there the empty parts are kept.
    """
    if not isinstance(path, str) and isinstance(path, os.PathLike):
        path = os.fspath(path).replace(os.sep, "/")
    if not isinstance(path, str):
        raise InvalidPathError(f"A path must be a string, not {type(path).__name__}.")
    *folders, name = parts = path.split("/")
    if ".." in parts:
        raise names.invalid(path, "'..' could leave the root")
    kept = [part for part in folders if part != "." and (part or keep_empty_parts)]
    return "/".join([*kept, "" if name == "." else name]).lstrip("/")


def prefix_on(backend: Backend, prefix: PathLike) -> str:
    """A name prefix. Its last part is only the start of a name, so `in/.` finds `in/.hidden`."""
    if isinstance(prefix, str) and prefix.endswith("/."):
        return prefix_on(backend, prefix[:-1]) + "."
    text = clean(prefix, keep_empty_parts=not backend.traits.real_directories)
    folder, _, start = text.rpartition("/")
    backend.check_name(f"{text}_" if start and len(start) < 255 else text if start else folder)
    return text


def folder_on(backend: Backend, path: PathLike) -> Location:
    """A path that may name a directory, or the root."""
    text = clean(path, keep_empty_parts=not backend.traits.real_directories).rstrip("/")
    backend.check_name(text)
    if names.is_temporary(text):
        raise names.invalid(text, "names like it are storeconn's temporary files, and get swept")
    return Location(backend, text, folder_only=os.fspath(path).endswith(("/", "/.")))


def file_on(backend: Backend, path: PathLike) -> Location:
    """A path that must name a file."""
    location = folder_on(backend, path)
    if not location.path or location.folder_only:
        raise names.invalid(os.fspath(path), "it names a directory, where a file is needed")
    return location


async def refuse_namesakes(backend: Backend, given: Iterable[PathLike]) -> None:
    """Refuse a path that `clean` changes, if another tool has stored something under just that.

    A listing gives such a name, `/a.txt` say, and a call with it must not act on `a.txt`.
    """
    if not isinstance(backend, FlatNamespace):
        return
    by_start: dict[str, list[str]] = {}
    for path in (os.fspath(path) for path in given):
        if path != "/" and (dropped := _UP_TO_DROPPED_PART.match(path)):
            by_start.setdefault(dropped[0], []).append(path)

    async def check(path: str) -> None:
        folder = path if path.endswith("/") else f"{path}/"
        if await backend.stores_under(path) == path or await backend.stores_under(folder):
            meant = clean(path, keep_empty_parts=True).rstrip("/")
            raise names.invalid(
                path,
                f"another tool stored something under just that name, which would be taken for "
                f"{meant!r}. Rename it with that tool, or write {meant!r} if you mean that",
            )

    for start, suspects in by_start.items():
        # One request clears them all, unless something is there. `.` starts many a good name.
        if await backend.stores_under(start if start.endswith("/") else f"{start}/"):
            await tasks.each(suspects, check)
        elif start in suspects:
            await check(start)


def exactly(backend: Backend, path: str, likely_size: int = 0) -> Location:
    """A path made from a listed name, which must mean just what it says."""
    suspect = "/." in f"/{path}" or "//" in f"/{path}/"
    if suspect and (meant := file_on(backend, path).path) != path:
        raise names.invalid(path, f"it would be taken for {meant!r}")
    backend.check_name(path)
    return Location(backend, path, likely_size)
