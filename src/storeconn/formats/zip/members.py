"""The files of a zip archive, as users see them."""

from collections.abc import Generator
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Unpack, cast, overload

from storeconn.formats.decoder import Decoder
from storeconn.formats.options import ReadOptions
from storeconn.formats.registry import DocumentFormat, Format, RowFormat, TableFormat

if TYPE_CHECKING:
    from storeconn.formats.archive import Archive, Entry

T = TypeVar("T")


class Member:
    """A file in a zip archive.

    The archive is already here and checked, so these calls make no request and are never awaited.
    They work in any order and more than once.

    Attributes:
        name: As the sender wrote it, with its folders. It may hold `..` or start with `/`.
        size: In bytes, once inflated.
    """

    def __init__(self, archive: "Archive", entry: "Entry") -> None:
        self.name: str = entry.name
        self.size: int = entry.info.file_size
        self._archive, self._entry = archive, entry

    def __repr__(self) -> str:
        return f"<Member {self.name!r} of {self._archive.reading.path!r}, {self.size} bytes>"

    @overload
    def read(
        self, format: Literal["text"] | None = None, **options: Unpack[ReadOptions]
    ) -> str: ...
    @overload
    def read(
        self, format: Literal["zip"], **options: Unpack[ReadOptions]
    ) -> Generator["Member"]: ...
    @overload
    def read(
        self, format: TableFormat, **options: Unpack[ReadOptions]
    ) -> Generator[dict[str, str | None]]: ...
    @overload
    def read(
        self, format: RowFormat, *, into: type[T], **options: Unpack[ReadOptions]
    ) -> Generator[T]: ...
    @overload
    def read(
        self, format: RowFormat, *, into: Any = None, **options: Unpack[ReadOptions]
    ) -> Generator[Any]: ...
    @overload
    def read(
        self,
        format: DocumentFormat | Literal["auto"] | None = None,
        *,
        into: type[T],
        **options: Unpack[ReadOptions],
    ) -> T: ...
    @overload
    def read(
        self,
        format: Format | Literal["auto"] | None = None,
        *,
        into: Any = None,
        **options: Unpack[ReadOptions],
    ) -> Any: ...
    def read(self, format: Any = None, *, into: Any = None, **options: Any) -> Any:
        """Like `Client.read`. The archive's limits hold unless others are given."""
        outer = self._archive.reading
        for limit in ("max_document_size", "max_members"):
            if options.get(limit) is None:
                options[limit] = getattr(outer, limit)
        path, checked = f"{outer.path}/{self.name}", cast(ReadOptions, options)
        decoder = Decoder(path, format, into, checked, confidential=outer.confidential)
        decoder.check_size(self.size)
        return decoder.value(self._archive.content(self._entry))

    def download(self) -> bytes:
        """The file's bytes."""
        return b"".join(self._archive.content(self._entry))
