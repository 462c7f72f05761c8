"""Turn blocks of cells into dicts, or into the user's records."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

import attrs

from storeconn.formats.binding.binder import Binder, Column
from storeconn.formats.binding.construction import ABSENT, construct_one, dicts
from storeconn.formats.binding.scalars import DATES, NUMBERS, SPREADSHEET_DIGITS, Spelling
from storeconn.formats.binding.shapes import (
    Anything,
    Choice,
    Converted,
    Field,
    Record,
    Scalar,
    accepts_null,
    core,
    scalar_classes,
)
from storeconn.formats.faults import Fault, shown
from storeconn.formats.options import Reading
from storeconn.formats.tables.cells import split_currency
from storeconn.formats.tables.columns import missing_column
from storeconn.formats.tables.conventions import ColumnEvidence
from storeconn.formats.tables.formulas import unescape, unwrap
from storeconn.formats.tables.table import Block, Quoted, Row, Source

_PLAIN_NUMBER = b"0123456789+-., "
_ROUNDED = re.compile(r"\s*-?\d(?:[.,](\d+))?E\+(\d\d)\s*")
_LONGEST_NULL = 30


def make_dicts(names: Sequence[str], reading: Reading, block: Block) -> list[Any]:
    columns: Sequence[Column] = block.columns
    if _has_nulls(block, reading):
        columns = [_nulled(column, reading.null_values) for column in columns]
    if reading.escape_formulas and "'" in block.text:
        columns = [unescaped(column) for column in columns]
    return dicts(tuple(names), columns)


def unescaped(cells: Column) -> list[Any]:
    return [unescape(cell) if cell and cell[0] == "'" else cell for cell in cells]


def _has_nulls(block: Block, reading: Reading) -> bool:
    # Looking for single letters is many times quicker, and often enough.
    return any(
        not word.isalnum() or (all(map(block.text.__contains__, word)) and word in block.text)
        for word in reading.null_values
    )


def _nulled(column: Column, words: Iterable[str]) -> Column:
    """Null words become None, unless they were quoted."""
    nulls = frozenset(words)
    if nulls.isdisjoint(column):
        return column
    return [
        cell if cell not in nulls else str(cell) if type(cell) is Quoted else None
        for cell in column
    ]


@attrs.define
class _Bound:
    """A column that fills a field.

    Attributes:
        is_amount: The field takes only numbers, so a currency is no part of its value.
    """

    index: int
    field: Field
    spelling: Spelling
    classes: frozenset[type]
    is_amount: bool
    currency: str = ""


class RecordMaker:
    """Binds the columns of one table.

    Attributes:
        evidence: One for each column of the table. They must see a block before `make` does.
    """

    def __init__(
        self,
        record: Record,
        columns: dict[Field, int],
        header: Row,
        source: Source,
        reading: Reading,
    ) -> None:
        self._record, self._reading = record, reading
        self._binder = Binder(reading, textual=True)
        self.evidence = [
            ColumnEvidence(
                frozenset(),
                Spelling(True, reading.decimal, reading.date_format, point_is_usual=False),
                reading.null_values,
            )
            for _ in header.cells
        ]
        self._bound = []
        for field, index in columns.items():
            seen = self.evidence[index]
            seen.classes = classes = scalar_classes(field.shape)
            is_amount = bool(classes) and classes <= NUMBERS and type(field.shape) is not Converted
            self._bound.append(_Bound(index, field, seen.spelling, classes, is_amount))
        self._fields = list(columns)
        for field in record.fields:
            filler = ABSENT if field in columns else self._binder.when_absent(field)
            if type(filler) is Fault or not columns:
                why = filler.reason if type(filler) is Fault else "missing, like every field."
                raise missing_column(field, why, header, source, reading)
            if filler is None:
                self._fields.append(field)

    def locate(self, fault: Fault, cells: Sequence[str]) -> tuple[Fault, int | None]:
        """Find a fault's column, and add advice if the cell may be the file's word for null."""
        bound = next((each for each in self._bound if each.field.keys[:1] == fault.way[:1]), None)
        if bound is None:
            return fault, None
        cell = cells[bound.index]
        is_word = len(cell) <= _LONGEST_NULL and not any(map(str.isdigit, cell))
        if is_word and bound.classes & (NUMBERS | DATES) and accepts_null(bound.field.shape):
            words = [*self._reading.null_values, str(cell)]
            advice = f"If it means no value, pass null_values={words}; if no record, on_bad_row=."
            fault = attrs.evolve(fault, reason=f"{fault.reason} {advice}")
        return fault, bound.index

    def make(self, block: Block) -> tuple[Column, bool]:
        """Return a record or a fault for each row, and whether there may be faults."""
        binder, reading = self._binder, self._reading
        before = binder.irregular
        has_nulls = _has_nulls(block, reading)
        escaped = reading.escape_formulas and "'" in block.text
        wrapped = reading.escape_formulas and "=" in block.text and '="' in block.text
        columns: list[Column] = []
        for bound in self._bound:
            cells = self._with_nulls(bound, block.columns[bound.index], has_nulls)
            cells = [cell and unwrap(cell) for cell in cells] if wrapped else cells
            cells = unescaped(cells) if escaped else cells
            if bound.is_amount and _has_symbols(cells):
                cells = [cell and _amount(cell, bound) for cell in cells]
            binder.spelling = bound.spelling
            is_text = type(bound.field.shape) is Scalar and str in bound.classes
            columns.append(cells if is_text else binder.field(bound.field, cells))
        columns += [[None] * len(block)] * (len(self._fields) - len(columns))
        if not columns:
            return [construct_one(self._record, {}) for _ in block.lines], True
        rows = binder.assemble(self._record, self._fields, columns, since=before)
        return rows, binder.irregular != before

    def _with_nulls(self, bound: _Bound, cells: Column, has_nulls: bool) -> Column:
        words, shape = self._reading.null_values, bound.field.shape
        nullable = accepts_null(shape)
        if str in bound.classes and not nullable:
            return list(map(str, cells)) if has_nulls else cells
        if isinstance(shape, Anything):
            return _nulled(cells, words) if has_nulls else cells
        if str in bound.classes or (has_nulls and type(core(shape)) is Choice):
            return _nulled(cells, ["", *words]) if has_nulls else [cell or None for cell in cells]
        if has_nulls:
            return [None if cell in words or not cell.strip() else cell for cell in cells]
        # A plain scalar refuses an empty cell by itself, so its column needs no search for one.
        refuses = type(shape) is Scalar and bytes not in bound.classes
        if nullable or self._reading.lax or not (refuses or all(cells)):
            return [cell if cell.strip() else None for cell in cells]
        return cells


def _has_symbols(cells: Column) -> bool:
    try:
        text = "".join(cells)
    except TypeError:
        text = "".join(filter(None, cells))
    return not text.isascii() or bool(text.encode().translate(None, _PLAIN_NUMBER))


def _amount(cell: str, bound: _Bound) -> str | Fault:
    """Take off the column's one currency, and refuse an exact number that was rounded."""
    rounded = Decimal in bound.classes and _ROUNDED.fullmatch(cell)
    if rounded and int(rounded[2]) >= max(SPREADSHEET_DIGITS, len(rounded[1] or "") + 1):
        return Fault(f"{shown(cell)} has lost digits to exponent notation; write it in full.")
    number, currency = split_currency(cell)
    bound.currency = bound.currency or currency
    if currency and currency != bound.currency:
        return Fault(
            f"{shown(cell)} is in another currency than this column's {bound.currency!r}. "
            "Make the field a str, to get each amount with its currency."
        )
    return number
