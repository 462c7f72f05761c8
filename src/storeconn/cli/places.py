"""Turn what the user typed (a URL, a local path or `NAME:path`) into a client and a path."""

import contextlib
import itertools
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import attrs

from storeconn.connector import Client, connect, connect_named
from storeconn.errors import AuthorizationError, ConfigError, InvalidPathError, NotFoundError
from storeconn.info import FileInfo
from storeconn.patterns import Filter
from storeconn.secrecy import holds_credential

CONNECTOR_NAME = re.compile(r"\w[\w.-]*")

_URL = re.compile(r"(?P<scheme>[A-Za-z][A-Za-z0-9+.-]+)://")
_DESCRIPTOR = re.compile(r"/dev/std(in|out|err)|/(dev|proc/[^/]+)/fd/\d+")
# The container comes first, unless a host with no @ before it does.
_SHORT = re.compile(r"(\w+://(?:[^/@]*\.[^/@]*/)?[^/]*)(.*)()", re.DOTALL)
_PORTAL = re.compile(r"(\w+://[^/?]*/?[^/?]*)([^?]*)(.*)", re.DOTALL)


@attrs.frozen
class Place:
    """A file or folder.

    Attributes:
        path: Relative to the client's root, with no slash at either end.
        text: What was typed, without any secret.
        as_folder: Whether it was typed so that it can only be a folder: `a/`, `.` or a root.
        on_disk: The absolute path, if a local path was typed.
        known: What is there, if a listing has told.
        size: A file's, if a listing has told.
    """

    client: Client
    path: str
    text: str
    as_folder: bool
    on_disk: Path | None = None
    known: str | None = None
    size: int | None = None

    @property
    def name(self) -> str:
        """The last part of the path, as it was typed."""
        return os.path.basename(self.text) if self.on_disk else self.path.rpartition("/")[2]

    @property
    def prefix(self) -> str:
        """What the paths in this folder start with."""
        return f"{self.path}/" if self.path else ""

    @property
    def is_link(self) -> bool:
        """Whether it is a local symbolic link that stands for itself."""
        return self.on_disk is not None and self.on_disk.is_symlink()

    def shown(self, path: str) -> str:
        """How to print a path at or under this place, so that it can be typed again."""
        if self.on_disk is None:
            return path
        if path == self.path:
            return self.text
        return os.path.join("" if self.text == "." else self.text, path[len(self.prefix) :])

    def pages(self, *, recursive: bool) -> Iterator[list[FileInfo]]:
        """What is in this folder, a batch at a time; or this file."""
        empty = True
        if self.known != "file":
            for page in self.client.list_pages(self.prefix, recursive=recursive):
                empty = empty and not page
                yield page
        # A file and a missing folder both list as empty, and the second is an error.
        if empty and self.path and not (info := self.client.head(self.path)).is_dir:
            yield [info]

    def files(self, chosen: Filter) -> Iterator[tuple[str, FileInfo]]:
        """The chosen files of this folder, each with its path below it; or this file, with `""`."""
        for info in itertools.chain.from_iterable(self.pages(recursive=True)):
            if chosen.keeps((below := info.path[len(self.prefix) :]) or self.name):
                yield below, info

    def kind(self) -> str | None:
        """`file` or `folder`. `None` if nothing is there, or if the credential may not look."""
        if self.known or not self.path:
            return self.known or "folder"
        try:
            info = self.client.head(self.path)
            # Some tools stand for a folder by an empty blob of its name.
            holds_files = not info.is_dir and not info.size and any(self.client.list(self.prefix))
        except (NotFoundError, AuthorizationError):
            return None
        return "folder" if info.is_dir or holds_files else "file"


def split_named(text: str, *, windows: bool = sys.platform == "win32") -> tuple[str, str] | None:
    """The connector and the path, if `text` has that form. On Windows, one letter is a drive."""
    name, colon, path = text.partition(":")
    if not colon or not CONNECTOR_NAME.fullmatch(name) or (windows and len(name) == 1):
        return None
    return name, path


