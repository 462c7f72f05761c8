"""Refuse totals rows, and notes below the table, which would else be read as more records."""

import contextlib
import math
import re
from collections.abc import Iterable, Iterator, Sequence

from storeconn.formats.options import Reading
from storeconn.formats.tables.body import with_last
from storeconn.formats.tables.cells import (
    CURRENCY,
    MONTH,
    filled,
    has_figures,
    is_aside,
    kind_of,
    number_readings,
    starts_numeric,
)
from storeconn.formats.tables.table import BadRow, Block, Part, Row, Source

_STEMS = ("tota", "sum", "gesamt", "razem", "celkem", "toplam", "итог", "всего", "计", "計", "계")
_TOTAL = re.compile(
    r"\b(?:(?:sub|grand|eind)?tota(?:ls?|al|le|li|lt|ux)|\w*summe|summa|(?<!\w )suma?"
    r"|(?:ins)?gesamt|gesamt(?:betrag|ergebnis|wert|preis|kosten|umsatz|saldo|menge)"
    r"|razem|celkem|toplam|итого|всего)\b|^[合总總小][计計]\w*|^[합총소]계$"
)
_QUALIFIER = re.compile(
    r"\([^()]*\)|\b(?:(?:for|of|für|pour) .*|grand|sub|sous|net|gross|overall|final|running|all"
    r"|invoice|order|transaction|report|page|account|statement|batch|line|row|record|item|amount"
    r"|value|due|paid|payable|sale|cost|price|quantity|qty|count|debit|credit|balance|payment"
    r"|g[eé]n[eé]rale?|geral|montant|importe|netto|brutto|incl|excl|vat|tax|ttc|ht|in"
    rf"|complessivo|month|year|week|period|q[1-4]|{MONTH})s?\b|\W|\d{{4}}|\d+ (?=\w)"
)
_CLOSING = re.compile(
    r"(?:notes?|rows|records|(?:record|row|line) count|number of (?:records|rows|lines)|page \d.*"
    r"|(?:generated|exported|printed|created) (?:on|at|by)\b.*|end(?: of (?:report|file|data))?|eof"
    r"|(?:amount|balance) due|balance|saldo|solde|kontostand)\W*",
    re.IGNORECASE,
)
_BALANCE = re.compile(
    r"\s*(?:(?:opening|closing|beginning|ending) balance|balance (?:as|at|brought|carried|forward)"
    r"|(?:anfangs|end|schluss)saldo|(?:alter|neuer) kontostand|saldo (?:inicial|iniziale|finale?)"
    r"|solde (?:initial|final|au|en))\b",
    re.IGNORECASE,
)
_SENTENCE = re.compile(r"[*#].*|.*: .*|\S+ .*\b[a-z]+ .*|\S+ \S+ [a-z].*", re.DOTALL)
_FIGURES = re.compile(r"\d+")
_THREE_DIGITS = re.compile(r"[.,]\d{3}")
_FAILED_FORMULA = re.compile(r"#(?:FORMULA|REF!|DIV/0!|VALUE!|NUM!|NAME\?)")
_LAST_ROWS = 20
_MOST_KEPT = 16 << 20
_COINCIDENCE = 10  # Smaller numbers add up to one another by chance.
_TOTALS_ROW = (
    "this looks like a totals row, not a record. Pass allow_totals=True to keep it, or "
    "on_bad_row= to leave it out."
)
_NOTE = "this looks like a note below the table, not a record. Pass skip_footer=0 to keep it."


def without_totals(parts: Iterable[Part], source: Source, reading: Reading) -> Iterator[Part]:
    """Put a bad row in the place of each totals row and each closing note."""
    finder = _Finder(source, reading)
    last: list[Part] = []
    try:
        for part, is_last in with_last(parts, _LAST_ROWS):
            if is_last:
                last.append(part)
            else:
                yield from finder.checked(part)
    except Exception:
        for part in last:
            yield from finder.checked(part)
        raise
    closing = _closing_line(last)
    finder.ends_badly = bool(last) and isinstance(last[-1], BadRow)
    for part in last:
        yield from finder.checked(part, closing)


def _closing_line(last: list[Part]) -> float:
    """Return the line of the last row, or from which none is full and has a figure."""
    line = math.inf
    for block in reversed([part for part in last if isinstance(part, Block)]):
        for row in map(block.row, reversed(range(len(block)))):
            plain = has_figures(row.cells) and not _is_sparse(row.cells)
            if plain and not (_CLOSING.fullmatch(_label(row.cells)) or _is_balance(row.cells)):
                return row.line if line == math.inf else line
            line = row.line
    return line


