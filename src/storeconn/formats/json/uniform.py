"""Bind a list of flat objects that all have the same keys, without making a dict of each.

msgspec reads each object into a Struct that needs every key of the first and allows no other. So
no key is repeated if the text has just one colon for each. Any other document, and any that msgspec
refuses, is left to `documents`, before one record is made.
"""

import functools
import json
import operator
import re
from decimal import Decimal
from typing import Any

import msgspec

from storeconn.formats.binding.binder import SLICE, Binder, first_fault
from storeconn.formats.binding.plans import Plan
from storeconn.formats.binding.shapes import Many, Record, Scalar, Shape
from storeconn.formats.json.outline import outline, too_deep
from storeconn.formats.options import Reading

_FIRST = re.compile(rb'\s*+\[\s*+(\{(?:[^][{}"]++|"(?:[^"\\]++|\\.)*+")*+\})')
_LONGEST_FIRST = 1 << 14


def bind_uniform(data: bytes, plan: Plan, reading: Reading) -> Any:
    """Return the records or their first fault, or None for a document of another kind."""
    shape = plan.shape
    if type(shape) is not Many or shape.collect is not list or type(shape.item) is not Record:
        return None
    record = shape.item
    if record.tag or record.unknown != "ignore" or not record.fields:
        return None
    if not (rows := _structs(data, record, plan.exact, reading)):
        return None
    binder, made, width = Binder(reading), list[Any](), len(rows[0].__struct_fields__)
    ready = [_decoded_as(field.shape) is not Any for field in record.fields]
    for start in range(0, len(rows), SLICE):
        before = binder.irregular
        # One flat list leaves the garbage collector no tuple for each row to count.
        tuples = map(msgspec.structs.astuple, rows[start : start + SLICE])
        cells: list[Any] = functools.reduce(operator.iadd, tuples, [])
        columns = [
            cells[index::width] if ready[index] else binder.field(field, cells[index::width])
            for index, field in enumerate(record.fields)
        ]
        made += binder.assemble(record, record.fields, columns, since=before)
    return (binder.irregular and first_fault(enumerate(made))) or made


def _structs(data: bytes, record: Record, exact: bool, reading: Reading) -> list[Any] | None:
    first = _FIRST.match(data, 0, _LONGEST_FIRST)
    if not first or reading.encoding not in (None, "utf-8") or reading.max_depth < 2:
        return None
    try:
        keys = tuple(json.loads(first[1]))
        decoder, nests = _decoder(record, keys, exact)
        if decoder is None or too_deep(marks := outline(data) if nests else b"", 2):
            return None
        rows: list[Any] = decoder.decode(data)
    except (msgspec.MsgspecError, ValueError, ArithmeticError):
        return None
    count = len(rows) * len(keys)
    if (marks or data).count(b":") == count or outline(data).count(b":") == count:
        return rows
    return None


@functools.lru_cache(maxsize=128)
def _decoder(record: Record, keys: tuple[str, ...], exact: bool) -> tuple[Any, bool]:
    """Make a decoder for the fields, then the other keys, and tell whether values could nest."""
    types = {field.keys[0]: _decoded_as(field.shape) for field in record.fields}
    if len(types) < len(record.fields) or not set(keys).issuperset(types):
        return None, False
    types |= {key: Any for key in keys if key not in types}
    names = {f"f{index}": key for index, key in enumerate(types)}
    fields = [(name, types[key]) for name, key in names.items()]
    row: Any = msgspec.defstruct("Row", fields, rename=names, forbid_unknown_fields=True, gc=False)
    decoder = msgspec.json.Decoder(list[row], float_hook=Decimal if exact else None)
    return decoder, Any in types.values()


def _decoded_as(shape: Shape) -> Any:
    """The type that msgspec reads just as the binder would, or Any."""
    cls = shape.cls if type(shape) is Scalar and not shape.by_text else Any
    return cls if cls in (str, int, float, bool) else Any
