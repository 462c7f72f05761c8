"""Fetch a page of any listing, and turn its columns into records."""

import re
from collections import deque
from collections.abc import Callable, Sequence
from itertools import repeat, starmap
from typing import Any

import attrs

from storeconn.concurrency.threads import in_thread
from storeconn.connector.backends.azure import xml
from storeconn.connector.backends.azure.http.sender import Sender
from storeconn.connector.backends.azure.messages import Reply, Request
from storeconn.connector.backends.protocol import KIB
from storeconn.info import FileInfo

_ENTRY = re.compile(rb"<(?:Name|Path)[ >]")
_TRIES = 10
_DEFAULTS = {field.name: field.default for field in attrs.fields(FileInfo)}


async def fetch(sender: Sender, request: Request) -> Reply:
    """One page. An empty one that only hands our marker back is asked for a few more times."""
    sent = request.query.get("marker")
    for _ in range(_TRIES):
        reply = await sender.send(request)
        if not sent or _ENTRY.search(reply.body) or xml.next_marker(reply.body, None) != sent:
            break
    return reply


async def entries(parse: Callable[[], list[FileInfo]], size: int) -> list[FileInfo]:
    """Parse a page of `size` bytes: a long one on a thread, while the next is fetched."""
    return await in_thread(parse) if size > 64 * KIB else parse()


def file_infos(container: str, **columns: Sequence[Any]) -> list[FileInfo]:
    """One `FileInfo` for each row of equally long columns. Other fields keep their defaults."""
    infos = list(map(object.__new__, repeat(FileInfo, len(columns["path"]))))
    # Filling one slot of all records at a time is much faster than a frozen class's `__init__`.
    for name, default in (_DEFAULTS | {"container": container}).items():
        pairs = zip(infos, columns.get(name, repeat(default)), strict=False)
        deque(starmap(getattr(FileInfo, name).__set__, pairs), 0)
    return infos
