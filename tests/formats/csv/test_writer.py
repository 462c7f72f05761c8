"""Writing CSV."""

import datetime as dt
import random
import types
from decimal import Decimal

import pytest

from storeconn.errors import ContentBindingError
from tests.formats.reading import read, write


@pytest.mark.parametrize(
    ("rows", "options", "content"),
    [
        ([{"a": 1, "b": None}, {"b": True, "a": 'x"'}], {}, 'a,b\n1,\n"x""",true\n'),
        ([{"a": 1, "b": 2, "c": 3}], {"columns": ["c", "a"], "delimiter": "pipe"}, "c|a\n3|1\n"),
        ([{"a": 1}, {"b": 2}], {}, "a,b\n1,\n,2\n"),
        ([], {}, "\n"),
        ([], {"columns": ["a", "b"]}, "a,b\n"),
        ([[1, "x"]], {"columns": ["a", "b"]}, "a,b\n1,x\n"),
        ([{"a": ""}, {"a": "NULL"}], {}, 'a\n""\n"NULL"\n'),
        ([{"a;b": Decimal("1E+3"), "c": Decimal("1.10")}], {}, '"a;b",c\n1000,1.10\n'),
        ([{"a": 1.234, "b": 0.125}], {"delimiter": ";"}, "a;b\n1.2340;0.125\n"),
        ([{"a": 1.234}], {}, "a\n1.2340\n"),
        ([{"a": "x;y", "b": 1}], {"header": False}, '"x;y",1\n'),
        ([{"a": "=1"}], {"escape_formulas": False}, "a\n=1\n"),
    ],
)
def test_what_is_written(rows, options, content):
    assert write("a.csv", rows, **options) == content.replace("\n", "\r\n").encode()


@pytest.mark.parametrize("text", ["=1+1", " =A1", "@SUM(A1)", "-2+cmd|x!A0", "+LOG10(1)", "'=1"])
def test_a_formula_is_escaped_and_read_back(text):
    content = write("a.csv", [{"k": "k", "v": text}])
    assert content.endswith(f",'{text}\r\n".encode())
    assert read("a.csv", content) == [{"k": "k", "v": text}]


@pytest.mark.parametrize(
    "text", ["-5", "+44 20 7946", "+44 (20) 7946", "@acme", "'tis", "'=> next'", "a=b"]
)
def test_other_text_is_left_alone(text):
    assert write("a.csv", [{"k": "k", "v": text}]).endswith(f",{text}\r\n".encode())


@pytest.mark.parametrize(
    ("rows", "record", "field"),
    [(iter([{"a": 1}, {"a": 1, "b": 2}]), 2, "b"), ([{"a": 1}, {"a": [1]}], 2, "a")],
)
def test_a_value_with_no_place_is_an_error(rows, record, field):
    with pytest.raises(ContentBindingError) as caught:
        write("a.csv", rows)
    assert (caught.value.record, caught.value.field) == (record, field)


@pytest.mark.parametrize("text", ["=x'", "'=x'", "''=x'", "'''=x'"])
def test_a_formula_that_ends_like_a_quotation_is_still_escaped(text):
    content = write("a.csv", [{"k": "k", "v": text}])
    assert b",'" in content
    assert read("a.csv", content) == [{"k": "k", "v": text}]


@pytest.mark.parametrize(("path", "cell"), [("a.tsv", "x\ty\nz"), ("a.csv", "x,1\nz")])
def test_a_cell_that_looks_like_two_rows_reads_back(path, cell):
    rows = [{"a": cell, "b": "2"}]
    assert read(path, write(path, rows)) == rows


def test_plain_dicts_are_written_as_any_other_mapping_is():
    def outcome(rows, **options):
        try:
            return write("a.csv", rows, batch=2, **options)
        except ContentBindingError as error:
            return str(error)

    rng = random.Random(1)
    for _ in range(300):
        rows = [
            {key: rng.choice([1, None, "x,"]) for key in rng.sample("abc", rng.choice([2, 2, 3]))}
            for _ in range(rng.randint(1, 4))
        ]
        options = rng.choice([{}, {"columns": ["b", "a"]}])
        others = map(types.MappingProxyType, rows)
        assert outcome(iter(rows), **options) == outcome(others, **options), rows


@pytest.mark.parametrize("delimiter", ",;")
@pytest.mark.parametrize(
    "value", [dt.date(1, 2, 3), *map(Decimal, ["1.234", "1E+3", "-1E-9", "1E+200", "NaN"])]
)
def test_a_value_is_spelt_alike_whatever_else_is_in_its_column(value, delimiter):
    rows = [{"a": value, "b": 1}, {"a": "x", "b": 2}]
    alone = write("a.csv", rows[:1], delimiter=delimiter)
    assert write("a.csv", rows, delimiter=delimiter).startswith(alone)
