"""Read a YAML file of settings, which may hold secrets, so that no error quotes it."""

import os
from collections.abc import Collection, Mapping
from typing import Any

from storeconn.errors import ConfigError, ContentBindingError, LimitError
from storeconn.formats import Decoder, Exact
from storeconn.suggestions import unknown

VERSION_KEY = "$version"
"""No connector can have this name, so the version is never taken for an entry."""
VERSION = 1

_LARGEST = 16 << 20


def checked_mapping(value: object, subject: str, what: str, known: Collection[str]) -> Any:
    """`value`, if it is a mapping with only `known` keys. `what` is the word for one of those."""
    if not isinstance(value, Mapping):
        raise ConfigError(f"{subject} must be a mapping of 'key: value' lines.")
    for key in value:
        checked_choice(key, what, known)
    return value


def checked_choice(value: object, what: str, known: Collection[str]) -> str:
    """`value`, if it is one of the `known` words."""
    if not isinstance(value, str) or value not in known:
        raise ConfigError(unknown(what, value, known))
    return value


def read_settings(
    file: str | os.PathLike[str], *, missing_code: str | None = None, exact: bool = False
) -> dict[Any, Any]:
    """The file's top-level mapping, without its version.

    `missing_code` marks the error for a missing file. With `exact`, fractions keep their digits.
    """
    name = os.fspath(file)
    try:
        with open(file, "rb") as stream:
            data = stream.read(_LARGEST + 1)
    except OSError as error:
        code = missing_code if isinstance(error, FileNotFoundError) else None
        raise ConfigError(f"Cannot read {name}: {error.strerror}.", code=code) from None
    return parse_settings(data, name, exact=exact)


def parse_settings(data: bytes, name: str, *, exact: bool = False) -> dict[Any, Any]:
    """As `read_settings`, for the content of the file `name`."""
    try:
        decoder = Decoder("", "yaml", Exact if exact else None, {"max_document_size": _LARGEST})
        document = decoder.document([data])
    except LimitError:
        problem = f"{name} is too large, or nested too deeply, for a file of settings."
    except ContentBindingError as error:
        problem = (
            f"{name}{f', line {error.line}' if error.line else ''}: This is not valid YAML in "
            "UTF-8. Look for a repeated key, uneven indentation, a tab, or a value that needs "
            "quotes."
        )
    else:
        return _without_version({} if document is None else document, name)
    # Raised out here: the parser's error quotes the line, and must not be the context.
    raise ConfigError(problem)


def _without_version(document: object, name: str) -> dict[Any, Any]:
    if not isinstance(document, dict):
        raise ConfigError(f"{name} must be a mapping of 'key: value' lines.")
    if document.pop(VERSION_KEY, VERSION) != VERSION:
        raise ConfigError(
            f"{name}: This storeconn reads only {VERSION_KEY}: {VERSION}. Upgrade storeconn."
        )
    return document
