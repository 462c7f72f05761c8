"""Read a task file into calls, checking all of it before any is made."""

import base64
import contextlib
import mimetypes
import re
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from typing import Any

import attrs

from storeconn.cli import read_options
from storeconn.cli.output import advice
from storeconn.connector import Client, checked_headers, checked_tags, checked_tier
from storeconn.errors import ConfigError, Error
from storeconn.formats import Decoder, Encoder, Exact, WriteOptions, format_of
from storeconn.patterns import Filter
from storeconn.settings_file import checked_choice, checked_mapping, read_settings
from storeconn.suggestions import unknown

_TYPES = {"azure-blob": "azblob://", "azure-files": "azfile://", "local": ""}
_READING = [*read_options.FLAGS, *read_options.ALIASES]
_WRITING = list(WriteOptions.__annotations__)
_EXTRAS = ["content_headers", "tags", "tier"]
_STORING = ["content_type", "metadata", "overwrite", "if_match", *_EXTRAS]
_COPYING = ["to", "recursive", "overwrite", "skip_unchanged", "wait", "target_container"]
_SYNCING = ["to", "delete", "include", "exclude", "dry_run", "checksum", "target_container"]
# For each method: the arguments that it needs, and those that it also takes besides `container`.
_METHODS: dict[str, tuple[list[str], list[str]]] = {
    "list": ([], ["prefix", "recursive"]),
    "read": (["path"], ["format", "if_match", "version_id", *_READING]),
    "write": (["path", "data"], ["format", *_STORING, *_WRITING]),
    "upload": (["path", "body"], ["encoding", *_STORING]),
    "head": (["path"], ["version_id"]),
    "download": (["path"], ["encoding", "offset", "length", "if_match", "version_id"]),
    "delete": (["path"], ["recursive", "missing_ok", "if_match", "snapshots", "version_id"]),
    "copy": (["source", "target"], [*_COPYING, *_EXTRAS, "version_id", "checksum"]),
    "sync": (["source", "target"], _SYNCING),
    "set_content_headers": (["path", "content_headers"], []),
    "tags": (["path"], ["version_id"]),
    "set_tags": (["path", "tags"], ["version_id"]),
    "set_tier": (["path", "tier"], ["version_id"]),
    "versions": (["path"], []),
}
_ARGUMENTS = {name for needed, optional in _METHODS.values() for name in needed + optional}
# Other words for an argument. Each stands for whichever of its meanings the method has.
_SYNONYMS = {
    "blob": ("path", "prefix", "source"),
    "path": ("prefix", "source"),
    "data": ("body",),
    "body": ("data",),
    "content": ("data", "body"),
    "destination": ("target",),
}
_PATHS = ("path", "prefix", "source", "target")
_TEXTS = ("body", "to", "container", "target_container", "content_type", "if_match", "format")
_FLAGS = (
    "checksum", "delete", "dry_run", "missing_ok", "overwrite", "recursive", "skip_unchanged",
    "snapshots", "wait",
)  # fmt: skip
_TEXT_TYPE = re.compile(r"^text/|charset=|[/+-](nd)?(json|xml|yaml|csv)\b", re.IGNORECASE)
_BASE64 = re.compile(r"(data:[^,]*;base64,)?[\w\s+/-]+(=[=\s]*)?", re.ASCII)
# As an encoder writes it: padded, or long and in both letter cases; wrapped only in long lines.
_ENCODED = re.compile(
    r"(?=.{7,}=|(?=.*[a-z])(?=.*[A-Z]).{16})(data:[^,]*;base64,)?"
    r"([A-Za-z0-9+/]{60,}\r?\n)*([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?\s*",
    re.DOTALL,
)
_KINDS: dict[str, tuple[type, str]] = {
    **dict.fromkeys((*_PATHS, *_TEXTS, "tier", "version_id"), (str, "text; put it in quotes")),
    **dict.fromkeys(_FLAGS, (bool, "true or false")),
    **dict.fromkeys(("offset", "length"), (int, "a whole number")),
    **dict.fromkeys(("metadata", "content_headers", "tags"), (dict, "a mapping")),
}


