"""`cat`."""

import gzip
import json
import os
import re
import shlex
from decimal import Decimal

import pytest

from storeconn.cli import read_options
from storeconn.formats import ReadOptions, dump


def test_cat_gives_the_stored_bytes(cli, remote):
    data = gzip.compress(b"id\n1\n") + os.urandom(600_000)
    remote.put("a.csv.gz", data)
    assert cli("cat", "remote:a.csv.gz").raw == data


@pytest.mark.parametrize(
    ("name", "text", "flags", "records"),
    [
        ("a.txt", "a;b\n1;NULL\n", "--format csv", [{"a": "1", "b": None}]),
        (
            "a.csv",
            "a|b\n1|2\n3|-\n",
            "--separator pipe --from-record 2 --null-values -",
            [{"a": "3", "b": None}],
        ),
        ("a.dat", "ab 1\n", "--format fixed --widths a=2,b=2", [{"a": "ab", "b": "1"}]),
        ("a.json", "[1, 2]", "--format auto", [[1, 2]]),
        ("a.jsonl", '1\n"\\u009b"\n', "--format auto", [1, "\x9b"]),
        ("a.yaml", "country: NO\ntrue: 1\n", "--format yaml", [{"country": "NO", "true": 1}]),
        ("a.yaml", "a: [.nan, -.inf]", "--format yaml", [{"a": ["NaN", "-Infinity"]}]),
        ("a.xml", '<a id="1"><b>x</b></a>', "--format xml", [{"id": "1", "b": "x"}]),
        ("a.txt", "one\ntwo", "--format text", ["one\ntwo"]),
    ],
)
def test_cat_parses_to_json_lines(cli, files, name, text, flags, records):
    files({name: text})
    assert cli("cat", name, *flags.split()).records == records


def test_cat_lists_a_zip_or_reads_its_one_file(cli, remote):
    remote.put("a.zip", dump({"d/a.csv": b"n,m\n1,2\n"}, "zip"))
    assert cli("cat", "remote:a.zip", "--format", "auto").records == [
        {"name": "d/a.csv", "size": 8}
    ]
    assert cli("cat", "remote:a.zip", "--format", "csv").records == [{"n": "1", "m": "2"}]


def test_rows_before_a_bad_one_are_printed(cli, files):
    files({"a.csv": "a,b\n1,2\n3,4,5\n"})
    done = cli("cat", "a.csv", "--format", "csv")
    assert done.records == [{"a": "1", "b": "2"}]
    assert done.failed_with("line 3")


def test_advice_names_flags_and_not_keywords(cli, here):
    (here / "a.txt").write_bytes("größe".encode("cp1252"))
    assert cli("cat", "a.txt", "--format", "text").failed_with("--encoding")
    assert cli("cat", "a.txt", "--encoding", "cp1252").records == ["größe"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{"n": [%s]}'),
        ("a.jsonl", '{"n": [%s]}\n'),
        ("a.yaml", "n: [%s]"),
        ("a.yaml", "n: [%s]\n~: {true: 2027-01-31}"),
    ],
)
@pytest.mark.parametrize("number", ["1234567890.123456789", "19.90", "-0.10", "9" * 30, "1.5E+400"])
def test_a_number_keeps_its_digits(cli, files, name, text, number):
    files({name: text % number})
    printed = json.loads(cli("cat", name, "--format", "auto").raw, parse_float=Decimal)
    assert str(printed["n"][0]) == number


def test_every_option_that_untyped_reading_has_is_a_flag():
    for_binding = {"lax", "decimal", "date_format"}
    assert {*read_options.FLAGS, *read_options.ALIASES} == {
        *ReadOptions.__annotations__
    } - for_binding - {"decode"}


@pytest.mark.parametrize(
    ("text", "flags", "records"),
    [
        ("1,x\n2,y\n", "--no-header", [["1", "x"], ["2", "y"]]),
        ("1,x\n", "--no-header --columns 'n, \"a,b\"'", [{"n": "1", "a,b": "x"}]),
        ("2026,2027\n1,2\n", "--header", [{"2026": "1", "2027": "2"}]),
        ("a,b\nc,d\n1,2\n", "--skip-lines 1", [{"c": "1", "d": "2"}]),
        ("a,b\n1,2\nend\n", "--skip-footer 1", [{"a": "1", "b": "2"}]),
        ('a,b\n"1,2"\n', "--quote none", [{"a": '"1', "b": '2"'}]),
        ("a,b\n'=1,2\n", "--no-escape-formulas", [{"a": "'=1", "b": "2"}]),
    ],
)
def test_flags_declare_what_a_table_cannot_tell(cli, files, text, flags, records):
    files({"a.csv": text})
    done = cli("cat", "a.csv", *shlex.split(flags))
    assert (done.err, done.records) == ("", records)


def test_a_row_that_is_skipped_is_named(cli, files):
    files({"a.csv": "a,b\n1,2\n3,4,5\n6,7\n"})
    done = cli("cat", "a.csv", "--on-bad-row", "skip")
    assert (done.status, [row["a"] for row in done.records]) == (0, ["1", "6"])
    assert re.fullmatch("storeconn: Skipped: .*line 3.*\n", done.err)


@pytest.mark.parametrize(
    ("text", "flag", "rows"),
    [
        ("2024-01-05,Rent,500.00\n2024-01-06,Gas,20.00\n", "--no-header", 2),
        ("item,amount\nA,10.00\nB,5.00\nTotal,15.00\n", "--skip-footer", 2),
        ("Orders,May\nsku,count\nA,1\nB,2\n", "--skip-lines", 2),
        ('name\tsize\n"Big" pipe\t6\n', "--quote", 1),
        ("sku,count\nA,1\ncount,sku\n2,B\n", "--no-header", 4),
        ("sku,count\nA,1\nB,2,3\nC,4\n", "--on-bad-row", 2),
    ],
)
def test_a_refusals_advice_can_be_pasted(cli, files, text, flag, rows):
    files({"a.csv": text})
    refused = cli("cat", "a.csv", "--format", "csv")
    assert refused.failed_with(flag), refused
    assert not re.search(r"\w=", refused.err)
    advice = re.search(rf"{flag}( \d+| none| skip)?", refused.err)[0]
    done = cli("cat", "a.csv", *advice.split())
    assert (done.status, len(done.records)) == (0, rows)


@pytest.mark.parametrize("flags", ["--skip-lines 1", "--no-header", "--from-record 2"])
def test_a_flag_that_the_format_has_no_use_for_is_refused(cli, files, flags):
    files({"a.json": "[1]"})
    done = cli("cat", "a.json", *flags.split())
    assert done.failed_with(flags.split()[0].replace("no-", "")), done


@pytest.mark.parametrize("sheet", ["0", "2027"])
def test_cat_takes_a_sheet_by_index_or_name(cli, remote, sheet):
    remote.put("a.xlsx", dump([{"id": 420}], "excel", sheet="2027"))
    assert json.loads(cli("cat", "remote:a.xlsx", "--sheet", sheet).raw) == {"id": "420"}


def test_many_matches_print_in_order_up_to_the_first_failure(cli, files):
    files({f"{number:02}.json": "{" if number == 50 else f"{number}" for number in range(70)})
    assert cli("cat", "[0-4]*.json").out == "".join(map(str, range(50)))
    done = cli("cat", "*.json", "--format", "json")
    assert done.failed_with("50.json")
    assert done.records == list(range(50))
