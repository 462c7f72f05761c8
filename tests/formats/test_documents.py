"""What is particular to JSON, JSON Lines, YAML and XML."""

import datetime as dt
from decimal import Decimal

import attrs
import pytest
from lxml import etree

from storeconn.errors import ContentBindingError
from tests.formats.reading import read, stream, write


@attrs.frozen
class Item:
    sku: str
    count: int = 1


@attrs.frozen
class Order:
    id: str
    items: list[Item]


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("a.json", '[{"id": "1", "items": []},\n{"id": "2", "items": [{"sku": "a"},\n'
                   '{"sku": "b",\n"count": "x"}]}]'),
        ("a.yaml", "- {id: a, items: []}\n- id: b\n  items: [{sku: a}, {sku: b,\n    count: x}]"),
        ("a.xml", '<r><o id="1"><items/></o>\n<o id="2"><item sku="a"/>\n<item sku="b">\n'
                  "<count>x</count></item></o></r>"),
    ],
)  # fmt: skip
def test_a_nested_fault_names_record_line_and_field(path, content):
    with pytest.raises(ContentBindingError) as caught:
        read(path, content, list[Order])
    error = caught.value
    assert (error.record, error.line, error.field) == (2, 4, "[1].items[1].count")
    assert error.content == content.encode()


@pytest.mark.parametrize(
    ("path", "content", "line", "cause"),
    [
        ("a.json", '{"é": 1,\n}', 2, "trailing comma"),
        ("a.json", "// note\n{}", 1, "no comments"),
        ("a.json", '{"a":\n[1', 2, "truncated"),
        ("a.json", "", 1, "empty"),
        ("a.json", '\n"é"'.encode("cp1252"), 2, "encoding="),
        ("a.jsonl", '{"a": 1}\n\n{"a": 1} {"a": 2}\n', 3, "one whole value a line"),
        ("a.json", '[{"a": {"b": ":"}, "b": 1,\n"\\u0061": 2}]', 2, "'a' is a duplicate"),
        ("a.jsonl", '{"a": 1}\n[{"a": 1, "a": 2}]\n', 2, "'a' is a duplicate"),
        ("a.xml", '<a b="1" b="2"/>', 1, "redefined"),
        ("a.yaml", "a: 1\nb: 2\na: 3\n", 3, "duplicate"),
        ("a.yaml", "a: 1\n---\nb\n", 3, "second YAML document"),
        ("a.yaml", "a: !!python/object/apply:os.getcwd []", 1, "not plain data"),
        ("a.yaml", "a: &x [*x]", 1, "no finished anchor"),
        ("a.xml", "<a/>".encode("utf-16-le"), 1, "encoding="),
        ("a.xml", "<a>\n<b></a>", 2, "mismatch"),
        ("a.xml", "<a>é</a>".encode("cp1252"), 1, "encoding="),
    ],
)
def test_malformed_content_names_its_line_and_cause(path, content, line, cause):
    with pytest.raises(ContentBindingError, match=cause) as caught:
        read(path, content)
    assert caught.value.line == line


def test_json_lines_stream_with_the_row_options():
    content, bad = '{"sku": "a"}\r\n\n{"sku": "b\u2028"}\n{"sku": 1}\n{\n{"sku": "c"}', []
    rows = read("a.jsonl", content, Item, from_record=2, on_bad_row=bad.append)
    assert rows == [Item("b\u2028"), Item("c")]
    assert [(error.record, error.line) for error in bad] == [(3, 4), (4, 5)]
    assert next(stream("a.jsonl", [content.encode()], Item)) == Item("a")


