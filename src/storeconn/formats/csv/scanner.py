"""Split CSV text into rows.

A block of lines that is regular is split whole, straight into columns. Any other is read record by
record. The `csv` module is slower than the first way, and cannot recover from a stray quote.
"""

import collections
import functools
import itertools
import operator
import re
from collections.abc import Iterator

import attrs

from storeconn.formats.faults import past_limit
from storeconn.formats.options import Reading
from storeconn.formats.tables.cells import kind_of
from storeconn.formats.tables.table import BadRow, Block, Quoted, Row
from storeconn.formats.text import count_lines, unify_line_ends

UNCLOSED = (
    "an unclosed quote. The file may be cut short. If quotes are plain text, pass quote=None."
)
_STRAY = (
    "an unclosed quote, or text after a closing quote. If quotes are plain text, pass quote=None; "
    "if a backslash escapes them, pass escape='\\\\'."
)
_SWALLOWS = (
    "a quote that joins lines which each look like a row. If quotes are plain text, pass "
    "quote=None; if this is one field, pass quote='\"'."
)
_LARGEST_BLOCK = 1 << 20
_BYTES_PER_FIELD = 64  # What a field costs in memory, however short it is.
# These stand for the ends of cells and rows, in text that has neither. NUL is slower to look for.
_CELL, _ROW = "\x0e\x0f"
_FIRST, _LAST = operator.itemgetter(0), operator.itemgetter(-1)
_SPACES = re.compile(" *")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|\Z)")


@attrs.frozen
class Dialect:
    """How a file's records are written.

    Attributes:
        quote: Empty if there is none.
        escape: What escapes a quote or a delimiter, other than a second quote; or empty.
        spaced: Spaces follow each delimiter.
        marked: The words to give as `Quoted` when they are; None for every cell.
        skips_bare: A line of delimiters alone is blank.
    """

    delimiter: str
    quote: str = '"'
    escape: str = ""
    spaced: bool = False
    marked: tuple[str, ...] | None = ()
    skips_bare: bool = True


@attrs.frozen
class _Syntax:
    blank: re.Pattern[str]
    has_blank: re.Pattern[str]
    plain_line: re.Pattern[str]
    padded_quote: re.Pattern[str]
    bare: re.Pattern[str]
    body: re.Pattern[str]
    ending: re.Pattern[str]
    escaped: re.Pattern[str]


@functools.lru_cache(maxsize=64)
def _syntax(dialect: Dialect) -> _Syntax:
    delimiter, quote, escape = map(re.escape, (dialect.delimiter, dialect.quote, dialect.escape))
    spaces = "".join(space for space in " \t" if space != dialect.delimiter)
    filler = f"[{spaces}{delimiter if dialect.skips_bare else ''}]*+"
    escapable = rf"[{quote}{escape}{delimiter}\r\n]"
    escaping = f"|{escape}{escapable}?" if escape else ""
    mark = quote or "(?!)"
    ending = rf"[{spaces}]*+({delimiter}|\r\n?|\n|\Z)"
    on_line = rf"(?:[^{quote}{escape}\r\n]++|{mark}{mark}{escaping})*+"
    return _Syntax(
        blank=re.compile(rf"{filler}(?:\r\n?|\n|\Z)"),
        has_blank=re.compile(rf"\n{filler}\n"),
        plain_line=re.compile(rf"([^{quote}{escape}\r\n]*+)(?:\r\n?|\n|\Z)"),
        padded_quote=re.compile(f" +(?={mark}{on_line}{mark}{ending})" if " " in spaces else ""),
        bare=re.compile(rf"(?:[^{delimiter}{escape}\r\n]++{escaping})*+"),
        body=re.compile(f"(?:[^{quote}{escape}]++|{mark}{mark}{escaping})*+" if quote else ""),
        ending=re.compile(ending),
        escaped=re.compile(f"{escape or '(?!)'}({escapable})|{mark}({mark})"),
    )


