"""Bind single values: a clean column in one call, and anything else one value at a time."""

import contextlib
import datetime as dt
import functools
import math
from collections.abc import Sequence
from decimal import Decimal
from types import GenericAlias
from typing import Any
from uuid import UUID

import attrs
import msgspec

from storeconn.formats.binding.dates import cut_fraction, parse_moment, parse_time
from storeconn.formats.binding.numerals import parse_number
from storeconn.formats.binding.shapes import Choice, Shape
from storeconn.formats.faults import shown

NUMBERS = frozenset([int, float, Decimal])
DATES = frozenset([dt.date, dt.datetime])
_CLOCKED = frozenset([dt.datetime, dt.time, dt.timedelta])
BOOLEANS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0"], False),
    # Excel saves a boolean in the language of its menus.
    **dict.fromkeys(["wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"], True),
    **dict.fromkeys(["falsch", "faux", "falso", "onwaar"], False),
}
# The scalar types, each with the words for it in a message.
SCALARS: dict[type, str] = {
    str: "text",
    int: "a whole number",
    float: "a number",
    Decimal: "a number",
    bool: "true or false",
    dt.date: "a date",
    dt.datetime: "a date and time",
    dt.time: "a time of day",
    dt.timedelta: "an ISO 8601 duration",
    UUID: "a UUID",
    bytes: "base64 text",
}
_LISTS = {cls: GenericAlias(list, cls) for cls in SCALARS}
_WHOLE_CHARACTERS = b"0123456789+-\n"
SPREADSHEET_DIGITS = 11  # Longer whole numbers are shown, and saved, rounded: 1.23457E+11.


class Unquoted(str):
    """A YAML scalar that is its text to a `str` field, and `value` to others."""

    value: object


@attrs.frozen
class Picked:
    """A value whose place in the file tells which member of a union it is."""

    shape: Shape
    value: Any


@attrs.define
class Spelling:
    """How one column, or one document, writes its values.

    Attributes:
        textual: Numbers and booleans arrive as text, as in CSV and XML.
        point_is_usual: With no `mark`, a point is a decimal point.
    """

    textual: bool
    mark: str | None = None
    date_format: str | None = None
    day_first: bool | None = None
    point_is_usual: bool = True


def bind_clean(cls: type, values: Sequence[Any], spelling: Spelling) -> Sequence[Any] | None:
    """Bind a column that is wholly in standard form; return None for any other."""
    if not spelling.textual or cls is str:
        kinds = set(map(type, values))
        if kinds == {cls}:
            return values
        if cls is Decimal and kinds <= {int, Decimal}:
            return list(map(Decimal, values))
        if cls is float and kinds <= {int, float}:
            with contextlib.suppress(OverflowError):
                return list(map(float, values))
        if kinds != {str} or cls in (int, float, bool):
            return None
    if spelling.date_format and cls in DATES:
        return None
    try:
        if cls in NUMBERS:
            return _clean_numbers(cls, values, spelling)
        if cls in _CLOCKED and cut_fraction(joined := "\n".join(values)) != joined:
            values = list(map(cut_fraction, values))
        return _convert(cls, values, strict=cls is not bool)
    except (ValueError, TypeError, ArithmeticError, msgspec.ValidationError):
        return None


def _clean_numbers(cls: type, values: Sequence[str], spelling: Spelling) -> Sequence[Any] | None:
    joined = "\n".join(values)
    others = joined.encode().translate(None, _WHOLE_CHARACTERS)
    if others:
        mark = spelling.mark or ("." if spelling.point_is_usual else "")
        if cls is int or not mark or others.translate(None, b"eE" + mark.encode()):
            return None
        if mark == ",":
            values = [value.replace(",", ".") for value in values]
    if cls is int:
        with contextlib.suppress(msgspec.ValidationError):
            return _convert(int, values, strict=False)
        return list(map(int, values))  # Leading zeros.
    return _convert(cls, values, strict=False)


def _convert(cls: type, values: Sequence[Any], *, strict: bool) -> Sequence[Any]:
    column: list[Any] = msgspec.convert(values, _LISTS[cls], strict=strict)
    return column


def bind_scalar(cls: type, value: Any, spelling: Spelling) -> Any:
    """Bind one value. Raises ValueError with the reason."""
    if type(value) is Unquoted:
        if cls in (int, float, bool, Decimal) and not isinstance(value.value, str):
            return bind_scalar(cls, value.value, spelling)
        return _from_text(cls, str(value), Spelling(True, ".", spelling.date_format))
    if isinstance(value, str):
        if spelling.textual or cls not in (int, float, bool):
            return _from_text(cls, value, spelling)
    elif type(value) is cls:
        return value
    elif cls in NUMBERS and type(value) in NUMBERS:
        if cls is int and abs(float(value)) >= 2**53:
            raise ValueError(
                f"{shown(value)} is too large to be exact; write it as a whole number."
            )
        return _from_number(cls, Decimal(value), value)
    raise ValueError(mismatch(SCALARS[cls], value))


