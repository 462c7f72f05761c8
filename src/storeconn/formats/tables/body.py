"""Bring the rows under a header to its width, and take out a repeated header, units or a footer."""

import collections
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from storeconn.formats.binding.names import fold
from storeconn.formats.faults import Fault, shown
from storeconn.formats.tables.cells import CURRENCY, filled, has_figures, is_aside, kind_of
from storeconn.formats.tables.table import BadRow, Block, Part, Row, Source

_WORD = re.compile(r"[^\W\d_]{2}")
_BREAKS = "\ufeff\x1a\f"  # A byte-order mark, the end of the file before, or a new page.
_RULE = re.compile(r"--+|==+")
_UNIT = re.compile(
    rf"[(\[][^\W\d].{{0,20}}[)\]]|(?:in )?(?:{CURRENCY.pattern})|%|°."
    r"|[dmy]{{2,4}}[-/.][dmy]{{2}}[-/.][dmy]{{2,4}}"
    r"|(?i:[km]?g|lbs?|oz|[ckm]m|m[23²³]|ml|kwh?|pcs?\.?|pieces|each|ea|units?|stk\.?|stück"
    r"|min|hours|hrs|days|(?!n/a)[a-z€$£]{1,3}/[a-z]{1,4})"
)


def same_width(
    rows: Iterable[Block | list[Row] | BadRow], source: Source, named: int, free: int, most: int
) -> Iterator[Part]:
    """Keep the `named` cells of each row. It may have notes up to `free`, and blanks to `most`."""

    def fits(row: Row) -> bool:
        noted = free > named and "".join(row.cells[:named]).strip()
        spare = row.cells[free if noted else named :]
        return named <= len(row.cells) <= most and not "".join(spare).strip()

    for part in rows:
        if isinstance(part, BadRow):
            yield part
            continue
        if isinstance(part, Block):
            spare = "".join(itertools.chain.from_iterable(part.columns[named:]))
            if named <= len(part.columns) <= most and not spare.strip():
                yield Block(part.lines, part.columns[:named], part.text)
                continue
        listed = part.rows() if isinstance(part, Block) else part
        for good, group in itertools.groupby(listed, fits):
            if good:
                block = Block.of(list(group))
                yield Block(block.lines, block.columns[:named], block.text)
                continue
            for line, cells in group:
                text = source.text_of(cells)
                advice = source.width_advice
                if named < len(cells) <= most:
                    advice += ", or header=False with skip_lines= and columns= to name them all"
                reason = (
                    f"the table has {named} columns, but this row has {len(cells)}: {shown(text)}. "
                    f"Correct the row, or pass {advice}, or on_bad_row=. "
                    "With into=list[str], rows may have any width."
                )
                yield BadRow(line, reason, text)


def usual_width(rows: Sequence[Row], width: int) -> int:
    """Some programs end each row with a delimiter. In a few rows only, it is a shifted cell."""
    counts = collections.Counter(len(row.cells) for row in rows)
    return min(counts, key=lambda each: (-counts[each], each), default=width)


def with_last(parts: Iterable[Part], count: int) -> Iterator[tuple[Part, bool]]:
    """Yield each part with whether it is among the last `count` rows, or an error follows it."""
    held: collections.deque[Part] = collections.deque()
    size = 0
    try:
        for part in parts:
            held.append(part)
            size += len(part)
            while size > count:
                first, spare = held.popleft(), size - count
                if isinstance(first, Block) and len(first) > spare:
                    held.extendleft(first.between(spare, len(first)))
                    (first,) = first.between(0, spare)
                size -= len(first)
                yield first, False
    except Exception:
        yield from ((part, True) for part in held)
        raise
    yield from ((part, True) for part in held)


def without_units(parts: Iterable[Part], source: Source, below: Sequence[Row]) -> Iterator[Part]:
    """Refuse a first row that underlines the names, gives their units, or is an opening balance."""
    parts = iter(parts)
    for part in itertools.islice(parts, 1):
        if isinstance(part, Block) and _is_units(cells := part.row(0).cells, below[1:6]):
            reason = (
                "this looks like a row of units or dashes, or an opening balance, not a record. "
                "If it is a record, pass allow_totals=True. If not, from_record=2 drops a file's "
                "first row whatever it holds."
            )
            yield BadRow(part.lines[0], reason, source.text_of(cells))
            yield from part.between(1, len(part))
        else:
            yield part
    yield from parts


def _is_units(cells: Sequence[str], below: Sequence[Row]) -> bool:
    cells = list(map(str.strip, cells))
    if all(map(_RULE.fullmatch, cells)):
        return True
    if below and has_figures(cells) and all(is_aside(cells, row.cells) for row in below[:2]):
        return True
    nameless = not cells[0] and all(row.cells[0].strip() for row in below)
    if not (nameless or any(map(_UNIT.fullmatch, cells))) or has_figures(cells):
        return False
    over_figures = [
        cell
        for cell, *column in zip(cells, *(row.cells for row in below), strict=False)
        if set(map(kind_of, column)) - {"blank"} in ({"number"}, {"date"})
    ]
    words = [cell for cell in cells if kind_of(cell) == "text"]
    unnamed = nameless and len(below) > 1 and bool(words) and set(words) <= set(over_figures)
    return unnamed or any(map(_UNIT.fullmatch, over_figures))


def is_never_data(names: Sequence[str]) -> bool:
    """Whether a row of these names can only be a header. One word, or `x,y`, may be a record."""
    return len(names) > 1 and any(map(_WORD.search, names))


def without_repeats(
    parts: Iterable[Part], source: Source, header: Sequence[str], *, titled: bool
) -> Iterator[Part]:
    """Pass over each exact repeat of the header, and refuse what is nearly one.

    In a `titled` file, the lines before a repeat are likely titles too, so it is never passed over.
    Nor is one below a row with a lone cell, which may be the title of a second table.
    """
    words = list(filter(_WORD.search, header))
    firsts = {case(word) for word in words for case in (str.lower, str.upper, str.title)}
    firsts |= {f"{sign}{quote}{header[0]}{quote}" for sign in _BREAKS for quote in ("", '"')}
    firsts |= set(header)
    last: Part | None = None
    for part in parts:
        before, last = last, part
        if not words or isinstance(part, BadRow) or firsts.isdisjoint(part.columns[0]):
            yield part
            continue
        start, names = 0, list(map(fold, header))
        for index in [n for n, first in enumerate(part.columns[0]) if first in firsts]:
            cells, line = list(map(_bare, part.row(index).cells)), part.lines[index]
            found = list(map(fold, cells))
            if sorted(found) != sorted(names):
                continue
            yield from part.between(start, index)
            start = index + 1
            if found != names:
                reason = "the header comes again in another order. Read with into=list[str]."
                raise source.error(Fault(reason), line)
            above = part if index else before
            lone = isinstance(above, Block) and filled(above.row(index - 1).cells) == 1
            if titled or lone or cells != list(map(_bare, header)) or not is_never_data(header):
                reason = (
                    "this looks like the header again, perhaps below a title. Pass on_bad_row= "
                    "to leave it out, or into=list[str] for every row."
                )
                yield BadRow(line, reason, source.text_of(cells))
        yield from part.between(start, len(part))


def _bare(cell: str) -> str:
    """A break stands before any quote, and so hides it."""
    return (cell[1:].strip('"') if cell.startswith(tuple(_BREAKS)) else cell).strip()
