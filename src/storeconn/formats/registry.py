"""The one table of formats: a new format is one module and one line here."""

import importlib
from typing import Any, Literal

import attrs

from storeconn.errors import ConfigError
from storeconn.formats.compression import packing_of, unpacked_name
from storeconn.formats.options import Reading, ReadOptions, WriteOptions, Writing

TableFormat = Literal["csv", "excel", "fixed"]
RowFormat = Literal[TableFormat, "jsonl"]
DocumentFormat = Literal["text", "json", "yaml", "xml"]
Format = Literal[DocumentFormat, RowFormat, "zip"]

_EVERYWHERE = frozenset(["decode", "max_document_size", "max_members"])
_ALWAYS = _EVERYWHERE | {"encoding"}
_TREE = _ALWAYS | {"lax", "decimal", "date_format", "max_depth"}
_LINES = _TREE | {"from_record", "on_bad_row", "max_record_size"}
_YAML = _TREE | {"max_alias_nodes"}
_XML = _TREE | {"root"}
_EVERY = frozenset([*ReadOptions.__annotations__, *WriteOptions.__annotations__])
_TABLE = _EVERY - {"max_depth", "max_alias_nodes", "root", "sheet", "widths"}
_CELLS = _TABLE - {"delimiter", "separator", "quote", "escape", "escape_formulas"}
_SHEET = _CELLS - {"encoding", "max_record_size"} | {"sheet"}
_FIXED = _CELLS - {"columns"} | {"widths"}


@attrs.frozen
class FormatSpec:
    """One format. Its modules are imported on use, so a CSV user never loads lxml or PyYAML.

    A document's reader has `read(data, plan, reading)`, and its writer `write(data, writing)`.
    With `rows`, the reader has `read_rows(blocks, plan, reading, whole=)`, and the writer has the
    class `RowWriter(data, writing)`.

    Attributes:
        extensions: In lower case, without the dot.
        options: The options of `read` and `write` that mean something in this format.
        rows: The file is a series of rows, which stream.
        binary: It is not text. `read_rows` gets its bytes whole, and the writer returns bytes.
        extra: The package's extra that has the libraries which it needs.
    """

    extensions: tuple[str, ...]
    content_type: str
    reader: str
    writer: str
    options: frozenset[str] = _ALWAYS
    rows: bool = False
    binary: bool = False
    extra: str | None = None

    def takes(self, option: str) -> bool:
        return option in self.options

    def load_reader(self) -> Any:
        return self._load(self.reader)

    def load_writer(self) -> Any:
        return self._load(self.writer)

    def _load(self, module: str) -> Any:
        try:
            return importlib.import_module(f"storeconn.formats.{module}")
        except ImportError as error:
            if self.extra is None:
                raise
            advice = f"Run: pip install 'storeconn[{self.extra}]'"
            raise ConfigError(f"This format needs more packages ({error}). {advice}") from error


FORMATS: dict[Format, FormatSpec] = {
    "text": FormatSpec(("txt",), "text/plain", "text", "text"),
    "json": FormatSpec(("json",), "application/json", "json.documents", "json.documents", _TREE),
    "jsonl": FormatSpec(
        ("jsonl", "ndjson"), "application/x-ndjson", "json.lines", "json.lines", _LINES, rows=True
    ),
    "yaml": FormatSpec(("yaml", "yml"), "application/yaml", "yaml", "yaml", _YAML),
    "xml": FormatSpec(("xml",), "application/xml", "xml.documents", "xml.documents", _XML),
    "csv": FormatSpec(("csv", "tsv"), "text/csv", "csv.reader", "csv.writer", _TABLE, rows=True),
    "excel": FormatSpec(
        ("xlsx", "xlsm", "xls", "ods"),
        "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        "excel.reader",
        "excel.writer",
        _SHEET,
        rows=True,
        binary=True,
        extra="excel",
    ),
    "fixed": FormatSpec((), "text/plain", "fixed.reader", "fixed.writer", _FIXED, rows=True),
    "zip": FormatSpec(
        ("zip",), "application/zip", "zip.members", "zip.writer", _EVERYWHERE, binary=True
    ),
}
_BY_EXTENSION = {each: name for name, spec in FORMATS.items() for each in spec.extensions}


def format_of(path: str) -> Format | None:
    """Return the format that the extension names, in any letter case and through compression."""
    _, dot, extension = unpacked_name(path).lower().rpartition(".")
    named = _BY_EXTENSION.get(extension) if dot else None
    return named or ("zip" if packing_of(path) == "zip" else None)


def refuse_unused(format: Format, given: Reading | Writing) -> None:
    """Refuse an option that is not at its default, if the format would pass it over."""
    if format == "fixed" and given.widths is None:
        message = "Fixed width needs widths=, with the name and the width of each column."
        raise ConfigError(message, path=given.path)
    unused = _EVERY - FORMATS[format].options
    for option in attrs.fields(type(given)):
        name = option.name
        if name in unused and getattr(given, name) != option.default:
            others = ", ".join(other for other, spec in FORMATS.items() if spec.takes(name))
            raise ConfigError(
                f"{name}= does not apply to {given.path or 'this file'}, which is {format} here. "
                f"It is for {others}: leave it out, or pass another format=.",
                path=given.path,
            )


def choose_format(path: str, format: str | None, fallback: Format | None = None) -> Format:
    """Return the format named, or for `None` and "auto" the extension's."""
    if format in tuple(FORMATS):
        return format
    if format not in (None, "auto"):
        problem = f"There is no format {format!r}"
    elif found := format_of(path) or fallback:
        return found
    else:
        problem = f"The name {path!r} does not tell its format"
    raise ConfigError(f"{problem}. Pass format= as one of {', '.join(FORMATS)}.", path=path)
