"""Rules about folders: how they are spelt, and what lies inside which."""

import os
import posixpath

import attrs

from storeconn.errors import ConfigError, InvalidPathError
from storeconn.formats import packing_of
from storeconn.info import fold_case

RESERVED = ".storeconn"
# The records of listeners without a group. No group's name starts with a dot.
UNGROUPED = f"{RESERVED}/.ungrouped"


def folder_path(path: str | os.PathLike[str]) -> str:
    """Spell a folder as listings do, with no slash at either end; the root is empty."""
    if isinstance(path, os.PathLike):
        path = os.fspath(path).replace(os.sep, "/")
    if not isinstance(path, str):
        raise ConfigError(f"A folder is a string such as 'incoming', not {path!r}.")
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if ".." in parts or "://" in path:
        raise InvalidPathError(
            "A listener's folders lie under the client's root: give a path such as 'incoming', "
            "with no '..' and no URL."
        )
    if RESERVED in map(str.lower, parts):
        raise InvalidPathError(
            f"{path!r} is inside {RESERVED}, which holds storeconn's own records. "
            "Choose another folder.",
            path=path,
        )
    return "/".join(parts)


def prefix_of(folder: str) -> str:
    """What the path of everything in a folder starts with: `in/`, which `in2/a` does not."""
    return f"{folder}/" if folder else ""


def split_extension(name: str) -> tuple[str, str]:
    """A name's stem and extension. That of `a.csv.gz` is `.csv.gz`."""
    stem, extension = posixpath.splitext(name)
    if packing_of(extension):
        stem, inner = posixpath.splitext(stem)
        extension = inner + extension
    return stem, extension


@attrs.frozen
class Spelling:
    """Compares paths as one store does: a share ignores letter case."""

    case_sensitive: bool = True

    def fold(self, path: str) -> str:
        """The form in which two spellings of one path are equal."""
        return path if self.case_sensitive else fold_case(path)

    def in_records(self, path: str) -> str:
        """The spelling from which stored records get their names, and which so cannot change."""
        return path if self.case_sensitive else path.lower()

    def same(self, one: str, other: str) -> bool:
        """Whether both name the same file or folder."""
        return self.fold(one) == self.fold(other)

    def inside(self, path: str, folder: str) -> bool:
        """Whether `path` lies below `folder`, at any depth."""
        return bool(path) and self.fold(path).startswith(self.fold(prefix_of(folder)))