class Scanner:
    """Reads rows from blocks of whole lines.

    Attributes:
        line: The line that is next.
    """

    def __init__(
        self, blocks: Iterator[str], dialect: Dialect, reading: Reading, line: int = 1
    ) -> None:
        self.line = line
        self._blocks, self._reading = blocks, reading
        self._returned: collections.deque[str] = collections.deque()
        self._text, self._position, self._size = "", 0, 0
        self.use(dialect)

    def use(self, dialect: Dialect) -> None:
        self._dialect, self._syntax = dialect, _syntax(dialect)

    def skip_to(self, line: int) -> None:
        while self.line < line and self._has_text():
            self._take(_LINE)
            self.line += 1

    def skip_blank_lines(self) -> bool:
        """Return whether a record follows."""
        while self._has_text() and self._syntax.blank.match(self._text, self._position):
            self.skip_to(self.line + 1)
        return self._has_text()

    def rows(self) -> Iterator[Block | list[Row] | BadRow]:
        """Yield the rest of the file."""
        while self._has_text():
            text = self._text[self._position :]
            small = len(text) <= min(_LARGEST_BLOCK, self._reading.max_record_size)
            if small and (block := self._regular(text)):
                yield block
            yield from self._rest_of_block()

    def _regular(self, text: str) -> Block | None:
        """Split the text's whole records, if all have one width and are quoted by the book."""
        dialect, quote, delimiter = self._dialect, self._dialect.quote, self._dialect.delimiter
        if dialect.spaced or any(each in text for each in f"{_CELL}{_ROW}{dialect.escape}"):
            return None
        parts = text.split(quote) if quote and quote in text else [text]
        if len(parts) % 2 == 0:  # The last record goes on in the next block.
            while parts and (len(parts) % 2 == 0 or "\n" not in parts[-1]):
                parts.pop()
            if not parts:
                return None
            parts[-1] = parts[-1][: parts[-1].rindex("\n") + 1]
            text = quote.join(parts)
        quoted = parts[1::2]
        columns = _columns(parts, dialect) if set(dialect.marked or ()).isdisjoint(quoted) else None
        if columns is None:
            return None
        if not all(map(str.strip, columns[0])):
            lines = unify_line_ends(text).removesuffix("\n")
            if self._syntax.has_blank.search(f"\n{lines}\n"):
                return None
        count = len(columns[0])
        starts: range | list[int] = range(self.line, self.line + count + 1)
        if "\n" in (inside := "".join(quoted)) or "\r" in inside:
            heights = [1] * count
            for column in columns:
                if count_lines("".join(column)):
                    for index, cell in enumerate(column):
                        if "\n" in cell or "\r" in cell:
                            heights[index] += count_lines(cell)
                            if cell.count(delimiter) >= len(columns) - 1:
                                record = delimiter.join([each[index] for each in columns])
                                if joins_rows(record, delimiter, len(columns)):
                                    return None
            starts = list(itertools.accumulate(heights, initial=self.line))
        if dialect.marked is None and quoted:
            parts[1::2] = [quote] * len(quoted)  # Split again, to see which cells have quotes.
            for column, marks in zip(columns, _columns(parts, dialect) or (), strict=True):
                pairs = zip(column, marks, strict=True)
                column[:] = [Quoted(cell) if quote in mark else cell for cell, mark in pairs]
        self.line = starts[-1]
        self._position += len(text)
        return Block(starts[:-1], columns, text)

    def _rest_of_block(self) -> Iterator[list[Row] | BadRow]:
        rows: list[Row] = []
        block = self._text
        while self._text is block and self._position < len(block):
            if self._syntax.blank.match(block, self._position):
                self.skip_to(self.line + 1)
                continue
            try:
                record = self.record()
            except Exception:
                yield from filter(None, [rows])  # The good rows go out before the failure.
                raise
            if isinstance(record, BadRow):
                yield from filter(None, [rows])
                yield record
                rows = []
            else:
                rows.append(record)
        yield from filter(None, [rows])

    def record(self) -> Row | BadRow:
        """Read the next record, which must not be blank."""
        dialect, syntax, line = self._dialect, self._syntax, self.line
        plain = syntax.plain_line.match(self._text, self._position)
        if plain and len(plain[1]) <= min(self._reading.max_record_size, 1 << 16):
            self._position, self.line = plain.end(), line + 1
            cells = plain[1].split(dialect.delimiter)
            return Row(line, [cell.lstrip(" ") for cell in cells] if dialect.spaced else cells)
        most_fields = max(self._reading.max_record_size // _BYTES_PER_FIELD, 1 << 16)
        cells, quoted, self._size = [], 0, 0
        while True:
            if self._text.startswith(" ", self._position):
                self._take(_SPACES if dialect.spaced else syntax.padded_quote)
            if dialect.quote and self._text.startswith(dialect.quote, self._position):
                cell, quoted = self._quoted(line), quoted + 1
                if isinstance(cell, BadRow):
                    return cell
            else:
                cell = self._bare(line)
            cells.append(cell)
            self._check_size(line)
            if len(cells) > most_fields:
                raise past_limit(self._reading, "max_record_size", "the record in memory", line)
            if not self._take(syntax.ending).endswith(dialect.delimiter):
                break
        self.line += 1
        if quoted == 1 and self.line > line + 1 and self._reading.quote is None:
            text = dialect.delimiter.join(cells)
            if joins_rows(text, dialect.delimiter, len(cells)):
                return BadRow(line, _SWALLOWS, text, delimited=False)
        return Row(line, cells)

    def _bare(self, line: int) -> str:
        cell, escape = self._take(self._syntax.bare), self._dialect.escape
        if not escape or escape not in cell:
            return cell
        pieces = [cell]
        while pieces[-1].endswith(("\n", "\r")) and self._has_text():  # An escaped line end.
            self._check_size(line)
            pieces.append(self._take(self._syntax.bare))
        cell = self._syntax.escaped.sub(lambda found: found[1] or found[0], "".join(pieces))
        self.line += count_lines(cell)
        return cell

    def _quoted(self, line: int) -> str | BadRow:
        dialect, opened, start = self._dialect, self._text, self._position
        later: list[str] = []
        self._position += 1
        self._size += 2
        pieces = [self._take(self._syntax.body)]
        while self._position == len(self._text) and self._has_text():
            self._check_size(line, "the record's length (is a quote unclosed?)")
            later.append(self._text)
            pieces.append(self._take(self._syntax.body))
        closed = self._position < len(self._text)
        if closed and self._syntax.ending.match(self._text, self._position + 1):
            self._position += 1
            cell = "".join(pieces)
            if dialect.escape:
                cell = self._syntax.escaped.sub(r"\1\2", cell)
            else:
                cell = cell.replace(dialect.quote * 2, dialect.quote)
            self.line += count_lines(cell)
            return Quoted(cell) if dialect.marked is None or cell in dialect.marked else cell
        # Go on from the next line, so that a stray quote does not swallow good records.
        self._returned.extendleft(reversed(later))
        self._text = opened
        self._position = max(opened.rfind("\n", 0, start), opened.rfind("\r", 0, start)) + 1
        text = self._take(_LINE)
        self.line += 1
        return BadRow(line, _STRAY if closed else UNCLOSED, text, delimited=False)

    def _check_size(self, line: int, what: str = "the record's length") -> None:
        if self._size > self._reading.max_record_size:
            raise past_limit(self._reading, "max_record_size", what, line)

    def _take(self, pattern: re.Pattern[str]) -> str:
        match = pattern.match(self._text, self._position)
        taken = match[0] if match else ""
        self._position += len(taken)
        self._size += len(taken)
        return taken

    def _has_text(self) -> bool:
        if self._position == len(self._text):
            block = self._returned.popleft() if self._returned else next(self._blocks, None)
            if block is None:
                return False
            self._text, self._position = block, 0
        return True


def joins_rows(record: str, delimiter: str, width: int) -> bool:
    """Whether each line of a record is a whole row. Prose has commas, so they need figures too."""
    rows = [line.split(delimiter) for line in unify_line_ends(record).split("\n") if line]
    if len(rows) < 2 or width < 2 or set(map(len, rows)) != {width}:
        return False
    kinds = (set(map(kind_of, column)) for column in zip(*rows, strict=True))
    return delimiter != "," or any(each in ({"number"}, {"date"}) for each in kinds)


def _columns(parts: list[str], dialect: Dialect) -> list[list[str]] | None:
    """Split text that is cut at its quotes, so that every second part was inside them."""
    quote, delimiter = dialect.quote, dialect.delimiter
    outside = quote.join(parts[::2])
    ending = "\r\n" if "\r" in outside else "\n"
    outside += "" if outside.endswith(ending) else ending
    line = outside[: outside.index(ending)]
    width = line.count(delimiter) + 1
    if quote and line == delimiter.join(quote * width):
        count = len(parts) // (2 * width)
        if outside == (line + ending) * count:
            return [parts[1 + 2 * index :: 2 * width] for index in range(width)]
    # With each row's end as a cell of its own, a wrong width puts them out of step.
    text = outside.replace(delimiter, _CELL).replace(ending, f"{_CELL}{_ROW}{_CELL}")
    count = (len(text) - len(outside)) // (3 - len(ending))
    if "\n" in text or "\r" in text:
        return None
    if len(parts) > 1:
        # A quote starts a cell, ends one, or is doubled, which leaves nothing between.
        pieces = [piece or quote for piece in f"{_CELL}{text}".split(quote)]
        edges = {*map(_FIRST, pieces), *map(_LAST, pieces)}
        if not edges <= {_CELL, quote}:
            return None
        parts = parts.copy()
        parts[::2] = [pieces[0][1:], *pieces[1:]]
        text = "".join(parts)
    cells, step = text.split(_CELL), width + 1
    if len(cells) != count * step + 1 or cells[width::step].count(_ROW) != count:
        return None
    return [cells[index:-1:step] for index in range(width)]
