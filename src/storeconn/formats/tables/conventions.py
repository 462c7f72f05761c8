"""Decide each column's decimal mark and date order once, before any row that depends on it.

The first value that can be read only one way decides. Rows are held back from the first value that
could be read both ways until then, so no row goes out under a reading that is later changed.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

import attrs

from storeconn.formats.binding.dates import DAY_AND_MONTH
from storeconn.formats.binding.scalars import DATES, NUMBERS, Spelling, Unquoted
from storeconn.formats.tables.cells import number_readings, split_currency, starts_numeric
from storeconn.formats.tables.table import Block, Part

_MOST_HELD = 64 << 20
_BYTES_PER_CELL = 64
_DATES = re.compile(rf"\n[^\S\n]*+{DAY_AND_MONTH}")
_MARKS = ".,\uff0e\uff0c"


@attrs.define
class ColumnEvidence:
    """Watches one column until its spelling is known.

    A column that is bound to no number is watched too, as a witness to the file's decimal mark.

    Attributes:
        numeric: Whether the column's first value is a number, once it has had one.
        currency: That of a number that could be read both ways.
        doubts: The marks seen in numbers that could be read both ways, and "/" for such a date.
    """

    classes: frozenset[type]
    spelling: Spelling
    null_values: tuple[str, ...]
    numeric: bool | None = None
    currency: str = ""
    doubts: set[str] = attrs.field(factory=set)

    def look(self, values: Sequence[str]) -> None:
        spelling = self.spelling
        if self.numeric is None:
            self.numeric = starts_numeric(values)
        if spelling.mark is None and (self.numeric or self.classes & NUMBERS):
            self._look_at_numbers(values)
        if self.classes & DATES and spelling.day_first is None and not spelling.date_format:
            self._look_at_dates(values)

    def _look_at_numbers(self, values: Sequence[str]) -> None:
        joined = "".join(values)
        if not any(mark in joined for mark in _MARKS):
            return
        for value in dict.fromkeys(values):
            if value in self.null_values or type(value) is Unquoted:
                continue
            found = number_readings(value)
            if len(found) == 1:
                (self.spelling.mark,) = found
                self.doubts -= {".", ","}
                return
            if len(set(found.values())) == 2 and self.classes & NUMBERS:
                self.doubts.add("." if "." in found["."] else ",")
                self.currency = self.currency or split_currency(value)[1]

    def _look_at_dates(self, values: Sequence[str]) -> None:
        for match in _DATES.finditer("\n" + "\n".join(values)):
            first, second = int(match[1]), int(match[2])
            if match[0][1:] in self.null_values or first == second:
                continue
            if 1 <= min(first, second) <= 12 < max(first, second) <= 31:
                self.spelling.day_first = first > 12
                self.doubts.discard("/")
                return
            self.doubts.add("/")


def once_decided(
    parts: Iterable[Part], evidence: list[ColumnEvidence], *, point_is_usual: bool, whole: bool
) -> Iterator[Part]:
    """Pass parts on, holding them while in doubt: all of a `whole` file, else up to a bound."""
    held: list[Part] = []
    size = 0
    for part in parts:
        held.append(part)
        size += len(part.text) + _BYTES_PER_CELL * len(part) * len(evidence)
        if isinstance(part, Block):
            for seen, column in zip(evidence, part.columns, strict=True):
                seen.look(column)
        if any(seen.doubts for seen in evidence):
            if whole or size < _MOST_HELD:
                continue
            _resolve_doubts(evidence, point_is_usual)
        yield from held
        held, size = [], 0
    _resolve_doubts(evidence, point_is_usual)
    yield from held


def _resolve_doubts(evidence: list[ColumnEvidence], point_is_usual: bool) -> None:
    """Decide by the rest of the file what a column's own values did not. What is left, fails."""
    others = {seen.spelling.mark for seen in evidence if seen.numeric} - {None}
    for seen in evidence:
        if doubts := seen.doubts - {"/"}:
            # Between commas, 1.234 is how any program writes a fraction, and "1,234" is a count.
            usual = {","} if seen.classes & NUMBERS == {int} else {"."}
            if seen.currency:  # Money seldom has three decimals, and 1.200 € is no fraction.
                usual = {","} if seen.currency[-1] in "$£¥\uffe5" else set()
            marks = others | ({"."} if point_is_usual and doubts == usual else set())
            if len(marks) == 1:
                (seen.spelling.mark,) = marks
        seen.doubts.clear()
