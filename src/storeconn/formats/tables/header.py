"""Find a table's header among its first rows, passing over titles and nothing else."""

import itertools
import re
from collections.abc import Sequence

from storeconn.errors import ContentBindingError
from storeconn.formats.binding.names import field_named
from storeconn.formats.binding.shapes import Field, Record
from storeconn.formats.faults import Fault, reject_row, shown
from storeconn.formats.options import Reading
from storeconn.formats.tables.cells import FIGURES, MONTH, extent, filled, has_figures, kind_of
from storeconn.formats.tables.table import Quoted, Row, Source

_PROGRAM_NAME = re.compile(r"[a-z_]\w*")  # As a program names a column, and nobody a report.
_YEAR = re.compile(r"(?:19|20)\d\d")
_PERIOD = re.compile(rf"\b(?:{MONTH}|q[1-4]|{_YEAR.pattern})\b", re.IGNORECASE)
_ADDRESS = re.compile(r"[\w.+-]+@[\w-]+\.[\w.-]+")
_SERIAL = re.compile(r"\d{3,}")
_MOST_TITLES = 5  # Of those that are as wide as the table, with no blank line after them.


def find_header(source: Source, record: Record | None, reading: Reading) -> Row:
    """Return the row of names. `skip_lines=` says where it is, and `header=True` that it is one."""
    rows, index = source.head, 0
    if reading.skip_lines is None and record is None:
        index = _by_look(source)
    elif reading.skip_lines is None and record is not None:
        index = best_named(rows, record)
        _check_above(source, index, record, reading)
    header = rows[index]
    named = record is not None and fields_named(record, header.cells)
    if not named and not reading.header and _is_record(header.cells, rows[index + 1 : index + 6]):
        reason = (
            f"{shown(source.text_of(header.cells))} looks like a record, not a header. Pass "
            "header=False if the file has no names, or header=True if these are its names."
        )
        raise source.error(Fault(reason), header.line)
    return header


def fields_named(record: Record, cells: Sequence[str]) -> set[Field]:
    return set(filter(None, (field_named(record, cell[:200]) for cell in cells)))


def best_named(rows: list[Row], record: Record) -> int:
    """Return the index of the row that names most fields, or of the first that names enough."""
    required = {field for field in record.fields if field.required}
    best, most = 0, 0
    for index, (_, cells) in enumerate(rows):
        named = fields_named(record, cells)
        if len(named) > most:
            best, most = index, len(named)
            # An export's details, above its table, are pairs: they do not name three fields.
            if required <= named and (most >= min(3, len(record.fields)) or most == len(cells) > 1):
                break
    return best


def _check_above(source: Source, index: int, record: Record, reading: Reading) -> None:
    """Refuse the lines above a named header that could be the header, or records."""
    rows = source.head
    header, required = rows[index], {field for field in record.fields if field.required}
    width = extent(header.cells)
    for line, cells in rows[:index]:
        if len(cells) < width or extent(cells) > width or _is_caption(cells):
            continue
        if has_figures(cells):
            kinds = list(map(kind_of, cells[:width]))
            if any(kinds == list(map(kind_of, row.cells[:width])) for row in rows[index + 1 :]):
                reason = (
                    f"this looks like a record, but is above the header on line {header.line}. "
                    f"If it is a title, pass skip_lines={header.line - 1}."
                )
                reject_row(reading, source.error(Fault(reason), line), source.text_of(cells))
        else:
            named = fields_named(record, cells)
            if named and filled(cells) == width and (required <= named or width > 2):
                raise _either(source, Row(line, cells), header)


def _by_look(source: Source) -> int:
    """With no type to go by, names are words that head a wider table or a column of figures."""
    rows = source.head
    first = rows[0].cells
    if index := _wider_names(rows):
        names = rows[index].cells
        apart = _is_apart(rows, index) or filled(first) == 1 < len(first)
        sure = any(has_figures(row.cells) for row in rows[index + 1 : index + 6]) or (
            (apart or len(first) < len(names) > 2) and not _is_program_made(first)
        )
        # An index column, or a spacer, has no name in a true header.
        unnamed = extent(first) >= extent(names) and (filled(first) > 1 or len(names) == 2)
        if not unnamed and (filled(first) == 1 or sure or apart):
            earlier = next((rows[n] for n in range(index) if _starts_table(rows[:index], n)), None)
            if not sure or has_figures(names) or earlier:
                raise _either(source, earlier or rows[0], rows[index])
            return index
    for index in range(1, len(rows) - 1):
        if _ends_titles(rows, index):
            if all(_is_caption(row.cells) for row in rows[:index]):
                return index
            raise _either(source, rows[0], rows[index])
    return 0


def _starts_table(rows: list[Row], index: int) -> bool:
    """Whether a line that would pass for a title is the header of a table of its own."""
    names = rows[index].cells
    if _is_caption(names):
        return False
    if filled(names) > 2 and not has_figures(names):
        return _heads_figures(rows[: index + 2], index, 1)
    return not index and _heads_figures(rows, 0, 2)


