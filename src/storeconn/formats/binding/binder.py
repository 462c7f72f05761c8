"""Bind parsed values to a shape, for every format.

The binder works on columns: all the values of one field at once. A clean column is then one call
into C, and only a column with something unusual in it is read value by value.
"""

import contextlib
import itertools
import operator
import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import Any

import attrs

from storeconn.formats.binding.construction import ABSENT, construct, construct_one, refusal
from storeconn.formats.binding.names import first_near_miss, near_miss, no_match_fault
from storeconn.formats.binding.scalars import (
    Picked,
    Spelling,
    Unquoted,
    as_written,
    bind_choice,
    bind_clean,
    bind_scalar,
    loosen,
    mismatch,
)
from storeconn.formats.binding.shapes import (
    Anything,
    Choice,
    Converted,
    Either,
    Field,
    Fixed,
    Keyed,
    Many,
    Nullable,
    Record,
    Refined,
    Scalar,
    Shape,
    accepts_null,
    alternatives,
    core,
    scalar_classes,
)
from storeconn.formats.faults import Fault, shown
from storeconn.formats.options import Reading

Column = Sequence[Any]
SLICE = 512  # Records that stay in the processor's cache while each field is taken from them.
_CODE = re.compile(r"\s*(?:0\d|\+|\d+[eE]\d+\Z)")
_POINTED = re.compile(r"\s*[-+]?\d+\.\d{3}\s*")


