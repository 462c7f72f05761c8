"""Seeded random tables: what is read depends on nothing but what the file says."""

import csv
import datetime as dt
import io
import random
from decimal import Decimal

import attrs
import pytest

from storeconn.errors import ContentBindingError
from storeconn.formats.csv.scanner import Dialect, Scanner
from storeconn.formats.options import Reading
from tests.formats.reading import read

NAMES = ["id", "name", "Amount", "Order date", "qty", "City", "note", "Total", "col_1", "Größe"]
WORDS = [
    *["Ann", "tea", "Dim Sum", "Total Wine", "Smith, John", '6" nail', "two\nlines", "a;b", "x|y"],
    *["Zoë", "red mug with lid", "A-17", "n/a", "New York", "it's", " padded ", "中文", "yes"],
]
MAKERS = [
    lambda rng: rng.choice(WORDS),
    lambda rng: rng.choice(WORDS),
    lambda rng: str(rng.randrange(rng.choice([5, 100, 10**6]))),
    lambda rng: f"{rng.uniform(-50, 2000):.2f}",
    lambda rng: str(dt.date(2024, 1, 1) + dt.timedelta(rng.randrange(400))),
    lambda rng: rng.choice(["S", "XL", "32", "large", "40"]),
]


def written(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


def valid_table(rng):
    names = rng.sample(NAMES, rng.randint(1, 6))
    columns = [(rng.choice(MAKERS), rng.choice([0, 0, 0.3])) for _ in names]
    rows = [
        ["" if rng.random() < blank else make(rng) for make, blank in columns]
        for _ in range(rng.choice([0, 1, 2, 3, 5, 10, 30]))
    ]
    return names, list(filter(any, rows))


def test_valid_tables_read_back_equal_and_few_are_refused():
    rng, refused, count = random.Random(1), [], 2000
    for _ in range(count):
        names, rows = valid_table(rng)
        delimiter = rng.choice(",,;\t|") if len(names) > 1 else ","
        content = written([names, *rows], delimiter=delimiter, quoting=rng.choice([0, 0, 1]))
        try:
            found = read("a.csv", content)
        except ContentBindingError as error:
            refused.append(f"{content!r}: {error}")
        else:
            assert found == [dict(zip(names, row, strict=True)) for row in rows], content
    assert len(refused) < 0.005 * count, "\n".join(refused)


COLUMNS = {
    "a": (Decimal, ["1.234", "12.500", "950", "2,50", "1.234,50"]),
    "b": (Decimal, ["1,234", "7", "0.5", "$3"]),
    "c": (dt.date, ["01/02/2024", "13/02/2024", "2024-02-01", "03/03/2024"]),
    "d": (int, ["1.000", "5", "12"]),
}


def values(name, bound, rows, delimiter, cut=None):
    into = attrs.make_class("Row", {each: attrs.field(type=COLUMNS[each][0]) for each in bound})
    content, bad = written([list(COLUMNS), *rows], delimiter=delimiter), []
    found = iter(read("a.csv", content, into, cut=cut, on_bad_row=bad.append))
    failed = {error.record: error.field for error in bad}
    return [
        failed[n] if n in failed else getattr(next(found), name) for n in range(1, len(rows) + 1)
    ]


def test_a_value_binds_alike_whatever_the_order_number_chunks_and_other_fields():
    rng = random.Random(2)
    for _ in range(150):
        rows = [
            [rng.choice(cells) for _, cells in COLUMNS.values()] for _ in range(rng.randint(1, 4))
        ]
        name, delimiter = rng.choice(list(COLUMNS)), rng.choice(",;")
        alone = values(name, [name], rows, delimiter)
        assert values(name, [name], rows[::-1], delimiter) == alone[::-1], rows
        assert values(name, [name], rows * 15, delimiter, cut=rng.randint(1, 200)) == alone * 15
        for one, among in zip(alone, values(name, COLUMNS, rows, delimiter), strict=True):
            assert among == one or among in set(COLUMNS) - {name}, rows


def outcome(content, into, **options):
    bad = []
    try:
        rows = read("a.csv", content, into, on_bad_row=bad.append, **options)
    except ContentBindingError as error:
        return str(error)
    return rows, [(str(error), error.content) for error in bad]


def messy(rng):
    delimiter = rng.choice(",;\t")
    pieces = [
        delimiter,
        delimiter,
        '"',
        '""',
        "\n",
        "\n",
        "\r\n",
        "\r",
        " ",
        "\\",
        "1",
        "x",
        "NULL",
    ]
    pieces += ["Total", "é", f'"x{delimiter}y"', f"1{delimiter}2\n", f'"1"{delimiter}"2"\n', "\0"]
    pieces += ["\x0e", "\x0f"]
    body = "".join(rng.choices(pieces, k=rng.randrange(14)))
    options = rng.choice([{}, {}, {"escape": "\\"}, {"quote": None}, {"skip_footer": 1}])
    return f"a{delimiter}bc\n{body}", rng.choice([None, list[str], dict[str, int]]), options


def test_messy_text_reads_alike_in_any_chunks_and_record_by_record(monkeypatch):
    rng = random.Random(3)
    cases = [messy(rng) for _ in range(1000)]
    expected = [outcome(content, into, **options) for content, into, options in cases]
    for (content, into, options), whole in zip(cases, expected, strict=True):
        assert outcome(content, into, cut=rng.randint(1, 9), **options) == whole, content
    monkeypatch.setattr(Scanner, "_regular", lambda *_: None)
    for (content, into, options), whole in zip(cases, expected, strict=True):
        assert outcome(content, into, **options) == whole, content


@pytest.mark.parametrize(
    ("dialect", "options"),
    [
        ({}, {}),
        ({"quoting": csv.QUOTE_ALL}, {}),
        ({"doublequote": False, "escapechar": "\\"}, {"escape": "\\"}),
        ({"quoting": csv.QUOTE_NONE, "escapechar": "\\"}, {"escape": "\\"}),
        ({"quotechar": "'"}, {"quote": "'"}),
    ],
)
def test_the_standard_writers_dialects_read_back(dialect, options):
    rng = random.Random(4)
    for _ in range(150):
        rows = [
            ["k", *("".join(rng.choices(",\"'\r\n\\ a", k=rng.randrange(4))) for _ in "ab")]
            for _ in "abc"
        ]
        cut = rng.choice([None, 1, 5])
        assert read("a.csv", written(rows, **dialect), list[str], cut=cut, **options) == rows


def test_a_block_marks_its_quoted_cells_as_single_records_do():
    rng = random.Random(5)
    cells = ["x", "1", '"x"', '""', '"a,b"', '""""', '"a""b"', '"x\ny"']
    for _ in range(300):
        choice = rng.choice([cells, cells[2:5]])
        text = "".join(",".join(rng.choices(choice, k=2)) + "\n" for _ in range(3))
        whole, single = (
            Scanner(iter([text]), Dialect(",", marked=None), Reading("a.csv")) for _ in "ab"
        )
        (block,) = whole.rows()
        for row in block.rows():
            assert single.skip_blank_lines()
            expected = single.record()
            assert row == expected
            assert list(map(type, row.cells)) == list(map(type, expected.cells))
