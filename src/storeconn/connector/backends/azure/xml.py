"""Read the service's XML replies."""

import contextlib
import html
import re
import threading
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, cast
from urllib.parse import unquote

from lxml import etree

from storeconn.errors import ServiceError
from storeconn.info import parse_dates

Element = etree._Element

_MARKER = re.compile(rb"<NextMarker(?:\s[^>]*)?(?<!/)>([^<]*)<")
# A compiled XPath has a lock, which would make threads queue and could be forked while held.
_per_thread = threading.local()


@contextlib.contextmanager
def parsed(body: bytes, root: str, path: str) -> Iterator[Element]:
    """Parse a reply. Whatever the block finds missing or malformed in it is a `ServiceError`."""
    try:
        document = etree.fromstring(
            body, etree.XMLParser(resolve_entities=False, collect_ids=False)
        )
        if document.tag != root:
            raise ValueError(f"it is not {root}")
        yield document
    except (etree.LxmlError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise malformed(path, str(error)) from None


def malformed(path: str, reason: str) -> ServiceError:
    """The error for a reply that cannot be read."""
    return ServiceError(
        f"The service's reply about {path!r} is malformed: {reason}. Check the endpoint and any "
        "proxy.",
        path=path,
    )


def next_marker(body: bytes, sent: str | None) -> str | None:
    """Find a page's marker without parsing it, so that the next page can be asked for at once."""
    found = _MARKER.match(body, max(0, body.rfind(b"<NextMarker")))
    marker = html.unescape(found[1].decode(errors="replace")) if found else ""
    if marker and marker == sent:
        raise ServiceError("A listing repeats its marker, so it would never end. Check any proxy.")
    return marker or None


def _evaluate(element: Element, path: str) -> Any:
    compiled = _per_thread.__dict__
    if path not in compiled:
        compiled[path] = etree.XPath(path, smart_strings=False, regexp=False)
    return compiled[path](element)


def select(element: Element, path: str) -> list[Element]:
    """The elements at an XPath."""
    return cast(list[Element], _evaluate(element, path))


def column(document: Element, rows: str, field: str, count: int) -> list[Any]:
    """One field of each of `count` rows, or `None`: several times faster than a row at a time."""
    if not count:
        return []
    # With [1], the search of each row stops at the field, and no row can give two values.
    values: list[str] = _evaluate(document, f"{rows}/{field.replace('/', '[1]/')}[1]/text()[1]")
    if len(values) == count:
        return values
    if not values:
        return [None] * count
    return [row.findtext(field) or None for row in select(document, rows)]


def names(document: Element, rows: str, field: str = "Name") -> list[str]:
    """The name of every row, decoded where XML could not carry it."""
    count = int(_evaluate(document, f"count({rows})"))
    if not count and field == "Name" and document.find(rows.partition("/")[0]) is None:
        raise ValueError("it has no list of entries")
    if count and select(document, f"{rows}/{field}[1]/@Encoded"):
        found = [_decoded(name) for name in select(document, f"{rows}/{field}[1]")]
    else:
        found = column(document, rows, field, count)
    if len(found) != count or (field == "Name" and not all(found)):
        raise ValueError("an entry has no name")
    return found


def versions(column: Callable[[str], list[str]]) -> tuple[list[int], list[str], list[datetime]]:
    """The size, ETag and time of every file of a listing, whose fields `column` gives."""
    sizes = list(map(int, column("Properties/Content-Length")))
    etags = column("Properties/Etag")
    times = column("Properties/Last-Modified")
    if not (all(etags) and all(times)) or min(sizes, default=0) < 0:
        raise ValueError("a file has no ETag, no time or a negative size")
    quoted = [tag if tag[0] == '"' else f'"{tag}"' for tag in etags]
    return sizes, quoted, parse_dates(times)


def _decoded(name: Element) -> str:
    text = name.text or ""
    return unquote(text, errors="strict") if name.get("Encoded") == "true" else text
