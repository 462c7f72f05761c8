"""An open file reads like the same bytes in memory."""

import asyncio
import io
import random
import tracemalloc

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import storeconn
from tests.support.faults import LARGE, MIB, sent
from tests.trigger.kit import until

DATA = LARGE[: MIB + 3]
places = st.integers(0, len(DATA) + 10)


def test_any_seeks_and_reads_match_a_file_in_memory(store):
    store.upload("a", DATA)

    @settings(
        max_examples=15,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(st.lists(st.tuples(st.none() | places, st.just(-1) | places), max_size=6), places)
    def check(steps, prefetch):
        model = io.BytesIO(DATA)
        with store.open("a", prefetch=prefetch) as file:
            for position, size in steps:
                if position is not None:
                    assert file.seek(position) == model.seek(position)
                assert file.read(size) == model.read(size)
                assert file.tell() == model.tell()

    check()


async def test_ranges_and_chunks_come_from_the_async_reader(astore):
    await astore.upload("a", LARGE)
    async with astore.open("a", prefetch=10) as file:
        for offset, length in [(0, 0), (5, 10), (len(LARGE) - 2, 10), (len(LARGE) + 1, 1)]:
            assert await file.read_at(offset, length) == LARGE[offset : offset + length]
        assert await file.read(3) == LARGE[:3]
        assert b"".join([chunk async for chunk in file.chunks()]) == LARGE[3:]
        assert await file.read() == b""
        for offset, length in [(-1, 1), (0, -1)]:
            with pytest.raises(storeconn.ConfigError):
                await file.read_at(offset, length)
        for offset, whence in [(-1, 0), (0, 3)]:
            with pytest.raises(storeconn.ConfigError):
                file.seek(offset, whence)


async def test_reads_that_run_ahead_match_a_file_in_memory(tmp_path):
    chance = random.Random(0)
    (tmp_path / "a").write_bytes(data := chance.randbytes(40 * MIB + 5))
    client = storeconn.connect_async(tmp_path)
    for _ in range(6):
        model = io.BytesIO(data)
        async with client.open("a", prefetch=chance.choice([0, 10, 5 * MIB])) as file:
            while model.tell() < len(data):
                if chance.random() < 0.15:
                    place = max(0, model.tell() + chance.randrange(-2 * MIB, 6 * MIB))
                    assert file.seek(place) == model.seek(place)
                held = file.read_nowait(chance.randrange(100))
                assert held == model.read(len(held))
                size = chance.randrange(1 << chance.choice([10, 20, 21, 23]))
                assert await file.read(size) == model.read(size)
                assert file.tell() == model.tell()


async def test_reading_ahead_outlasts_a_cancelled_read_and_stops_at_close(tmp_path):
    (tmp_path / "a").write_bytes(data := random.Random(0).randbytes(30 * MIB))
    before = asyncio.all_tasks()
    async with storeconn.connect_async(tmp_path).open("a", prefetch=4 * MIB) as file:
        reading = asyncio.create_task(file.read(9 * MIB))
        await asyncio.sleep(0)
        reading.cancel()
        with pytest.raises(asyncio.CancelledError):
            await reading
        assert await file.read(9 * MIB) == data[: 9 * MIB]
    assert asyncio.all_tasks() == before


def test_closing_a_blocking_file_frees_what_it_read_ahead(tmp_path):
    (tmp_path / "a").write_bytes(bytes(40 * MIB))
    tracemalloc.start()
    try:
        with storeconn.connect(tmp_path).open("a", prefetch=4 * MIB) as file:
            assert len(file.read(6 * MIB)) == 6 * MIB
        until(lambda: tracemalloc.get_traced_memory()[0] < 3 * MIB)
    finally:
        tracemalloc.stop()


def test_a_reader_that_runs_ahead_goes_on_in_another_loop(tmp_path):
    (tmp_path / "a").write_bytes(data := random.Random(0).randbytes(30 * MIB))
    file = asyncio.run(storeconn.connect_async(tmp_path).open("a", prefetch=4 * MIB))
    assert b"".join(asyncio.run(file.read(6 * MIB)) for _ in range(5)) == data


def test_a_file_that_is_replaced_during_a_long_read_is_never_mixed(store):
    store.upload("a", old := b"o" * 20 * MIB)
    with store.open("a", prefetch=4 * MIB) as file:
        store.upload("a", b"n" * len(old))
        assert file.read(4 * MIB) == old[: 4 * MIB]
        for _ in range(2):
            with pytest.raises(storeconn.ChangedError):
                file.read(MIB)


def test_a_small_file_is_opened_and_read_with_one_request(faulty):
    faulty.put("a", "small")
    with faulty.connect() as client, client.open("a") as file:
        assert (file.read(), file.info.size) == (b"small", 5)
    assert len(sent(faulty)) == 1


@pytest.mark.parametrize("data", [b"", b"x"])
def test_a_version_that_is_gone_is_told_from_one_that_changed(store, data):
    etag = store.upload("a", data).etag
    assert store.download("a", if_match=etag.strip('"')) == data
    store.upload("a", data)
    with pytest.raises(storeconn.ChangedError):
        store.download("a", if_match=etag)
    store.delete("a")
    for call in (store.download, store.open):
        with pytest.raises(storeconn.NotFoundError):
            call("a", if_match=etag)
