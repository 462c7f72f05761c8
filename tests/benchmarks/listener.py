"""Times the listener against loops on the official SDKs, and measures its requests and memory.

Every server adds 20 ms to each request, in a process of its own. The canned server costs little
CPU, so it shows the client's limit; Azurite and the Files emulator show what a test run sees.
"""

import argparse
import asyncio
import contextlib
import itertools
import logging
import multiprocessing
import os
import random
import statistics
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import psutil

import storeconn
from storeconn import DELETE, REMEMBER, Listener, Move
from storeconn.concurrency import tasks
from storeconn.testing import Azurite, FaultProxy, FilesEmulator
from storeconn.trigger.discovery.readiness import version_of
from storeconn.trigger.records import digest, file_record_name
from tests.benchmarks.rig.account import Link
from tests.benchmarks.rig.canned import CannedServer

DELAY = 0.02
SERVICES = ("blob", "files")
SMALL = b"order_id,quantity\n" + b"A1,3\n" * 200
SPAWN = multiprocessing.get_context("spawn")


def connect(service, secret):
    url = "azblob://bench" if service == "blob" else "azfile://bench"
    transport = storeconn.Transport(ca_bundle=os.environ.get("SSL_CERT_FILE"))
    return storeconn.connect(url, connection_string=secret, transport=transport)


def fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, SPAWN) as pool:
        return pool.submit(function, *arguments).result()


def sdk_loop(service, secret, threads):
    """List, download, delete. Returns the seconds and the files."""
    import requests
    from azure.storage.blob import ContainerClient
    from azure.storage.fileshare import ShareClient

    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, requests.adapters.HTTPAdapter(pool_maxsize=threads))
    kind = ContainerClient if service == "blob" else ShareClient
    sdk = kind.from_connection_string(secret, "bench", session=session)

    def take_blob(entry):
        assert sdk.download_blob(entry.name).readall() == SMALL
        sdk.delete_blob(entry.name)

    def take_file(entry):
        file = sdk.get_file_client(f"in/{entry.name}")
        assert file.download_file().readall() == SMALL
        file.delete_file()

    started = time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        if service == "blob":
            done = list(pool.map(take_blob, sdk.list_blobs("in/")))
        else:
            done = list(pool.map(take_file, sdk.list_directories_and_files("in")))
    return time.perf_counter() - started, len(done)


def listener_poll(service, secret, action, options):
    """One poll with a trivial handler. Returns the seconds and the files."""
    with connect(service, secret) as store:
        store.exists("warm-up")
        listener = Listener(store, "in", **options)

        @listener.on_file(after_process=action)
        def handler(content: bytes):
            assert content == SMALL

        started = time.perf_counter()
        handled = listener.poll().handled
        return time.perf_counter() - started, len(handled)


def _serve_emulated(service, pipe):
    with contextlib.ExitStack() as stack:
        if service == "blob":
            server = stack.enter_context(FaultProxy(stack.enter_context(Azurite())))
            server.latency, server.log = DELAY, False
        else:
            server = stack.enter_context(FilesEmulator(DELAY))
        pipe.send(server.connection_string)
        pipe.recv()


@contextlib.contextmanager
def emulated(service):
    ours, theirs = SPAWN.Pipe()
    process = SPAWN.Process(target=_serve_emulated, args=(service, theirs))
    process.start()
    theirs.close()
    try:
        yield ours.recv()
    finally:
        ours.send("stop")
        process.join()


@contextlib.contextmanager
def canned(service):
    with CannedServer(Link(delay=DELAY)) as server:
        yield server.account.connection_string


def drain_row(label, serve, service, count):
    with serve(service) as secret, connect(service, secret) as store:
        store.create_container()

        def timed(contestant, *arguments):
            paths = [f"in/{number:05}.dat" for number in range(count)]
            asyncio.run(tasks.each(paths, lambda path: store.aio.upload(path, SMALL), 64))
            seconds, done = fresh_process(contestant, service, secret, *arguments)
            assert (done, list(store.list("in/"))) == (count, [])
            return seconds

        one, sixteen = timed(sdk_loop, 1), timed(sdk_loop, 16)
        ours = sorted(timed(listener_poll, DELETE, {}) for _ in range(3))[1]
        unsettled = timed(listener_poll, DELETE, {"settle": 0})
        moving = timed(listener_poll, Move("done"), {})
    cells = [f"{seconds:.2f} s" for seconds in (one, sixteen, ours, unsettled, moving)]
    return f"| {label} | {' | '.join(cells)} | {one / ours:.1f}x | {sixteen / ours:.1f}x |"


def drain(count):
    print(f"Draining {count:,} files of 1 kB; the default listener is the median of three.\n")
    print(
        "| Server | SDK loop | On 16 threads | Listener | `settle=0` | `Move` | vs loop | vs 16 |"
    )
    print("|---" * 8 + "|")
    for label, serve, service in [
        ("Blob, canned", canned, "blob"),
        ("Files, canned", canned, "files"),
        ("Blob, Azurite", emulated, "blob"),
        ("Files, emulator", emulated, "files"),
    ]:
        print(drain_row(label, serve, service, count), flush=True)


