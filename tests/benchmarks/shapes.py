"""Shapes other than the everyday ones. Peers that would take minutes are left out."""

import sys

from tests.benchmarks.rig import race
from tests.benchmarks.rig.account import Link
from tests.benchmarks.rig.command import Command, Script, SdkScript
from tests.benchmarks.rig.content import GIB, KIB, MIB, Tree
from tests.benchmarks.rig.contestants import OURS, Storeconn
from tests.benchmarks.rig.jobs import (
    CopyTree,
    DeleteTree,
    Download,
    DownloadTree,
    List,
    Read,
    ReadInTurn,
    Upload,
    UploadTree,
    Write,
    WriteInTurn,
)
from tests.benchmarks.rig.rivals import RUST, SDKS, Adlfs, BlobSdk, FilesSdk, Obstore, OpenDal

ALONE = (Storeconn,)
SMALL = Tree(100, folders=(20,))
SLOW, BUSY = Link(total=1e6), Link(request_rate=500)
MIXED = Tree(50, (KIB, 4 * KIB, 0, 30 * KIB, 200 * KIB) * 19 + (MIB,) * 4 + (40 * MIB,), (4, 5))


def listings():
    quick = (*OURS, *RUST)
    yield List("List 1,000,000 in one folder", "blob", Tree(1_000_000), quick)
    yield List("List 1,000,000 in 200 folders", "blob", Tree(5000, folders=(200,)), quick)
    yield List("List 50,000 folders of two", "blob", Tree(2, folders=(50_000,)), quick)
    yield List("List 102,400, ten levels deep", "blob", Tree(100, folders=(2,) * 10), quick)
    yield List("List 200,000 in one folder", "files", Tree(200_000), quick)
    yield List("List 200,000 in 2,000 folders", "files", Tree(100, folders=(2000,)), OURS)
    yield List("List 50,000 folders of two", "files", Tree(2, folders=(50_000,)), ALONE)
    yield List("List 10,240, ten levels deep", "files", Tree(10, folders=(2,) * 10), OURS + SDKS)


def transfers(service):
    peers = (Storeconn, *SDKS, Adlfs, Obstore)
    sizes = {
        "20 of 1 KiB in turn": Tree(20, (KIB,)),
        "20 of 1 MiB in turn": Tree(20, (MIB,)),
        "5 of 10 MiB in turn": Tree(5, (10 * MIB,)),
        "64 MiB": Tree(1, (64 * MIB,)),
        "2 GiB": Tree(1, (2 * GIB,)),
    }
    for title, tree in sizes.items():
        yield Download(f"Download {title}", service, tree, (*peers, OpenDal))
        yield Upload(f"Upload {title}", service, tree, peers)
    yield Download("Download 5 GiB", service, Tree(1, (5 * GIB,)), ALONE)
    yield Upload("Upload 5 GiB", service, Tree(1, (5 * GIB,)), ALONE)
    yield Read("Read 20,000 of 4 KiB", service, Tree(20_000), (Storeconn, *RUST))
    yield Write("Write 20,000 of 4 KiB", service, Tree(20_000), (Storeconn, *RUST))


def trees(service):
    peers = (Storeconn, BlobSdk, Obstore)
    for title, tree in {"a mixed tree of 1,000": MIXED, "a tree of 2,000 of 4 KiB": SMALL}.items():
        yield DownloadTree(f"Download {title}", service, tree, (*peers, FilesSdk))
        yield UploadTree(f"Upload {title}", service, tree, peers)
    for to in ("blob", "files"):
        yield CopyTree(f"Copy a mixed tree of 1,000 to {to.title()}", service, MIXED, ALONE, to=to)
    tree = Tree(500, folders=(20,))
    yield DeleteTree("Delete a tree of 10,000", service, tree, peers)


def single_calls(service):
    yield ReadInTurn("Read 500 in turn, no delay", service, Tree(500), link=Link(delay=0))
    writers = (*OURS, *SDKS, *RUST)
    yield WriteInTurn("Write 500 in turn, no delay", service, Tree(500), writers, Link(delay=0))
    yield ReadInTurn(
        "Start Python and read one file", service, Tree(1), (Script, Command, SdkScript)
    )


def by_command(service):
    command, large = (Command,), Tree(1, (512 * MIB,))
    yield List("Command: list 100,000", service, Tree(5000, folders=(20,)), command)
    yield Download("Command: download 512 MiB", service, large, command)
    yield Upload("Command: upload 512 MiB", service, large, command)
    yield DownloadTree("Command: download a tree of 2,000 of 4 KiB", service, SMALL, command)


def bad_links(service):
    tree = Tree(1, (40 * MIB,))
    yield Download("Download 40 MiB at 1 MB/s", service, tree, ALONE, SLOW)
    yield Upload("Upload 40 MiB at 1 MB/s", service, tree, ALONE, SLOW)
    yield DownloadTree(
        "Download a tree of 2,000 at 500 requests/s", service, SMALL, (Command,), BUSY
    )
    yield Read("Read 2,000 at 500 requests/s", service, Tree(2000), OURS, BUSY)
    yield Write("Write 2,000 at 500 requests/s", service, Tree(2000), OURS, BUSY)


JOBS = [*listings()] + [
    job
    for group in (transfers, trees, single_calls, by_command, bad_links)
    for service in ("blob", "files")
    for job in group(service)
]

if __name__ == "__main__":
    sys.exit(race.main(JOBS))
