"""Read a page of List Blobs without building a tree, where its blobs have only a few layouts.

Records then take a third of the time. It accepts only XML that can be read in one way, with no
comments, attributes or references (but `&amp;` in a name) inside a blob. The parser reads the rest.
"""

import re
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

import attrs

Layout = tuple[str, ...]
"""The paths of a blob's fields, in order, with `_OPEN` and `_CLOSE` around its properties."""

_MOST_LAYOUTS = 16
_OPEN, _CLOSE = "<Properties>", "</Properties>"
_TAG = r"[A-Za-z_][A-Za-z0-9_-]{0,99}+"
_ANY = r"[^<>&\x00-\x1f\ufffe\uffff]"
_ASCII = "[ -%'-;=?-~]"
"""Quicker to match, and enough for properties, which were sent as headers."""
_LEAVES = rf"(?:<(?!Name\b|Properties\b|Metadata\b){_TAG}(?:>{_ANY}*+</{_TAG}>| ?/>)){{0,64}}?"
_HEAD = re.compile(
    r'(?:<\?xml version="1.0" encoding="(?:utf|UTF)-8"[^<>]*\?>\s*)?'
    rf"<EnumerationResults(?: [^<>]*)?>{_LEAVES}<Blobs>(?=<Blob>)"
)
_LAYOUT = re.compile(rf"<Blob><Name>[^<]*</Name>({_LEAVES}){_OPEN}({_LEAVES}){_CLOSE}")
_LEAF = re.compile(rf"<({_TAG})(?:>([^<]*))?")
_ENDING = (
    rf"(?:<Metadata ?/>|<Metadata>(?P<Metadata>(?:<(?P<key>{_TAG})(?:>{_ANY}*+</(?P=key)>| ?/>))*)"
    r"</Metadata>|)(?:<OrMetadata ?/>|)</Blob>"
)


@attrs.frozen
class UniformPage:
    """The blobs of a page, a column at a time.

    Attributes:
        envelope: The page without them, which the parser must still find sound.
        columns: Each wanted field that the blobs have, by its path in a blob. Empty is `None`.
        metadata: Each blob's pairs; `None` if no blob has any.
    """

    envelope: bytes
    columns: dict[str, list[Any]]
    metadata: list[list[tuple[str, str]]] | None


def read(body: bytes, wanted: frozenset[str], layouts: set[Layout]) -> UniformPage | None:
    """The page's `Name` and `wanted` fields, or `None` if it needs the parser.

    `layouts` are those to expect, and gains those that are met.
    """
    try:
        text = body.decode("utf-8-sig")
    except UnicodeDecodeError:
        return None
    blobs, last, rest = text.rpartition("</Blob>")
    if not (head := _HEAD.match(blobs)) or "<Blob" in rest:
        return None
    blobs = blobs[head.end() :] + last
    while len(layouts) <= _MOST_LAYOUTS and (found := _pattern(frozenset(layouts), wanted)):
        blob, groups = found
        # What lies before each blob, then that blob's groups; and what lies after the last.
        pieces, step = blob.split(blobs), blob.groups + 1
        if not (unmatched := next(filter(None, pieces[::step]), None)):
            pairs = pieces[blob.groupindex["Metadata"] :: step]
            metadata = [_LEAF.findall(each or "") for each in pairs] if any(pairs) else None
            columns = {field: pieces[group::step] for field, group in groups.items()}
            if "&" in blobs:
                columns["Name"] = [name.replace("&amp;", "&") for name in columns["Name"]]
            return UniformPage((head[0] + rest).encode(), columns, metadata)
        if not (layout := _layout(unmatched)) or layout in layouts:
            break
        layouts.add(layout)
    return None


def _layout(text: str) -> Layout | None:
    if not (blob := _LAYOUT.match(text)):
        return None
    before, properties = ([tag for tag, _ in _LEAF.findall(each)] for each in blob.groups())
    return (*before, _OPEN, *(f"Properties/{tag}" for tag in properties), _CLOSE)


@lru_cache(maxsize=64)
def _pattern(
    layouts: frozenset[Layout], wanted: frozenset[str]
) -> tuple[re.Pattern[str], dict[str, int]] | None:
    """What matches a blob of any of the layouts, and each field's group."""
    order = TopologicalSorter[str]()
    for layout in layouts:
        for earlier, later in pairwise(layout):
            order.add(later, earlier)
    try:
        fields = list(order.static_order())
    except CycleError:  # A field comes twice, or two come in either order.
        return None
    source, groups = f"<Blob><Name>(?!<)({_ANY}*+(?:&amp;{_ANY}*+)*)</Name>", {"Name": 1}
    for field in fields:
        tag, text = field.removeprefix("Properties/"), f"{_ASCII}++"
        if field in wanted:
            text, groups[field] = f"({text})", len(groups) + 1
        element = f"<{tag}(?:>{text}</{tag}>| />|/>|></{tag}>)"
        if field in (_OPEN, _CLOSE):
            source += field
        else:
            source += element if all(field in each for each in layouts) else f"(?:{element}|)"
    return re.compile(source + _ENDING), groups