def arrivals(service, secret, count, options):
    """Seconds from the end of each upload to its handler, while one handler never returns."""
    with connect(service, secret) as store:
        listener = Listener(store, "in", polling_interval=1, concurrency=8, **options)
        busy, over, sent, started = threading.Event(), threading.Event(), {}, {}

        @listener.on_file(after_process=DELETE)
        def handler(content: bytes, file: storeconn.FileInfo):
            if file.name == "slow.dat":
                busy.set()
                over.wait()
            else:
                started[file.path] = time.perf_counter()

        store.upload("in/slow.dat", SMALL)
        gaps = random.Random(0)
        with listener:
            try:
                assert busy.wait(30)
                for number in range(count):
                    store.upload(f"in/{number}.dat", SMALL)
                    sent[f"in/{number}.dat"] = time.perf_counter()
                    time.sleep(gaps.uniform(0, 0.04))
                deadline = time.monotonic() + 30
                while len(started) < count:
                    assert time.monotonic() < deadline, "files wait behind the slow one"
                    time.sleep(0.05)
            finally:
                over.set()
        return [started[path] - sent[path] for path in sent]


def latency(count):
    count //= 5
    print(f"Seconds from arrival to handler for {count:,} files, beside one that is in its handler")
    print("throughout, with `polling_interval=1` and `concurrency=8`.\n")
    print("| Service | Group | Median | 99th percentile |\n|---|---|--:|--:|")
    for service in SERVICES:
        for group in (None, "g"):
            with canned(service) as secret:
                seconds = arrivals(service, secret, count, {"group": group})
            median, worst = statistics.median(seconds), statistics.quantiles(seconds, n=100)[-1]
            print(f"| {service} | {'yes' if group else 'no'} | {median:.2f} | {worst:.2f} |")


def grouped(count):
    count //= 5
    print(f"One replica of a group, on {count:,} files, with `settle=0`.\n")
    print("| Service | Action | `concurrency` | Files a second | Requests a file |")
    print("|---|---|--:|--:|--:|")
    actions = {"`DELETE`": DELETE, "`Move`": Move("done")}
    with CannedServer(Link(delay=DELAY)) as server:
        for service, action, concurrency in itertools.product(SERVICES, actions, (1, 16)):
            server.clear()
            server.seed(service, [(f"in/{number}.dat", SMALL) for number in range(count)])
            server.take_counts()
            options = {"group": "g", "concurrency": concurrency, "settle": 0}
            secret = server.account.connection_string
            seconds, done = listener_poll(service, secret, actions[action], options)
            assert done == count
            each = server.take_counts()["requests"] / count
            print(f"| {service} | {action} | {concurrency} | {count / seconds:.0f} | {each:.1f} |")


def idle(count):
    count *= 100
    print(f"Polls over {count:,} remembered files, as requests and seconds.\n")
    print("| Service | A plain listing | First poll | Later polls |\n|---|---|---|---|")
    for service in SERVICES:
        with (
            CannedServer(Link(delay=DELAY)) as server,
            connect(service, server.account.connection_string) as store,
        ):
            server.seed(service, [(f"in/{number:06}.dat", 1) for number in range(count)])
            names = [file_record_name(digest(f.path), version_of(f)) for f in store.list("in/")]
            server.seed(service, [(f".storeconn/g/receipts/{name}", 1) for name in names])
            listener = Listener(store, "in", group="g")
            listener.on_file(after_process=REMEMBER)(lambda content: None)
            cells = []
            for step in (lambda store=store: list(store.list("in/")), listener.poll, listener.poll):
                server.take_counts()
                started = time.perf_counter()
                step()
                seconds = time.perf_counter() - started
                cells.append(f"{server.take_counts()['requests']}, {seconds:.2f} s")
            assert listener.stats.handled == listener.stats.backlog == 0
            print(f"| {service} | {' | '.join(cells)} |", flush=True)


def resident():
    return psutil.Process().memory_info().rss / 1e6


def many_polls(service, secret, polls):
    """Megabytes after a tenth of the polls and after all. Every tenth poll meets a new file."""
    with connect(service, secret) as store:
        listener, sizes = Listener(store, "in", settle=0), []
        listener.on_file(after_process=DELETE)(lambda content: None)
        for number in range(1, polls + 1):
            if number % 10 == 0:
                store.upload(f"in/{number}.dat", SMALL)
            listener.poll()
            if number in (polls // 10, polls):
                sizes.append(resident())
        assert listener.stats.handled == polls // 10
        return sizes


def large_backlog(service, secret, enough):
    """Megabytes at the start, and the most while a slow handler takes `enough` files."""
    with connect(service, secret) as store:
        store.exists("warm-up")
        listener, sizes = Listener(store, "large", settle=0, allow_sparse=True), [resident()]
        done = threading.Event()

        @listener.on_file
        def handler(content: bytes):
            time.sleep(0.3)
            if listener.stats.handled >= enough:
                done.set()

        with listener:
            while not done.wait(0.005):
                sizes.append(resident())
                assert not listener.stats.failed
        return sizes[0], max(sizes)


def memory(count):
    print("Resident memory, with no delay at the server.\n")
    print(
        f"| Service | After {count:,} polls | After {count * 10:,} | Before a backlog "
        f"| Peak with {count:,} files of 50 MB waiting |\n|---|---|---|---|---|"
    )
    with CannedServer(Link(delay=0, per_connection=1e9)) as server:
        secret = server.account.connection_string
        for service in SERVICES:
            server.seed(service, [(f"large/{number}.bin", 50_000_000) for number in range(count)])
            sizes = [
                *fresh_process(many_polls, service, secret, count * 10),
                *fresh_process(large_backlog, service, secret, 25),
            ]
            print(f"| {service} | {' | '.join(f'{size:.0f} MB' for size in sizes)} |", flush=True)


def main():
    parts = {part.__name__: part for part in (drain, latency, grouped, idle, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--files", type=int, default=1000)
    arguments = parser.parse_args()
    logging.basicConfig()
    for name, part in parts.items():
        if arguments.only in (None, name):
            part(arguments.files)
            print()


if __name__ == "__main__":
    main()
