"""The everyday jobs, by storeconn and each peer. `--delay 0` gives the run without latency."""

import sys

from tests.benchmarks.rig import race
from tests.benchmarks.rig.bare import BareAiohttp
from tests.benchmarks.rig.content import MIB, Tree
from tests.benchmarks.rig.contestants import OURS
from tests.benchmarks.rig.jobs import Download, List, Read, Upload, Write
from tests.benchmarks.rig.rivals import EVERYONE, FilesSdk, ObstoreByHand

BOTH = ("blob", "files")
WIDER = (*EVERYONE, ObstoreByHand)
WITH_BARE = (*EVERYONE, BareAiohttp)
LARGE, SMALL = Tree(1, (512 * MIB,)), Tree(2000)

JOBS = [
    List("List 100,000 in 20 folders", "blob", Tree(5000, folders=(20,)), WIDER),
    List("List 20,000 in 200 directories", "files", Tree(100, folders=(200,))),
    *(
        Download("Download 512 MiB", service, LARGE, (*WITH_BARE, ObstoreByHand))
        for service in BOTH
    ),
    Upload("Upload 512 MiB", "blob", LARGE, (*WITH_BARE, ObstoreByHand)),
    # OpenDAL sends a file to a share as one range, and Azure takes at most 4 MiB in one.
    Upload("Upload 512 MiB", "files", LARGE, (*OURS, FilesSdk)),
    *(Read("Read 2,000 of 4 KiB", service, SMALL, WITH_BARE) for service in BOTH),
    *(Write("Write 2,000 of 4 KiB", service, SMALL, WITH_BARE) for service in BOTH),
]

if __name__ == "__main__":
    sys.exit(race.main(JOBS))
