"""Recognise a header line that comes again further down, as where exports were joined."""

import re
from collections.abc import Iterable, Iterator, Sequence

from storeconn.formats.delimited.scanner import Broken, Run
from storeconn.formats.faults import malformed
from storeconn.formats.shapes import fold

_WORD = re.compile(r"[^\W\d_]{2}")
_REORDERED = "the header comes again, with its columns in another order. Split the file here."
_DOUBTFUL = (
    "this looks like the header again. Pass on_bad_row= to leave it out, "
    "or into=list[str] for every row."
)


def is_never_data(names: Sequence[str]) -> bool:
    """Whether a row of these names can only be a header. One word, or `x,y`, may be a record."""
    return len(names) > 1 and any(map(_WORD.search, names))


def without_repeats(
    runs: Iterable[Run | Broken], header: list[str], delimiter: str, path: str
) -> Iterator[Run | Broken]:
    """Pass over each exact repeat of the header's cells, and refuse what is nearly one."""
    words = filter(_WORD.search, header)
    firsts = {
        *header,
        *(case(word) for word in words for case in (str.lower, str.upper, str.title)),
    }
    firsts |= {f"\ufeff{quote}{name}{quote}" for name in header for quote in ("", '"')}
    watching = any(map(_WORD.search, header))
    for run in runs:
        if not watching or isinstance(run, Broken) or firsts.isdisjoint(run.columns[0]):
            yield run
            continue
        start, names = 0, list(map(fold, header))
        for index in [n for n, first in enumerate(run.columns[0]) if first in firsts]:
            cells, line = [_bare(column[index]) for column in run.columns], run.lines[index]
            found = list(map(fold, cells))
            if sorted(found) != sorted(names):
                continue
            yield from _between(run, start, index)
            start = index + 1
            if found != names:
                raise malformed(path, _REORDERED, line=line)
            if cells != list(map(_bare, header)) or not is_never_data(header):
                yield Broken(line, _DOUBTFUL, delimiter.join(cells))
        yield from _between(run, start, len(run.lines))


def _between(run: Run, start: int, end: int) -> Iterator[Run]:
    if start < end:
        columns = [column[start:end] for column in run.columns]
        yield Run(run.lines[start:end], run.text, columns=columns)


def _bare(cell: str) -> str:
    """A second export's byte-order mark stands before any quote, and so hides it."""
    return (cell[1:].strip('"') if cell.startswith("\ufeff") else cell).strip()
