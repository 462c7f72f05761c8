"""A download is written behind the reads, and none of it may go missing."""

import asyncio
import itertools
import os
import random
import subprocess
import sys
import threading

import pytest

from storeconn.concurrency import disk_threads
from storeconn.connector.backends.local import LocalStore
from storeconn.connector.backends.protocol import MIB, WriteSpec


def begin(folder, size):
    backend = LocalStore(str(folder)).backend(folder.name, "")
    return backend.begin_write("a", WriteSpec(only_copy=False), size)


@pytest.mark.parametrize("seed", range(5))
async def test_chunks_in_any_order_and_rhythm_make_the_whole_file(tmp_path, seed):
    chance = random.Random(seed)
    data = chance.randbytes(500_000)
    cuts = sorted({0, len(data), *(chance.randrange(len(data)) for _ in range(2000))})
    spans = list(itertools.pairwise(cuts))
    upload = begin(tmp_path, len(data))
    for start, end in chance.sample(spans, len(spans)):
        await upload.put(start, data[start:end])
        if chance.random() < 0.1:
            await asyncio.sleep(0)
    await upload.commit(len(data))
    assert (tmp_path / "a").read_bytes() == data


async def test_a_buffer_may_be_reused_once_it_is_put(tmp_path):
    upload, buffer = begin(tmp_path, 100), bytearray(1)
    for offset in range(100):
        buffer[0] = offset
        await upload.put(offset, memoryview(buffer))
    await upload.commit(100)
    assert (tmp_path / "a").read_bytes() == bytes(range(100))


async def test_a_stuck_disk_holds_the_reads_back_and_an_abort_leaves_nothing(tmp_path):
    upload, go_on, taken = begin(tmp_path, 100 * MIB), threading.Event(), []

    async def feed():
        for offset in range(0, 100 * MIB, MIB):
            await upload.put(offset, bytes(MIB))
            taken.append(offset)

    stuck = [disk_threads.run(go_on.wait) for _ in range(4)]
    try:
        feeding = asyncio.create_task(feed())
        await asyncio.sleep(0)
        assert len(taken) <= 16
        feeding.cancel()
    finally:
        go_on.set()
    await upload.abort()
    await asyncio.gather(*stuck)
    assert os.listdir(tmp_path) == []


FULL_DISK = """
import resource, signal, sys, storeconn
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[4]),) * 2)
try:
    storeconn.connect(sys.argv[1], connection_string=sys.argv[2]).download_file("a", sys.argv[3])
except storeconn.QuotaExceededError:
    print("refused")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on a file's size")
@pytest.mark.parametrize("room", [MIB, 24 * MIB - 1])
def test_a_write_that_fails_behind_the_reads_fails_the_download(new_place, tmp_path, room):
    place = new_place("files")
    place.put("a", bytes(24 * MIB))
    (tmp_path / "a").write_text("old")
    arguments = [place.url, place.connection_string, tmp_path / "a", str(room)]
    ran = subprocess.run([sys.executable, "-c", FULL_DISK, *arguments], capture_output=True)
    assert (ran.stdout.strip(), ran.stderr) == (b"refused", b"")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a", "old")]
