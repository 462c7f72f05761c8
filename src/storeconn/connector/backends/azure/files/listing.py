"""Parse the XML that Azure Files answers with: directories and ranges."""

from storeconn.connector.backends.azure import xml
from storeconn.connector.backends.azure.messages import parse_date
from storeconn.connector.backends.azure.pages import file_infos
from storeconn.connector.backends.protocol import directory
from storeconn.info import FileInfo

_FILES = "Entries/File"
_DIRECTORIES = "Entries/Directory"


def bare_paths(body: bytes, folder: str) -> tuple[list[str], list[str]]:
    """The paths of a page's files, and of its directories."""
    with xml.parsed(body, "EnumerationResults", folder) as page:
        files, directories = xml.names(page, _FILES), xml.names(page, _DIRECTORIES)
    return [folder + name for name in files], [folder + name for name in directories]


def entries(body: bytes, share: str, folder: str) -> list[FileInfo]:
    """A page's files and directories. `folder` is empty, or ends in a slash."""
    with xml.parsed(body, "EnumerationResults", folder) as page:
        names = xml.names(page, _FILES)
        sizes, etags, times = xml.versions(
            lambda field: xml.column(page, _FILES, field, len(names))
        )
        files = file_infos(
            share,
            path=[folder + name for name in names],
            size=sizes,
            etag=etags,
            last_modified=times,
            may_grow=[True] * len(names),
            file_id=xml.column(page, _FILES, "FileId", len(names)),
            _created=xml.column(page, _FILES, "Properties/CreationTime", len(names)),
        )
        names = xml.names(page, _DIRECTORIES)
        dates = xml.column(page, _DIRECTORIES, "Properties/Last-Modified", len(names))
        return files + [
            directory(share, folder + name, parse_date(modified or ""))
            for name, modified in zip(names, dates, strict=True)
        ]


def gaps(body: bytes, size: str, path: str) -> list[tuple[int, int]]:
    """The `(offset, length)` of whatever a range list leaves out."""
    with xml.parsed(body, "Ranges", path) as ranges:
        written = sorted(
            (int(span.findtext("Start") or ""), int(span.findtext("End") or "") + 1)
            for span in ranges.iterfind("Range")
        )
        found, position = [], 0
        for start, end in [*written, (int(size), int(size))]:
            if start > position:
                found.append((position, start - position))
            position = max(position, end)
        return found
