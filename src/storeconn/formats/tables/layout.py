"""Lay out the rows that are to be written, as cells under one list of names."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

from storeconn.formats.binding.plain import UnwritableError, members
from storeconn.formats.faults import shown
from storeconn.formats.options import Writing

LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


class Layout:
    """The base of a table's writer. Records and mappings go under names; lists stay as they are.

    Attributes:
        names: Those of `columns=`, or else of the first row. Lists have none of their own.
        listed: Whether the rows are lists, once the first has been seen.
        record: The number of the row being written, for errors.
    """

    def __init__(self, data: object, writing: Writing) -> None:
        self.names: list[Any] = list(writing.columns or ())
        self.record = 0
        self._data = data
        self._chosen = writing.columns is not None
        self.listed: bool | None = None

    def name_of(self, column: int) -> object:
        return str(self.names[column]) if self.names else column

    def cells(self, batch: list[Any]) -> Iterator[list[Any]]:
        if batch and self.listed is None:
            self.start(batch[0])
        known = set(self.names)
        for row in batch:
            self.record += 1
            yield self.of_list(row) if self.listed else self._of_record(row, known)

    def start(self, first: Any) -> None:
        found = members(first)
        self.listed = found is None
        if found is not None and not self.names:
            # All of a list is at hand, so a key that only later rows have can get its column.
            rows: Any = self._data if isinstance(self._data, list | tuple) else ()
            later = itertools.chain.from_iterable(row for row in rows if type(row) is dict)
            self.names = list(dict.fromkeys(itertools.chain(found, later)))
            if not self.names:
                raise UnwritableError("the first row has no fields. Pass columns=.")
        if len(self.names) > 1 and self.names[-1] in ("", None):
            raise UnwritableError("the last column has no name, and readers would drop it.")

    def of_list(self, row: Any) -> list[Any]:
        if not isinstance(row, list | tuple) or not row:
            raise UnwritableError(
                f"the rows must all be records or dicts, or all lists of cells; got {shown(row)}."
            )
        if self.names and len(row) != len(self.names):
            raise UnwritableError(f"the row has {len(row)} cells for {len(self.names)} columns.")
        return list(row)

    def _of_record(self, row: Any, known: set[Any]) -> list[Any]:
        found = members(row)
        if found is None:
            raise UnwritableError(f"expected a record or a dict, got {shown(row)}.")
        if not self._chosen and not known.issuperset(found):
            extra = next(key for key in found if key not in known)
            reason = "the first row lacks this field, so it has no column. Pass columns=."
            raise UnwritableError(reason).under(str(extra))
        if found and known.isdisjoint(found):
            raise UnwritableError("none of the row's fields is in columns=.")
        return list(map(found.get, self.names))
