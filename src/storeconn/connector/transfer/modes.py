"""The modes of `open`."""

from collections.abc import Mapping
from typing import Any

from storeconn.connector.options import ReaderOptions, WriterOptions
from storeconn.connector.paths import Location
from storeconn.connector.transfer.open_files.ending import Dropped
from storeconn.connector.transfer.open_files.reader import BLOCK, AsyncReader
from storeconn.connector.transfer.open_files.writer import AsyncWriter, MultipartStream
from storeconn.connector.transfer.properties import at_version, with_extras
from storeconn.connector.transfer.upload import checked_etag, make_spec
from storeconn.errors import ConfigError


async def open_file(
    location: Location, mode: str, options: Mapping[str, Any], dropped: Dropped
) -> AsyncReader | AsyncWriter:
    """Open a file in binary."""
    if mode not in ("rb", "wb", "xb"):
        raise ConfigError(
            f"There is no mode {mode!r}. Use 'rb', 'wb' or 'xb'; the blocking client also has "
            "'r', 'w' and 'x' for text."
        )
    known = ReaderOptions if mode == "rb" else WriterOptions
    if unknown := options.keys() - known.__annotations__.keys():
        raise ConfigError(f"Mode {mode!r} takes no option {min(unknown)!r}.")
    if_match = options.get("if_match")
    if mode == "rb":
        prefetch = options.get("prefetch", BLOCK)
        location = at_version(location, options.get("version_id"))
        return await AsyncReader.open(location, checked_etag(if_match), prefetch)
    overwrite = options.get("overwrite", mode == "wb")
    if mode == "xb" and overwrite:
        raise ConfigError("Mode 'x' never replaces a file. For overwrite=True, use mode 'w'.")
    spec = make_spec(
        location.path, options.get("content_type"), options.get("metadata"), overwrite, if_match
    )
    extras = options.get("content_headers"), options.get("tags"), options.get("tier")
    spec = with_extras(spec, location.backend, *extras)
    return AsyncWriter(MultipartStream(location, spec), dropped)
