"""Check JSON's nesting and its keys from an outline of the text, which a few passes in C give."""

import array
import itertools
import json
import re
from collections.abc import Iterable
from typing import Any

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}":'))
_ONE_BRACKET = bytes.maketrans(b"{}", b"[]")
_STEPS = bytes.maketrans(b"[]", b"\x01\xff")
_TOKEN = re.compile(r'[{}]|("(?:[^"\\]++|\\.)*+")(\s*+:\s*+)?')
# Numbers stay as written, and apart from text: 1, 1.0, "1" and true are four values.
_VALUE_AT = json.JSONDecoder(parse_int=str.encode, parse_float=str.encode).raw_decode


def outline(text: str | bytes) -> bytes:
    """Keep only the brackets, all made square, and the colons that are outside strings."""
    data = text.encode(errors="replace") if isinstance(text, str) else text
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    data = data.translate(_ONE_BRACKET, _NOT_STRUCTURE)
    # Quotes that all stand in pairs have nothing between them.
    if data.count(b'""') * 2 == data.count(b'"'):
        return data.translate(None, b'"')
    return b"".join(data.replace(b'""', b"").split(b'"')[::2])


def too_deep(marks: bytes, limit: int) -> bool:
    """Measure an outline's nesting, so that nothing too deep is built."""
    if len(marks) <= limit:
        return False
    # Each pass takes off the innermost level, and ordinary documents have few.
    marks, peeled = marks.translate(None, b":"), 0
    while peeled < 4 and b"[]" in marks:
        marks, peeled = marks.replace(b"[]", b""), peeled + 1
    depths = itertools.accumulate(array.array("b", marks.translate(_STEPS)), initial=peeled)
    return any(map(limit.__lt__, depths))


def conflicting_key(text: str, marks: bytes, values: list[Any]) -> tuple[str, int] | None:
    """Find a key that has two values in one object, and where, given the parsed text."""
    if _hold_keys(values, marks.count(b":")):
        return None
    objects: list[dict[str, int]] = []
    for token in _TOKEN.finditer(text):
        if token[0] == "{":
            objects.append({})
        elif token[0] == "}":
            objects.pop()
        elif token[2]:
            key, starts = json.loads(token[1]), objects[-1]
            if key in starts and _VALUE_AT(text, starts[key])[0] != _VALUE_AT(text, token.end())[0]:
                return key, token.start()
            starts[key] = token.end()
    return None


def _hold_keys(values: Iterable[Any], count: int) -> bool:
    """Count a level at a time, which stops above the last level, where most values are."""
    while count and (level := list(values)):
        dicts, lists = level, []
        if set(map(type, level)) != {dict}:
            dicts = [each for each in level if type(each) is dict]
            lists = [each for each in level if type(each) is list]
        count -= sum(map(len, dicts))
        values = itertools.chain(*lists, itertools.chain.from_iterable(map(dict.values, dicts)))
    return not count
