"""Turn a URL and settings into a client."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar, Unpack

import attrs

from storeconn.connector.backends.azure.auth.account import resolve
from storeconn.connector.backends.local import LocalStore
from storeconn.connector.backends.protocol import Store
from storeconn.connector.backends.settings import Retry, Settings, Transport
from storeconn.connector.blocking.client import Client
from storeconn.connector.client import AsyncClient
from storeconn.connector.connecting import urls
from storeconn.connector.paths import PathLike
from storeconn.errors import ConfigError
from storeconn.settings_file import checked_choice

R = TypeVar("R", Retry, Transport)

_NOT_TEXT = {"credential", "guarded", "retry", "transport"}


def connect(url: PathLike, **settings: Unpack[Settings]) -> Client:
    """Make a client. No request is made until it is used.

    Args:
        url: `azblob://CONTAINER[/ROOT]` or `azfile://SHARE[/ROOT]`, with `NAME@ACCOUNT` if you
            like; the same with `az`, `abfs[s]` or `wasb[s]` for Blob; a portal URL, with or without
            a SAS; or a local folder. `*` in place of the name stands for the whole account, and
            every call then needs `container=`.
        **settings: One credential, and `endpoint`, `authority`, `retry`, `transport` or
            `guarded`. With no credential, the `AZURE_STORAGE_*` variables are read, and then
            azure-identity's default chain is tried.

    Raises:
        ConfigError: The URL or a setting is wrong, or two credentials conflict.
    """
    return Client(connect_async(url, **settings))


def connect_async(url: PathLike, **settings: Unpack[Settings]) -> AsyncClient:
    """Like `connect`, for asyncio. It is a plain function, and works outside a running loop."""
    given = _checked(settings)
    retry = _record(Retry, given.pop("retry", {}))
    transport = _record(Transport, given.pop("transport", {}))
    guarded = given.pop("guarded", True)
    place = urls.parse(url)
    if isinstance(place, Path):
        # `partners/in` beside a credential is more likely a URL without its scheme than a folder.
        bare = isinstance(url, str) and not (place.anchor or url.startswith((".", "~")))
        return _local(place, must_exist=bare and bool(given))

    for name, value in (("account_name", place.account), ("sas_token", place.sas)):
        if value is not None and given.setdefault(name, value) != value:
            raise ConfigError(f"The URL and the settings disagree about the {name}.")
    account = resolve(place.service, given, place.host, os.environ)
    store = _store_class(place.service)(account, retry, transport, guarded)
    return AsyncClient(store, place.container, place.root)


def _store_class(service: str) -> Callable[..., Store]:
    """Imported only now, so that a local folder needs no HTTP library."""
    if service == "blob":
        from storeconn.connector.backends.azure.blob import BlobStore

        return BlobStore
    from storeconn.connector.backends.azure.files import FilesStore

    return FilesStore


def _local(folder: Path, *, must_exist: bool) -> AsyncClient:
    if must_exist and not os.path.isdir(folder):
        raise ConfigError(
            "The URL names a new local folder, yet a credential was given. Start it with "
            "azblob:// or azfile://, or for a folder with ./"
        )
    absolute = os.path.abspath(os.path.expanduser(folder))
    return AsyncClient(LocalStore(absolute), os.path.basename(absolute), "")


def _checked(settings: Mapping[str, Any]) -> dict[str, Any]:
    for name in settings:
        checked_choice(name, "setting", Settings.__annotations__)
    given = {name: value for name, value in settings.items() if value is not None}
    for name, value in given.items():
        special = (name == "sas_token" and callable(value)) or (
            name == "certificate_path" and isinstance(value, os.PathLike)
        )
        if name not in _NOT_TEXT and not special and not (isinstance(value, str) and value.strip()):
            raise ConfigError(f"{name} must be text, and not empty.")
    if not isinstance(given.get("guarded", True), bool):
        raise ConfigError("guarded must be True or False.")
    return given


def _record(kind: type[R], value: object) -> R:
    if isinstance(value, kind):
        return value
    if not isinstance(value, Mapping):
        raise ConfigError(f"{kind.__name__.lower()} must be a {kind.__name__}, or a mapping.")
    for name in value:
        checked_choice(name, f"{kind.__name__} field", attrs.fields_dict(kind))
    return kind(**value)
