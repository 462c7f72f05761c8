"""The keywords of `read` and `write`, with their checks."""

import codecs
import inspect
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, BinaryIO, Protocol, TypedDict, TypeVar, cast

import attrs

from storeconn.errors import ConfigError, ContentBindingError

DEFAULT_NULLS = ("NULL", "null")
_DELIMITERS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|"}
_Checked = TypeVar("_Checked", "Reading", "Writing")


class Readable(Protocol):
    """A binary stream."""

    def read(self, size: int, /) -> bytes: ...


Binary = bytes | bytearray | memoryview | Readable


class ReadOptions(TypedDict, total=False):
    """The keywords of `read`, other than `into`. `None` is the default, but for `quote`."""

    encoding: str | None
    lax: bool
    delimiter: str | None
    separator: str | None
    quote: str | None
    escape: str | None
    header: bool | None
    columns: Sequence[str] | None
    skip_lines: int | None
    skip_footer: int | None
    from_record: int | None
    null_values: Collection[str] | None
    decimal: str | None
    date_format: str | None
    on_bad_row: Callable[[ContentBindingError], object] | None
    escape_formulas: bool
    allow_totals: bool
    sheet: str | int | None
    widths: Mapping[str, int] | None
    decode: Callable[[BinaryIO], Binary] | None
    max_document_size: int
    max_members: int
    max_record_size: int
    max_depth: int
    max_alias_nodes: int


class WriteOptions(TypedDict, total=False):
    """The keywords of `write` that shape the content. `None` means the default."""

    encoding: str | None
    delimiter: str | None
    separator: str | None
    header: bool | None
    columns: Sequence[str] | None
    escape_formulas: bool
    root: str | None
    sheet: str | None
    widths: Mapping[str, int] | None


@attrs.frozen
class Reading:
    """One file's path and its checked `ReadOptions`.

    Attributes:
        quote: None where not stated, as for `header` and the two counts; empty for no quoting.
        confidential: The content came out of a `decode=`, so errors must not quote it.
    """

    path: str
    encoding: str | None = None
    lax: bool = False
    delimiter: str | None = None
    quote: str | None = None
    escape: str = '"'
    header: bool | None = None
    columns: tuple[str, ...] | None = None
    skip_lines: int | None = None
    skip_footer: int | None = None
    from_record: int = 1
    null_values: tuple[str, ...] = DEFAULT_NULLS
    decimal: str | None = None
    date_format: str | None = None
    on_bad_row: Callable[[ContentBindingError], object] | None = None
    escape_formulas: bool = True
    allow_totals: bool = False
    sheet: str | int | None = None
    widths: Mapping[str, int] | None = None
    decode: Callable[[BinaryIO], Binary] | None = None
    max_document_size: int = 1 << 30
    max_members: int = 10_000
    max_record_size: int = 64 << 20
    max_depth: int = 200
    max_alias_nodes: int = 1_000_000
    confidential: bool = False


@attrs.frozen
class Writing:
    """One file's path and its checked `WriteOptions`."""

    path: str
    encoding: str = "utf-8"
    delimiter: str | None = None
    header: bool = True
    columns: tuple[str, ...] | None = None
    escape_formulas: bool = True
    root: str | None = None
    sheet: str | int | None = None
    widths: Mapping[str, int] | None = None


