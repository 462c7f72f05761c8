"""Tell from its text alone what a cell holds: a number, a date, words or nothing."""

import re
from collections.abc import Sequence
from typing import Literal

from storeconn.formats.binding.numerals import readings
from storeconn.formats.tables.table import Quoted

Kind = Literal["number", "date", "text", "blank"]
FIGURES = ("number", "date")

_CODES = (
    "AED|ARS|AUD|BGN|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|HKD|HUF|IDR|ILS|INR|ISK|JPY|KES|"
    "KRW|MXN|MYR|NGN|NOK|NZD|PHP|PKR|PLN|RMB|RON|RSD|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|VND|ZAR"
)
CURRENCY = re.compile(
    rf"[A-Z]{{0,2}}[$£¥\u20a0-\u20bf\u0e3f\uffe0\uffe1\uffe5]|{_CODES}|[Kk]r\.?|Fr\.|Rs\.?|zł|Kč|Ft|元|円"
)
_PRICED = re.compile(
    rf"\s*+([-+(\u2212]?)\s*+(?:({CURRENCY.pattern})\s*+)?([-+(\u2212]?[\d.,][\d.,'\u2019\s]*+[-)]?)"
    rf"\s*+({CURRENCY.pattern})?([-)]?)\s*+"
)
MONTH = (
    r"(?:jan(?:uary?)?|feb(?:ruary?)?|mar(?:ch)?|märz|apr(?:il)?|ma[iy]|jun[ei]?|jul[iy]?"
    r"|aug(?:ust)?|sep(?:t|tember)?|o[ck]t(?:ober)?|nov(?:ember)?|de[cz](?:ember)?)"
)
_DATE = re.compile(
    r"(?:[a-z]{3,9},? )??(?:\d{4}[-/.年] ?\d\d?[-/.月] ?\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?\d\d(?:\d\d)?"
    rf"|\d\d?(?:st|nd|rd|th)?[-/. ]*{MONTH}[-/., ]*\d\d(?:\d\d)?|{MONTH}\.? \d\d?\w*,? \d{{4}}"
    r"|\d\d?(?=:\d\d))[.日]?(?:[T ,:]+\d.*)?",
    re.IGNORECASE,
)
_NO_VALUE = re.compile(r"\W*+(?:n\W?[ad]|nan|nil|null|none|tb[acd]|unknown|missing)?\W*+", re.I)
_DIGIT = re.compile(r"\d")
_WORDS = re.compile(r"\s*[^\W\d]{4}|\D*\Z")
_PLAIN = re.compile(r"-?\d+(?:[.,]\d+)?")
_LONGEST_FIGURE = 60


def split_currency(cell: str) -> tuple[str, str]:
    """Return an amount without its currency, and the currency; or the cell and nothing."""
    match = _PRICED.fullmatch(cell)
    if match is None or bool(match[2]) == bool(match[4]):
        return cell, ""
    return f"{match[1]}{match[3].strip()}{match[5]}", match[2] or match[4]


def number_readings(cell: str) -> dict[str, str]:
    """Return a cell's number under each decimal mark with which it makes sense."""
    return {} if _WORDS.match(cell) else readings(split_currency(cell)[0])


def kind_of(cell: str) -> Kind:
    """A mark for no value, such as `-` or `n/a`, is blank."""
    cell = cell.strip()
    if len(cell) > _LONGEST_FIGURE:
        return "text"
    if not _DIGIT.search(cell):
        return "blank" if _NO_VALUE.fullmatch(cell) else "text"
    if _PLAIN.fullmatch(cell) or number_readings(cell.removesuffix("%")):
        return "number"
    return "date" if _DATE.fullmatch(cell) else "text"


def starts_numeric(column: Sequence[str]) -> bool | None:
    """Whether a column's first value is a number; None if it has no value."""
    kinds = map(kind_of, filter(None, column))
    return next((kind == "number" for kind in kinds if kind != "blank"), None)


def has_figures(cells: Sequence[str]) -> bool:
    return any(kind_of(cell) in FIGURES for cell in cells)


def filled(cells: Sequence[str]) -> int:
    return sum(map(_is_filled, cells))


def is_aside(cells: Sequence[str], record: Sequence[str]) -> bool:
    """Whether a row fills none of the columns that a record of three or more values does."""
    shared = any(one.strip() and other.strip() for one, other in zip(cells, record, strict=False))
    return not shared and sum(bool(cell.strip()) for cell in record) > 2 and has_figures(record)


def extent(cells: Sequence[str]) -> int:
    """Count the cells up to the last that is not empty."""
    return next((n for n in range(len(cells), 0, -1) if _is_filled(cells[n - 1])), 0)


def _is_filled(cell: str) -> bool:
    return bool(cell if type(cell) is Quoted else cell.strip())
