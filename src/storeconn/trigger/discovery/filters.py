"""Decides, from one file alone, whether it is any business of the listener's."""

import functools
from collections.abc import Iterable
from datetime import timedelta

from storeconn.info import FileInfo
from storeconn.patterns import any_name
from storeconn.trigger.config.options import Options
from storeconn.trigger.config.validation import matches
from storeconn.trigger.discovery.readiness import LATE_STAMP
from storeconn.trigger.handlers.registry import Handler

TEMPORARY_FILES = (
    *("*.filepart", "*.part", "*.partial", "*.tmp", "*.crdownload"),
    *("~$*", ".~lock.*", "._*", ".DS_Store", "Thumbs.db", "desktop.ini"),
)
_compiled = functools.lru_cache(functools.partial(any_name, ignore_case=True))


def is_too_old(file: FileInfo, options: Options) -> bool:
    """Whether `since` leaves the file."""
    if (since := options.since) is None or file.last_modified >= since:
        return False
    if not file.last_modified.microsecond:
        since = since.replace(microsecond=0)  # Azure drops the fraction from a file's time.
    margin = LATE_STAMP if options.is_marker(file.path) else timedelta()
    return file.last_modified + margin < since


def is_wanted(path: str, options: Options, handlers: Iterable[Handler] = ()) -> bool:
    """Whether the listener's patterns take a file that is not a marker."""
    below = options.below(path)
    if not matches(below, options.file_name_pattern, options.path_pattern):
        return False
    if not is_excluded(path, options):
        return True
    if options.exclude is not None:
        return False
    # `.*\.tmp` asks for such files. `acme/.*` does not, and must not get half of an upload.
    ordinary = _as_ordinary(below)
    pairs = [(options.file_name_pattern, options.path_pattern)]
    pairs += [(handler.pattern, handler.path_pattern) for handler in handlers]
    return any(matches(below, *pair) and not matches(ordinary, *pair) for pair in pairs)


def is_excluded(path: str, options: Options) -> bool:
    """Whether the file's name is on the list of `exclude`, or on the default one."""
    globs = TEMPORARY_FILES if options.exclude is None else options.exclude
    return _compiled(globs).match(path.rpartition("/")[2]) is not None


def _as_ordinary(path: str) -> str:
    """The path with other letters in place of those that show a temporary file."""
    folder, slash, name = path.rpartition("/")
    for glob in TEMPORARY_FILES:
        if _compiled((glob,)).match(name):
            sign = glob.strip("*")
            start = len(name) - len(sign) if glob.startswith("*") else 0
            end = start + len(sign)
            other = "".join(
                char if char == "." else "Q" if char.isupper() else "q" for char in name[start:end]
            )
            name = name[:start] + other + name[end:]
    return folder + slash + name
