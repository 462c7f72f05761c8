"""A listing follows its markers to the end, on both services."""

import re

import attrs
import pytest

import storeconn
from storeconn.connector.transfer.listing import parallelism

NAMES = [f"{number:04}.csv" for number in range(5003)]


def serve(place, pages):
    """Answer each marker with its `(names, next marker)` in turn, modelled on a real entry."""
    place.put("in/model", "x")
    first = []

    def rewrite(request, reply):
        if not first:
            first.append(reply)
        if start := request.query.get("startFrom"):
            rest = [name for name in NAMES if f"in/{name}" >= start]
            names, marker = rest[: int(request.query.get("maxresults", 5000))], ""
        else:
            names, marker = pages[request.query.get("marker")].pop(0)
        head, entry, _, tail = re.split(r"(<(Blob|File)>.*</\2>)", first[0].body.decode())
        entries = "".join(entry.replace("model", name) for name in names)
        tail = re.sub(
            r"<NextMarker( ?/>|></NextMarker>)", f"<NextMarker>{marker}</NextMarker>", tail
        )
        return attrs.evolve(first[0], body=(head + entries + tail).encode())

    place.proxy.rewrite = rewrite


@pytest.mark.parametrize("recursive", [True, False])
@pytest.mark.parametrize("last", ["two", "three"], ids=["same marker", "new marker"])
def test_pages_of_5000_none_and_3_give_every_entry_once(faulty, recursive, last):
    pages = {None: [(NAMES[:5000], "two")], "two": [([], last)], "three": []}
    pages[last].append((NAMES[5000:], ""))
    serve(faulty, pages)
    with faulty.connect() as client:
        listed = [entry.name for entry in client.list("in/", recursive=recursive)]
    assert sorted(listed) == NAMES
    assert not any(pages.values())


def test_empty_pages_that_never_move_on_are_an_error(faulty):
    serve(faulty, {None: [(NAMES[:1], "two")], "two": [([], "two")] * 50})
    with faulty.connect() as client, pytest.raises(storeconn.ServiceError, match="repeats"):
        list(client.list("in/"))


@pytest.mark.parametrize(
    ("pages", "latency", "expected"),
    [(1, 0, 16), (40, 0.02, 16), (200, 0.02, 32), (200, 0.1, 64), (50_000, 0.002, 64)],
)
def test_more_folders_are_listed_at_once_where_connections_pay(pages, latency, expected):
    assert parallelism(pages, latency) == expected
