"""Compare two files: their bytes, up to the first difference, and their properties."""

from storeconn.concurrency import tasks
from storeconn.connector.backends.protocol import SMALL, Version
from storeconn.connector.paths import Location
from storeconn.connector.transfer.checksums import MD5
from storeconn.connector.transfer.download import read_bytes
from storeconn.errors import ChangedError, ConflictError, NotFoundError
from storeconn.info import FileInfo

_PARALLEL = 4
MEMORY = 2 * _PARALLEL * SMALL
"""The most that one comparison holds."""


async def equal_versions(
    one: Location, other: Location, version: Version = None, other_version: Version = None
) -> tuple[FileInfo, FileInfo] | None:
    """The versions that were found equal; `None` if they differ, or did not stay to be read."""
    versions = [version, other_version]
    seen: dict[int, FileInfo] = {}
    same = True

    async def compare(offset: int) -> None:
        nonlocal same
        pieces: list[bytes] = []

        async def read(side: int) -> None:
            seen[side], data = await read_bytes((one, other)[side], offset, SMALL, versions[side])
            pieces.append(data)

        if same:
            await tasks.each((0, 1), read)
            same = same and seen[0].size == seen[1].size and pieces[0] == pieces[1]

    try:
        await compare(0)
        first = seen[0], seen[1]
        versions[:] = first
        await tasks.each(range(SMALL, first[0].size, SMALL), compare, _PARALLEL)
    except (ChangedError, ConflictError, NotFoundError):
        return None
    return first if same else None


def has_properties(source: FileInfo, target: FileInfo, *, exactly: bool) -> bool:
    """Whether the target has the source's metadata and content headers.

    Other tools choose their own content type and add metadata, which counts only with `exactly`.
    """
    wanted, found = _properties(source), _properties(target)
    if exactly:
        return wanted == found and source.content_type == target.content_type
    return wanted <= found


def _properties(info: FileInfo) -> set[tuple[str, str]]:
    metadata = {(name.lower(), value) for name, value in (info.metadata or {}).items()}
    return metadata | {each for each in (info.content_headers or {}).items() if each[0] != MD5}