@attrs.frozen
class Step:
    """One call. `label` names it in errors."""

    label: str
    client: Client
    method: str
    arguments: Mapping[str, Any] = attrs.field(repr=False)


@contextlib.contextmanager
def within(label: str) -> Iterator[None]:
    """Put `label` before the message of any of our errors, and give its advice in YAML."""
    try:
        yield
    except Error as error:
        error.args = (f"{label}: {advice.as_task_arguments(str(error), _ARGUMENTS)}",)
        raise


def load(file: str, connect: Callable[[str], Client]) -> list[Step]:
    """The steps of a task file. `connect` gives the client for a connector's name."""
    task = read_settings(file, exact=True)
    with within(file):
        _keys(task, "task", ["name", "steps", "connectors"], ["description"])
        if not isinstance(task["steps"], list) or not task["steps"]:
            raise ConfigError("steps must be a list of one or more steps.")
        if not isinstance(task["connectors"], dict):
            raise ConfigError("connectors must map each connector's name to its type.")
        clients = {
            str(name): _client(str(name), declared, connect)
            for name, declared in task["connectors"].items()
        }
    steps = []
    for number, step in enumerate(task["steps"], 1):
        name = step.get("name") if isinstance(step, dict) else None
        label = f"{file}, step {number}" + (f" ({name})" if isinstance(name, str) else "")
        with within(label):
            steps.append(_step(label, step, clients))
    return steps


def _keys(value: object, what: str, needed: list[str], optional: list[str]) -> Any:
    found = checked_mapping(value, f"The {what}", f"{what} key", [*needed, *optional])
    for key in needed:
        if key not in found:
            raise ConfigError(f"The {what} needs {key!r}.")
    return found


def _client(name: str, declared: object, connect: Callable[[str], Client]) -> Client:
    with within(f"connector {name!r}"):
        if isinstance(declared, dict):
            declared = _keys(declared, "connector", ["type"], ["description"])["type"]
        kind = checked_choice(declared, "type", _TYPES)
    client = connect(name)
    actual = next(each for each, start in _TYPES.items() if client.url.startswith(start))
    if actual != kind:
        raise ConfigError(f"The task expects {name!r} to be {kind}, but it is {actual}.")
    return client


def _step(label: str, step: object, clients: Mapping[str, Client]) -> Step:
    if isinstance(step, dict) and "type" in step:
        checked_choice(step["type"], "step type", ["call_method"])
    config = _keys(step, "step", ["type", "config"], ["name", "description"])["config"]
    if isinstance(config, str):
        with within("config is text, but not valid JSON"):
            config = Decoder("", "json", Exact).document([config.encode(errors="surrogatepass")])
    config = _keys(config, "config", ["connector", "method"], ["args"])
    declared = "declared connector"
    client = clients[checked_choice(config["connector"], declared, clients)]
    method = checked_choice(config["method"], "method", _METHODS)
    arguments = _arguments(method, {} if config.get("args") is None else config["args"])
    if "to" in arguments:
        arguments["to"] = clients[checked_choice(arguments["to"], declared, clients)]
    _check_content(method, arguments)
    return Step(label, client, method, arguments)


def _arguments(method: str, given: object) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise ConfigError("args must be a mapping.")
    needed, optional = _METHODS[method]
    known = [*needed, *optional, "container"]
    arguments: dict[str, Any] = {}
    for key, value in given.items():
        name = re.sub("(?<=[a-z])[A-Z]", lambda capital: f"_{capital[0].lower()}", str(key))
        name = next((meant for meant in _SYNONYMS.get(name, ()) if meant in known), name)
        if name not in known:
            raise ConfigError(
                unknown(f"{method} argument", key, known + ["blob"] * ("path" in known))
            )
        if name in arguments:
            raise ConfigError(f"{name} is given twice, in different spellings.")
        if name in _KINDS and type(value) is not _KINDS[name][0]:
            raise ConfigError(f"{key} must be {_KINDS[name][1]}.")
        if name in _PATHS and ".." in value.split("/"):
            raise ConfigError(f"{key} cannot hold '..'.")
        arguments[name] = value
    for name in needed:
        if name not in arguments:
            raise ConfigError(f"{method} needs the argument {name!r}.")
    return arguments


