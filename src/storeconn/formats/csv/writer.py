"""Write rows as CSV, quoting whatever a reader could otherwise take for something else."""

import contextlib
import datetime as dt
import operator
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from storeconn.formats.binding.classes import kind_of, written_names
from storeconn.formats.binding.plain import UnwritableError, plain, scalar_text
from storeconn.formats.compression import decrypted_name, unpacked_name
from storeconn.formats.csv.dialect import DELIMITERS
from storeconn.formats.csv.scanner import joins_rows
from storeconn.formats.options import DEFAULT_NULLS, Writing
from storeconn.formats.tables.body import is_never_data
from storeconn.formats.tables.cells import has_figures
from storeconn.formats.tables.formulas import escape
from storeconn.formats.tables.layout import LIKE_THOUSANDS, Layout

_NULL_WORDS = frozenset(DEFAULT_NULLS)
_MAY_RUN = re.compile(r"\n[-+@='\s]")


def is_tsv(path: str) -> bool:
    return unpacked_name(decrypted_name(path)).lower().endswith(".tsv")


def quote_row(cells: Iterable[str], delimiter: str) -> str:
    return delimiter.join(_quoted(cell) if _needs(cell, delimiter) else cell for cell in cells)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _needs(text: str, delimiters: str) -> bool:
    return any(character in text for character in f'"\r\n{delimiters}')


class RowWriter(Layout):
    """Writes records and mappings under a header, and lists as they stand."""

    def __init__(self, data: object, writing: Writing) -> None:
        super().__init__(data, writing)
        self._delimiter = writing.delimiter or ("\t" if is_tsv(writing.path) else ",")
        self._writing = writing

    def rows(self, batch: list[Any]) -> str:
        if not batch:
            return ""
        lines = self._start(batch[0]) if self.listed is None else []
        if self.listed:
            lines += map(self._line, self.cells(batch))
        else:
            lines += self._record_lines(batch)
        return "\r\n".join([*lines, ""])

    def finish(self) -> str:
        if self.listed is not None or not self._writing.header:
            return ""
        # With no names to write, a line end tells a table of no rows from a file cut to nothing.
        return (self._line(self.names, naming=True) if self.names else "") + "\r\n"

    def _start(self, first: Any) -> list[str]:
        self.start(first)
        headed = self.names and self._writing.header
        return [self._line(self.names, naming=True)] if headed else []

    def _line(self, values: Iterable[Any], *, naming: bool = False) -> str:
        """Write a header or a list: lines from which a reader may learn the layout."""
        delimiters = DELIMITERS + self._delimiter
        cells = [
            _quoted(text)
            if _needs(text, delimiters)
            or text != text.strip()
            or text in _NULL_WORDS
            or text[:4].lower().startswith(("sep=", "\ufeff"))
            or "\0" in text
            or (naming and has_figures([text]))
            else text
            for text in map(self._text, values)
        ]
        if not any(cells):
            cells[0] = '""'
        return self._joined(cells)

    def _joined(self, cells: Sequence[str]) -> str:
        """Quote every cell of a record that could be taken for rows with stray quotes."""
        line = self._delimiter.join(cells)
        if joins_rows(line, self._delimiter, len(cells)) or joins_rows(
            line.replace('"', ""), self._delimiter, len(cells)
        ):
            return self._delimiter.join(each if each[:1] == '"' else f'"{each}"' for each in cells)
        return line

    def _record_lines(self, batch: list[Any]) -> list[str]:
        names = self.names
        first = self.record
        # With one column, no header shows the delimiter, so every likely one is quoted.
        unclear = len(names) == 1 or not self._writing.header
        delimiters = self._delimiter + (DELIMITERS if unclear else "")
        columns = [
            self._cells(name, column, first, delimiters)
            for name, column in zip(names, self._columns(batch, names), strict=True)
        ]
        broken = any("\n" in text or "\r" in text for text in map("".join, columns))
        join = self._joined if broken else self._delimiter.join
        lines = list(map(join, zip(*columns, strict=True)))
        header = quote_row(texts := list(map(self._text, names)), self._delimiter)
        if self._writing.header and header in lines and is_never_data(texts):
            self.record = first + lines.index(header) + 1
            raise UnwritableError("the row repeats the header, and readers would drop it.")
        self.record = first + len(batch)
        if not all(map(str.strip, columns[0])):
            # A line of only delimiters and spaces would be passed over as blank.
            filler = f" \t{self._delimiter}"
            for index, (line, cell) in enumerate(zip(lines, columns[0], strict=True)):
                if not line.strip(filler):
                    lines[index] = _quoted(cell) + line[len(cell) :]
        return lines

    def _columns(self, batch: list[Any], names: Sequence[Any]) -> list[list[Any]]:
        cls: type = type(batch[0])
        alike = set(map(type, batch)) == {cls}
        attributes = written_names(cls) if kind_of(cls) != "struct" else None
        if alike and attributes and list(attributes) == list(names):
            return [list(map(operator.attrgetter(name), batch)) for name in attributes.values()]
        if alike and cls is dict and set(map(len, batch)) == {len(names)}:
            with contextlib.suppress(KeyError):
                return [list(map(operator.itemgetter(name), batch)) for name in names]
        return list(map(list, zip(*self.cells(batch), strict=True)))

    def _cells(self, name: object, values: list[Any], first: int, delimiters: str) -> list[str]:
        kinds = set(map(type, values))
        texts: list[str] = []
        try:
            if kinds in ({int}, {dt.date}) or (kinds == {float} and self._point_is_usual()):
                texts = list(map(str, values))
            elif kinds == {Decimal} and self._point_is_usual():
                texts = list(map(scalar_text, values))
            elif kinds == {str} and not _MAY_RUN.search("\n" + "\n".join(values)):
                texts = values
            else:
                texts.extend(map(self._text, values))
        except (UnwritableError, ValueError) as error:
            self.record = first + len(texts) + 1
            known = error if isinstance(error, UnwritableError) else UnwritableError(str(error))
            raise known.under(str(name)) from None
        if _needs("".join(texts), delimiters) or not _NULL_WORDS.isdisjoint(texts):
            special = re.compile(f'["\r\n{re.escape(delimiters)}]').search
            return [_quoted(t) if special(t) or t in _NULL_WORDS else t for t in texts]
        return texts

    def _text(self, value: Any) -> str:
        value = plain(value)
        if type(value) is str:
            return escape(value) if self._writing.escape_formulas else value
        text = scalar_text(value)
        doubtful = type(value) in (float, Decimal) and not self._point_is_usual()
        return f"{text}0" if doubtful and LIKE_THOUSANDS.fullmatch(text) else text

    def _point_is_usual(self) -> bool:
        """Anywhere but between commas, 1.234 could be read as over a thousand."""
        return self._delimiter == "," and len(self.names) != 1