def _wider_names(rows: list[Row]) -> int:
    """Return the index of the last row that is fuller than all above it and heads those below."""
    found, most = 0, max(filled(rows[0].cells), 1)
    for index, (_, cells) in enumerate(rows):
        if (count := filled(cells)) <= most:
            continue
        below = [row.cells for row in rows[index + 1 : index + 6]]
        fitting = sum(extent(each) <= len(cells) and extent(cells) <= len(each) for each in below)
        # Below nothing but lone titles, even a row of figures shows that they are no header.
        lone = most == 1 and not found
        if (2 * fitting >= len(below) > 0 or (lone and not below)) and (
            lone or not has_figures(cells)
        ):
            found = index
        most = count
    return found


def _ends_titles(rows: list[Row], index: int) -> bool:
    """Whether a row is names above figures, though the lines above it are as wide as it is."""
    first, names = rows[0].cells, rows[index].cells
    marked = _is_apart(rows, index) or _is_caption(first)
    if index > _MOST_TITLES and not marked:
        return False
    made = _is_program_made(first) and not marked
    if made and not (index == 1 and _is_program_made(names) and min(map(len, names)) > 1):
        return False
    names = names[: extent(names)]
    if len(set(names)) < max(len(names), 2) or any(kind_of(name) != "text" for name in names):
        return False
    dated = index == 1 and sum(bool(_PERIOD.search(cell)) for cell in first) == 1
    if dated and _is_program_made(names) and not _is_program_made(rows[2].cells):
        return True
    return _heads_figures(rows, index, 1 if marked or (index == 1 and not made) else 2)


def _heads_figures(rows: list[Row], index: int, least: int) -> bool:
    """Whether a word in that row stands above nothing but figures, `least` of them or more."""
    names = rows[index].cells
    below = [row.cells for row in rows[index + 1 : index + 11] if len(row.cells) >= len(names)]
    for name, *column in zip(names, *below, strict=False):
        kinds = [kind for kind in map(kind_of, column) if kind != "blank"]
        is_word = len(name) > 1 and kind_of(name) == "text"
        if is_word and len(kinds) >= least and "text" not in kinds:
            return True
    return False


def _is_record(cells: Sequence[str], below: list[Row]) -> bool:
    """Whether a row has a number or other value, and those below do not show it to be a name."""
    for cell, lower in zip(cells, below[0].cells if below else (), strict=False):
        if (form := _form(cell)) and form == _form(lower):
            return True
    kinds = list(map(kind_of, cells))
    figures = [cell.strip() for cell, kind in zip(cells, kinds, strict=True) if kind in FIGURES]
    if len(figures) > 1 and all(map(str.isdecimal, figures)):
        # Years in order name columns, and so does a count from 0, as pandas writes it.
        steps = {int(b) - int(a) for a, b in itertools.pairwise(figures)}
        if steps in ({1}, {-1}) and (figures[0] == "0" or all(map(_YEAR.fullmatch, figures))):
            return False
    for index, kind in enumerate(kinds):
        if kind in FIGURES:
            column = [row.cells[index] for row in below if index < len(row.cells)]
            under = set(map(kind_of, column))
            # Quotes that it does not need, and that others lack, make a figure a name.
            named = _is_marked(cells[index]) and not any(map(_is_marked, column))
            named = named and any(cell and type(cell) is not Quoted for cell in [*cells, *column])
            if not named and (kind in under or under <= {"blank"}):
                return True
    return False


def _form(cell: str) -> str:
    """Return what an e-mail address, or a code such as `INV-1001`, shares with others."""
    if _ADDRESS.fullmatch(cell := cell.strip()[:200]):
        return "@"
    form, count = _SERIAL.subn("0", cell)
    return form if count and kind_of(cell) == "text" and " " not in cell else ""


def _is_marked(cell: str) -> bool:
    return type(cell) is Quoted and "," not in cell and kind_of(cell) in FIGURES


def _is_caption(cells: Sequence[str]) -> bool:
    """Whether a line is a comment, or is like `Customer:,ACME`."""
    labelled = cells[0].rstrip().endswith(":") and not cells[-1].endswith(":")
    return labelled or cells[0].startswith("# ")


def _is_program_made(cells: Sequence[str]) -> bool:
    return all(_PROGRAM_NAME.fullmatch(cell.strip()) for cell in cells)


def _is_apart(rows: list[Row], index: int) -> bool:
    """Whether more blank lines come before a row than after it."""
    after = rows[index].lines_to(rows[index + 1]) if index + 1 < len(rows) else 0
    return rows[index - 1].lines_to(rows[index]) > after


def _either(source: Source, first: Row, later: Row) -> ContentBindingError:
    other = f"skip_lines={first.line - 1} if it is this one"
    if extent(later.cells) > len(first.cells):
        other = f"if it is this one, {source.width_advice} with skip_lines={first.line - 1}"
    elif later.line == first.line + 1:
        other += f", with from_record=2 if line {later.line} only gives units"
    reason = (
        f"{shown(source.text_of(first.cells))} could be the header, or a title row above line "
        f"{later.line}. Pass skip_lines={later.line - 1} if the table starts there, or {other}. "
        "The lines that are skipped are dropped, even if they are records."
    )
    return source.error(Fault(reason), first.line)