def test_json_will_not_write_nan_as_null():
    with pytest.raises(ContentBindingError, match=r"'a\[1\]': JSON has no nan"):
        write("a.json", {"a": [1.0, float("nan")]})


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *((text, text) for text in ["NO", "on", "00420", "1:30", "1_000", "2024-01-31", "12e4567"]),
        *[("false", False), ("~", None), ("0o17", 15), ("0x1F", 31), ("1e3", 1000.0), ("-0", 0)],
        *[("'1'", "1"), ("!!str 1", "1"), ("!!int '007'", 7), ("!!float 1", 1.0)],
    ],
)
def test_yaml_scalars(text, value):
    assert repr(read("a.yaml", f"k: {text}")) == repr({"k": value})


def test_a_yaml_scalar_is_read_by_its_fields_type():
    into = tuple[str, str, int, Decimal, dt.date]
    expected = ("00420", "1.10", 420, Decimal("1.10"), dt.date(2024, 1, 31))
    assert repr(read("a.yaml", "[00420, 1.10, 00420, 1.10, 2024-01-31]", into)) == repr(expected)


def test_yaml_keys_that_are_one_number_stay_apart():
    assert read("a.yaml", "v: {3.1: a, 3.10: b}", dict) == {"v": {"3.1": "a", "3.10": "b"}}


def test_yaml_merges_anchors_under_its_own_keys():
    content = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}\n---\n"
    assert read("a.yaml", content)["c"] == {"x": 3, "y": 1, "z": 2}


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize(
    "template",
    [
        '<order id="7">{}</order>',
        "<Order><ID>7</ID><!-- note --><Items>{}</Items></Order>",
        '<o:order xmlns:o="urn:o" xmlns="urn:d" o:id="7">{}</o:order>',
        '<order xmlns="urn:o" xmlns:x="urn:x"><x:id>8</x:id><id>7</id>{}</order>',
    ],
)
def test_one_xml_child_fills_a_list_as_well_as_two(template, count):
    content = template.format('<item sku="a"><count> 2 </count></item>' * count)
    assert read("a.xml", content, Order) == Order("7", [Item("a", 2)] * count)


def test_an_elements_own_text_fills_a_value_field():
    @attrs.frozen
    class Price:
        currency: str
        value: Decimal

    assert read("a.xml", '<p currency="EUR">1.10</p>', Price) == Price("EUR", Decimal("1.10"))


@pytest.mark.parametrize(
    "content",
    ["<i><sku>a</sku><sku>b</sku></i>", '<i sku="a"><sku>b</sku></i>', "<i><sku>a<b/>c</sku></i>"],
)
def test_xml_never_picks_one_of_several_values(content):
    with pytest.raises(ContentBindingError, match="'sku'"):
        read("a.xml", content, Item)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32", "latin-1", "cp1252"])
def test_an_element_round_trips_by_its_declaration(encoding):
    element = etree.fromstring('<a xmlns="urn:a" b="é">中</a>')
    again = read("a.xml", write("a.xml", element, encoding=encoding))
    assert etree.tostring(again) == etree.tostring(element)


@pytest.mark.parametrize(
    "doctype",
    [
        '[<!ENTITY e SYSTEM "{secret}">]',
        'SYSTEM "{dtd}"',
        '[<!ENTITY % outer SYSTEM "{dtd}"> %outer;]',
    ],
)
@pytest.mark.parametrize("into", [None, Item])
def test_xml_reads_no_external_entity(tmp_path, doctype, into):
    (tmp_path / "secret").write_text("hidden")
    (tmp_path / "dtd").write_text('<!ENTITY e "hidden">')
    doctype = doctype.format(secret=(tmp_path / "secret").as_uri(), dtd=(tmp_path / "dtd").as_uri())
    with pytest.raises(ContentBindingError, match="External entities") as caught:
        read("a.xml", f"<!DOCTYPE i {doctype}><i><sku>&e;</sku></i>", into)
    assert "hidden" not in str(caught.value)


@pytest.mark.parametrize("data", [{"a b": 1}, {"a": "\0"}, {"a": object()}, "<a>"])
def test_what_xml_cannot_hold_is_an_error(data):
    with pytest.raises(ContentBindingError):
        write("a.xml", data, "xml")
