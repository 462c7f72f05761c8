"""Read handles: one version, few requests, and chains on top."""

import gzip
import io
import pickle
import random
import zipfile

import fsspec
import pytest

import storeconn
from tests.filesystem.conftest import blob_only

MIB = 1 << 20
DATA = random.Random(0).randbytes(3 * MIB)


def test_a_small_file_costs_one_request(watched, faulty):
    faulty.put("a.txt", "x\n" * 50_000)
    for mode in ("rb", "r"):
        faulty.proxy.requests.clear()
        with watched.open(f"{faulty.container}/a.txt", mode) as file:
            assert len(file.read()) == 100_000
        assert len(faulty.proxy.requests) == 1


@pytest.mark.parametrize("cache_type", [None, "none", "readahead", "blockcache"])
def test_a_handle_never_mixes_versions(fs, top, azure_place, cache_type):
    azure_place.put("a", DATA)
    with fs.open(f"{top}/a", cache_type=cache_type, block_size=cache_type and 1000) as file:
        assert file.read(10) == DATA[:10]
        azure_place.put("a", DATA[::-1])
        file.seek(-10, 2)
        with pytest.raises(storeconn.ChangedError):
            file.read()


def test_a_handle_behind_a_block_cache_never_mixes_versions(fs, top, azure_place):
    azure_place.put("a", b"old" * 1000)
    with fsspec.filesystem("blockcache", fs=fs).open(f"{top}/a", block_size=300) as file:
        assert file.read(3) == b"old"
        azure_place.put("a", b"new" * 1000)
        with pytest.raises(storeconn.ChangedError):
            file.read()


def test_a_pickled_handle_keeps_its_place_and_its_version(fs, top, azure_place):
    azure_place.put("a", b"0123456789")
    with fs.open(f"{top}/a") as file:
        file.seek(4)
        pickled = pickle.dumps(file)
    assert pickle.loads(pickled).read() == b"456789"
    azure_place.put("a", b"abcdefghij")
    with pytest.raises(storeconn.ChangedError):
        pickle.loads(pickled).read()


def test_lines_are_those_of_a_local_file(fs, top):
    data = b"a\n\n" + b"long" * 5000 + b"\nlast"
    fs.pipe(f"{top}/a", data)
    with fs.open(f"{top}/a") as file:
        assert list(file) == list(io.BytesIO(data))
        file.seek(3)
        assert (file.readline(6), file.tell()) == (b"longlo", 9)


def test_a_handle_gives_any_range(fs, top):
    fs.pipe(f"{top}/a", DATA)
    chance = random.Random(1)
    with fs.open(f"{top}/a") as file:
        for _ in range(60):
            if chance.random() < 0.5:
                file.seek(chance.randrange(4 * MIB))
            start, length = file.tell(), chance.randrange(1 << chance.randrange(21))
            assert file.read(length) == DATA[start : start + length]


def test_a_scan_makes_few_requests(watched, faulty):
    faulty.put("a", DATA)
    faulty.proxy.requests.clear()
    with watched.open(f"{faulty.container}/a") as file:
        assert b"".join(iter(lambda: file.read(4096), b"")) == DATA
    assert len(faulty.proxy.requests) <= 3


@blob_only
def test_an_append_blob_that_grows_reads_as_it_was(fs, top, azure_place):
    azure_place.put("log", DATA * 2, blob_type="AppendBlob")
    with fs.open(f"{top}/log") as file:
        azure_place.sdk.get_blob_client("log").append_block(b"later")
        assert file.read() == DATA * 2


def test_compressed_files_are_inflated_only_when_asked(fs, top, azure_place):
    azure_place.put("a.gz", packed := gzip.compress("größe".encode()))
    assert fs.cat(f"{top}/a.gz") == packed
    assert fs.read_text(f"{top}/a.gz", compression="infer") == "größe"


@pytest.mark.parametrize("cache", ["", "simplecache::", "filecache::", "blockcache::"])
def test_chained_urls_read(fs, azure_place, cache):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as packing:
        packing.writestr("in/a.txt", "inside")
    azure_place.put("a.zip", archive.getvalue())
    options = {fs.protocol[0]: dict(azure_place.settings)}
    with fsspec.open(f"zip://in/a.txt::{cache}{azure_place.url}/a.zip", "r", **options) as file:
        assert file.read() == "inside"


def test_reading_by_lines_fetches_no_byte_twice(watched, faulty):
    faulty.put("a", data := (b"x" * 700 + b"\n") * 10_000)
    faulty.proxy.requests.clear()
    with watched.open(f"{faulty.container}/a") as file:
        assert b"".join(file) == data
    ranges = [each.headers["x-ms-range"][6:].split("-") for each in faulty.proxy.requests]
    assert sum(int(last) + 1 - int(first) for first, last in ranges) == len(data)
