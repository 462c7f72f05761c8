"""Offer one sheet of a workbook as a table."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

import attrs

from storeconn.errors import ContentBindingError
from storeconn.formats.binding.names import field_named
from storeconn.formats.binding.plans import Plan
from storeconn.formats.binding.shapes import (
    Anything,
    Converted,
    Keyed,
    Record,
    Shape,
    scalar_classes,
)
from storeconn.formats.csv.writer import quote_row
from storeconn.formats.excel.sheets import Grid, Sheet, Workbook, cell_name
from storeconn.formats.excel.values import problems, text, texts
from storeconn.formats.excel.workbook import open_workbook
from storeconn.formats.faults import Fault, malformed, shown
from storeconn.formats.options import DEFAULT_NULLS, Reading
from storeconn.formats.tables.cells import filled
from storeconn.formats.tables.header import best_named, fields_named
from storeconn.formats.tables.reader import gives_lists, read_table
from storeconn.formats.tables.table import HEAD_LINES, BadRow, Block, Quoted, Row, Source

_CELLS_AT_ONCE = 1 << 14
_HEADING = (
    "this is a heading or a note, merged across the columns, not a record. "
    "Pass on_bad_row= to leave it out."
)
_SHARED_AMOUNT = (
    "is merged with the cell above, so its amount may be for each row or for all together. "
    "Have it unmerged, or make the field a str."
)


def read_rows(
    data: bytes, plan: Plan | None, reading: Reading, *, whole: bool
) -> Iterator[list[Any]]:
    shape = plan.shape if plan else Anything()
    reading = attrs.evolve(reading, escape_formulas=False)  # A cell says itself that it is text.
    source = _choose(open_workbook(data, reading), shape, reading)
    yield from read_table(source, shape, reading, whole=True)


def _choose(book: Workbook, shape: Shape, reading: Reading) -> "_Source":
    """Take the sheet that is named, or else the only visible one that fits."""

    def load(sheet: Sheet) -> _Source:
        return _Source(sheet.name, sheet.load(), shape, reading, ours=book.ours)

    if reading.sheet is not None:
        return load(_named(book.sheets, reading.sheet, reading))
    visible = [sheet for sheet in book.sheets if not sheet.hidden]
    found: list[_Source] = []
    others: list[str] = []
    for source in filter(lambda each: each.head, map(load, visible)):
        found.append(source)
        if len(found) > 1:
            others += [each.name for each in found if not each.fits()]
            found = [each for each in found if each.fits()]
        if len(found) > 1:
            both = f"{shown(found[0].name)} and {shown(found[1].name)}"
            raise _no_sheet(f"the sheets {both} could both be the table", book.sheets, reading)
    if others and not (found and found[0].fits()):
        raise _no_sheet("no sheet has a column for each required field", book.sheets, reading)
    if found:
        return found[0]
    if len(visible) < len(book.sheets) or not visible:
        raise _no_sheet("no visible sheet has any rows", book.sheets, reading)
    return load(visible[0])


def _named(sheets: list[Sheet], wanted: str | int, reading: Reading) -> Sheet:
    if isinstance(wanted, int):
        found = sheets[wanted : wanted + 1]
    else:
        found = [each for each in sheets if each.name == wanted] or [
            each for each in sheets if each.name.strip().casefold() == wanted.strip().casefold()
        ]
    if len(found) != 1:
        raise _no_sheet(f"there is no sheet {shown(wanted)}", sheets, reading)
    return found[0]


def _no_sheet(problem: str, sheets: list[Sheet], reading: Reading) -> ContentBindingError:
    names = ", ".join(shown(each.name) + " (hidden)" * each.hidden for each in sheets[:30])
    reason = f"{problem}. Pass sheet= with a name, or an index from 0. The sheets are {names}."
    return malformed(reading.path, reason)


class _Source(Source):
    """A table whose lines are the sheet's row numbers."""

    point_is_usual = False
    width_advice = "skip_lines= or skip_footer=, which drop rows even if they are records"

    def __init__(
        self, name: str, grid: Grid, shape: Shape, reading: Reading, *, ours: bool
    ) -> None:
        self.path, self.name, self.declares_empty = reading.path, name, ours
        self._shape, self._reading, self._repeated = shape, reading, grid.repeated
        self._across = grid.across
        self._lists = gives_lists(shape, reading)
        self._headed = not self._lists and reading.header is not False
        self._marks_text = ours and not self._lists
        first = bisect.bisect_right(grid.lines, reading.skip_lines or 0)
        self._lines, self._rows = grid.lines[first:], grid.rows[first:]
        if self._headed and reading.skip_lines is None:
            self._drop_group_names(grid.upper)
        if not self._headed:
            # A sheet does not store its last columns if they are empty.
            width = len(reading.columns or (shape.fields if isinstance(shape, Record) else ()))
            for row in self._rows:
                row += [""] * (width - len(row))
        self._kept = list(range(len(self._rows[0]) if self._rows else 0))
        self.head = [
            Row(line, list(map(text, row)))
            for line, row in zip(self._lines[:HEAD_LINES], self._rows, strict=False)
            if line < self._lines[0] + HEAD_LINES
        ]
        if ours and self._headed and self.head:
            self.head[0] = Row(self.head[0].line, list(map(Quoted, self.head[0].cells)))

    def _drop_group_names(self, upper: set[int]) -> None:
        """In a header of two rows, the lower has every name once merged cells are filled."""
        most = 0
        for index, (row, below) in enumerate(itertools.pairwise(self._rows[:HEAD_LINES])):
            if self._lines[index] in upper and set(map(type, row + below)) == {str}:
                if filled(below) > most:  # No row above could be the header.
                    del self._lines[index], self._rows[index]
                return
            most = max(most, len(row) - row.count(""))

    def fits(self) -> bool:
        """Whether the sheet names the required fields. With none to go by, any sheet fits."""
        record = self._shape
        if not isinstance(record, Record) or not self._headed:
            return True
        named = fields_named(record, self.head[best_named(self.head, record)].cells)
        return bool(named) and all(each in named for each in record.fields if each.required)

    def rows_from(self, line: int) -> Iterator[Block | list[Row] | BadRow]:
        first = bisect.bisect_left(self._lines, line)
        if first == len(self._lines):
            return
        if not self._lists:
            self._drop_empty_columns(first)
        names: Sequence[str] = self._reading.columns or ()
        if self._headed:
            header = [self._rows[first][column] for column in self._kept]
            for index, reason in problems(header, frozenset()).items():
                raise self.error(
                    Fault(f"the header's cell {reason}"), self._lines[first], None, index
                )
            names = list(map(text, header))
            marked = [Quoted(each) if self._marks_text and each else each for each in names]
            yield [Row(self._lines[first], marked)]
            first += 1
        shapes = self._shapes(names)
        step = max(_CELLS_AT_ONCE // len(shapes), 1)
        for start in range(first, len(self._lines), step):
            yield from self._parts(start, start + step, shapes)

    def _drop_empty_columns(self, first: int) -> None:
        """A table may stand anywhere, below a wider title. Without names, it starts at column A."""
        rows, shape = self._rows[first:], self._shape
        kept = [each for each in self._kept if any(row[each] != "" for row in rows)]
        if not self._headed:
            fields = shape.fields if isinstance(shape, Record) else ()
            kept = self._kept[: max(kept[-1] + 1, len(self._reading.columns or fields))]
        self._kept = kept
        self.head = [Row(line, [cells[each] for each in kept]) for line, cells in self.head]

    def _shapes(self, names: Sequence[str]) -> list[Shape | None]:
        """Return what each column is bound to, or None for one that nobody gets."""
        shape, width = self._shape, len(self._kept)
        if not isinstance(shape, Record):
            return [shape.value if isinstance(shape, Keyed) else Anything()] * width
        fields = [field_named(shape, name[:200]) for name in names] or [*shape.fields]
        other = Anything() if shape.unknown == "pass" else None
        return [*(field.shape if field else other for field in fields), *[other] * width][:width]

    def _parts(self, start: int, end: int, shapes: list[Shape | None]) -> Iterator[Block | BadRow]:
        lines, stored = self._lines[start:end], list(zip(*self._rows[start:end], strict=True))
        columns: list[Sequence[str]] = []
        bad: dict[int, str] = {}
        for column, shape in zip(self._kept, shapes, strict=True):
            classes = scalar_classes(shape) if shape else frozenset()
            found = problems(stored[column], classes) if shape else {}
            if classes & {Decimal, float} and (repeated := self._repeated.get(column + 1)):
                found |= {n: _SHARED_AMOUNT for n, line in enumerate(lines) if line in repeated}
            for index, reason in found.items():
                bad.setdefault(index, f"cell {cell_name(lines[index], column + 1)} {reason}")
            wanted = frozenset() if type(shape) is Converted else classes  # A converter gets text.
            cells = texts(stored[column], wanted, self._reading.date_format)
            if self._marks_text and not set(DEFAULT_NULLS).isdisjoint(cells):
                cells = [Quoted(cell) if cell in DEFAULT_NULLS else cell for cell in cells]
            columns.append(cells)
        block, done = Block(lines, columns, "".join(map("".join, columns))), 0
        for index, line in enumerate(lines) if self._across and not self._lists else ():
            if self._is_heading(line, self._rows[start + index]):
                bad[index] = _HEADING
        for index, reason in sorted(bad.items()):
            yield from block.between(done, index)
            yield BadRow(lines[index], reason, self.text_of(block.row(index).cells))
            done = index + 1
        yield from block.between(done, len(block))

    def _is_heading(self, line: int, row: list[Any]) -> bool:
        """Whether a row's only cell is merged across several of the table's columns."""
        merge = self._across.get(line)
        if (
            merge is None
            or row.count("") < len(row) - 1
            or not any(row[merge.left - 1 : merge.left])
        ):
            return False
        return sum(merge.left <= column + 1 <= merge.right for column in self._kept) > 1

    def text_of(self, cells: Sequence[str]) -> str:
        return quote_row(cells, ",")

    def error(
        self, fault: Fault, line: int, record: int | None = None, column: int | None = None
    ) -> ContentBindingError:
        place = f"{self.path}, sheet {shown(self.name)}"
        if column is not None:
            place += f", cell {cell_name(line, self._kept[column] + 1)}"
        error = fault.error(place, line=line, record=record)
        error.path = self.path
        return error
