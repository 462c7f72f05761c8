"""What a format hands over to be read as a table: rows of cells, a few at a time."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import attrs

from storeconn.errors import ContentBindingError
from storeconn.formats.faults import Fault
from storeconn.formats.text import count_lines

HEAD_LINES = 50


class Quoted(str):
    """A cell that the file marks as text: never a null word, and a name keeps its spaces."""


class Row(NamedTuple):
    line: int
    cells: Sequence[str]

    def lines_to(self, later: "Row") -> int:
        """Count the lines between this row's end and a later row."""
        return later.line - self.line - 1 - count_lines(" ".join(self.cells))


@attrs.frozen
class Block:
    """Consecutive rows of one width, as columns, which is how they are checked and bound.

    Attributes:
        lines: The line on which each row starts.
        text: Contains every cell, so one search shows that none needs special care.
    """

    lines: Sequence[int]
    columns: Sequence[Sequence[str]]
    text: str

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Block":
        """Join rows, as far as the shortest reaches."""
        lines, cells = zip(*rows, strict=True)
        columns = list(zip(*cells, strict=False))
        return cls(lines, columns, "".join(map("".join, columns)))

    def __len__(self) -> int:
        return len(self.lines)

    def row(self, index: int) -> Row:
        return Row(self.lines[index], [column[index] for column in self.columns])

    def rows(self) -> Iterator[Row]:
        return map(Row, self.lines, map(list, zip(*self.columns, strict=True)))

    def between(self, start: int, end: int) -> list["Block"]:
        """Return those rows as a list of one block, or of none."""
        if start >= end or end - start == len(self):
            return [self] if start < end else []
        columns = [column[start:end] for column in self.columns]
        # Many small pieces must not each be searched through the text of all.
        text = self.text if 2 * (end - start) > len(self) else "".join(map("".join, columns))
        return [Block(self.lines[start:end], columns, text)]


@attrs.frozen
class BadRow:
    """A row that is no record. Unless `delimited`, even where it ends is uncertain."""

    line: int
    reason: str
    text: str
    delimited: bool = True

    def __len__(self) -> int:
        return 1


Part = Block | BadRow


class Source(Protocol):
    """One table of a file. A cell is its text; a typed one is an `Unquoted`, with its value.

    Attributes:
        head: The rows, other than blank ones, of the first `HEAD_LINES` after `skip_lines`.
        declares_empty: If there are no rows, the file says in some way that it has none.
        point_is_usual: The format suggests that `1.234` is a fraction.
        width_advice: What to try when a row has too many or too few cells.
    """

    path: str
    head: list[Row]
    declares_empty: bool
    point_is_usual: bool
    width_advice: str

    def rows_from(self, line: int) -> Iterator[Block | list[Row] | BadRow]:
        """Yield the rows from that line on, once. Those in a list may have any widths."""

    def text_of(self, cells: Sequence[str]) -> str:
        """Spell a row for `on_bad_row`."""

    def error(
        self, fault: Fault, line: int, record: int | None = None, column: int | None = None
    ) -> ContentBindingError:
        """Word a fault with its place in the file."""
        return fault.error(self.path, line=line, record=record)