def _label(cells: Sequence[str]) -> str:
    return next(filter(None, map(str.strip, cells)), "")[:200]


def _is_balance(cells: Sequence[str]) -> bool:
    """Banks give such a row a date and an amount, like a payment, and name it in any column."""
    return any(map(_BALANCE.match, cells)) and "number" in _kinds(cells)


def _is_sparse(cells: Sequence[str]) -> bool:
    """Whether a row is no more than a label and its figures."""
    if cells[0].rstrip().endswith(":"):
        return filled(cells) <= 2
    return filled(cells) < len(cells) and _kinds(cells).count("text") <= 1


def _kinds(cells: Sequence[str]) -> list[str]:
    return list(map(_kind, cells))


def _kind(cell: str) -> str:
    if _FAILED_FORMULA.fullmatch(cell):
        return "number"  # A total is one even if its sum has no value.
    return "blank" if CURRENCY.fullmatch(cell.strip()) else kind_of(cell)


def _numbers(cells: Sequence[str], kinds: list[str]) -> dict[int, float]:
    return {index: _amount(cells[index]) for index, kind in enumerate(kinds) if kind == "number"}


class _Finder:
    """Judges each doubtful row against the records above it.

    Attributes:
        ends_badly: The last row is no record, so an empty row before it only sets it apart.
    """

    def __init__(self, source: Source, reading: Reading) -> None:
        self._source, self._reading = source, reading
        self._sums = _Sums()
        self._above: Row | None = None
        self._in_footer = self._lost_rows = self.ends_badly = False

    def checked(self, part: Part, closing: float = math.inf) -> Iterator[Part]:
        if isinstance(part, BadRow):
            self._lost_rows = True
            yield part
            return
        start = added = 0
        for index in _doubtful(part, closing):
            self._add(part, added, index)
            row, added = part.row(index), index
            closes = row.line >= closing
            if self._is_total(row.cells, closes=closes):
                self._sums.restart()
                added, reason = index + 1, "" if self._reading.allow_totals else _TOTALS_ROW
            elif closes and self._reading.skip_footer != 0 and self._is_note(row):
                added, reason = index + 1, _NOTE
            else:
                continue
            self._in_footer = closes
            if reason:
                yield from part.between(start, index)
                yield BadRow(row.line, reason, self._source.text_of(row.cells))
                start = index + 1
        self._add(part, added, len(part))
        yield from part.between(start, len(part))

    def _add(self, block: Block, start: int, end: int) -> None:
        if start < end:
            self._sums.add(block.columns, start, end)
            self._above = block.row(end - 1)

    def _leaves_gap(self, cells: Sequence[str]) -> bool:
        pairs = zip(self._above.cells if self._above else (), cells, strict=False)
        return any(above.strip() and not cell.strip() for above, cell in pairs)

    def _is_next_id(self, label: str, column: int) -> bool:
        """Whether it differs from the cell above only in its figures, as `INV-10` from `INV-9`."""
        above = self._above.cells[column : column + 1] if self._above else ()
        shapes = [_FIGURES.split(cell.strip()) for cell in (label, *above)]
        return len(shapes[0]) > 1 and shapes[0] in shapes[1:]

    def _is_total(self, cells: Sequence[str], *, closes: bool) -> bool:
        kinds = _kinds(cells)
        if "number" not in kinds:
            return False
        others = kinds.count("text") + kinds.count("date")
        text = cells[kinds.index("text")].strip()[:200] if "text" in kinds else ""
        label = CURRENCY.sub("", text).strip().lower()
        word, gap = _TOTAL.search(label), self._leaves_gap(cells)
        if word and (
            label.endswith(":")
            or (gap and label.endswith(" total"))
            or not _QUALIFIER.sub("", _TOTAL.sub("", label))
        ):
            if others == 1 and text == _label(cells):
                return True
            # Beside other text it may be a payee, and a column of zeros always adds up.
            numbers = {n: number for n, number in _numbers(cells, kinds).items() if number}
            return 2 * sum(self._sums.match(numbers, rows=2)) >= max(len(numbers), 1)
        if others > 1 or not (word or (closes and text) or (gap and (closes or not others))):
            return False
        if not (word or gap) and self._is_next_id(cells[(at := kinds.index("text"))], at):
            return False
        bare = closes and not others and not cells[0].strip()
        if bare and (self._lost_rows or any(map(_FAILED_FORMULA.fullmatch, cells))):
            return True  # The sums are not known.
        numbers = _numbers(cells, kinds)
        largest = max(map(abs, numbers.values()))
        if largest < _COINCIDENCE:
            return not others and bool(largest or bare) and all(self._sums.match(numbers, rows=2))
        # The less a row looks like a total, the more rows it must add up.
        return all(self._sums.match(numbers, rows=1 if word or bare else 2 if gap else 3))

    def _is_note(self, row: Row) -> bool:
        if self._above is None or len(row.cells) < 2:
            return False
        cells, above = row.cells, self._above.cells
        named = _is_balance(cells) or (_CLOSING.fullmatch(_label(cells)) and filled(cells) <= 3)
        if named and has_figures(above):
            return True
        if is_aside(cells, above) and (self.ends_badly or "".join(cells).strip()):
            return True
        label, kinds = cells[0].strip(), _kinds(cells)
        if kinds[0] == "text" and kinds.count("text") == 1 and kind_of(above[0]) == "date":
            return True
        apart = self._in_footer or (" " in label and self._above.lines_to(row) > 0)
        if apart and has_figures(above) and not has_figures(cells):
            return True
        if not _is_sparse(cells) or kind_of(label) != "text":
            return False
        if label.endswith(":"):
            return not above[0].rstrip().endswith(":")
        if " " in label and kind_of(above[0]) == "number":
            return self._leaves_gap(cells)
        reads = _SENTENCE.fullmatch(label[:200]) and not _SENTENCE.fullmatch(above[0][:200])
        return filled(cells) == 1 < filled(above) and bool(apart or reads)


