"""What the status port answers, and to whom it shows file names. No I/O."""

import ipaddress
import json
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple, Protocol
from urllib.parse import urlsplit

import attrs

from storeconn.trigger.monitoring import exposition
from storeconn.trigger.monitoring.metrics import Monitor, named
from storeconn.trigger.monitoring.status import ListenerStatus, is_healthy

_FORWARDED = {"forwarded", "x-forwarded-for", "x-real-ip", "via"}


class Served(Protocol):
    """What the pages need to know of a listener. `StatusPorts` describes the fields."""

    monitor: Monitor
    status: Callable[[], ListenerStatus]
    runs: set[object]
    died: bool


class Page(NamedTuple):
    """A reply."""

    status: int
    body: bytes
    content_type: str = "text/plain; charset=utf-8"


def page(path: str, listeners: Sequence[Served], *, with_names: bool) -> Page:
    """The reply for a path. Only `/status` and `/metrics` take longer with more files."""
    match path:
        case "/livez":
            # A restart cures neither an outage nor a slow handler, so those do not count.
            return _probe_reply("a listener has died" if any(s.died for s in listeners) else None)
        case "/readyz":
            return _probe_reply(next(filter(None, map(_why_unready, listeners)), None))
        case "/metrics":
            body = exposition.page([each.monitor for each in listeners])
            return Page(200, body, exposition.CONTENT_TYPE)
        case "/status":
            text = json.dumps(_status(listeners, with_names), default=datetime.isoformat)
            return Page(200, f"{text}\n".encode(), "application/json")
    return Page(404, b"Try /livez, /readyz, /metrics or /status.\n")


def is_local(peer: str, headers: Iterable[tuple[str, str]]) -> bool:
    """Whether a request comes from this machine, and was not passed on by a proxy or a browser.

    A web page can point its own host name at the loopback address, but then sends that name.
    """
    for name, value in headers:
        if name.lower() in _FORWARDED or (name.lower() == "host" and not _is_own_host(value)):
            return False
    return _is_loopback(peer)


def _is_own_host(header: str) -> bool:
    try:
        host = urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return False
    return host in ("localhost", "0.0.0.0") or _is_loopback(host)


def _is_loopback(text: str) -> bool:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def _probe_reply(trouble: str | None) -> Page:
    return Page(503 if trouble else 200, f"{trouble or 'ok'}\n".encode())


def _why_unready(listener: Served) -> str | None:
    counters = listener.monitor.counters
    if not listener.runs:
        return "not running"
    if not is_healthy(counters.failed_listings):
        return "the listing keeps failing"
    return None if counters.snapshot().polls else "no listing has worked yet"


def _status(listeners: Sequence[Served], with_names: bool) -> dict[str, object]:
    names = [name for name, _ in named(each.monitor for each in listeners)]
    statuses = [each.status() for each in listeners]

    def shown(field: "attrs.Attribute[object]", _: object) -> bool:
        return with_names or field.name != "path"

    def rows(field: str) -> list[dict[str, object]]:
        return [
            {"listener": name, **attrs.asdict(row, filter=shown)}
            for name, status in zip(names, statuses, strict=True)
            for row in getattr(status, field)
        ]

    return {
        "healthy": all(each.healthy for each in statuses),
        "running": all(each.running for each in statuses),
        **{field: rows(field) for field in ("waiting", "handling", "overdue")},
    }
