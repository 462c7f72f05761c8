"""Offer a fixed-width file as a table: cut each line at the same places."""

import itertools
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from storeconn.formats.binding.names import fold
from storeconn.formats.binding.plans import Plan
from storeconn.formats.binding.shapes import Anything, Many
from storeconn.formats.faults import shown
from storeconn.formats.options import DEFAULT_NULLS, Reading
from storeconn.formats.tables.reader import read_table
from storeconn.formats.tables.table import HEAD_LINES, BadRow, Block, Row, Source
from storeconn.formats.text import refuse_wide, unify_line_ends


def read_rows(
    blocks: Iterator[str], plan: Plan | None, reading: Reading, *, whole: bool
) -> Iterator[list[Any]]:
    shape = plan.shape if plan else Anything()
    source = _Source(blocks, reading)
    columns = None if isinstance(shape, Many) else tuple(reading.widths or ())
    reading = attrs.evolve(reading, header=False, columns=columns, escape_formulas=False)
    if reading.null_values is DEFAULT_NULLS:  # No quotes could tell the text NULL from a null.
        reading = attrs.evolve(reading, null_values=())
    yield from read_table(source, shape, reading, whole=whole)


def is_header(line: str, widths: dict[str, int]) -> bool:
    """Whether a line has each column's name in its place, as far as there is room for it."""
    return len(widths) > 1 and all(
        fold(line[end - width : end].strip()) in (fold(name), fold(name[:width]))
        for (name, width), end in zip(
            widths.items(), itertools.accumulate(widths.values()), strict=True
        )
    )


class _Source(Source):
    declares_empty = True
    point_is_usual = False
    width_advice = "other widths="

    def __init__(self, blocks: Iterator[str], reading: Reading) -> None:
        self.path, self._reading = reading.path, reading
        self._widths = dict(reading.widths or {})
        edges = [0, *itertools.accumulate(self._widths.values())]
        self._length = edges[-1]
        self._cuts = [operator.itemgetter(slice(*pair)) for pair in itertools.pairwise(edges)]
        parts = self._scan(blocks)
        first = list(itertools.islice(parts, 1))
        self._parts = itertools.chain(first, parts)
        rows = (row for part in first if isinstance(part, Block) for row in part.rows())
        self.head = list(itertools.islice(rows, HEAD_LINES))

    def rows_from(self, line: int) -> Iterator[Block | list[Row] | BadRow]:
        return self._parts

    def _scan(self, blocks: Iterator[str]) -> Iterator[Block | BadRow]:
        reading = self._reading
        following, started = 1, False
        for block in blocks:
            if following == 1:
                refuse_wide(block, reading)
            lines = unify_line_ends(block).removesuffix("\n").split("\n")
            numbers: Sequence[int] = range(following, following + len(lines))
            following += len(lines)
            skipped = max((reading.skip_lines or 0) + 1 - numbers[0], 0)
            lines, numbers = lines[skipped:], numbers[skipped:]
            if not all(map(str.strip, lines)):
                numbers = list(itertools.compress(numbers, map(str.strip, lines)))
                lines = list(filter(str.strip, lines))
            if lines and not started:
                started = True
                if reading.header or (reading.header is None and is_header(lines[0], self._widths)):
                    lines, numbers = lines[1:], numbers[1:]
            start = 0
            for length, same in itertools.groupby(map(len, lines)):
                end = start + len(list(same))
                if length == self._length:
                    yield self._block(numbers[start:end], lines[start:end])
                else:
                    yield from map(self._bad_row, numbers[start:end], lines[start:end])
                start = end

    def _block(self, numbers: Sequence[int], lines: list[str]) -> Block:
        columns = [list(map(str.strip, map(cut, lines))) for cut in self._cuts]
        return Block(numbers, columns, "".join(lines))

    def _bad_row(self, number: int, line: str) -> BadRow:
        advice = "Correct the line, or pass other widths=, or on_bad_row=."
        if len(line.encode(errors="replace")) == self._length:
            advice = "Its sender counts bytes, and widths= counts characters."
        reason = (
            f"the line has {len(line)} characters, but the widths add up to {self._length}: "
            f"{shown(line)}. {advice}"
        )
        return BadRow(number, reason, line)

    def text_of(self, cells: Sequence[str]) -> str:
        return "".join(map(str.ljust, cells, self._widths.values()))
