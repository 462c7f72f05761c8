"""What can be done with a file after its handler, and where a move puts it."""

import enum
import hashlib
import posixpath
import re
import string
from datetime import UTC, datetime
from typing import Any, Final

import attrs

from storeconn.connector import AsyncClient, Client, address_of
from storeconn.errors import ConfigError
from storeconn.info import FileInfo
from storeconn.trigger.config.folders import folder_path, prefix_of, split_extension
from storeconn.trigger.config.validation import check_flag

# Leaves room for the stamp within the 255 characters or bytes that a name may have.
_LONGEST_STEM = 190
_STAMP = re.compile(r"\.\d{8}T\d{6}Z-[0-9a-f]{6}(?=\.|\Z)")
# The codes that mean the same on every system and in every locale, with the digits of each.
_DATE_CODES = dict(zip("YGjymdHMSVUWuw", "44322222222211", strict=True))


class Simple(enum.Enum):
    """The actions that take no settings."""

    DELETE = "DELETE"
    REMEMBER = "REMEMBER"

    def __repr__(self) -> str:
        return self.name


DELETE: Final = Simple.DELETE
"""Delete the version that was handled."""

REMEMBER: Final = Simple.REMEMBER
"""Leave the file and write a receipt, so this version is not delivered again. Needs a group."""


def dated_pattern(template: str) -> str:
    """A regular expression for the folders that a template gives. Refuses a wrong template."""
    pattern = ""
    try:
        for text, field, spec, conversion in string.Formatter().parse(template):
            pattern += re.escape(text)
            if field is None:
                continue
            if field != "date" or conversion or not spec or "%" not in spec or "{" in spec:
                raise ValueError("its only field is date, with a format")
            for code, plain in re.findall("%(.?)|(.)", spec, re.DOTALL):
                if not plain and code not in _DATE_CODES:
                    raise ValueError(f"%{code} is none of %{' %'.join(_DATE_CODES)}")
                pattern += re.escape(plain) if plain else rf"\d{{{_DATE_CODES[code]}}}"
    except ValueError as error:
        raise ConfigError(
            f"{template!r} is not a folder to move to: {error}. Write it like "
            "'processed/{date:%Y/%m/%d}', and double a brace that is part of the name."
        ) from None
    return pattern


def _template(_: object, __: object, value: str) -> None:
    dated_pattern(value)


def _client(_: object, __: object, value: Any) -> None:
    if value is not None and not isinstance(value, Client | AsyncClient):
        raise ConfigError("client= takes a client, such as connect('azblob://archive').")


@attrs.frozen
class Move:
    """Move the version that was handled into another folder.

    Attributes:
        to: The folder, relative to the client's root. It is made as needed. In
            `"processed/{date:%Y/%m/%d}"`, `date` is the file's last change, in UTC.
        preserve_subdirs: Keep the file's folders below the watched one.
        keep_replaced: Keep a file that already has the name, beside it under a time-stamped one.
        client: The client under whose root `to` lies, if not the listener's.
        reason: For a failed file, also write `NAME.error.txt` beside it.
    """

    to: str = attrs.field(converter=folder_path, validator=_template)
    preserve_subdirs: bool = attrs.field(default=True, validator=check_flag)
    keep_replaced: bool = attrs.field(default=True, validator=check_flag)
    client: Client | AsyncClient | None = attrs.field(default=None, kw_only=True, validator=_client)
    reason: bool = attrs.field(default=False, kw_only=True, validator=check_flag)


Action = Move | Simple


def folder_on(move: Move, date: datetime) -> str:
    """The folder for a file that was last changed at `date`."""
    return move.to.format(date=date.astimezone(UTC))


def undated(move: Move) -> tuple[str, bool]:
    """The folder that holds all that `move` puts anywhere, and whether dated ones lie below it."""
    fixed = ""
    for text, field, _, _ in string.Formatter().parse(move.to):
        fixed += text
        if field is not None:
            return fixed.rpartition("/")[0], True
    return fixed, False


def for_marker(action: Action, file: FileInfo) -> Action:
    """The action that takes a marker to where its file went, whatever its own date."""
    if not isinstance(action, Move):
        return action
    folder = folder_on(action, file.last_modified)
    return attrs.evolve(action, to=folder.replace("{", "{{").replace("}", "}}"))


def destination(move: Move, watched: str, file: FileInfo) -> str:
    """Where `move` puts a file that lies under the folder `watched`."""
    # Producers make blobs such as `in//a.csv`, a spelling that cannot safely be written.
    below = [part for part in file.path.split("/")[prefix_of(watched).count("/") :] if part]
    folder = folder_on(move, file.last_modified)
    return prefix_of(folder) + "/".join(below if move.preserve_subdirs else below[-1:])


def target_client(move: Move, source: AsyncClient) -> AsyncClient:
    """The client that `move` writes with."""
    return move.client.aio if isinstance(move.client, Client) else move.client or source


def seen_from(source: AsyncClient, move: Move, path: str) -> str | None:
    """A path of the client of `move` as `source` names it; `None` if that cannot reach it."""
    if move.client is None:
        return path
    root, place = address_of(source, "") + "/", address_of(target_client(move, source), path) + "/"
    return place[len(root) :].rstrip("/") if place.startswith(root) else None


def stamped_path(replaced: FileInfo, clashes: int = 0) -> str:
    """The name under which a replaced file is kept, such as `a.20270102T031500Z-5f1c9e.csv`.

    It depends on the version alone, so a second try, by anyone, makes no second copy.
    """
    folder, name = posixpath.split(replaced.path)
    stem, extension = split_extension(name)
    while len(stem.encode(errors="replace")) > _LONGEST_STEM:
        stem = stem[:-1]
    tag = hashlib.sha256(f"{replaced.etag} {clashes}".encode()).hexdigest()[:6]
    return f"{prefix_of(folder)}{stem}.{replaced.last_modified:%Y%m%dT%H%M%SZ}-{tag}{extension}"


def unstamped(name: str) -> str:
    """The name that a replaced file had."""
    return _STAMP.sub("", name)
