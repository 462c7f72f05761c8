"""Write rows as fixed-width lines: numbers to the right of their column, all else to the left."""

import re
from decimal import Decimal
from typing import Any

import attrs

from storeconn.formats.binding.plain import UnwritableError, members, plain, scalar_text
from storeconn.formats.faults import shown
from storeconn.formats.fixed.reader import is_header
from storeconn.formats.options import Writing
from storeconn.formats.tables.layout import LIKE_THOUSANDS, Layout

# U+0085 ends a line in EBCDIC, and readers drop a byte-order mark and DOS's end of file.
_BREAKS = re.compile(r"[\r\n\x85\ufeff\x1a\0]")


class RowWriter(Layout):
    def __init__(self, data: object, writing: Writing) -> None:
        self._widths = dict(writing.widths or {})
        super().__init__(data, attrs.evolve(writing, columns=tuple(self._widths)))
        names = (name[:width].ljust(width) for name, width in self._widths.items())
        self._header = "".join(names) + "\n" if writing.header else ""

    def rows(self, batch: list[Any]) -> str:
        lines = [self.finish()]
        for row, cells in zip(batch, self.cells(batch), strict=True):
            self._check_names(row)
            line = "".join(map(_padded, cells, self._widths, self._widths.values()))
            if not line.strip():
                raise UnwritableError("every cell is empty, and readers would drop the line.")
            if self.record == 1 and not lines[0] and is_header(line, self._widths):
                raise UnwritableError(
                    "readers would take this row for the header. Pass header=True."
                )
            lines.append(line + "\n")
        return "".join(lines)

    def finish(self) -> str:
        header, self._header = self._header, ""
        return header

    def _check_names(self, row: Any) -> None:
        """A column may be a filler with no field, but a field with no column would be lost."""
        for name in members(row) or ():
            if name not in self._widths:
                raise UnwritableError("this field has no column. Add it to widths=.").under(
                    str(name)
                )


def _padded(cell: Any, name: str, width: int) -> str:
    try:
        value = plain(cell)
        text = value if type(value) is str else scalar_text(value)
        if len(text) > width:
            raise UnwritableError(
                f"{shown(text)} is too long: {len(text)} characters for a width of {width}. "
                "Shorten it, or widen the column."
            )
        if text != text.strip() or _BREAKS.search(text):
            raise UnwritableError(
                f"{shown(text)} has a line break, a control character or a space at its edge, and "
                "would not be read back. Remove that."
            )
    except UnwritableError as error:
        raise error.under(name) from None
    if type(value) not in (int, float, Decimal):
        return text.ljust(width)
    # A reader could take 1.234 for over a thousand, but not 1.2340.
    doubtful = len(text) < width and LIKE_THOUSANDS.fullmatch(text)
    return (f"{text}0" if doubtful else text).rjust(width)
