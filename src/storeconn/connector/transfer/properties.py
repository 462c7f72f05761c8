"""Check the content headers, tags, tier and version that a call names, and apply them."""

import re
from collections.abc import Mapping

import attrs

from storeconn import suggestions
from storeconn.connector.backends import names
from storeconn.connector.backends.capabilities import Blobs, ContentHeaders, require
from storeconn.connector.backends.protocol import Backend, WriteSpec
from storeconn.connector.paths import Location
from storeconn.connector.transfer import dispatch
from storeconn.connector.transfer.upload import check_header_text
from storeconn.errors import ChangedError, ConfigError

_TYPE = "Content-Type"
_HEADERS = (
    "Cache-Control",
    "Content-Disposition",
    "Content-Encoding",
    "Content-Language",
    "Content-MD5",
    _TYPE,
)
_BY_LOWER_CASE = {name.lower(): name for name in _HEADERS}
_TIERS = ("Hot", "Cool", "Cold", "Archive")
_MD5 = re.compile(r"[A-Za-z0-9+/]{22}==")
_TAG_TEXT = re.compile(r"[A-Za-z0-9 +./:=_-]*")
_ATTEMPTS = 10


def checked_headers(
    headers: Mapping[str, str | None], *, removable: bool = False
) -> dict[str, str]:
    """The headers in our one spelling. One that is to be removed is empty."""
    if not isinstance(headers, Mapping):
        raise ConfigError(
            "content_headers must be a mapping, such as {'Cache-Control': 'no-cache'}."
        )
    checked: dict[str, str] = {}
    for given, value in headers.items():
        name = _BY_LOWER_CASE.get(str(given).lower().replace("_", "-"))
        if name is None:
            raise ConfigError(suggestions.unknown("content header", given, _HEADERS))
        if name in checked:
            raise ConfigError(f"The content header {name} is given twice.")
        if value in (None, ""):
            if not removable:
                raise ConfigError(f"The content header {name} is empty. Leave it out.")
        else:
            check_header_text(value, name)
        if name == "Content-MD5" and value and not _MD5.fullmatch(value):
            raise ConfigError("Content-MD5 must be the digest in Base64, not in hexadecimal.")
        checked[name] = value or ""
    return checked


def checked_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """Hold tags to Azure's rules."""
    if not isinstance(tags, Mapping) or len(tags) > 10:
        raise ConfigError("tags must be a mapping of at most 10 names to text.")
    for name, value in tags.items():
        if not (_is_tag_text(name, 128) and name and _is_tag_text(value, 256)):
            raise ConfigError(
                f"The tag {name!r} needs a name of 1 to 128 characters and text of at most 256, "
                "both of ASCII letters, digits, spaces and + - . / : = _"
            )
    return dict(tags)


def _is_tag_text(text: object, longest: int) -> bool:
    return isinstance(text, str) and len(text) <= longest and bool(_TAG_TEXT.fullmatch(text))


def checked_tier(tier: str) -> str:
    """A tier as the service spells it."""
    name = tier.capitalize() if isinstance(tier, str) else tier
    if name not in _TIERS:
        raise ConfigError(suggestions.unknown("tier", tier, _TIERS))
    return name


def with_extras(
    spec: WriteSpec,
    backend: Backend,
    content_headers: Mapping[str, str] | None,
    tags: Mapping[str, str] | None,
    tier: str | None,
) -> WriteSpec:
    """`spec` with what else a write may store, provided that `backend` can keep it."""
    if content_headers is not None:
        given = checked_headers(content_headers)
        if spec.type_given and given.get(_TYPE, spec.content_type) != spec.content_type:
            raise ConfigError("content_type and content_headers name two content types.")
        spec = attrs.evolve(
            spec,
            headers_given=frozenset(given),
            type_given=spec.type_given or _TYPE in given,
            content_type=given.get(_TYPE, spec.content_type),
            content_headers={name: value for name, value in given.items() if name != _TYPE},
        )
    if tags is not None:
        spec = attrs.evolve(spec, tags=checked_tags(tags))
        if tags:
            blobs(backend, "tags")
    if tier is not None:
        blobs(backend, "tiers")
        spec = attrs.evolve(spec, tier=checked_tier(tier))
    return spec


def blobs(backend: Backend, what: str) -> Blobs:
    """`backend`, if it is one that has `what`."""
    return require(backend, Blobs, f"{what}: only Blob Storage does")


def at_version(location: Location, version_id: str | None) -> Location:
    """That version of the file; with `None`, the current one."""
    if version_id is None:
        return location
    if not isinstance(version_id, str) or not re.fullmatch(r"[!-~]{1,100}", version_id):
        raise ConfigError(f"version_id must be a FileInfo.version_id, not {version_id!r}.")
    return attrs.evolve(
        location, backend=blobs(location.backend, "versions").at_version(version_id)
    )


async def change_headers(location: Location, headers: Mapping[str, str | None]) -> None:
    """Change some content headers. The services clear all that they are not sent again."""
    changes = checked_headers(headers, removable=True)
    backend = require(location.backend, ContentHeaders, "content headers")
    for attempt in range(1, _ATTEMPTS + 1):
        old = await dispatch.head(location)
        names.check_readable(old)
        merged = {_TYPE: old.content_type or "", **(old.content_headers or {}), **changes}
        spec = WriteSpec(
            merged.pop(_TYPE) or names.guess_content_type(old.path),
            old.metadata or {},
            {name: value for name, value in merged.items() if value},
            headers_given=frozenset(changes),
        )
        if (spec.content_type, spec.content_headers) == (old.content_type, old.content_headers):
            return
        try:
            await backend.set_content_headers(old, spec)
        except ChangedError:
            if attempt == _ATTEMPTS:
                raise
        else:
            return