class Places(contextlib.ExitStack):
    """Resolves places. Those in one container share a client, which closes with the block."""

    def __init__(self, connectors: str) -> None:
        super().__init__()
        self._file = connectors
        self._clients: dict[object, Client] = {}

    def named(self, name: str) -> Client:
        """The client of an entry in the connectors file."""
        if (name,) not in self._clients:
            self._clients[name,] = self.enter_context(connect_named(name, self._file))
        return self._clients[name,]

    def _at(self, url: str | Path) -> Client:
        if url not in self._clients:
            self._clients[url] = self.enter_context(connect(url))
        return self._clients[url]

    def find(self, text: str, *, follow_link: bool = True) -> Place:
        """Resolve one place. Without `follow_link`, a local link stands for itself."""
        if not text:
            raise ConfigError("A place cannot be empty. For the current folder, write '.'.")
        url = _URL.match(text)
        if url and url["scheme"].lower() in ("http", "https"):
            return self._url(_PORTAL, text)
        if holds_credential(text):
            raise ConfigError(
                "The place holds a credential. Put that in AZURE_STORAGE_CONNECTION_STRING or in "
                "connectors.yaml, and give a place such as azblob://CONTAINER/path or NAME:path."
            )
        if url and url["scheme"].lower() == "file":
            return self._local(connect(text).url + "/" * text.endswith("/"), follow_link)
        if url:
            return self._url(_SHORT, text)
        named = split_named(text)
        return (named and self._entry(text, *named)) or self._local(text, follow_link)

    def existing(self, text: str, *, follow_link: bool = True) -> Place:
        """Resolve a place to read or delete, where `a/` must not reach the file `a`."""
        place = self.find(text, follow_link=follow_link)
        if place.as_folder and not place.is_link and place.kind() == "file":
            raise InvalidPathError(f"{place.text!r} names a folder, but a file is there.")
        return place

    def folder(self, text: str) -> Place:
        """Resolve a place to work in. A local folder is then its own root."""
        place = self.find(text)
        if place.on_disk is None:
            return place
        return attrs.evolve(place, client=self._at(place.on_disk), path="")

    def rooted(self, text: str) -> Client:
        """A client whose root is the place."""
        place = self.folder(text)
        if place.path and not _URL.match(text):
            raise ConfigError(
                f"Give the connector without a path, as in {text.partition(':')[0]}: and, for a "
                "folder inside it, set root in its config."
            )
        return self._at(text) if place.path else place.client

    def _url(self, form: re.Pattern[str], text: str) -> Place:
        parts = form.fullmatch(text)
        assert parts is not None
        container, path, query = parts.groups()
        client = self._at(container + "*" * container.endswith("://") + query)
        inside = (unquote(path) if form is _PORTAL else path).removeprefix("/")
        return _remote(client, inside, container + path)

    def _entry(self, text: str, name: str, path: str) -> Place | None:
        """A colon never makes a new local name: that is more likely a misspelt connector."""
        is_local = os.path.lexists(text)
        try:
            client = self.named(name)
        except ConfigError as error:
            if error.code != "UnknownConnector":
                raise
            if is_local:
                return None
            raise ConfigError(f"{error} If {text!r} is a local name, start it with ./") from None
        if is_local:
            raise ConfigError(
                f"{text!r} is both a local name and a place in the connector {name!r}. Write "
                f"'./{text}' or '{name}:./{path}'."
            )
        return _remote(client, path, text)

    def _local(self, text: str, follow_link: bool) -> Place:
        folder, name = os.path.split(os.path.expanduser(text).rstrip("/" + os.sep) or text)
        dots = name in ("", ".", "..")
        target = Path(os.path.realpath(folder), name)
        if follow_link or dots:
            target = Path(os.path.realpath(target))
        if _is_stream(os.path.join(folder, name), target):
            raise InvalidPathError(
                f"{text!r} is a device or a pipe, not a stored file. Use cp with - in its place, "
                "and redirect that."
            )
        root = next((parent for parent in target.parents if parent.is_dir()), target)
        path = "/".join(target.relative_to(root).parts)
        return Place(self._at(root), path, text, dots or text.endswith(("/", os.sep)), target)


def _is_stream(typed: str, target: Path) -> bool:
    # These lead to whatever the shell redirected, which a write would replace and a move delete.
    if _DESCRIPTOR.fullmatch(os.path.abspath(typed)):
        return True
    if target.is_symlink():
        return False
    return os.path.exists(typed) and not (target.is_file() or target.is_dir())


def _remote(client: Client, path: str, text: str) -> Place:
    parts = [part for part in path.split("/") if part != "."]
    if ".." in parts:
        raise InvalidPathError(f"Cannot use {text!r}: '..' could leave the root.", path=path)
    as_folder = path.rpartition("/")[2] in ("", ".")
    clean = "/".join(parts).strip("/")
    if clean and path.removesuffix("/") != clean:
        # Another tool may have stored `/a` beside `a`. The client then refuses that spelling.
        with contextlib.suppress(NotFoundError, AuthorizationError):
            client.head(path)
    return Place(client, clean, text, as_folder)
