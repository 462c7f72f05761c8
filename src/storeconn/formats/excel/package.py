"""The zip archive of XML parts that an .xlsx or .ods file is."""

import copy
import io
import zipfile
from collections.abc import Iterator
from xml.parsers import expat

from storeconn.formats.excel.limits import check_inflated
from storeconn.formats.options import Reading

_STEP = 1 << 20


class Package:
    """Making one checks the size and the checksum of every part."""

    def __init__(self, data: bytes, reading: Reading) -> None:
        self.data = data
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        members = self._archive.infolist()
        self._parts = {each.filename.replace("\\", "/").lower(): each for each in members}
        self.encrypted = any(each.flag_bits & 1 for each in members)
        check_inflated(sum(each.file_size for each in members), len(data), reading)
        if len(self._parts) < len(members):
            raise ValueError("two parts have the same name")
        for name in () if self.encrypted else self._parts:
            for _ in self.chunks(name):
                pass

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._parts

    def chunks(self, name: str) -> Iterator[bytes]:
        if name not in self:
            raise ValueError(f"the part {name[:100]!r} is missing")
        # zipfile stops at the stated size. One byte more fails the checksum if that is too low.
        member = copy.copy(self._parts[name.lower()])
        member.file_size += 1
        with self._archive.open(member) as file:
            while chunk := file.read(_STEP):
                yield chunk

    def feed(self, name: str, parser: expat.XMLParserType) -> None:
        """Run a part through a parser, a piece at a time."""
        parser.StartDoctypeDeclHandler = _refuse_entities
        for chunk in self.chunks(name):
            parser.Parse(chunk)
        parser.Parse(b"", True)

    def elements(self, name: str, *tags: str) -> list[tuple[str, dict[str, str]]]:
        """Return those elements of a part with their attributes, all without prefixes."""
        found = []

        def start(element: str, attributes: dict[str, str]) -> None:
            if (tag := local(element)) in tags:
                found.append((tag, {local(key): value for key, value in attributes.items()}))

        parser = expat.ParserCreate()
        parser.StartElementHandler = start
        self.feed(name, parser)
        return found


def local(name: str) -> str:
    return name.rpartition(":")[2]


def _refuse_entities(name: str, system: str | None, public: str | None, internal: bool) -> None:
    if internal:
        raise ValueError("a part declares XML entities")
