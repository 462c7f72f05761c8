"""Turn bytes into text: a whole document, or blocks of whole lines."""

import codecs
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any

import webencodings

from storeconn.errors import ContentBindingError
from storeconn.formats.compression import slices
from storeconn.formats.faults import malformed, past_limit
from storeconn.formats.options import Reading, Writing

ENCODING_ADVICE = "Pass the file's encoding, such as encoding='cp1252' or encoding='utf-16-le'."
_DOS_END = "\x1a"  # Ctrl-Z, which older exports and `copy` leave after the last line.
_NULS_BETWEEN = re.compile(r"[\r\n]*+[^\r\n]{0,200}?(?:\0[^\0]{1,2}\0|[^\0]\0[\r\n]|[\r\n]\0[^\0])")


def read(data: bytes, plan: None, reading: Reading) -> str:
    return decode_text(data, reading)


def write(data: str, writing: Writing) -> str:
    # A reader takes the first U+FEFF for a byte-order mark.
    unmarked = writing.encoding in ("utf-8", "utf-16-le", "utf-16-be")
    return "\ufeff" + data if unmarked and data.startswith("\ufeff") else data


def decode_text(data: bytes, reading: Reading) -> str:
    try:
        text: str = _decoder(reading).decode(data, final=True)
    except UnicodeError as error:
        line = 1 + count_lines(_readable_part(error, reading))
        raise _undecodable(error, reading, line) from None
    refuse_wide(text, reading)
    return text


def refuse_wide(start: str, reading: Reading) -> None:
    """UTF-32, and UTF-16 without its mark, decode without error, to letters with NULs between."""
    if _NULS_BETWEEN.match(start):
        reason = (
            "the text is full of NUL characters. Pass the file's encoding, such as "
            "encoding='utf-16-le' or encoding='utf-32', or use download() if it is not text."
        )
        raise malformed(reading.path, reason, line=1)


def line_blocks(chunks: Iterable[bytes], reading: Reading) -> Iterator[str]:
    """Yield text in blocks that end where a line ends, or where the file does."""
    decoder = _decoder(reading)
    # A mainframe ends its lines with EBCDIC's NL, which Python's codecs make U+0085.
    ebcdic = reading.encoding is not None and "A".encode(reading.encoding) == b"\xc1"
    partial: list[str] = []
    size, line = 0, 1
    for chunk in itertools.chain(slices(chunks), [b""]):
        failed = None
        try:
            text = decoder.decode(chunk, final=not chunk)
        except UnicodeError as error:
            text, failed = _readable_part(error, reading), error
        if ebcdic:
            text = text.replace("\x85", "\n")
        # A CR at the very end may be half of a CRLF.
        end = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
        if not chunk and not failed:
            end = len(text)
        ended = bool(text and partial and partial[-1].endswith("\r"))
        if end or ended or not (chunk or failed):
            block = "".join([*partial, text[:end]])
            block = block if chunk else block.rstrip(_DOS_END)
            if line == 1:
                block = block.lstrip("\ufeff")  # A mark added twice, or one that the codec keeps.
            partial, size = [], 0
            line += block.count("\n") or block.count("\r")
            if block:
                yield block
        if failed:
            raise _undecodable(failed, reading, line)
        if rest := text[end:]:
            partial.append(rest)
            size += len(rest)
        if size > reading.max_record_size + 1:
            raise past_limit(reading, "max_record_size", "the record's length", line)


def count_lines(text: str) -> int:
    """Count line ends of all three kinds."""
    feeds = text.count("\n")
    return feeds + text.count("\r") - text.count("\r\n") if "\r" in text else feeds


def unify_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _decoder(reading: Reading) -> Any:
    # Python's codecs rather than the web's labels, which lack EBCDIC and the DOS pages.
    name = reading.encoding or "utf-8"
    if name.startswith("utf-32"):  # webencodings would take its mark for UTF-16's.
        return codecs.getincrementaldecoder(name)()
    encoding = webencodings.Encoding(name, codecs.lookup(name))
    return webencodings.IncrementalDecoder(encoding, errors="strict")


def _codec(error: UnicodeError, reading: Reading) -> str:
    """The codec that failed: a mark may have chosen it, and a code page calls itself "charmap"."""
    name: str = getattr(error, "encoding", "")
    return name if name.startswith("utf") else reading.encoding or name


def _readable_part(error: UnicodeError, reading: Reading) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return ""
    return error.object[: error.start].decode(_codec(error, reading), "replace")


def _undecodable(error: UnicodeError, reading: Reading, line: int) -> ContentBindingError:
    reason = f"the text is not valid {_codec(error, reading)}. {ENCODING_ADVICE}"
    return malformed(reading.path, reason, line=line)