class Binder:
    """Binds columns, putting a `Fault` in the place of each value that does not fit.

    Attributes:
        irregular: Counts the faults and absent values so far. While it stands still, no result
            needs searching for them.
    """

    def __init__(self, reading: Reading, *, textual: bool = False) -> None:
        self.spelling = Spelling(textual, reading.decimal, reading.date_format)
        self.irregular = 0
        self._lax = reading.lax

    def documents(self, shape: Shape, values: list[Any]) -> list[Any]:
        """Bind parsed documents or lines, of which some may be faults already."""
        values = self._recognised(shape, values)
        take = iter(self.bind(shape, [each for each in values if type(each) is not Fault])).__next__
        return [each if type(each) is Fault else take() for each in values]

    def _recognised(self, shape: Shape, values: list[Any]) -> list[Any]:
        """Put a fault for each outermost mapping that has keys, but none of its record's."""
        options = alternatives(shape)
        if isinstance(many := options[0], Many) and len(options) == 1:
            lists = [self._recognised(many.item, v) if type(v) is list else v for v in values]
            pairs = zip(lists, values, strict=True)
            return [old if new is old else first_fault(enumerate(new)) or old for new, old in pairs]
        records = [each for each in options if isinstance(each, Record) and each.fields]
        if len(records) < len(options) or any(each.reshapes for each in records):
            return values
        if not self._lax and all(any(f.required for f in each.fields) for each in records):
            return values  # A missing field says more.
        known = set().union(*map(_keys, records))
        return [
            first_near_miss(records[0].fields, value) or no_match_fault(records[0], value)
            if type(value) is dict and value and known.isdisjoint(value)
            else value
            for value in values
        ]

    def bind(self, shape: Shape, values: Column) -> Column:
        if not values:
            return values
        match shape:
            case Scalar(cls, by_text):
                if by_text and not self.spelling.textual:
                    values = [as_written(value) for value in values]
                clean = bind_clean(cls, values, self.spelling)
                return self._each(bind_scalar, cls, values) if clean is None else clean
            case Nullable(inner):
                present = [value for value in values if value is not None]
                bound = self.bind(inner, present)
                if len(present) == len(values):
                    return bound
                take = iter(bound).__next__
                return [None if value is None else take() for value in values]
            case Choice():
                return self._each(bind_choice, shape, values)
            case Record():
                made: list[Any] = []
                for start in range(0, len(values), SLICE):
                    made += self._records(shape, values[start : start + SLICE])
                return made
            case Many():
                return self._collections(shape, values)
            case Keyed():
                return self._mappings(shape, values)
            case Anything(exact):
                return [loosen(value, exact=exact) for value in values]
            case Fixed():
                return [self._tuple(shape, value) for value in values]
            case Either():
                return [self._either(shape, value) for value in values]
            case Refined(inner, refine):
                return [self._call(refine, value) for value in self.bind(inner, values)]
            case Converted(inner, None):
                return [_as_in_file(inner, value) for value in values]
            case Converted(inner):
                bound = self.bind(inner, values)
                if bound is values:
                    return values
                pairs = zip(values, bound, strict=True)
                return [self._converter_input(shape, *pair) for pair in pairs]

    def field(self, field: Field, values: Column, *, complete: bool = True) -> Column:
        """Bind one field's values. Unless `complete`, some may be ABSENT."""
        if self._lax and not field.required:
            values, complete = [ABSENT if value is None else value for value in values], False
        if complete:
            return self.bind(field.shape, values)
        present = [value for value in values if value is not ABSENT]
        bound = self.bind(field.shape, present)
        if len(present) == len(values):
            return bound
        take, filler = iter(bound).__next__, self.when_absent(field)
        self.irregular += 1
        return [filler if value is ABSENT else take() for value in values]

    def when_absent(self, field: Field) -> Any:
        """What stands for a field that the file lacks: ABSENT for its default, None or a fault."""
        if not field.required:
            return ABSENT
        if not accepts_null(field.shape):
            return Fault("missing, and the field has no default.")
        return None if self._lax else Fault("missing. Give the field a default or pass lax=True.")

    def assemble(
        self, record: Record, fields: Sequence[Field], columns: Sequence[Column], *, since: int
    ) -> Column:
        """Make records from columns that were bound after `irregular` stood at `since`."""
        if self.irregular == since and record.tag is None:
            made, faults = construct(record, tuple(field.argument for field in fields), columns)
            self.irregular += faults
            return made
        return [self._record(record, fields, row) for row in zip(*columns, strict=True)]

    def _record(self, record: Record, fields: Sequence[Field], row: Iterable[Any]) -> Any:
        arguments = {}
        for field, value in zip(fields, row, strict=True):
            if type(value) is Fault:
                return value.under(*field.keys[:1])
            if value is not ABSENT and field is not record.tag:
                arguments[field.argument] = value
        return self._counted(construct_one(record, arguments))

    def _records(self, record: Record, values: Column) -> Column:
        fields = record.all_fields
        if record.listed:
            keys = [field.keys[0] for field in fields]
            values = [
                dict(zip(keys, row, strict=False))
                if type(row) is list and len(row) <= len(keys)
                else row
                for row in values
            ]
        if set(map(type, values)) != {dict}:
            return self._only(dict, "a mapping", record, values)
        found = {field: _column(values, field.keys) for field in fields}
        lacking = [field for field, (_, complete) in found.items() if not complete]
        if lacking and not record.reshapes and (faults := _near_misses(record, lacking, values)):
            self.irregular += 1
            rest = [value for index, value in enumerate(values) if index not in faults]
            take = iter(self.bind(record, rest)).__next__
            return [faults.get(index) or take() for index in range(len(values))]
        before = self.irregular
        used: list[Field] = []
        columns = []
        for field, (column, complete) in found.items():
            if complete or field.required or not used or any(v is not ABSENT for v in column):
                used.append(field)
                columns.append(self.field(field, column, complete=complete))
        if record.unknown != "ignore" or not fields:
            rows = zip(values, *columns, strict=True)
            return [self._with_unknown(record, used, value, row) for value, *row in rows]
        return self.assemble(record, used, columns, since=before)

    def _with_unknown(
        self, record: Record, fields: list[Field], value: dict[Any, Any], row: list[Any]
    ) -> Any:
        known = _keys(record)
        unknown = [key for key in value if key not in known]
        if unknown and record.unknown == "refuse":
            return self._counted(Fault("this class forbids unknown fields.", (unknown[0],)))
        if record.unknown == "pass":
            exact = record.cls.model_config.get("extra") != "allow"
            row += [loosen(value[key], exact=exact) for key in unknown]
            fields = fields + [Field(str(key), (), Anything(), False) for key in unknown]
        return self._record(record, fields, row)

    def _collections(self, shape: Many, values: Column) -> Column:
        if set(map(type, values)) != {list}:
            return self._only(list, "a list", shape, values)
        before = self.irregular
        items = list(self.bind(shape.item, list(itertools.chain.from_iterable(values))))
        ends = itertools.accumulate(map(len, values), initial=0)
        groups: list[Any] = [items[start:end] for start, end in itertools.pairwise(ends)]
        if self.irregular != before:
            groups = [first_fault(enumerate(group)) or group for group in groups]
        if shape.collect is list:
            return groups
        return [self._call(shape.collect, group) for group in groups]

    def _mappings(self, shape: Keyed, values: Column) -> Column:
        if set(map(type, values)) != {dict}:
            return self._only(dict, "a mapping", shape, values)
        spelling = self.spelling
        self.spelling = attrs.evolve(spelling, textual=True)  # JSON keys are always text.
        keys = iter(self.bind(shape.key, [key for value in values for key in value]))
        self.spelling = spelling
        items = iter(self.bind(shape.value, [item for value in values for item in value.values()]))
        results: list[Any] = []
        for value in values:
            names, bound = (list(itertools.islice(each, len(value))) for each in (keys, items))
            fault = first_fault(zip([*value, *value], names + bound, strict=True))
            result = fault or dict(zip(names, bound, strict=True))
            if isinstance(result, dict) and len(result) < len(value):
                result = self._counted(Fault("two keys are spellings of the same value."))
            results.append(result)
        return results

    def _tuple(self, shape: Fixed, value: Any) -> Any:
        if type(value) is not list or len(value) != len(shape.items):
            return self._misfit(f"a list of {len(shape.items)}", value)
        items = [self.bind(item, [each])[0] for item, each in zip(shape.items, value, strict=True)]
        return first_fault(enumerate(items)) or tuple(items)

    def _either(self, shape: Either, value: Any) -> Any:
        if type(value) is Picked:
            return self.bind(value.shape, [value.value])[0]
        faults = []
        for option in sorted(shape.options, key=lambda option: -self._affinity(option, value)):
            result = self.bind(option, [value])[0]
            if type(result) is not Fault:
                return result
            faults.append(result)
        return faults[0]

    def _affinity(self, option: Shape, value: Any) -> int:
        """Rank a union's member for a value: higher is tried first, and ties keep their order."""
        option = core(option)
        if isinstance(option, Record) and type(value) is dict:
            return sum(any(key in value for key in field.keys) for field in option.fields)
        if not isinstance(option, Scalar):
            return 0
        if type(value) is Unquoted:
            value = value.value
        elif self.spelling.textual and isinstance(value, str):
            if option.cls is str:  # Text always fits, so is last, but 00420 and 12E3 are codes.
                return 2 if _CODE.match(value) else -1
            return int(option.cls is int and value.lstrip("-").isdigit())
        return int(type(value) is option.cls or (type(value) is Decimal and option.cls is float))

    def _converter_input(self, shape: Converted, value: Any, bound: Any) -> Any:
        """Choose what a converter gets: the file's value, if it makes the declared type of that."""
        convert: Any = shape.convert
        inner, raw = core(shape.inner), _as_in_file(shape.inner, value)
        failed = type(bound) is Fault
        if type(raw) is type(bound) and raw == bound and not self.spelling.textual:
            return bound  # With nothing to choose, only the class calls its converter.
        nested = isinstance(inner, Many | Keyed | Fixed | Record) and type(value) in (list, dict)
        if nested and (not failed or bound.way):
            return bound
        candidates = [raw, ""] if raw is None and self.spelling.textual else [raw]
        if self.spelling.mark == "," and not failed and _POINTED.fullmatch(str(raw)):
            candidates = [bound, raw]  # `Decimal("1.234")` would succeed, a thousand times short.
        for candidate in candidates:
            with contextlib.suppress(Exception):  # A user's converter may raise anything.
                made = convert(candidate)
                if made is True and bound is False and convert(True) and not convert(False):
                    return bound  # It takes booleans, and any text as true, even "false".
                if isinstance(made, shape.result):
                    return candidate
            if candidate is raw and not failed:
                break
        return bound

    def _each(self, bind: Callable[[Any, Any, Spelling], Any], to: Any, values: Column) -> Column:
        def one(value: Any) -> Any:
            try:
                return value if type(value) is Fault else bind(to, value, self.spelling)
            except ValueError as error:
                return Fault(str(error))

        if set(map(type, values)) == {str}:  # Dates and codes repeat, so read each once.
            known = {value: one(value) for value in set(values)}
            results = list(map(known.__getitem__, values))
        else:
            results = list(map(one, values))
        self.irregular += Fault in set(map(type, results))
        return results

    def _only(self, kind: type, wanted: str, shape: Shape, values: Column) -> Column:
        take = iter(self.bind(shape, [value for value in values if type(value) is kind])).__next__
        return [take() if type(value) is kind else self._misfit(wanted, value) for value in values]

    def _misfit(self, wanted: str, value: Any) -> Any:
        return self._counted(value if type(value) is Fault else Fault(mismatch(wanted, value)))

    def _call(self, function: Callable[[Any], Any], value: Any) -> Any:
        if type(value) is Fault:
            return value
        try:
            return function(value)
        except Exception as error:  # A user's class may raise anything.
            fault = refusal(error)
            reason = f"{shown(value)} was refused: {fault.reason}"
            return self._counted(attrs.evolve(fault, reason=reason))

    def _counted(self, result: Any) -> Any:
        self.irregular += type(result) is Fault
        return result


