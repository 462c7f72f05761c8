"""Each refusal names an option with its value, and passing just that gives the right records."""

import ast
import datetime as dt
import re

import attrs
import pytest

from storeconn.errors import ContentBindingError
from tests.formats.reading import read
from tests.formats.tables.rows import Entry, Item, Order, Setting


@attrs.frozen
class Charge:
    day: dt.date | None
    fee: int | None


ORDERS = [Order("A", 1), Order("B", 2)]
DICTS = [{"sku": "A", "count": "1"}, {"sku": "B", "count": "2"}]
TABLE = "sku,count\nA,1\nB,2\n"
CASES = [
    ("A,1\nB,2\n", Order, ["header=False"], ORDERS),
    ("A,1\nB,2\n", None, ["header=False"], [["A", "1"], ["B", "2"]]),
    ("a,b\n", Setting, ["header=False"], [Setting("a", "b")]),
    ("", Order, ["header=False"], []),
    ("size,38\nA,1\n", None, ["header=True"], [{"size": "A", "38": "1"}]),
    (f"Orders,May\n{TABLE}", None, ["skip_lines=1"], DICTS),
    (f"\nReport,Orders\nBy,Ann\n\n{TABLE}", None, ["skip_lines=4"], DICTS),
    (f"sep=:\nOrders:May\n{TABLE.replace(',', ':')}", None, ["skip_lines=2"], DICTS),
    (f"Lines,2\n{TABLE}", Order, ["skip_lines=1"], ORDERS),
    ("Name,ACME\nname,value\na,b\n", Setting, ["skip_lines=1"], [Setting("a", "b")]),
    ("name,kind\nvalue,name\n", Setting, ["skip_lines=0"], [Setting("value")]),
    (
        "K,V\nmode,fast\nn,3\n",
        None,
        ["skip_lines=0"],
        [{"K": "mode", "V": "fast"}, {"K": "n", "V": "3"}],
    ),
    ("name\nDoe, J\n", None, ["delimiter=';'", "skip_lines=0"], [{"name": "Doe, J"}]),
    ("name\nDoe, J\n", Setting, ["delimiter=';'"], [Setting("Doe, J")]),
    ("sku,count\n,pcs\nA,1\nB,2\n", Order, ["from_record=2"], ORDERS),
    ("sku,count\n---,---\nA,1\nB,2\n", None, ["from_record=2"], DICTS),
    ("sku,count\ncode,pieces\nA,1\nB,2\n", None, ["skip_lines=0", "from_record=2"], DICTS),
    (
        "sku,count\nA,each\nB,2\n",
        None,
        ["allow_totals=True"],
        [{"sku": "A", "count": "each"}, DICTS[1]],
    ),
    (f"{TABLE}Total,3\n", Order, ["skip_footer=1"], ORDERS),
    (f"{TABLE}Total,3\n\nThank you\nPage 1 of 1,\n", None, ["skip_footer=3"], DICTS),
    (f"{TABLE}End of report\n", Order, ["skip_footer=1"], ORDERS),
    (f"{TABLE}Total,3\n", Order, ["allow_totals=True"], [*ORDERS, Order("Total", 3)]),
    (
        f"{TABLE}Large red mug,\n",
        None,
        ["skip_footer=0"],
        [*DICTS, {"sku": "Large red mug", "count": ""}],
    ),
    ("A1,red|green\n", list[str], ["delimiter=','"], [["A1", "red|green"]]),
    ("A1,red|green\n", list[str], ["delimiter='|'"], [["A1,red", "green"]]),
    (
        'sku\tcount\n"A\t1\nB\t2\n6"\t3\n',
        Order,
        ["quote=None"],
        [Order('"A', 1), ORDERS[1], Order('6"', 3)],
    ),
    ('sku\tcount\n"A\t1\nB"\t2\n', Order, ["quote='\"'"], [Order("A\t1\nB", 2)]),
    ('sku\tcount\n"Big" pipe\t1\n', Order, ["quote=None"], [Order('"Big" pipe', 1)]),
    ('sku,count\n"A,1\n6",3\n', Order, ["quote=None"], [Order('"A', 1), Order('6"', 3)]),
    ('sku,count\n"A,1\n6",3\n', Order, ["quote='\"'"], [Order("A,1\n6", 3)]),
    ('sku,count\n"A,1\n', Order, ["quote=None"], [Order('"A', 1)]),
    ('sku,count\n"6\\" nail",1\n', Order, ["escape='\\\\'"], [Order('6" nail', 1)]),
    (
        "date,text,amount\n01.02.2024,x,1\n",
        Entry,
        ["date_format='%d.%m.%Y'"],
        [Entry(dt.date(2024, 2, 1), "x", 1)],
    ),
    (
        "day,fee\nPending,1\n",
        Charge,
        ["null_values=['NULL', 'null', 'Pending']"],
        [Charge(None, 1)],
    ),
    ("day,fee\n,-\n", Charge, ["null_values=['NULL', 'null', '-']"], [Charge(None, None)]),
    ("item;amount\nA;1.234\n", Item, ["decimal=','"], [Item("A", 1234)]),
    (
        "date,text,amount\n01/02/2024,x,1\n",
        Entry,
        ["date_format='%d/%m/%Y'"],
        [Entry(dt.date(2024, 2, 1), "x", 1)],
    ),
]


