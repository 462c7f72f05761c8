"""Pair a header's names with a record's fields."""

import collections
from collections.abc import Sequence

from storeconn.formats.binding.names import field_named, first_near_miss
from storeconn.formats.binding.shapes import Anything, Field, Record
from storeconn.formats.faults import Fault, reject_row, shown
from storeconn.formats.options import Reading
from storeconn.formats.tables.table import Row, Source


def distinct_names(header: Row, source: Source, reading: Reading) -> list[str]:
    """Report repeated names. If `on_bad_row` lets that pass, number the later ones."""
    taken, seen, names = set(header.cells), collections.Counter[str](), []
    for name in header.cells:
        seen[name] += 1
        if seen[name] > 1:
            fault = Fault(f"the header has a duplicate column, {shown(name)}. {_renaming(header)}")
            _reject(fault, header, source, reading)
            while f"{name}_{seen[name]}" in taken:
                seen[name] += 1
            name = f"{name}_{seen[name]}"
            taken.add(name)
        names.append(name)
    return names


def match_columns(
    record: Record, header: Row, source: Source, reading: Reading
) -> dict[Field, int]:
    """Return each field's column, in the order of the fields. Other columns may have any names."""
    names = header.cells
    found: dict[Field, int] = {}
    others: dict[int, str] = {}
    for index, name in enumerate(names):
        field = field_named(record, name[:200])
        if field is None:
            others |= {index: name} if name else {}
        elif found.setdefault(field, index) != index:
            both = f"{shown(names[found[field]])} and {shown(name)}"
            reason = f"the header has duplicate columns for it, {both}. {_renaming(header)}"
            _reject(Fault(reason, field.keys[:1]), header, source, reading)
    lacking = [field for field in record.fields if field not in found and not record.reshapes]
    if near := first_near_miss(lacking, others.values()):
        raise source.error(near, header.line)
    if others and record.unknown == "refuse":
        reason = f"{record.cls.__name__} forbids unknown fields, such as "
        raise source.error(Fault(f"{reason}{shown(next(iter(others.values())))}."), header.line)
    columns = {field: found[field] for field in record.all_fields if field in found}
    if record.unknown == "pass":
        passed = distinct_names(Row(header.line, list(others.values())), source, reading)
        fields = (Field(name, (name,), Anything(), required=True) for name in passed)
        columns.update(zip(fields, others, strict=True))
    return columns


def missing_column(
    field: Field, why: str, header: Row, source: Source, reading: Reading
) -> Exception:
    if reading.header is False:
        advice = f"Name it in {'widths' if reading.widths else 'columns'}=."
    else:
        names = shown(source.text_of(header.cells), 200)
        advice = f"The header is {names}. If the file has no header, pass header=False."
    return source.error(Fault(f"the column is {why} {advice}", field.keys[:1]), header.line)


def field_names(record: Record, rows: Sequence[Row]) -> list[str]:
    """Name the columns of a file without a header. Last fields with defaults need have none."""
    least = max((n for n, field in enumerate(record.fields, 1) if field.required), default=1)
    width = max((len(row.cells) for row in rows), default=len(record.fields))
    return [field.keys[0] for field in record.fields[: max(least, width)]]


def _renaming(header: Row) -> str:
    return (
        f"To name the columns yourself, pass header=False, skip_lines={header.line} and columns=."
    )


def _reject(fault: Fault, header: Row, source: Source, reading: Reading) -> None:
    reject_row(reading, source.error(fault, header.line), source.text_of(header.cells[:1000]))