def check_options(kind: type[_Checked], path: str, options: Mapping[str, Any] | None) -> _Checked:
    """Check each option's name and value, and fill in the defaults."""
    known = (ReadOptions if kind is Reading else WriteOptions).__annotations__
    checked: dict[str, Any] = {}
    for name, value in (options or {}).items():
        if name not in known:
            raise ConfigError(f"There is no option {name}=. Use {', '.join(known)}.", path=path)
        if value is None and name != "quote":
            continue
        check, wanted = _CHECKS.get(name, (_positive, "a whole number, 1 or more"))
        good = check(value)
        if good is None:
            raise ConfigError(f"{name}= must be {wanted}, not {value!r}.", path=path)
        if checked.setdefault("delimiter" if name == "separator" else name, good) != good:
            raise ConfigError("delimiter= and separator= disagree; pass only one.", path=path)
    if checked.get("escape", '"') == checked.get("delimiter"):
        raise ConfigError("escape= and delimiter= must be different characters.", path=path)
    if checked.get("quote", '"') == checked.get("delimiter"):
        raise ConfigError("quote= and delimiter= must be different characters.", path=path)
    if kind is Reading and "columns" in checked and checked.get("header") is not False:
        raise ConfigError("columns= names the columns of a file with header=False.", path=path)
    return kind(path, **checked)


def _positive(value: object) -> int | None:
    return value if type(value) is int and value > 0 else None


def _count(value: object) -> int | None:
    return value if type(value) is int and value >= 0 else None


def _quote(value: object) -> str | None:
    """A command line has no None, so the word will do."""
    if value in (None, "", "none", "None"):
        return ""
    return _character(value) if isinstance(value, str) and not value.isspace() else None


def _flag(value: object) -> bool | None:
    return value if isinstance(value, bool) else None


def _character(value: object) -> str | None:
    return value if isinstance(value, str) and len(value) == 1 and value not in "\r\n\0" else None


def _delimiter(value: object) -> str | None:
    if not isinstance(value, str) or value == '"':
        return None
    return _character(_DELIMITERS.get(value.lower(), value))


def _strings(value: object) -> tuple[str, ...] | None:
    if isinstance(value, str) or not isinstance(value, Iterable):
        return None
    strings = tuple(value)
    return strings if all(isinstance(string, str) for string in strings) else None


def _columns(value: object) -> tuple[str, ...] | None:
    names = _strings(value)
    return names if names and len(set(names)) == len(names) else None


def _sheet(value: object) -> str | int | None:
    return value if isinstance(value, str) and value else _count(value)


def _widths(value: object) -> dict[str, int] | None:
    if not isinstance(value, Mapping) or _columns(value) is None:
        return None
    return dict(value) if all(map(_positive, value.values())) else None


def _encoding(value: Any) -> str | None:
    try:
        "".encode(value)  # Unlike a lookup, this refuses codecs that are not for text.
    except (LookupError, TypeError, ValueError):
        return None
    return codecs.lookup(value).name


def _date_format(value: object) -> str | None:
    # Without a year, strptime would supply 1900.
    dated = isinstance(value, str) and any(code in value for code in ("%Y", "%y", "%G"))
    return cast(str, value) if dated else None


def _blocking(value: object) -> object:
    return value if callable(value) and not inspect.iscoroutinefunction(value) else None


_CHECKS: dict[str, tuple[Callable[[Any], object], str]] = {
    "encoding": (_encoding, "a text encoding such as 'cp1252'"),
    **dict.fromkeys(["lax", "escape_formulas", "allow_totals", "header"], (_flag, "True or False")),
    **dict.fromkeys(["skip_lines", "skip_footer"], (_count, "a whole number, 0 or more")),
    "quote": (_quote, "one character, or None"),
    "delimiter": (_delimiter, "one character, or tab, comma, semicolon or pipe"),
    "escape": (_character, "one character"),
    "null_values": (_strings, "a list of strings"),
    "columns": (_columns, "a list of different names"),
    "decimal": (lambda value: value if value in (".", ",") else None, "'.' or ','"),
    "date_format": (_date_format, "a strptime pattern with a year, such as '%d/%m/%Y'"),
    "on_bad_row": (lambda value: value if callable(value) else None, "a function"),
    "decode": (_blocking, "a function that is not async"),
    "sheet": (_sheet, "a sheet's name, or its index from 0"),
    "widths": (_widths, "a mapping of names to widths, such as {'order_id': 10}"),
    "root": (lambda value: value if isinstance(value, str) else None, "an element name"),
}
_CHECKS["separator"] = _CHECKS["delimiter"]
