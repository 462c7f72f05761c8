"""What benchmark files are called and what they hold, so that nobody has to store them."""

import functools
import itertools
import random
import zlib

import attrs

KIB, MIB, GIB = 2**10, 2**20, 2**30

# Read once before the clock starts, and not counted: some libraries load on their first request.
WARM_UP = "warm-up"

# A prime, so that a range put in the wrong place never looks right.
PERIOD = 1_048_583


@functools.cache
def _two_periods():
    return memoryview(random.Random(0).randbytes(PERIOD) * 2)


def pattern(offset, length):
    """The bytes that every file holds at this offset; at most `PERIOD` of them."""
    start = offset % PERIOD
    return _two_periods()[start : start + min(length, PERIOD)]


def pieces(offset, length, step=PERIOD):
    for start in range(offset, offset + length, step):
        yield pattern(start, min(step, offset + length - start))


def write_file(path, size):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.writelines(pieces(0, size))


def holds_pattern(path, size):
    with path.open("rb") as file:
        same = all(file.read(len(piece)) == bytes(piece) for piece in pieces(0, size))
        return same and not file.read(1)


@attrs.frozen
class Tree:
    """Files under `root`: `files` in each folder at the bottom, whose sizes cycle through `sizes`.

    `folders` is how many subfolders each level has: `(20,)` is twenty, `(2,) * 10` is deep.
    """

    files: int
    sizes: tuple[int, ...] = (4 * KIB,)
    folders: tuple[int, ...] = ()
    root: str = "data"

    def __iter__(self):
        """Each path with its size, in lexical order."""
        parents = [self.root]
        for count in self.folders:
            parents = [f"{parent}/part-{n:05}" for parent in parents for n in range(count)]
        paths = (f"{parent}/order-{n:07}.bin" for parent in parents for n in range(self.files))
        return ((path, self.sizes[n % len(self.sizes)]) for n, path in enumerate(paths))


def mark(path, size):
    """Summed over a listing, this checks every name and size in constant memory."""
    return zlib.crc32(path.encode()) * (size + 1) + 1


def tally(files):
    return sum(itertools.starmap(mark, files))
