"""Decides which handler takes a file."""

from collections.abc import Iterable

from storeconn.formats import decrypted_name, format_of, packing_of
from storeconn.trigger.config.validation import matches
from storeconn.trigger.handlers.bindings import Kind
from storeconn.trigger.handlers.registry import Handler

_PATTERN_ORDER: tuple[Kind, ...] = ("text", "json", "xml", "csv", "yaml", "excel", "zip", "file")


def route(path: str, handlers: Iterable[Handler]) -> Handler | None:
    """The first match: by pattern, then by extension, then a plain `on_file`.

    `path` is the file's path below the watched folder.
    """
    name = path.rpartition("/")[2]
    plain: dict[str | None, Handler] = {}
    found = []
    for handler in handlers:
        if handler.pattern is None and handler.path_pattern is None:
            plain[handler.kind] = handler
        elif matches(path, handler.pattern, handler.path_pattern):
            found.append(handler)
    if found:
        first = min(found, key=lambda handler: _rank(handler, name))
        return _by_extension(first, name) or first
    for kind in _PATTERN_ORDER:
        if kind in plain and (reader := _by_extension(plain[kind], name)):
            return reader
    return plain.get("file")


def _by_extension(handler: Handler, name: str) -> Handler | None:
    """The handler as it takes a file of this name, if the extension is its own."""
    name = decrypted_name(name) if handler.binding.decodes else name
    named = format_of(name)
    if handler.kind == "zip":
        return handler if packing_of(name) == "zip" else None
    if named == "jsonl":
        return handler.for_json_lines
    return handler if handler.kind == named else None


def _rank(handler: Handler, name: str) -> tuple[bool, bool, int]:
    """The handlers that share one partner's folder divide its files by extension."""
    misfit = handler.pattern is None and _by_extension(handler, name) is None
    return misfit, misfit and handler.kind != "file", _PATTERN_ORDER.index(handler.kind)
