"""Each feature through each interface, small and large, beside a peer. Times are in seconds.

Every run has a new client, which has made one request. The command's include starting Python.
"""

import argparse
import asyncio
import gc
import json
import multiprocessing
import os
import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import attrs

import storeconn
from tests.benchmarks.rig.canned import CannedServer
from tests.benchmarks.rig.content import MIB, WARM_UP, Tree
from tests.benchmarks.rig.interfaces import INTERFACES, Peer, checksum, in_pieces, orders, quantity


@attrs.frozen
class Feature:
    """One row: an interface's `method`, on files of the pattern or on `rows` in a `format`."""

    title: str
    method: str
    tree: Tree
    format: str = ""
    rows: int = 0

    def arguments(self):
        paths = [path for path, _ in self.tree]
        match self.method:
            case "read" | "write" | "append":
                return paths, self.tree.sizes[0]
            case "parse":
                return paths, self.format
            case "dump":
                return paths, self.format, orders(self.rows)
            case "glob":
                return ("data" + "/*" * len(self.tree.folders) + "/*.bin",)
        return (paths,)

    def before(self):
        """The files that are there at the start."""
        if self.method == "parse":
            data = storeconn.dump(orders(self.rows), self.format)
            return [(f"{path}.{self.format}", data) for path, _ in self.tree]
        return [] if self.method in ("write", "dump") else list(self.tree)

    def is_right(self, result, stored):
        files = dict(self.tree)
        match self.method:
            case "read":
                return result == [checksum(in_pieces(*file)) for file in self.tree]
            case "write":
                return stored() == files
            case "append":
                return stored() == {path: 2 * size for path, size in files.items()}
            case "delete":
                return not stored()
            case "move":
                return stored() == dict(attrs.evolve(self.tree, root="moved"))
            case "glob":
                return result == len(files)
            case "parse":
                if isinstance(result, bytes):
                    result = sum(map(_printed_quantity, map(json.loads, result.splitlines())))
                return result == len(files) * quantity(orders(self.rows))
        return stored().keys() == files.keys()  # The server keeps no large upload to parse.


def _printed_quantity(value):
    return sum(int(row["quantity"]) for row in (value if isinstance(value, list) else [value]))


MANY, LARGE = Tree(400), Tree(1, (256 * MIB,))
FEATURES = [
    Feature("Open and read 1 of 4 KiB", "read", Tree(1)),
    Feature("Open and read 400 of 4 KiB", "read", MANY),
    Feature("Open and read 256 MiB", "read", LARGE),
    Feature("Open and write 400 of 4 KiB", "write", MANY),
    Feature("Open and write 256 MiB", "write", LARGE),
    Feature("Append 4 KiB to each of 100", "append", Tree(100)),
    Feature("Append 64 MiB to 64 MiB", "append", Tree(1, (64 * MIB,))),
    Feature("Delete 1,000", "delete", Tree(1000)),
    Feature("Move 400 of 4 KiB", "move", MANY),
    Feature("Move 256 MiB", "move", LARGE),
    Feature("Glob 10,000 in 250 folders", "glob", Tree(40, folders=(250,))),
    *(
        Feature(f"{verb} typed {kind.upper()}, {size}", method, Tree(files), kind, rows)
        for verb, method in (("Read", "parse"), ("Write", "dump"))
        for kind in ("csv", "json")
        for size, files, rows in (("200 of 50 rows", 200, 50), ("100,000 rows", 1, 100_000))
    ),
]


async def _time(feature, kind, account, service):
    arguments, interface = feature.arguments(), kind(account, service)
    if feature.method == "parse":
        arguments = [f"{path}.{feature.format}" for path in arguments[0]], feature.format
    await interface.warm_up(WARM_UP)
    gc.collect()
    start = time.perf_counter()
    try:
        result = await getattr(interface, feature.method)(*arguments)
        return time.perf_counter() - start, result
    finally:
        await interface.close()


def _run(*arguments):
    for name in list(os.environ):
        if name.upper().startswith("AZURE_") or name.upper().endswith("_PROXY"):
            del os.environ[name]
    return asyncio.run(_time(*arguments))


def _cell(feature, kind, server, worker, options):
    service, times = options.service, []
    if not hasattr(kind, feature.method) or (kind is Peer and service == "files"):
        return ""
    for _ in range(options.rounds):
        server.clear()
        server.make_directory("data")
        server.seed(service, [(WARM_UP, 1), *feature.before()])
        try:
            seconds, result = worker.submit(_run, feature, kind, server.account, service).result()
        except NotImplementedError:
            return ""

        def stored():
            return server.stored(service, "data/") | server.stored(service, "moved/")

        if server.take_counts()["not canned"] or not feature.is_right(result, stored):
            return "wrong"
        times.append(seconds)
    return f"{min(times):.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", default="", help="only titles that match this pattern")
    parser.add_argument("--clients", default="", help="only interfaces that match this pattern")
    parser.add_argument("--rounds", type=int, default=1, help="runs to take the best of")
    parser.add_argument("--service", choices=("blob", "files"), default="blob")
    options = parser.parse_args()
    kinds = [kind for kind in INTERFACES if re.search(options.clients, kind.name, re.I)]
    print(f"| Feature | {' | '.join(kind.name for kind in kinds)} |")
    print("| --- |" + " ---: |" * len(kinds))
    failed, spawn = False, multiprocessing.get_context("spawn")
    with CannedServer() as server, ProcessPoolExecutor(1, spawn) as worker:
        for feature in FEATURES:
            if re.search(options.jobs, feature.title, re.I):
                cells = [_cell(feature, kind, server, worker, options) for kind in kinds]
                print(f"| {feature.title} | {' | '.join(cells)} |", flush=True)
                failed |= "wrong" in cells
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