def _as_in_file(shape: Shape, value: Any) -> Any:
    """The value for a class that converts it to `shape` by itself."""
    declared = scalar_classes(shape)
    if type(value) is Unquoted and str in declared:
        return str(value)
    return loosen(value, exact=Decimal in declared or not declared)


def _keys(record: Record) -> set[str]:
    return {key for field in record.all_fields for key in field.keys}


def _near_misses(record: Record, lacking: list[Field], values: Column) -> dict[int, Fault]:
    """Find the mappings that lack a field, and have an unknown key that is nearly its name."""
    unknown = set().union(*values) - _keys(record)
    suspects = {key for key in unknown for field in lacking if near_miss(field, [key])}
    faults = {}
    for index, value in enumerate(values if suspects else ()):
        absent = [field for field in lacking if value.keys().isdisjoint(field.keys)]
        if fault := first_near_miss(absent, [key for key in value if key in suspects]):
            faults[index] = fault
    return faults


def _column(values: Column, keys: tuple[str, ...]) -> tuple[Column, bool]:
    """Take one field from each mapping, and tell whether all of them had it."""
    try:
        return list(map(operator.itemgetter(keys[0]), values)), True
    except KeyError:
        column = [value.get(keys[0], ABSENT) for value in values]
    for key in keys[1:]:
        pairs = zip(column, values, strict=True)
        column = [value.get(key, ABSENT) if got is ABSENT else got for got, value in pairs]
    return column, False


def first_fault(entries: Iterable[tuple[Any, Any]]) -> Fault | None:
    return next((value.under(step) for step, value in entries if type(value) is Fault), None)
