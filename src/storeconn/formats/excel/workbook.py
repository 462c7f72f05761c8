"""Open a workbook by what its bytes are, whatever its name says."""

import contextlib
import datetime as dt
import functools
import io
import itertools
from collections.abc import Callable, Iterator

import attrs
from python_calamine import (
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from storeconn.errors import Error
from storeconn.formats.excel import ods, xls, xlsx
from storeconn.formats.excel.limits import Outline, check_inflated
from storeconn.formats.excel.package import Package
from storeconn.formats.excel.sheets import (
    AUTHOR,
    NO_DATE,
    Grid,
    Sheet,
    Unreadable,
    Workbook,
    make_grid,
    with_zeros,
)
from storeconn.formats.faults import malformed
from storeconn.formats.options import Reading

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_BARE_XLS = (b"\x09\x00", b"\x09\x02", b"\x09\x04", b"\x09\x08")
_ENCRYPTED = "the workbook is encrypted. Have it sent without a password, or decrypt it first."


def open_workbook(data: bytes, reading: Reading) -> Workbook:
    with _explained(reading):
        if data.startswith(b"PK\x03\x04"):
            book = _zipped(Package(data, reading), reading)
        elif data.startswith(_COMPOUND_FILE) and "EncryptedPackage".encode("utf-16-le") in data:
            raise malformed(reading.path, _ENCRYPTED)
        elif data.startswith((_COMPOUND_FILE, *_BARE_XLS)):
            book = Workbook(xls.sheets(data, reading))
        else:
            raise malformed(reading.path, _what_else(data))
    sheets = [attrs.evolve(each, load=_explained(reading)(each.load)) for each in book.sheets]
    return Workbook(sheets, book.ours)


def _what_else(data: bytes) -> str:
    start = data[:2000].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").lower()
    if not data:
        return "the file is empty, and no workbook. It may be cut short."
    if start.startswith((b"<", b"mime-version")):
        kind = "XML" if start.startswith(b"<?xml") and b"<html" not in start else "HTML"
        return f"the content is {kind}, not a workbook. Have it saved as .xlsx or CSV."
    if any(byte < 9 for byte in start) or start.startswith(b"%pdf"):
        return "the content is not a workbook. download() gives the stored bytes."
    return "the content is text, such as CSV, not a workbook. Pass format='csv'."


def _zipped(package: Package, reading: Reading) -> Workbook:
    check_size = functools.partial(check_inflated, stored=len(package.data), reading=reading)
    manifest = "META-INF/manifest.xml"
    if package.encrypted or (manifest in package and package.elements(manifest, "encryption-data")):
        raise malformed(reading.path, _ENCRYPTED)
    outline_of: Callable[[str], Outline]
    outliner = None
    if "content.xml" in package:
        # calamine loads every sheet of these at once.
        outlines = ods.outlines(package, check_size)
        for name, outline in outlines.items():
            outline.check_area(name, reading)
        outline_of = outlines.__getitem__
    elif "xl/workbook.bin" in package:
        raise malformed(reading.path, "the workbook is an .xlsb. Have it saved as .xlsx.")
    elif "_rels/.rels" in package:
        outliner = xlsx.Outliner(package)
        outline_of = outliner.outline
    else:
        raise malformed(reading.path, "the content is a zip archive, but not a workbook.")
    book = CalamineWorkbook.from_filelike(io.BytesIO(package.data))

    def load(name: str) -> Grid:
        outline = outline_of(name)
        outline.check_area(name, reading)
        check_size(outline.size)
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        rows: list[list[object]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)  # type: ignore[assignment]
        kinds = set(map(type, itertools.chain.from_iterable(rows)))
        for row in rows if CellError in kinds else ():
            row[:] = [Unreadable.error(c.value) if type(c) is CellError else c for c in row]
        # calamine makes a time of day of any date below 1, even a negative one.
        for line, column in outliner.negatives(name) if outliner and dt.time in kinds else ():
            if type(rows[line - 1][column - 1]) is dt.time:
                rows[line - 1][column - 1] = NO_DATE
        for (line, column), digits in outline.padded.items():
            if line <= len(rows) and column <= len(cells := rows[line - 1]):
                cells[column - 1] = with_zeros(cells[column - 1], digits)
        for (line, column), value in outline.amended.items():
            rows += ([] for _ in range(line - len(rows)))
            rows[line - 1] += [""] * (column - len(rows[line - 1]))
            rows[line - 1][column - 1] = value
        return make_grid(rows, outline.merges)

    sheets = [
        Sheet(
            each.name, each.visible != SheetVisibleEnum.Visible, functools.partial(load, each.name)
        )
        for each in book.sheets_metadata
        if each.typ == SheetTypeEnum.WorkSheet
    ]
    return Workbook(sheets, ours=book.workbook_properties.last_modified_by == AUTHOR)


@contextlib.contextmanager
def _explained(reading: Reading) -> Iterator[None]:
    """The libraries meet damage with errors of any class, and a Rust panic is no Exception."""
    try:
        yield
    except (Error, MemoryError):
        raise
    except BaseException as error:
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        if isinstance(error, PasswordError) or str(error) == "Workbook is encrypted":
            raise malformed(reading.path, _ENCRYPTED) from None
        reason = f"the workbook is damaged or cut short ({str(error)[:200]}). Have it sent again."
        raise malformed(reading.path, reason) from error
