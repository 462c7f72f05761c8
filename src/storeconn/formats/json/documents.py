"""Read and write a JSON document."""

import contextlib
import itertools
import json
import re
from typing import Any

import msgspec

from storeconn.formats.binding.binder import Binder
from storeconn.formats.binding.plain import UnwritableError, plain
from storeconn.formats.binding.plans import Plan
from storeconn.formats.faults import Fault, Way, past_limit
from storeconn.formats.json.outline import outline, too_deep
from storeconn.formats.json.parser import InvalidJSONError, parse
from storeconn.formats.json.uniform import bind_uniform
from storeconn.formats.options import Reading, Writing
from storeconn.formats.text import count_lines, decode_text

_ENCODER = msgspec.json.Encoder()
_GAP = re.compile(r"[\s,:]*")


def read(data: bytes, plan: Plan | None, reading: Reading) -> Any:
    result = bind_uniform(data, plan, reading) if plan else None
    if result is None:
        result = _value(decode_text(data, reading), plan, reading)
    if type(result) is Fault:
        raise result.in_document(reading.path, _line_of(decode_text(data, reading), result.way))
    return result


def _value(text: str, plan: Plan | None, reading: Reading) -> Any:
    marks = outline(text)
    if too_deep(marks, reading.max_depth):
        raise past_limit(reading, "max_depth", "the nesting")
    try:
        values = parse([text], marks, exact=bool(plan and plan.exact))
    except InvalidJSONError as error:
        raise error.fault.error(reading.path, line=error.line) from None
    return (Binder(reading).documents(plan.shape, values) if plan else values)[0]


def write(data: object, writing: Writing) -> str:
    reduced = plain(data, True)
    try:
        return _ENCODER.encode(reduced).decode() + "\n"
    except (TypeError, ValueError, msgspec.MsgspecError) as error:
        raise UnwritableError(f"not possible in JSON: {error}.") from None


def _line_of(text: str, way: Way) -> int:
    """Find the line of the value at `way`, or of the nearest one around it."""
    skip = json.JSONDecoder(parse_int=str).raw_decode

    def after(position: int) -> int:
        gap = _GAP.match(text, position)
        return gap.end() if gap else position

    found = after(0)
    with contextlib.suppress(ValueError, IndexError):
        for step in way:
            keyed, position = text[found] == "{", after(found + 1)
            if text[found] not in "[{":
                break
            for index in itertools.count():
                name: object = index
                if keyed:
                    name, end = skip(text, position)
                    position = after(end)
                if name == step:
                    break
                position = after(skip(text, position)[1])
            found = position
    return 1 + count_lines(text[:found])