def _check_content(method: str, arguments: dict[str, Any]) -> None:
    """Find now what the call would refuse without asking the service."""
    path, named = arguments.get("path", ""), arguments.get("format")
    if "path" in arguments and not path and method != "head":
        raise ConfigError("The path is empty.")
    if arguments.get("offset", 0) < 0 or arguments.get("length", 0) < 0:
        raise ConfigError("offset and length cannot be negative.")
    if not all(isinstance(value, str) for value in arguments.get("metadata", {}).values()):
        raise ConfigError("The values in metadata must be text; put them in quotes.")
    checked_tags(arguments.get("tags", {}))
    checked_tier(arguments.get("tier", "Hot"))
    checked_headers(arguments.get("content_headers", {}), removable=method == "set_content_headers")
    options: Any = {name: arguments[name] for name in arguments if name in (*_READING, *_WRITING)}
    if method == "sync":
        Filter(arguments.get("include", ()), arguments.get("exclude", ()))
    elif method == "read":
        if options.get("on_bad_row") is not None:
            checked_choice(options["on_bad_row"], "value of on_bad_row", ["skip"])
            options["on_bad_row"] = print
        Decoder(path, named, None, options)
    elif method == "write":
        if named is None and _may_be_base64(arguments["data"], path, arguments):
            raise ConfigError(
                "data may be base64, and the file is not plain text. Use upload with "
                "`encoding: base64` to store the bytes that it spells, or add `format: text`."
            )
        written = format_of(path) if named in (None, "auto") else named
        arguments["data"] = _for_format(arguments["data"], written)
        encoder = Encoder(path, arguments["data"], named, options)
        encoder.document()
    elif method in ("upload", "download"):
        if "encoding" not in arguments and _may_be_base64(arguments.get("body"), path, arguments):
            raise ConfigError(
                "body may be base64, and the file is not plain text. Add `encoding: base64` to "
                "store the bytes that it spells, or `encoding: text` to store it as it is."
            )
        encoding = checked_choice(
            arguments.setdefault("encoding", "text"), "encoding", ["text", "base64"]
        )
        if method == "upload" and encoding == "base64":
            try:
                base64.b64decode("".join(arguments["body"].split()), validate=True)
            except ValueError:
                raise ConfigError("body is not valid base64.") from None


def _may_be_base64(body: object, path: str, arguments: Mapping[str, Any]) -> bool:
    """Whether the text looks like base64; or could be, in a file that is known not to be text."""
    guessed, compression = mimetypes.guess_type(f"file/{path}", strict=False)
    kind = arguments.get("content_type", compression or guessed)
    binary = kind is not None and not _TEXT_TYPE.search(kind)
    if not isinstance(body, str) or (kind or "").startswith("text/plain"):
        return False
    return bool((_BASE64 if binary else _ENCODED).fullmatch(body))


def _for_format(data: object, format: str | None) -> object:
    if format == "zip" and isinstance(data, dict):
        return {name: _for_format(each, format_of(str(name))) for name, each in data.items()}
    return _with_floats(data) if format in ("json", "jsonl", "yaml") else data


def _with_floats(data: object) -> object:
    """JSON and YAML get a `Decimal` as a string, where the task has a number."""
    if isinstance(data, dict):
        return {key: _with_floats(value) for key, value in data.items()}
    if isinstance(data, list):
        return [_with_floats(value) for value in data]
    if not isinstance(data, Decimal):
        return data
    if Decimal(repr(float(data))) != data:
        raise ConfigError(
            f"{data} would lose digits as a number. Put it in quotes, or give data as the "
            "file's text."
        )
    return float(data)
