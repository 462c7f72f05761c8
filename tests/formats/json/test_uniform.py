"""A list of like objects reads the same through Structs as through dicts."""

import dataclasses
import datetime as dt
import random
from decimal import Decimal
from typing import Any, TypedDict

import attrs
import pydantic
import pytest

from storeconn.errors import Error
from storeconn.formats.json import documents
from tests.formats.reading import read

NUMBERS = ["1", "-0", "-0.0", "1.10", "1e2", "9007199254740993", "1" * 30, "0.1" + "0" * 30 + "1"]
FITTING = {
    str: ['"x"', '"é"', '"10:30"', '"\\"a\\": [{"', '"\\\\"', '""'],
    int: ["1", "-0", "1" * 30],
    float: NUMBERS,
    Decimal: [*NUMBERS, '"1.50"'],
    bool: ["true", "false"],
    dt.date: ['"2024-01-31"', '"31 Jan 2024"'],
    int | None: ["1", "null"],
    Any: [*NUMBERS, "null", '"x"'],
}
ODD = ["[]", "[[[1]]]", '{"k": 1, "k": 2}', "1e999", "9" * 400, "9" * 5000, '"\\ud800"', "NaN"]
ODD += ['"\udcff"', '"1"', "01", *(text for texts in FITTING.values() for text in texts)]


def record_class(rng, hints):
    kinds = [
        lambda: dataclasses.make_dataclass("Row", hints.items(), kw_only=rng.random() < 0.5),
        lambda: TypedDict("Row", hints),
        lambda: pydantic.create_model("Row", **{name: (hint, ...) for name, hint in hints.items()}),
        lambda: attrs.make_class(
            "Row",
            {
                "a": attrs.field(type=hints["a"], validator=attrs.validators.not_(is_one)),
                "b": attrs.field(type=hints["b"], default=None, converter=rng.choice([None, str])),
            },
        ),
    ]
    return rng.choice(kinds)()


def is_one(record, field, value):
    if value != 1:
        raise ValueError


def document(rng, hints):
    hints = hints | rng.choice([{}, {}, {"c": Any}, {'"': str}, {"": int}])
    objects = []
    for _ in range(rng.randint(1, 3)):
        pairs = [(key.replace('"', '\\"'), rng.choice(FITTING[hints[key]])) for key in hints]
        if rng.random() < 0.25:
            key = rng.choice(["a", "b", "c", "B", "\\u0061"])
            pairs[rng.randrange(3) : rng.randrange(4)] = [(key, rng.choice(ODD))]
        rng.shuffle(pairs)
        objects.append("{" + ", ".join(f'"{key}": {value}' for key, value in pairs) + "}")
    return ("[" + ",\n".join(objects) + "]").encode(errors="surrogateescape")


def outcome(content, cls, options):
    try:
        return repr(read("a.json", content, list[cls], **options))
    except Error as error:
        return type(error), str(error)


def test_values_and_errors_are_those_of_the_plain_way(monkeypatch):
    rng, cases = random.Random(1), []
    choices = [{}, {}, {}, {"lax": True}, {"max_depth": 1}, {"max_depth": 2}, {"encoding": "l1"}]
    for _ in range(150):
        hints = dict(zip("ab", rng.choices(list(FITTING), k=2), strict=True))
        cls = record_class(rng, hints)
        cases += [(document(rng, hints), cls, rng.choice(choices)) for _ in range(20)]
    taken, bind = [], documents.bind_uniform
    monkeypatch.setattr(documents, "bind_uniform", lambda *a: taken.append(bind(*a)) or taken[-1])
    outcomes = [outcome(*case) for case in cases]
    assert sum(map(bool, taken)) > len(cases) // 5
    monkeypatch.setattr(documents, "bind_uniform", lambda *_: None)
    for case, expected in zip(cases, outcomes, strict=True):
        assert outcome(*case) == expected, case


@pytest.mark.parametrize("note", ["x", "10:30"])
def test_a_key_with_two_values_is_found_in_a_late_record(note):
    cls = dataclasses.make_dataclass("Row", [("n", int), ("note", str)])
    row = f'{{"n": 1, "note": "{note}"}},\n'
    with pytest.raises(Error, match=r"line 2001: the key 'n' is a duplicate"):
        read("a.json", f'[{row * 2000}{{"n": 1, "note": "", "n": 2}}]', list[cls])
