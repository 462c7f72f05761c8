"""Make a client from an entry of `connectors.yaml`."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from storeconn.connector.backends.settings import Retry, Settings, Transport
from storeconn.connector.blocking.client import Client
from storeconn.connector.connecting import urls
from storeconn.connector.connecting.clients import connect
from storeconn.connector.paths import PathLike
from storeconn.errors import ConfigError, Error
from storeconn.settings_file import checked_choice, checked_mapping, read_settings
from storeconn.suggestions import unknown

# For each type: its URL scheme, and the key that says where it is.
_TYPES = {
    "azure-blob": ("azblob", "container"),
    "azure-files": ("azfile", "share"),
    "local": ("", "path"),
}
_RECORDS = {"retry": attrs.fields_dict(Retry), "transport": attrs.fields_dict(Transport)}
_FILES = {"path", "certificate_path", "ca_bundle", "client_certificate"}
_REFERENCE = re.compile(r"\$\$\{|\$\{(?:([A-Za-z_][A-Za-z0-9_]*)\})?")
_NUMBER = re.compile(r"[0-9]{1,12}(\.[0-9]+)?")


def connect_named(name: str, file: PathLike = "connectors.yaml") -> Client:
    """Make the client that the entry `name` describes. For asyncio, take its `.aio`.

    `${NAME}` in a value is replaced by that environment variable, and `$${` by `${`. Relative
    paths start at the folder of `file`. Other entries are not looked at.

    Raises:
        ConfigError: The file or the entry is wrong, or a variable is unset. Its `code` is
            `UnknownConnector` if the file or the entry does not exist.
    """
    entries = read_settings(file, missing_code="UnknownConnector")
    by_name = {str(key): entry for key, entry in entries.items()}
    if name not in by_name:
        problem = unknown("connector", name, by_name)
        raise ConfigError(f"{os.fspath(file)}: {problem}", code="UnknownConnector")
    values = _Values(Path(file).absolute().parent)
    try:
        return _connect(by_name[name], values)
    except Error as error:
        message = f"{os.fspath(file)}, entry {name!r}: {values.masked(str(error))}"
    # Raised out here, so that the error with the values in it is not its context.
    raise ConfigError(message)


def _connect(entry: object, values: "_Values") -> Client:
    entry = checked_mapping(entry, "The entry", "key", ("type", "config", "description"))
    if "type" not in entry:
        raise ConfigError(f"It needs a type: {', '.join(_TYPES)}.")
    kind = checked_choice(values.text("type", entry["type"]), "type", _TYPES)
    scheme, where = _TYPES[kind]
    config = entry.get("config") or {}
    if scheme and isinstance(config, Mapping) and "url" in config:
        if extra := config.keys() & {where, "root"}:
            raise ConfigError(f"url says where the place is, so leave out {min(extra)!r}.")
        where = "url"
    if isinstance(config, Mapping) and where not in config:
        for _, other in _TYPES.values():
            if other in config:
                raise ConfigError(f"The type {kind} takes {where!r}, not {other!r}.")
    known = (where, *Settings.__annotations__, *["root"] * bool(scheme))
    config = checked_mapping(config, "config", "setting", known)
    if where not in config:
        raise ConfigError(f"The type {kind} needs {where!r} under config.")
    settings = {key: values.setting(key, value) for key, value in config.items()}
    place = settings.pop(where)
    if not scheme:
        return connect(Path(place), **settings)
    if where == "url":
        parsed = urls.parse(place)
        if isinstance(parsed, Path) or parsed.service != urls.SCHEMES[scheme]:
            raise ConfigError(f"The url is not of the type {kind}, as {scheme}://NAME would be.")
        return connect(place, **settings)
    if "://" in place:
        raise ConfigError(f"{where} takes a name. Give a URL as url.")
    return connect(f"{scheme}://{place}/{settings.pop('root', '')}", **settings)


@attrs.define
class _Values:
    """Turns one entry's values into settings, and remembers what came from the environment."""

    folder: Path
    _expanded: dict[str, str] = attrs.field(factory=dict, repr=False)

    def setting(self, key: str, value: object) -> Any:
        if key in _RECORDS:
            fields = checked_mapping(value, key, f"{key} setting", _RECORDS[key])
            return {name: self._field(name, each) for name, each in fields.items()}
        if key != "guarded":
            return self.text(key, value)
        flag = self.text(key, value).lower() if isinstance(value, str) else str(value).lower()
        if flag not in ("true", "false"):
            raise ConfigError("guarded must be true or false.")
        return flag == "true"

    def _field(self, key: str, value: object) -> object:
        if key == "client_certificate" and isinstance(value, list) and len(value) == 2:
            return tuple(self.text(key, each) for each in value)
        if key in _FILES or key == "proxy" or isinstance(value, dict | list):
            return self.text(key, value)
        if not isinstance(value, str):
            return value
        text = self.text(key, value)
        number = _NUMBER.fullmatch(text)
        return text if not number else float(text) if number[1] else int(text)

    def text(self, key: str, value: object) -> str:
        # Were an empty credential passed over, another identity would be used in its place.
        if value is None or value == "":
            raise ConfigError(f"{key} is empty. Give it a value, or remove the line.")
        if not isinstance(value, str):
            raise ConfigError(f"{key} must be text. Put the value in quotes.")
        text = _REFERENCE.sub(lambda found: self._look_up(key, found), value)
        if text != value.replace("$${", "${"):
            self._expanded.setdefault(text, value)
        if "\0" in text:
            raise ConfigError(f"{key} cannot hold a NUL character.")
        return os.path.join(self.folder, os.path.expanduser(text)) if key in _FILES else text

    def _look_up(self, key: str, reference: re.Match[str]) -> str:
        if reference[0] == "$${":
            return "${"
        if (name := reference[1]) is None:
            raise ConfigError(f"In {key}, write a variable as ${{NAME}}, and a plain ${{ as $${{.")
        if not (value := os.environ.get(name, "")).strip():
            state = "empty" if name in os.environ else "not set"
            raise ConfigError(f"{key} needs the environment variable {name}, which is {state}.")
        self._expanded[value] = reference[0]
        return value

    def masked(self, message: str) -> str:
        """The message, with `${NAME}` wherever it quotes a variable's value."""
        for value in sorted(self._expanded, key=len, reverse=True):
            reference = self._expanded[value]
            message = message.replace(repr(value), repr(reference))
            if len(value) > 3:  # A shorter one would match the message's own words.
                message = message.replace(value, reference)
        return message