def as_written(value: Any) -> Any:
    """Let a JSON or YAML scalar be read by its text, whatever type it has there."""
    if type(value) not in (str, *NUMBERS):
        return value
    unquoted = Unquoted(value)
    unquoted.value = str(value)
    return unquoted


def mismatch(wanted: str, value: object) -> str:
    if value is None:
        return (
            f"expected {wanted}, but the value is empty or null. "
            "Allow None in the field's type, or give it a default and pass lax=True."
        )
    kind = "the text " if type(value) is str else ""
    return f"expected {wanted}, got {kind}{shown(value)}."


def _from_text(cls: type, text: str, spelling: Spelling) -> Any:
    if cls is str:
        return str(text)
    if cls is not bytes and not text.strip():
        raise ValueError(mismatch(SCALARS[cls], None))
    if cls in NUMBERS:
        # 1.000 for a count is more likely a thousand than one, so it is never assumed.
        usual = spelling.point_is_usual and (cls is not int or text.strip()[-4:-3] != ".")
        return _from_number(cls, parse_number(text, spelling.mark, point_is_usual=usual), text)
    if cls in DATES:
        moment = parse_moment(text, spelling.day_first, spelling.date_format)
        if cls is dt.datetime:
            return moment
        if moment.time() != dt.time():
            raise ValueError(f"{shown(text)} has a time of day; make the field a datetime.")
        return moment.date()
    if cls is dt.time:
        return parse_time(text)
    if cls is dt.timedelta:
        text = cut_fraction(text)
    with contextlib.suppress(KeyError, ValueError, msgspec.ValidationError):
        if cls is bool:
            return BOOLEANS[text.strip().lower()]
        return msgspec.convert(text.strip().strip("{}"), cls)
    raise ValueError(mismatch(SCALARS[cls], text))


def _from_number(cls: type, number: Decimal, source: object) -> Any:
    if cls is Decimal:
        return number
    if cls is float:
        if math.isinf(result := float(number)) and number.is_finite():
            raise ValueError(f"{shown(source)} is out of range for a float.")
        return result
    if not number.is_finite() or number != number.to_integral_value():
        raise ValueError(f"expected a whole number, got {shown(source)}.")
    rounded = number.adjusted() >= SPREADSHEET_DIGITS and int(number.as_tuple().exponent) > 0
    if rounded and isinstance(source, str):
        raise ValueError(f"{shown(source)} has lost digits to exponent notation; write it in full.")
    if number.adjusted() > 4000:  # Conversion time grows with the square of the length.
        raise ValueError(f"{shown(source)} is out of range.")
    return int(number)


def bind_choice(shape: Choice, value: Any, spelling: Spelling) -> Any:
    """Bind one value to an enum member or a literal. Raises ValueError with the reason."""
    by_value, by_text = _choices(shape)
    if isinstance(value, str) and (spelling.textual or type(value) is Unquoted):
        for text in (value, value.strip()):
            if text in by_text:
                return by_text[text]
    plain: Any = value.value if type(value) is Unquoted else value
    plain = float(plain) if type(plain) is Decimal else plain
    with contextlib.suppress(KeyError, TypeError):
        return by_value[type(plain), plain]
    if shape.enum is not None and type(plain) in (str, int):
        # Flags combine, and `_missing_` may know other spellings.
        numeric = spelling.textual and all(type(each) is int for each, _ in shape.options)
        with contextlib.suppress(ValueError, TypeError, LookupError, AttributeError):
            return shape.enum(int(plain) if numeric else plain)
    options = ", ".join(shown(each) for each, _ in shape.options[:20])
    raise ValueError(mismatch(f"one of {options}", value))


@functools.lru_cache(maxsize=512)
def _choices(shape: Choice) -> tuple[dict[tuple[type, Any], Any], dict[str, Any]]:
    simple = [pair for pair in shape.options if isinstance(pair[0], str | int | float | Decimal)]
    by_text = {str(value): result for value, result in simple}
    by_text |= {str(value).lower(): result for value, result in simple if type(value) is bool}
    return {(type(value), value): result for value, result in simple}, by_text


def loosen(value: Any, *, exact: bool = False) -> Any:
    """Give a value as an untyped read would; with `exact`, fractions stay Decimals."""
    kind = type(value)
    if kind is Unquoted or kind is Picked:
        return loosen(value.value, exact=exact)
    if kind is dict:
        keys = list(map(loosen, value))
        if len(set(keys)) < len(keys):  # YAML's 3.1 and 3.10 differ only as text.
            keys = [str(key) if type(key) is Unquoted else key for key in value]
        return dict(zip(keys, (loosen(each, exact=exact) for each in value.values()), strict=True))
    if kind is list:
        return [loosen(each, exact=exact) for each in value]
    return float(value) if kind is Decimal and not exact else value
