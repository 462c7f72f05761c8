"""Read and write JSON Lines."""

from collections.abc import Iterable, Iterator
from typing import Any

from storeconn.errors import LimitError
from storeconn.formats.binding.binder import Binder
from storeconn.formats.binding.plans import Plan
from storeconn.formats.faults import Fault, past_limit, reject_row
from storeconn.formats.json.documents import write
from storeconn.formats.json.outline import outline, too_deep
from storeconn.formats.json.parser import InvalidJSONError, parse
from storeconn.formats.options import Reading, Writing
from storeconn.formats.text import unify_line_ends


def read_rows(
    blocks: Iterable[str], plan: Plan | None, reading: Reading, *, whole: bool
) -> Iterator[list[Any]]:
    line, record = 1, 1
    for block in blocks:
        lines = unify_line_ends(block).removesuffix("\n").split("\n")
        numbers = [number for number, text in enumerate(lines, line) if text.strip()]
        skipped = min(max(reading.from_record - record, 0), len(numbers))
        wanted = numbers[skipped:]
        texts = lines if len(wanted) == len(lines) else [lines[n - line] for n in wanted]
        count, error = _within_limits(texts, wanted, reading)
        yield from _rows(texts[:count], wanted, record + skipped, plan, reading)
        if error:
            raise error
        line += len(lines)
        record += len(numbers)


def _within_limits(
    texts: list[str], lines: list[int], reading: Reading
) -> tuple[int, LimitError | None]:
    """Count the texts before the first that is past a limit, and give that one's error."""
    depth = reading.max_depth
    if max(map(len, texts), default=0) > min(depth, reading.max_record_size):
        for index, text in enumerate(texts):
            if len(text) > reading.max_record_size:
                what = "the record's length"
                return index, past_limit(reading, "max_record_size", what, lines[index])
            if text.count("[") + text.count("{") > depth and too_deep(outline(text), depth):
                return index, past_limit(reading, "max_depth", "the nesting", lines[index])
    return len(texts), None


def _rows(
    texts: list[str], lines: list[int], record: int, plan: Plan | None, reading: Reading
) -> Iterator[list[Any]]:
    exact = bool(plan and plan.exact)
    try:
        values = parse(texts, outline("\n".join(texts)), exact=exact)
    except InvalidJSONError:
        values = [_parse_line(text, exact) for text in texts]
    if plan is not None:
        values = Binder(reading).documents(plan.shape, values)
    start = 0
    for index in [index for index, value in enumerate(values) if type(value) is Fault]:
        if index > start:
            yield values[start:index]
        start = index + 1
        error = values[index].error(reading.path, line=lines[index], record=record + index)
        reject_row(reading, error, texts[index])
    if start < len(values):
        yield values[start:]


def _parse_line(text: str, exact: bool) -> Any:
    try:
        return parse([text], outline(text), exact=exact)[0]
    except InvalidJSONError as error:
        advice = " JSON Lines has one whole value a line; else pass format='json'."
        return Fault(error.fault.reason + advice * error.fault.reason.startswith("not valid"))


class RowWriter:
    def __init__(self, data: object, writing: Writing) -> None:
        self.record = 0
        self._writing = writing

    def rows(self, batch: list[Any]) -> str:
        lines = []
        for row in batch:
            self.record += 1
            lines.append(write(row, self._writing))
        return "".join(lines)

    def finish(self) -> str:
        return ""
