"""Totals rows and closing notes, and records that resemble them."""

import attrs
import pytest

from storeconn.formats.tables import totals
from tests.formats.reading import read
from tests.formats.tables.rows import Item, Order, Setting, refused


@pytest.mark.parametrize(
    ("into", "first"), [(Setting, 1), (dict[str, str], 1), (Order, 2), (None, 2)]
)
def test_totals_are_found_whatever_is_read_of_the_table(into, first):
    content = "sku,name,count\nA,x,1\nB,y,2\nTotal,,3\n"
    assert refused(content, into, "totals row", from_record=first) == 4


@pytest.mark.parametrize("cut", [None, 1])
@pytest.mark.parametrize(
    "body",
    [
        "A;x;1;3\nB;y;2;4\nTotal;;3;7",
        "A;x;1;3\nB;y;2;4\n;;3;7",
        "A;x;1;3\nB;y;2;4\nTotal (2 orders);;3;7",
        "A;x;1;3\nB;y;2;4\n;;;7",
        "A;x;1;3\nA Total;;1;3",
        "A;x;1;3\nTotal;;;3",
        "A;x;1;33.33\nB;y;2;33.33\nTotal;;;66.67",
        "A;x;1;1.200,5\nB;y;2;0,25\nSumme;;;1.200,75",
        "A;x;1;$1,200.00\nB;y;2;(5.00)\nTOTAL:;;;$1,195.00",
        "A;x;1;NULL\nB;y;2;4\nC;y;2;4\nTotal;;;8",
    ],
)
def test_an_untyped_totals_row_is_a_bad_row(body, cut):
    content, last = f"sku;name;count;net\n{body}\n", body.count("\n") + 2
    assert refused(content, None, "totals row", cut=cut) == last
    assert len(read("a.csv", content, allow_totals=True)) == last - 1


@pytest.mark.parametrize(
    "body",
    [
        "A,x,1,3\nB,y,2,4\nTotal Energies,,3,9",
        "A,x,1,3\nTotal Energies,,1,3\nB,y,2,4",
        ",,1,0\n,,0,1\n,,1,1",
    ],
)
def test_records_that_resemble_totals_are_kept(body):
    assert len(read("a.csv", f"sku,name,count,net\n{body}\n")) == 3


@pytest.mark.parametrize("name", ["A{}", "INV-{}", "Week {}", "{}b", "2024/{} north"])
def test_a_last_order_that_happens_to_add_up_is_known_by_its_id(name):
    above = "".join(f"{name.format(n)},{amount}\n" for n, amount in [(7, 10), (8, 20), (9, 30)])
    assert len(read("a.csv", f"id,qty\n{above}{name.format(10)},60\n")) == 4
    assert refused(f"id,qty\n{above}Yhteensä 2024,60\n", None, "totals row") == 5


@attrs.frozen
class Name:
    item: str


@pytest.mark.parametrize("into", [None, Item, Name])
@pytest.mark.parametrize(
    "label",
    [
        *["Total", "TOTAL DUE", "Total EUR", "Total (incl. VAT)", "Total May 2024", "Sub-total"],
        *["Invoice total", "Transactions Total", "Total for ACME", "Gesamtbetrag", "Summe Januar"],
        *["Total TTC", "Totaal", "合计金额", "합계", "Total 3 items"],
    ],
)
def test_a_labelled_total_is_refused_whatever_it_adds_up_to(label, into):
    for amount in ("10.00", "10.01", "0", "$10.00"):
        assert refused(f"item,amount\nA,10.00\n{label},{amount}\n", into, "totals row") == 3


@pytest.mark.parametrize(
    "last", ["Total Widgets,,30.01", "Yhteensä,,30.00", ",,30", "2024-01-31,Total,30.00"]
)
def test_another_row_is_a_total_if_it_adds_up(last):
    content = f"a,b,amount\nA,x,10.00\nB,y,20.00\n{last}\n"
    assert refused(content, None, "totals row") == 4
    assert len(read("a.csv", content.replace("20.00", "25.00"))) == 3


@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize(
    "row",
    [
        *["Dim Sum,,3", "Total Wine,shop,3", "Total Wine,,3", "Colgate Total,tube,4"],
        *["Total,fuel,4", "Summer hat,,4", "Gesamtschule,,4", "Sum 41,,4", "Mary Jane Smith,,"],
    ],
)
def test_names_that_sound_like_totals_or_notes_are_records(row, place):
    rows = ["Rice,hot,1", "Soup,mild,2"]
    rows.insert(place, row)
    assert len(read("a.csv", "\n".join(["name,kind,count", *rows]))) == 3


@pytest.mark.parametrize("into", [None, Name])
@pytest.mark.parametrize(
    "note",
    [
        *["Prices exclude VAT,", "* estimated,", "\nThank You,", "Generated on,2024-05-31"],
        *["Note,see terms", "Record count,2", "Printed:,Monday", "END,", "\nAsk us,any time"],
    ],
)
def test_a_note_below_the_table_is_no_record(note, into):
    refused(f"item,amount\nA,1\nB,2\n{note}\n", into, "note below.*skip_footer=1")


@pytest.mark.parametrize("kept", [0, 2000, 1 << 20])
def test_a_total_far_below_is_found_however_many_figures_wait_to_be_added(monkeypatch, kept):
    monkeypatch.setattr(totals, "_MOST_KEPT", kept)
    content = "sku,count\n" + "".join(f"A{n},{n}\n" for n in range(1000))
    assert refused(f"{content},499500\n", None, "totals row", cut=100) == 1002
    assert len(read("a.csv", f"{content},499501\n", None, cut=100)) == 1001


@pytest.mark.parametrize("body", ["A,15.00\n,15.00", "A,5\nB,-5\n,0", "A,1\nB,2,x\n,3"])
def test_a_last_row_of_bare_numbers_is_a_total_even_of_little_or_of_rows_left_out(body):
    bad = []
    rows = read("a.csv", f"item,amount\n{body}\n", Item, on_bad_row=bad.append)
    assert all(row.item for row in rows)
    assert "totals row" in str(bad[-1])


@pytest.mark.parametrize(
    "body",
    ["A,10.00\nTotal Widgets,10.00", "A,10.00\nB,5.25\nC,1\nSaldo,16.25"],
)
def test_a_total_needs_no_gap_and_no_known_label(body):
    assert refused(f"item,amount\n{body}\n", Item, "totals row") == body.count("\n") + 2


@pytest.mark.parametrize("body", ["A,10\nB,20\nC,30", "Rice,12.50\nDim Sum,12.50"])
def test_a_sum_of_so_few_rows_is_chance(body):
    assert len(read("a.csv", f"item,amount\n{body}\n", Item)) == body.count("\n") + 1


def test_a_payee_called_total_is_a_record_beside_a_column_of_zeros():
    content = "date,payee,amount,fee\n" + "2024-05-30,Shop,12.00,0.00\n" * 2
    assert len(read("a.csv", f"{content}2024-05-31,TOTAL,50.00,0.00\n")) == 3
    assert refused(f"{content}2024-05-31,TOTAL,24.00,0.00\n", None, "totals row") == 4
