"""A listing cut into ranges gives every name once, at a bounded cost."""

import asyncio
import bisect
import itertools
import json
import random
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import storeconn
from storeconn.connector.backends.azure.blob.parallel_listing import ParallelListing
from storeconn.connector.backends.protocol import directory


class Service:
    """Pages through names as List Blobs does, answering in a shuffled order."""

    def __init__(self, names, page, *, order=None, hierarchical=False, start_from=True, seed=0):
        self.names = sorted(set(names), key=order)
        self.page, self.hierarchical, self.start_from = page, hierarchical, start_from
        self.random = random.Random(seed)
        self.requests = self.in_flight = self.most_pages_in_flight = 0

    async def fetch(self, query):
        self.requests += 1
        is_page = "maxresults" not in query
        self.in_flight += is_page
        self.most_pages_in_flight = max(self.most_pages_in_flight, self.in_flight)
        await self.dawdle(30 if is_page else 3)
        self.in_flight -= is_page
        start = int(query.get("marker", 0))
        if self.start_from and "startFrom" in query:
            start = max(start, bisect.bisect_left(self.names, query["startFrom"]))
        end = start + int(query.get("maxresults", self.page))
        marker = f"<NextMarker>{end}</NextMarker>" * (end < len(self.names))
        kind = "<ResourceType>" * self.hierarchical
        return f"{kind}\n{json.dumps(self.names[start:end])}\n{marker}".encode()

    def parse(self, body):
        entries = [directory("c", name) for name in json.loads(body.split(b"\n")[1])]
        step = self.random.randint(1 + self.page // 4, self.page)
        return (entries[at : at + step] for at in range(0, len(entries) + 1, step))

    async def dawdle(self, most):
        for _ in range(self.random.randint(0, most)):
            await asyncio.sleep(0)

    async def listed(self):
        batches = ParallelListing("", "", self.fetch, self.parse).batches()
        return sorted([entry.path async for batch in batches for entry in batch])

    @property
    def budget(self):
        return 2 * (len(self.names) // self.page + 1) + 48


names = st.lists(st.text("01259az/-. é\uff5e😀", min_size=1, max_size=5), max_size=300)


@given(names, st.integers(1, 12), st.integers())
@settings(derandomize=True, deadline=None, max_examples=150)
def test_every_name_comes_once_whatever_the_names_and_timing(names, page, seed):
    service = Service(names, page, seed=seed)
    assert asyncio.run(service.listed()) == service.names
    assert service.requests <= service.budget


SHAPES = {
    "counter": [f"order-{n:07}.csv" for n in range(20_000)],
    "folders": [f"d/part-{f:03}/x-{n:04}.csv" for f in range(40) for n in range(500)],
    "pairs": [f"{f:05}/{n}" for f in range(10_000) for n in "ab"],
    "uuids": [str(uuid.UUID(int=random.Random(n).getrandbits(128))) for n in range(20_000)],
    "dates": [
        f"{year}/{month:02}/{day:02}/{n:02}.json"
        for year in (2025, 2026)
        for month in range(1, 13)
        for day in range(1, 29)
        for n in range(30)
    ],
}


@pytest.mark.parametrize("shape", SHAPES)
async def test_common_shapes_are_listed_in_parallel_within_the_budget(shape):
    service = Service(SHAPES[shape], 200)
    assert await service.listed() == service.names
    assert service.most_pages_in_flight >= 5
    assert service.requests <= service.budget


async def test_reading_ahead_stops_while_the_consumer_is_away():
    service = Service(SHAPES["counter"], 100)
    before = asyncio.all_tasks()
    batches = ParallelListing("", "", service.fetch, service.parse).batches()
    taken = 0
    while taken < 10_000:
        taken += len(await anext(batches))
    asked = service.requests
    for _ in range(5000):
        await asyncio.sleep(0)
    assert not service.in_flight
    assert service.requests - asked <= 28  # At most one search, and the ranges that it starts.
    assert asyncio.all_tasks() == before  # So a listing that is dropped leaves none pending.
    await batches.aclose()


@pytest.mark.parametrize("failing", [1, 2, 10, 30])
async def test_a_page_that_fails_fails_the_listing(failing):
    service = Service(SHAPES["counter"][:6000], 100)
    sound, refused, pages = service.fetch, [], itertools.count(1)

    async def fetch(query):
        body = await sound(query)
        if "maxresults" not in query and next(pages) == failing:
            refused.append(query)
        if query in refused:
            raise storeconn.ServiceError("refused")
        return body

    service.fetch = fetch
    before = asyncio.all_tasks()
    with pytest.raises(storeconn.ServiceError, match="refused"):
        await service.listed()
    assert asyncio.all_tasks() == before


async def test_one_page_costs_one_request():
    service = Service(SHAPES["counter"][:200], 200)
    assert await service.listed() == service.names
    assert service.requests == 1


async def test_a_hierarchical_namespace_is_not_cut():
    names = [f"{a}{b}{n}" for a in "abcdef" for b in "/-" for n in range(100)]
    service = Service(names, 50, order=lambda name: name.replace("/", "\0"), hierarchical=True)
    assert await service.listed() == sorted(names)
    assert service.requests == len(names) // 50


async def test_a_service_that_ignores_start_from_is_listed_page_by_page():
    service = Service(SHAPES["counter"][:3000], 100, start_from=False)
    assert await service.listed() == service.names
    assert service.requests == 31


async def test_an_order_that_could_hide_files_is_an_error():
    service = Service(SHAPES["counter"][:5000], 100)
    service.names[4000:] = service.names[:3999:-1]
    service.names.insert(3000, "a")
    with pytest.raises(storeconn.ServiceError, match="out of order"):
        await service.listed()


@pytest.mark.parametrize("stray", range(2040, 2048))
async def test_a_name_out_of_order_is_an_error_wherever_a_batch_ends(stray):
    service = Service(SHAPES["counter"][:5000], 100)
    whole = service.parse

    def parse(body):
        entries = [entry for batch in whole(body) for entry in batch]
        for at, entry in enumerate(entries):
            if entry.path == SHAPES["counter"][stray]:
                entries[at] = directory("c", "z")
        return (entries[at : at + 4] for at in range(0, len(entries), 4))

    service.parse = parse
    with pytest.raises(storeconn.ServiceError, match="out of order"):
        await service.listed()


@pytest.mark.parametrize("seed", range(5))
async def test_a_range_ends_where_the_next_began_though_that_blob_is_deleted(seed):
    service = Service(SHAPES["counter"][:5000], 70, seed=seed)
    sound, deleted = service.fetch, set()

    async def fetch(query):
        body = await sound(query)
        if "maxresults" in query:
            deleted.update(json.loads(body.split(b"\n")[1]))
            return body
        kind, names, marker = body.decode().split("\n")
        kept = [name for name in json.loads(names) if name not in deleted]
        return f"{kind}\n{json.dumps(kept)}\n{marker}".encode()

    service.fetch = fetch
    listed = await service.listed()
    assert deleted
    assert len(listed) == len(set(listed))
    assert set(listed) | deleted == set(service.names)


@pytest.mark.parametrize("faulty", ["blob"], indirect=True)
async def test_azurite_agrees_about_start_from_and_markers(faulty):
    paths = [f"in/{folder:02}/größe {n}.csv" for folder in range(30) for n in range(8)]
    async with storeconn.connect_async(f"{faulty.url}/root", **faulty.settings) as client:
        await asyncio.gather(*(client.upload(path, b"x") for path in paths))
        backend = client._backend(None)

        def fetch(query):
            return backend._fetch_page("in/", {"maxresults": "5", **query})

        scan = ParallelListing("root/", "in/", fetch, lambda body: backend._parse_page("in/", body))
        assert sorted([entry.path async for batch in scan.batches() for entry in batch]) == paths
    assert any({"startFrom", "marker"} <= sent.query.keys() for sent in faulty.proxy.requests)