def _doubtful(block: Block, closing: float) -> Iterator[int]:
    """Yield the rows that close the table, or start with an empty cell or a word for a total."""
    firsts = block.columns[0]
    joined = " ".join(firsts).lower()
    stems = [stem for stem in _STEMS if stem[0] in joined and stem in joined]
    if stems or block.lines[-1] >= closing or not all(map(str.strip, firsts)):
        for index, first in enumerate(map(str.lower, firsts)):
            labelled = stems and any(stem in first for stem in stems)
            if labelled or block.lines[index] >= closing or not first.strip():
                yield index


class _Sums:
    """The sum of each column. Most files never need one, so cells are kept as text until then."""

    def __init__(self) -> None:
        self._rows = self._size = 0
        self._numeric: dict[int, bool | None] = {}  # By a column's first value.
        self._kept: list[tuple[int, str]] = []
        self._sums: dict[int, float] = {}
        self._at_subtotal: dict[int, float] = {}

    def add(self, columns: Sequence[Sequence[str]], start: int, end: int) -> None:
        self._rows += end - start
        for index, column in enumerate(columns):
            if (numeric := self._numeric.get(index)) is not False:
                cells = column if end - start == len(column) else column[start:end]
                self._numeric[index] = numeric = numeric or starts_numeric(cells)
                if numeric:
                    self._kept.append((index, text := "\0".join(cells)))
                    self._size += len(text) + 128
        if self._size > _MOST_KEPT:
            self._add_up()

    def restart(self) -> None:
        """Note a subtotal."""
        self._add_up()
        self._at_subtotal = self._sums.copy()

    def match(self, numbers: dict[int, float], *, rows: int) -> Iterator[bool]:
        """Tell which numbers sum their column, of so many `rows`, from the top or a subtotal."""
        self._add_up()
        for index, number in numbers.items():
            total = self._sums.get(index, math.nan) if self._rows >= rows else math.nan
            # A sheet adds up its exact values, but saves them as it shows them.
            rounding = 0.0 if total.is_integer() and number.is_integer() else 0.025
            sums = (total, total - self._at_subtotal.get(index, 0.0))
            yield any(math.isclose(number, each, abs_tol=rounding) for each in sums)

    def _add_up(self) -> None:
        for index, text in self._kept:
            self._sums[index] = self._sums.get(index, 0.0) + _sum_of(text)
        self._kept, self._size = [], 0


def _sum_of(text: str) -> float:
    if not _THREE_DIGITS.search(text):
        with contextlib.suppress(ValueError):
            total = sum(map(float, filter(None, text.replace(",", ".").split("\0"))), 0.0)
            if math.isfinite(total):
                return total
    return sum(map(_amount, text.split("\0")), 0.0)


def _amount(cell: str) -> float:
    """Read a cell well enough to add it up. No value that the user gets comes from here."""
    return max(map(float, number_readings(cell).values()), key=abs, default=0.0)
