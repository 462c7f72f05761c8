"""A local file that is read in pieces stays one version, and is closed however the read ends."""

import asyncio
import os

import psutil
import pytest

import storeconn
from storeconn.connector.backends.local import LocalStore
from storeconn.connector.backends.local.reading import LocalReading


@pytest.fixture
def file(tmp_path):
    (tmp_path / "a").write_bytes(b"0123456789")
    return tmp_path / "a"


def reading(file, offset=0, length=100):
    backend = LocalStore(str(file.parent)).backend(file.parent.name, "")
    return LocalReading(backend, file.name, None, offset, length)


def is_open(file):
    return str(file) in {each.path for each in psutil.Process().open_files()}


@pytest.mark.parametrize(("offset", "length"), [(0, 100), (2, 5), (9, 1), (10, 1), (50, 1), (3, 0)])
async def test_the_pieces_are_the_range_clipped_to_the_file(file, offset, length):
    data = b""
    with reading(file, offset, length) as pieces:
        while piece := await pieces.next(3):
            data += piece
    assert data == b"0123456789"[offset : offset + length]
    assert not is_open(file)


async def test_an_edit_between_pieces_is_noticed_even_if_the_time_is_put_back(file):
    before = file.stat()
    with reading(file) as pieces:
        await pieces.next(3)
        while file.stat().st_ctime_ns == before.st_ctime_ns:
            with file.open("r+b") as edited:
                edited.write(b"x" * 10)
            os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        with pytest.raises(storeconn.ChangedError):
            await pieces.next(3)


@pytest.mark.timeout(10)
async def test_a_read_that_is_left_halfway_closes_the_file(file):
    with reading(file) as pieces:
        await pieces.next(3)
        assert is_open(file)
    while is_open(file):
        await asyncio.sleep(0.01)
