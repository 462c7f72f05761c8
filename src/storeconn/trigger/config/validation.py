"""Checks the values that users pass: switches, counts, seconds, and patterns that choose files."""

import math
import re
from collections.abc import Iterable
from typing import Any

import attrs

from storeconn.errors import ConfigError

Pattern = re.Pattern[str]

# Where a slash does not have to match: a comment, a set, a negative look-around, an optional part.
_SET = re.compile(r"\\([^/])|\[\^?\]?(?:\\.|[^\]])*\]", re.DOTALL)
_OPTIONAL = re.compile(r"\(\?(?:<?!|#)[^()]*\)|\([^()]*\)[?*]|/[?*]")


def check_flag(_: object, field: "attrs.Attribute[Any]", value: object) -> None:
    """Refuse text for a switch: from an environment variable, "false" would be true."""
    if value not in (True, False):
        raise ConfigError(f"{field.name} must be True or False, not {value!r}.")


def check_count(name: str, value: object) -> None:
    """Refuse anything but a whole number from 1 up."""
    if isinstance(value, bool) or not isinstance(value, int) or value < 1:
        raise ConfigError(f"{name} must be a whole number, 1 or more, not {value!r}.")


def check_seconds(name: str, value: object, *, positive: bool = False) -> None:
    """Refuse anything but a finite number from 0 up or, if `positive`, above 0."""
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise ConfigError(f"{name} must be a number of seconds, not {value!r}.")
    if positive and value == 0:
        raise ConfigError(f"{name} must be more than 0 seconds.")


def name_pattern(pattern: str | Pattern | None) -> Pattern | None:
    """Compile a `file_name_pattern`."""
    compiled = _compile("file_name_pattern", pattern)
    if compiled is not None and needs_slash(compiled):
        raise ConfigError(
            f"file_name_pattern={compiled.pattern!r} has a '/', which no name has. "
            "To match folders too, use path_pattern=."
        )
    return compiled


def path_pattern(pattern: str | Pattern | None) -> Pattern | None:
    """Compile a `path_pattern`."""
    compiled = _compile("path_pattern", pattern)
    if compiled is not None and re.match(r"\^?\\?/(?![?*])", compiled.pattern):
        raise ConfigError(
            f"path_pattern={compiled.pattern!r} starts with '/', which no path does. "
            "Match the path below the watched folder, as in 'acme/.*'."
        )
    return compiled


def matches(path: str, name_pattern: Pattern | None, path_pattern: Pattern | None) -> bool:
    """Whether a path below the watched folder fits each of the patterns that is given."""
    return (name_pattern is None or bool(name_pattern.fullmatch(path.rpartition("/")[2]))) and (
        path_pattern is None or bool(path_pattern.fullmatch(path))
    )


def needs_slash(pattern: Pattern) -> bool:
    """Whether the expression, or one of its alternatives, cannot match without a slash."""
    text = _SET.sub("x", pattern.pattern)
    if pattern.flags & re.VERBOSE:
        text = re.sub("#.*", "", text)
    return "/" in _OPTIONAL.sub("", text)


def globs(patterns: str | Iterable[str] | None) -> tuple[str, ...] | None:
    """Check the patterns of `exclude`."""
    if patterns is None:
        return None
    is_list = isinstance(patterns, Iterable) and not isinstance(patterns, str)
    checked = tuple(patterns) if is_list else (patterns,)
    for each in checked:
        if not isinstance(each, str) or not each or "/" in each or "\\." in each:
            raise ConfigError(
                f"exclude takes glob patterns for a name, such as '*.tmp', not {each!r}. "
                "To leave out a folder, use path_pattern=, as in '(?!drafts/).*'."
            )
    return tuple(map(str, checked))


def _compile(keyword: str, pattern: str | Pattern | None) -> Pattern | None:
    try:
        if pattern is not None:
            re.match(pattern, "")  # Compiling alone would let a pattern of bytes through.
        return None if pattern is None else re.compile(pattern)
    except (re.error, TypeError) as error:
        raise ConfigError(
            f"{keyword}={pattern!r} is not a regular expression ({error}). "
            r"For the glob '*.csv', write r'.*\.csv'."
        ) from None