def message_of(content, into, **options):
    with pytest.raises(ContentBindingError) as caught:
        read("a.csv", content, into, **options)
    return str(caught.value)


@pytest.mark.parametrize(("content", "into", "advice", "rows"), CASES)
def test_following_the_advice_gives_the_right_records(content, into, advice, rows):
    message = message_of(content, into).replace("=, such as ", "=")
    assert all(re.search(rf"{re.escape(each)}(?!\d)", message) for each in advice), message
    options = {
        name: ast.literal_eval(value) for name, value in (each.split("=") for each in advice)
    }
    assert read("a.csv", content, into, **options) == rows


@pytest.mark.parametrize(("into", "rows"), [(None, DICTS), (Order, ORDERS)])
def test_duplicate_columns_can_be_named_anew(into, rows):
    content = "Orders\nsku,sku\nA,1\nB,2\n"
    assert "header=False, skip_lines=2 and columns=" in message_of(content, into)
    assert (
        read("a.csv", content, into, header=False, skip_lines=2, columns=["sku", "count"]) == rows
    )


def test_a_footer_that_was_counted_short_is_counted_whole():
    assert "skip_footer=2" in message_of(f"{TABLE}Total,3\nBye\n", Order, skip_footer=1)


@pytest.mark.parametrize("stray", ["x", "Subtotal,1", "SKU,Count"])
def test_a_bad_row_amid_records_can_be_left_out(stray):
    content, bad = f"sku,count\nA,1\n{stray}\nB,2\n", []
    assert "on_bad_row=" in message_of(content, Order)
    assert read("a.csv", content, Order, on_bad_row=bad.append) == ORDERS
    assert [error.content for error in bad] == [stray.encode()]


def test_a_value_in_a_column_without_a_name_can_be_given_one():
    content = "sku,count,\nA,1,\nB,2,CR\n"
    assert "header=False with skip_lines= and columns=" in message_of(content, None)
    rows = read("a.csv", content, header=False, skip_lines=1, columns=["sku", "count", "side"])
    assert [row["side"] for row in rows] == ["", "CR"]


def test_rows_of_other_widths_can_be_read_as_lists():
    content = "sku,count\nA,1\nfragile\nB,2\n"
    assert "into=list[str]" in message_of(content, Order)
    assert read("a.csv", content, list[str])[2] == ["fragile"]


@pytest.mark.parametrize(
    "last",
    [
        "Nuts, salted,3\n",
        "C",
        "Large red mug,\n",
        "Total,3\nNuts, salted,3\n",
        "C,30\nD,40\nE,73\n",
    ],
    ids=["a comma", "cut short", "no count", "below a total", "a sum by chance"],
)
def test_advice_to_skip_a_footer_says_that_it_may_be_a_record(last):
    assert re.search(r"skip_footer=[12], .* may be records", message_of(TABLE + last, None))


def test_a_stray_quote_that_may_hide_records_is_never_counted_as_a_footer():
    assert "skip_footer" not in message_of('sku;count\nA;1\nx\n"B;2\nC";3\n', None)


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("sku,count\nA,each\nB,2\n", "If it is a record.*from_record=2 drops"),
        ("K,V\nmode,fast\nn,3\n", "skip_lines=1.*even if they are records"),
    ],
)
def test_advice_to_skip_first_rows_says_that_they_may_be_records(content, warning):
    assert re.search(warning, message_of(content, None))
