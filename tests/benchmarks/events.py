"""Times a listener with events, beside one that polls and a queue loop on the official SDKs.

The canned server speaks TLS and adds 20 ms to each request. Messages go straight into its queue,
so Event Grid's own delay is not counted.
"""

import argparse
import base64
import contextlib
import itertools
import json
import queue
import random
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from storeconn import DELETE, REMEMBER, FileInfo, Listener
from storeconn.trigger.records import digest, file_record_name
from tests.benchmarks.listener import SMALL, SPAWN, connect
from tests.benchmarks.rig.canned import CannedServer
from tests.benchmarks.rig.entries import Entry

THREADS = 16


def arrive(services, names, with_events=True):
    """In the server: store blobs, and raise their events."""
    for name in names:
        services["blob"].seed("bench", name, Entry(len(SMALL), SMALL))
        event = {
            "topic": "/subscriptions/0/providers/Microsoft.Storage/storageAccounts/canned",
            "subject": f"/blobServices/default/containers/bench/blobs/{name}",
            "eventType": "Microsoft.Storage.BlobCreated",
            "data": {"api": "PutBlob", "url": name, "storageDiagnostics": "0" * 400},
        }
        if with_events:
            services["queue"].put(base64.b64encode(json.dumps(event).encode()).decode())
    return time.time()


def remembered(services, count):
    """In the server: store blobs that the group `g` has handled. In order, or it takes minutes."""
    names = [f"in/{number:07}.csv" for number in range(count)]
    entries = [Entry(1, b"a", modified=1_700_000_000 + number) for number in range(count)]
    versions = (f'"{entry.etag}" 1' for entry in entries)
    for name in sorted(map(file_record_name, map(digest, names), versions)):
        services["blob"].seed("bench", f".storeconn/g/receipts/{name}", Entry(1, b"a"))
    for name, entry in zip(names, entries, strict=True):
        services["blob"].seed("bench", name, entry)


def queue_state(services):
    return len(services["queue"]), services["queue"].requests


def listen(secret, line, action, options):
    """Send the time of each delivery, and `None` after the first listing."""
    listener, sending = Listener(connect("blob", secret), "in", **options), threading.Lock()

    @listener.on_file(after_process=action)
    def handle(content: bytes, file: FileInfo):
        assert content == SMALL
        if action is REMEMBER:
            with sending:
                line.send(time.time())

    with listener:
        while not listener.stats.polls:
            time.sleep(0.05)
        with sending:
            line.send(None)
        line.recv()


def sdk_loop(secret, line):
    """Receive 32 at a time; each thread downloads, deletes the blob and deletes the message."""
    import requests
    from azure.storage.blob import ContainerClient
    from azure.storage.queue import QueueClient

    session = requests.Session()
    session.mount("https://", requests.adapters.HTTPAdapter(pool_maxsize=THREADS + 1))
    blobs = ContainerClient.from_connection_string(secret, "bench", session=session)
    messages = QueueClient.from_connection_string(secret, "arrivals", session=session)

    def take(message):
        name = json.loads(base64.b64decode(message.content))["subject"].partition("/blobs/")[2]
        assert blobs.download_blob(name).readall() == SMALL
        blobs.delete_blob(name)
        messages.delete_message(message)

    line.send(None)
    with ThreadPoolExecutor(THREADS) as pool:
        while True:
            if not list(pool.map(take, messages.receive_messages(messages_per_page=32))):
                time.sleep(1)


@contextlib.contextmanager
def running(server, function, *arguments):
    """A contestant in a process of its own. Gives the process, and a queue of what it sends."""
    ours, theirs = SPAWN.Pipe()
    secret, heard = server.account.connection_string, queue.Queue()
    process = SPAWN.Process(target=function, args=(secret, theirs, *arguments))
    process.start()
    theirs.close()

    def hear():
        with contextlib.suppress(EOFError, OSError):
            while True:
                heard.put(ours.recv())

    threading.Thread(target=hear, daemon=True).start()
    try:
        yield psutil.Process(process.pid), heard
    finally:
        process.kill()
        process.join()


def cpu(process):
    return sum(process.cpu_times()[:2])


