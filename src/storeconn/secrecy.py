"""Recognise credentials in paths, messages and the environment, so that nothing repeats one."""

import re
from collections.abc import Mapping

_SECRET_FIELDS = "AccountKey|SharedAccessSignature"
_FIELD = rf"(?:{_SECRET_FIELDS}|UseDevelopmentStorage)\s*=\s*"
# Further down a path, a field with nothing else to show is a partition, as in t/AccountKey=42.
_CREDENTIAL = re.compile(
    rf"""
    (?: ^[^/\\]* | ://[^/\\]* | ;\s* ) {_FIELD}
    | {_FIELD} (?: [^/\\;]*; | sig= | [a-z0-9+/]{{40,}}=+(?!\w) )
    | [?&]sig=
    """,
    re.IGNORECASE | re.VERBOSE,
)
# Each keeps its first group, which shows what was there.
_BLANKED = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(://[^/\s:@]+:)[^/\s]+(?=@)",
        rf"((?:(?:{_SECRET_FIELDS})\s*=\s*|sig(?:=|%(?:25)*3D))['\"]?)[^\s;&'\"]+",
        r"((?:(?<!/)Bearer|SharedKey|signature found in the HTTP request) ['\"]?)[^\s'\"]+",
        r"()(?-i:eyJ)[\w.-]{20,}",
    )
]
_VARIABLES = {
    "connection_string": ("AZURE_STORAGE_CONNECTION_STRING",),
    "account_key": ("AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_KEY"),
    "sas_token": ("AZURE_STORAGE_SAS_TOKEN",),
    "client_secret": ("AZURE_STORAGE_CLIENT_SECRET",),
}


def holds_credential(text: str) -> bool:
    """Whether `text` is, or contains, a connection string or a SAS."""
    return "=" in text and _CREDENTIAL.search(text) is not None


def redact(text: str) -> str:
    """Blank out the keys, signatures, tokens and passwords in a message."""
    for pattern in _BLANKED:
        text = pattern.sub(r"\1***", text)
    return text


def secrets_in(environ: Mapping[str, str]) -> dict[str, str]:
    """The secrets that the environment holds, each under its keyword of `connect`."""
    return {
        keyword: value
        for keyword, names in _VARIABLES.items()
        if (value := next(filter(None, map(environ.get, names)), None))
    }


def asks_for_anonymous(environ: Mapping[str, str]) -> bool:
    """Whether the environment asks for no sign-in. Any secret that it holds comes first."""
    return environ.get("AZURE_STORAGE_ANON", "").lower() in ("true", "1")
