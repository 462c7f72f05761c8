"""Offer a CSV file as a table: choose its dialect, and scan its rows."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from storeconn.formats.binding.plans import Plan
from storeconn.formats.binding.shapes import Anything, Record
from storeconn.formats.csv.dialect import is_spaced, rank_delimiters
from storeconn.formats.csv.scanner import UNCLOSED, Dialect, Scanner
from storeconn.formats.csv.writer import is_tsv, quote_row
from storeconn.formats.faults import malformed
from storeconn.formats.options import DEFAULT_NULLS, Reading
from storeconn.formats.tables.header import best_named, fields_named
from storeconn.formats.tables.reader import gives_lists, read_table
from storeconn.formats.tables.table import HEAD_LINES, BadRow, Block, Quoted, Row, Source
from storeconn.formats.text import count_lines, refuse_wide, unify_line_ends

_HEAD_SIZE = 1 << 16
_SEP_LINE = re.compile(r'sep=([^"\r\n])[,;\t]*(?:[\r\n]|\Z)', re.IGNORECASE)
_LINE_END = re.compile(r"\r\n?|\n")


def read_rows(
    blocks: Iterator[str], plan: Plan | None, reading: Reading, *, whole: bool
) -> Iterator[list[Any]]:
    shape = plan.shape if plan else Anything()
    record = shape if isinstance(shape, Record) else None
    source = _Source(blocks, reading, record, lists=gives_lists(shape, reading))
    yield from read_table(source, shape, reading, whole=whole)


class _Source(Source):
    def __init__(
        self, blocks: Iterator[str], reading: Reading, record: Record | None, *, lists: bool
    ) -> None:
        self.path, self._reading, self._lists = reading.path, reading, lists
        self._headed = not lists and reading.header is not False
        start, blocks = _peek(blocks)
        refuse_wide(start, reading)
        told = _SEP_LINE.match(start)
        self.declares_empty = bool(told) or start == "\r\n"
        self._first = 1 + max(reading.skip_lines or 0, bool(told))
        if self._first > 1:
            start, blocks = _peek(_after_lines(blocks, self._first - 1))
        if not start.lstrip(" ")[:1].strip("\r\n"):
            blank, blocks = _after_blank_lines(blocks)
            self._first += blank
            start, blocks = _peek(blocks)
        self._blocks = blocks
        self._lines = unify_line_ends(start).split("\n")[:HEAD_LINES]
        delimiter = reading.delimiter or (told and told[1])
        if not delimiter and is_tsv(reading.path) and "\t" in self._lines[0]:
            delimiter = "\t"
        self._dialect, self.head = self._try(delimiter) if delimiter else self._choose(record)
        several = bool(delimiter) or any(len(row.cells) > 1 for row in self.head)
        self.point_is_usual = self._dialect.delimiter == "," and several
        self.width_advice = f"a delimiter= other than {self._dialect.delimiter!r}"
        if self.head and len(self.head[0].cells) == 1:
            unused = (each for each in ";\t|~" if each not in start)
            self.width_advice = f"delimiter={next(unused, '^')!r} for one column"
        if not self._headed:
            self.width_advice += ", or columns= with a name for each, or skip_lines= for a title"

    def _choose(self, record: Record | None) -> tuple[Dialect, list[Row]]:
        """Go by the shape of the lines, and by the type where there is one."""
        reading = self._reading
        text = "\n".join(self._lines)
        groups = rank_delimiters(text, quoted=reading.quote != "", headed=self._headed) or [[","]]
        if record is not None and self._headed:
            required = {field for field in record.fields if field.required}
            for delimiter in dict.fromkeys(itertools.chain(*groups, ",;\t|")):
                dialect, head = self._try(delimiter)
                cells = head[best_named(head, record)].cells if head else []
                if (named := fields_named(record, cells)) and required <= named:
                    return (dialect, head) if len(cells) > 1 else self._try(",")
            return self._try(groups[0][0])
        tried = [self._try(delimiter) for delimiter in groups[0]]
        if len(tried) > 1:
            width = len(reading.columns or (record.fields if record else ()))
            tried = [each for each in tried if each[1] and len(each[1][0].cells) == width]
        if len(tried) != 1:
            choices = " or ".join(f"delimiter={each!r}" for each in groups[0])
            reason = f"more than one character could be the delimiter. Pass {choices}."
            raise malformed(reading.path, reason, line=self._first)
        return tried[0]

    def _try(self, delimiter: str) -> tuple[Dialect, list[Row]]:
        """Split the first lines. One with a stray quote may be a title, so it is kept as text."""
        reading = self._reading
        quote = '"' if reading.quote is None else reading.quote
        escape = "" if reading.escape in (quote, '"') else reading.escape
        dialect = Dialect(delimiter, quote, escape, marked=None, skips_bare=not self._lists)
        if self._lists:
            return attrs.evolve(dialect, marked=()), []
        lenient = attrs.evolve(reading, max_record_size=4 * _HEAD_SIZE)
        text = "\n".join(self._lines).removesuffix("\n") + "\n"
        head: list[Row] = []
        for part in Scanner(iter([text]), dialect, lenient, self._first).rows():
            if not isinstance(part, BadRow):
                head += part.rows() if isinstance(part, Block) else part
            elif part.reason == UNCLOSED and head:
                break  # Its end may only be past these lines.
            else:
                head.append(Row(part.line, part.text.partition("\n")[0].split(delimiter)))
        return dialect, head

    def rows_from(self, line: int) -> Iterator[Block | list[Row] | BadRow]:
        dialect = self._dialect
        scanner = Scanner(self._blocks, dialect, self._reading, self._first)
        scanner.skip_to(line)
        if not self._lists and scanner.skip_blank_lines():
            text = "\n".join(self._lines[scanner.line - self._first :][:1])
            marked = tuple(filter(None, self._reading.null_values))
            dialect = attrs.evolve(dialect, spaced=is_spaced(text, dialect.delimiter))
            if self._headed:
                scanner.use(dialect)
                header = scanner.record()
                yield header if isinstance(header, BadRow) else [header]
                marked = () if isinstance(header, Row) and _quotes_all(header.cells) else marked
            scanner.use(attrs.evolve(dialect, marked=marked))
        yield from scanner.rows()

    def text_of(self, cells: Sequence[str]) -> str:
        return quote_row(cells, self._dialect.delimiter)


def _quotes_all(names: Sequence[str]) -> bool:
    """Where even a plain name is quoted, everything is, and quotes say nothing about "NULL"."""
    plain = any(name.isidentifier() and name not in DEFAULT_NULLS for name in names)
    return plain and all(type(name) is Quoted for name in names)


def _peek(blocks: Iterator[str]) -> tuple[str, Iterator[str]]:
    """Return the first lines, and all the blocks. A failure waits its turn behind those lines."""
    head: list[str] = []
    lines = size = 0
    try:
        for block in blocks:
            head.append(block)
            size += len(block)
            lines += count_lines(block[:_HEAD_SIZE])
            if lines >= HEAD_LINES or size >= _HEAD_SIZE:
                break
    except Exception as error:
        if lines < 2:
            raise
        blocks = _failing(error)
    text = "".join(block[:_HEAD_SIZE] for block in head)[:_HEAD_SIZE]
    if size >= _HEAD_SIZE:
        text = text[: max(text.rfind("\n"), text.rfind("\r")) + 1] or text
    return text, itertools.chain(head, blocks)


def _failing(error: Exception) -> Iterator[str]:
    yield from ()
    raise error


def _after_blank_lines(blocks: Iterator[str]) -> tuple[int, Iterator[str]]:
    count = 0
    for block in blocks:
        blank = count_lines(block[: len(block) - len(block.lstrip(" \r\n"))])
        count += blank
        if block.strip(" \r\n"):
            rest = _LINE_END.split(block, blank)[-1] if blank else block
            return count, itertools.chain([rest], blocks)
    return count, blocks


def _after_lines(blocks: Iterator[str], count: int) -> Iterator[str]:
    for block in blocks:
        *skipped, rest = _LINE_END.split(block, min(count, len(block)))
        count -= len(skipped)
        if not count:
            yield from filter(None, [rest])
            break
    yield from blocks