def drain(contestant, count, with_events=True):
    """Seconds from a burst's first request until no blob or message is left, and CPU for each."""
    with CannedServer() as server, running(server, *contestant) as (process, heard):
        heard.get()
        for names in (["in/warm-up"], [f"in/{number:05}.csv" for number in range(count)]):
            began, used = server.run(arrive, names, with_events), cpu(process)
            # Each waits up to a second before it next looks, which is latency and not speed.
            while server.run(is_untouched, len(names)):
                began = time.time()
                time.sleep(0.01)
            while server.run(left):
                time.sleep(0.02)
        return time.time() - began, (cpu(process) - used) / count


def is_untouched(services, count):
    return len(services["blob"].files("bench")) == count and not services["queue"].hidden


def left(services):
    return len(services["queue"]) + len(services["blob"].files("bench"))


def burst(options):
    events = {"events": "arrivals"}
    rows = {
        f"SDK queue loop, {THREADS} threads": [(sdk_loop,)],
        "Events, `concurrency=1`": [(listen, DELETE, events)],
        f"Events, `concurrency={THREADS}`": [(listen, DELETE, events | {"concurrency": THREADS})],
        "Polling each second": [(listen, DELETE, {"polling_interval": 1}), False],
    }
    print(f"A burst of {options.burst:,} small blobs, each read and deleted.\n")
    print("| | Seconds | Files a second | CPU for each, ms |\n|---|--:|--:|--:|")
    for title, (contestant, *more) in rows.items():
        runs = [drain(contestant, options.burst, *more) for _ in range(options.repeat)]
        seconds, each = map(statistics.median, zip(*runs, strict=True))
        print(f"| {title} | {seconds:.2f} | {options.burst / seconds:.0f} | {each * 1e3:.2f} |")


def in_place(options):
    numbers = itertools.count()

    def latency(server, heard, state):
        time.sleep(random.random())
        began = server.run(arrive, [f"in/new-{next(numbers)}.csv"], "events" in source)
        while (handled := heard.get()) is None:
            state["listed"] = time.time()
        return handled - began

    with CannedServer() as server:
        server.run(remembered, options.blobs)
        for source in [{"events": "arrivals"}] + [{"polling_interval": 60}] * options.polling:
            with running(server, listen, REMEMBER, {"group": "g", **source}) as (process, heard):
                state, began, during, peak = {}, time.time(), [], _Peak(process)
                while "events" in source and not state and heard.empty():
                    during.append(latency(server, heard, state))
                if not state:
                    heard.get()
                print(f"\n{source} over {options.blobs:,} remembered blobs:")
                seconds = state.get("listed", time.time()) - began
                print(f"- first listing: {seconds:.1f} s, {cpu(process):.1f} s of CPU")
                print(f"- peak memory: {peak.stop():.0f} MB")
                if "events" not in source:
                    continue
                if during:
                    print(f"- message to handler meanwhile: {_spread(during)}")
                after = [latency(server, heard, state) for _ in range(options.samples)]
                print(f"- message to handler afterwards: {_spread(after)}")
                time.sleep(2)
                server.take_counts()
                before, used = server.run(queue_state)[1], cpu(process)
                time.sleep(10)
                asked = server.run(queue_state)[1] - before
                others = server.take_counts()["requests"] - asked
                print(f"- in 10 idle seconds: {asked} queue requests, {others} others, ", end="")
                print(f"{cpu(process) - used:.2f} s of CPU")
                print(f"- memory between listings: {process.memory_info().rss / 1e6:.0f} MB")


class _Peak:
    def __init__(self, process):
        self._most, self._stopping = 0, threading.Event()

        def watch():
            while not self._stopping.wait(0.05):
                self._most = max(self._most, process.memory_info().rss)

        self._thread = threading.Thread(target=watch, daemon=True)
        self._thread.start()

    def stop(self):
        self._stopping.set()
        self._thread.join()
        return self._most / 1e6


def _spread(seconds):
    return f"median {statistics.median(seconds):.2f} s, most {max(seconds):.2f} s of {len(seconds)}"


def main():
    parts = {"burst": burst, "in-place": in_place}
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks events", description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--burst", type=int, default=2000)
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--blobs", type=int, default=1_000_000, help="the server needs 3 kB each")
    parser.add_argument("--no-polling", dest="polling", action="store_false", help="in-place only")
    parser.add_argument("--samples", type=int, default=20)
    options = parser.parse_args()
    for name in [options.only] if options.only else parts:
        parts[name](options)


if __name__ == "__main__":
    main()
