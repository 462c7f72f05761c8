"""Read any format's table: find its header, check its rows, and make lists, dicts or records."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from storeconn.errors import ConfigError, ContentBindingError
from storeconn.formats.binding.binder import Column
from storeconn.formats.binding.shapes import (
    Anything,
    Converted,
    Field,
    Fixed,
    Keyed,
    Many,
    Record,
    Shape,
    core,
    scalar_classes,
)
from storeconn.formats.faults import Fault, reject_row
from storeconn.formats.options import Reading
from storeconn.formats.tables import body
from storeconn.formats.tables.cells import extent
from storeconn.formats.tables.columns import distinct_names, field_names, match_columns
from storeconn.formats.tables.conventions import once_decided
from storeconn.formats.tables.formulas import unescape
from storeconn.formats.tables.header import find_header
from storeconn.formats.tables.records import RecordMaker, make_dicts, unescaped
from storeconn.formats.tables.table import HEAD_LINES, BadRow, Block, Part, Quoted, Row, Source
from storeconn.formats.tables.totals import without_totals

_Make = Callable[[Block], tuple[Column, bool]]  # The rows, and whether some may be faults.


@functools.lru_cache(maxsize=512)
def unfillable(shape: Shape) -> str | None:
    """Say why no row of cells can fill a type, if so."""
    nested = Record | Many | Keyed | Fixed
    if isinstance(shape, Record):
        for field in shape.fields:
            whole = field.required and not isinstance(field.shape, Converted)
            if whole and isinstance(core(field.shape), nested):
                return f"one cell cannot fill {field.argument!r}. Give it a converter or a default."
        return None
    if isinstance(shape, Many) and shape.collect in (list, tuple) and _is_text(shape.item):
        return None
    if isinstance(shape, Keyed) and _is_text(shape.key) and not isinstance(shape.value, nested):
        return None
    return "into= is the type of one row: a record class, dict[str, ...] or list[str]."


def _is_text(shape: Shape) -> bool:
    return isinstance(shape, Anything) or scalar_classes(shape) == {str}


def gives_lists(shape: Shape, reading: Reading) -> bool:
    """Whether rows are read as they stand, with no names."""
    nameless = reading.header is False and reading.columns is None
    if isinstance(shape, Many) and (reading.columns or reading.header):
        problem = "into=list[str] gives rows without names. Leave out columns= and header="
    elif isinstance(shape, Keyed) and nameless:
        problem = "a dict needs names. With header=False, pass columns="
    else:
        return isinstance(shape, Many) or (nameless and isinstance(shape, Anything))
    raise ConfigError(f"Cannot read {reading.path}: {problem}.", path=reading.path)


def read_table(
    source: Source, shape: Shape, reading: Reading, *, whole: bool
) -> Iterator[list[Any]]:
    """Yield batches of rows. Unless `whole`, rows wait for a decimal mark in bounded memory."""
    if gives_lists(shape, reading):
        collect = shape.collect if isinstance(shape, Many) else list
        parts = _without_footer(_by_width(source.rows_from(0)), reading)
        yield from _deliver(parts, functools.partial(_lists, collect, reading), source, reading)
        return
    record = shape if isinstance(shape, Record) else None
    opened = _open(source, record, reading)
    if opened is None:
        if record is not None and not source.declares_empty:
            reason = "the header is missing, as the file is empty or blank. It may be cut short."
            raise source.error(Fault(f"{reason} If it has no header, pass header=False."), 1)
        return
    header, parts = opened
    if record is not None:
        columns = match_columns(record, header, source, reading)
    else:
        names = distinct_names(header, source, reading)
        if not isinstance(shape, Keyed) or isinstance(shape.value, Anything):
            plain = functools.partial(make_dicts, names, reading)
            yield from _deliver(parts, lambda block: (plain(block), False), source, reading)
            return
        fields = [Field(name, (name,), shape.value, required=True) for name in names]
        record = Record(dict, "typeddict", fields)
        columns = {field: index for index, field in enumerate(fields)}
    maker = RecordMaker(record, columns, header, source, reading)
    parts = once_decided(parts, maker.evidence, point_is_usual=source.point_is_usual, whole=whole)
    yield from _deliver(parts, maker.make, source, reading, maker.locate)


def _open(
    source: Source, record: Record | None, reading: Reading
) -> tuple[Row, Iterator[Part]] | None:
    """Return the names and the checked rows under them, or None if there is not even a header."""
    if reading.header is False:
        names = reading.columns or (field_names(record, source.head) if record else [])
        most = max(len(names), body.usual_width(source.head, 0))
        parts = body.same_width(source.rows_from(0), source, len(names), len(names), most)
        parts = without_totals(_without_footer(parts, reading), source, reading)
        return Row(source.head[0].line if source.head else 1, names), parts
    rows = source.rows_from(find_header(source, record, reading).line if source.head else 0)
    first = next(rows, None)
    if first is None:
        return None
    if isinstance(first, BadRow):
        raise source.error(Fault(f"the header has {first.reason}"), first.line)
    line, cells = first.row(0) if isinstance(first, Block) else first[0]
    rest = first.between(1, len(first)) if isinstance(first, Block) else [first[1:]]
    below = [row for row in source.head if row.line > line]
    usual = body.usual_width(below, len(cells))
    named = max(extent(["q" if type(cell) is Quoted else cell for cell in cells]), 1)
    # No field can ask for a column without a name, so a record loses nothing that is in one.
    free = len(cells) if record is not None and usual >= len(cells) else named
    most = max(usual, len(cells))
    parts = body.same_width(itertools.chain(rest, rows), source, named, free, most)
    parts = _without_footer(parts, reading)
    titled = line > 1 and (source.declares_empty or not source.head or source.head[0].line < line)
    parts = body.without_repeats(
        parts, source, cells[:named], titled=titled or bool(reading.skip_lines)
    )
    parts = parts if reading.allow_totals else body.without_units(parts, source, below)
    parts = without_totals(parts, source, reading)
    names = [str(cell) if type(cell) is Quoted else cell.strip() for cell in cells[:named]]
    return Row(line, list(map(unescape, names)) if reading.escape_formulas else names), parts


def _without_footer(parts: Iterator[Part], reading: Reading) -> Iterator[Part]:
    if not reading.skip_footer:
        return parts
    return (part for part, is_last in body.with_last(parts, reading.skip_footer) if not is_last)


def _by_width(rows: Iterable[Block | list[Row] | BadRow]) -> Iterator[Part]:
    for part in rows:
        if isinstance(part, list):
            groups = itertools.groupby(part, lambda row: len(row.cells))
            yield from (Block.of(list(group)) for _, group in groups)
        else:
            yield part


def _lists(collect: type, reading: Reading, block: Block) -> tuple[Column, bool]:
    columns = block.columns
    if reading.escape_formulas and "'" in block.text:
        columns = list(map(unescaped, columns))
    return list(map(collect, zip(*columns, strict=True))), False


def _deliver(
    parts: Iterator[Part],
    make: _Make,
    source: Source,
    reading: Reading,
    locate: Callable[[Fault, Sequence[str]], tuple[Fault, int | None]] = lambda f, _: (f, None),
) -> Iterator[list[Any]]:
    """Number the records, and yield the good ones from `from_record` on."""
    following = 1
    for part in parts:
        record, following = following, following + len(part)
        skipped = max(reading.from_record - record, 0)
        if isinstance(part, BadRow):
            # One that may hide other rows puts the count itself in doubt.
            if not skipped or not part.delimited:
                may_end = record > 1 and part.delimited and not reading.on_bad_row
                advice = _footer_advice(parts, reading) if may_end else ""
                error = source.error(Fault(part.reason + advice), part.line, record)
                reject_row(reading, error, part.text)
            continue
        for block in part.between(skipped, len(part)):
            rows, faulty = make(block)
            start = 0
            for index in [n for n, row in enumerate(rows) if type(row) is Fault] if faulty else ():
                if index > start:
                    yield list(rows[start:index])
                start, (line, cells) = index + 1, block.row(index)
                fault, column = locate(rows[index], cells)
                error = source.error(fault, line, record + skipped + index, column)
                reject_row(reading, error, source.text_of(cells))
            if start < len(rows):
                yield rows if type(rows) is list and not start else list(rows[start:])


def _footer_advice(later: Iterator[Part], reading: Reading) -> str:
    """Count a footer, if only bad rows follow the one that is about to end the read.

    Any of them may be a damaged record, and the next file may have no footer, so say that.
    """
    with contextlib.suppress(ContentBindingError):
        for count in range(1, HEAD_LINES):
            part = next(later, None)
            if part is None:
                rows = count + (reading.skip_footer or 0)
                return (
                    f" If the table ends above this line, pass skip_footer={rows}, but look first: "
                    "this row and any below it may be records, and it drops a file's last rows "
                    "whatever they hold."
                )
            if isinstance(part, Block) or not part.delimited:
                break
    return ""
