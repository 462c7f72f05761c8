"""Translate fsspec's and adlfs's options into the client's. No I/O."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import attrs

from storeconn.connector import Transport
from storeconn.errors import ConfigError
from storeconn.secrecy import asks_for_anonymous, secrets_in

SECRETS = (
    "connection_string",
    "account_key",
    "sas_token",
    "sas_url",
    "client_secret",
    "certificate_password",
    "credential",
)

_SIGN_INS = {*SECRETS, "certificate_path", "client_id"}
_NAMED_CREDENTIALS = ("default", "managed", "workload", "anonymous")
_TRANSPORT = {
    "connection_timeout": "connect_timeout",
    "read_timeout": "read_timeout",
    "max_concurrency": "max_connections",
}
# These tune caches and checks that we do not have, so no result depends on them.
_MOOT = {
    "assume_container_exists",
    "default_fill_cache",
    "listings_expiry_time",
    "max_paths",
    "use_listings_cache",
}
_DEFAULTS = {"version_aware": False, "location_mode": "primary"}
_INSTEAD = {
    "version_aware": "only the current version of a file is read",
    "location_mode": "name the secondary host with endpoint=",
    "request_session": "set proxy and TLS with transport=",
    "socket_timeout": "use read_timeout=",
    "timeout": "use read_timeout= or retry=",
}
_WRITE_HINTS = {"batch_size", "block_size", "cache_type", "chunksize", "max_concurrency", "size"}


def settings(options: Mapping[str, Any], environ: Mapping[str, str]) -> dict[str, Any]:
    """The keywords for `connect`, which refuses any that it does not know."""
    given = {
        name: value
        for name, value in options.items()
        if value is not None and name not in _MOOT and _DEFAULTS.get(name) != value
    }
    for name in given:
        if name in _INSTEAD or name.startswith("exclude_"):
            advice = _INSTEAD.get(name, "pass credential=DefaultAzureCredential(...)")
            raise ConfigError(f"The option {name!r} is not supported: {advice}.")
    signs_in = any(given.get(name) for name in _SIGN_INS)
    if signs_in:
        # adlfs reads "" as unset. Alone, it is more likely a secret that failed to load.
        given = {name: value for name, value in given.items() if value != ""}
    anonymous = given.pop("anon", None)
    if anonymous and not signs_in:
        given["credential"] = "anonymous"
    elif anonymous is not None and not signs_in and _only_asks_for_anonymous(environ):
        given["credential"] = "default"
    if host := given.pop("account_host", None):
        _add(given, "endpoint", f"https://{host}")
    if identity := given.pop("managed_identity_client_id", None):
        _add(given, "client_id", identity)
        given.setdefault("credential", "default")
    for name, value in _credential(given.pop("credential", None)).items():
        _add(given, name, value)
    if f"AccountKey={given.get('account_key')};" in f"{given.get('connection_string')};":
        del given["account_key"]
    _complete_principal(given, environ)
    if limits := {ours: given.pop(name) for name, ours in _TRANSPORT.items() if name in given}:
        transport = given.get("transport", {})
        fields = attrs.asdict(transport) if isinstance(transport, Transport) else transport
        given["transport"] = {**fields, **limits}
    return given


def _only_asks_for_anonymous(environ: Mapping[str, str]) -> bool:
    return asks_for_anonymous(environ) and not secrets_in(environ)


def _add(given: dict[str, Any], name: str, value: object) -> None:
    if given.setdefault(name, value) != value:
        raise ConfigError(f"Two options disagree about the {name}. Pass only one.")


def _credential(value: Any) -> dict[str, Any]:
    """adlfs hands `credential` to the SDK, which takes keys and signatures there too."""
    if isinstance(value, str) and value not in _NAMED_CREDENTIALS:
        return {"sas_token" if "sig=" in value else "account_key": value}
    if isinstance(value, Mapping) and value.keys() == {"account_name", "account_key"}:
        return dict(value)
    if hasattr(value, "named_key"):
        return {"account_name": value.named_key.name, "account_key": value.named_key.key}
    if hasattr(value, "signature"):
        return {"sas_token": partial(getattr, value, "signature")}
    return {} if value is None else {"credential": value}


def _complete_principal(given: dict[str, Any], environ: Mapping[str, str]) -> None:
    """adlfs takes each part of a service principal from the options or else the environment."""
    parts = ("tenant_id", "client_id", "client_secret")
    if given.keys() & parts and not given.keys() & (_SIGN_INS - {*parts}):
        for name in parts:
            if value := environ.get(f"AZURE_STORAGE_{name.upper()}"):
                given.setdefault(name, value)


def for_writing(options: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords for one of the client's writes."""
    given = {k: v for k, v in options.items() if v is not None and k not in _WRITE_HINTS}
    mode = given.pop("mode", "overwrite")
    if mode not in ("overwrite", "create"):
        raise ConfigError(f"mode must be 'overwrite' or 'create', not {mode!r}.")
    if mode == "create":
        given["overwrite"] = False
    content = given.pop("content_settings", {})
    given |= {name: value for name, value in content.items() if value is not None}
    if unknown := given.keys() - {"content_type", "metadata", "overwrite", "if_match"}:
        raise ConfigError(
            f"A write takes no option {min(unknown)!r}. It takes content_type, metadata, "
            "overwrite and if_match."
        )
    return given


def check_reading(options: Mapping[str, Any]) -> None:
    """fsspec's layers pass all manner of hints down. Refuse those that ask for other content."""
    for name in ("version_id", "versions", "snapshot"):
        if options.get(name):
            raise ConfigError(f"{name} is not supported: only a file's current version is read.")


def check_depth(maxdepth: int | None) -> None:
    """Refuse a depth at which nothing could be found."""
    if maxdepth is not None and maxdepth < 1:
        raise ConfigError("maxdepth must be at least 1.")
