"""A client among threads, event loops, forks and signals, and at the end of a program."""

import asyncio
import gc
import os
import pickle
import re
import signal
import subprocess
import sys
import textwrap
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import storeconn
from storeconn import ConfigError
from storeconn.testing import Fault, Place
from tests.support.sign_ins import secured  # noqa: F401

# ruff: noqa: F811
MIB = 1 << 20
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork or SIGINT")
on_files = pytest.mark.parametrize("place", ["files"], indirect=True)


def start(place, body):
    """Run a script that has a `store`, with every warning shown."""
    script = (
        "import asyncio, gc, os, sys, threading, time, warnings, storeconn\n"
        "warnings.filterwarnings('ignore', '.*multi-threaded.*fork')\n"
        f"connect = lambda: storeconn.connect({place.url!r}, **{dict(place.settings)!r})\n"
        f"store = connect()\n{textwrap.dedent(body)}"
    )
    pipe = subprocess.PIPE
    command = [sys.executable, "-X", "dev", "-c", script]
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True)


def finish(process, sent=None, said=""):
    """The script's output, given that it ends well, soon and quietly."""
    with process:
        try:
            out, err = process.communicate(sent, timeout=40)
        finally:
            process.kill()
    # On a busy machine, debug mode times the callbacks of the script's own loop as slow.
    err = re.sub(r"(?m)^Executing <.* seconds\n", "", err)
    assert (process.returncode, bool(re.fullmatch(said, err))) == (0, True), err
    return out


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_threads_share_one_client(store):
    def work(number):
        store.write(f"{number % 4}/{number}.txt", str(number))
        return store.read(f"{number % 4}/{number}.txt")

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(work, range(64))) == list(map(str, range(64)))


def test_loops_on_several_threads_share_one_client(store):
    store.write("a", "x")

    async def read_many():
        return await asyncio.gather(*(store.aio.read("a") for _ in range(10)))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: asyncio.run(read_many()), range(8))) == [["x"] * 10] * 8


def test_closing_does_not_fail_the_calls_of_other_threads(azure_place):
    azure_place.put("a", "x")
    with azure_place.connect(retry={"delay": 0.01}) as store, ThreadPoolExecutor(4) as pool:
        reads = [pool.submit(store.read, "a") for _ in range(100)]
        reads[10].result()
        store.close()
        assert {read.result() for read in reads} == {"x"}


def test_a_client_works_inside_a_running_loop_and_in_one_after_another(store):
    async def both_ways(path):
        store.write(path, path)
        return store.exists(path), await store.aio.read(path)

    assert [asyncio.run(both_ways(path)) for path in "ab"] == [(True, "a"), (True, "b")]


def test_a_used_client_pickles(place):
    store = place.connect(retry={"attempts": 2})
    store.write("a", "x")
    assert pickle.loads(pickle.dumps(store)).read("a") == "x"
    assert asyncio.run(pickle.loads(pickle.dumps(store.aio)).read("a")) == "x"


def test_a_pickled_client_works_in_another_process(azure_place, azure_store):
    azure_store.write("a", "x")
    child = start(azure_place, "import pickle; print(pickle.loads(eval(input())).read('a'))")
    assert finish(child, repr(pickle.dumps(azure_store))) == "x\n"


def test_a_credential_that_cannot_be_pickled_is_told_the_alternatives():
    with pytest.raises(ConfigError, match="top level of a module"):
        pickle.dumps(storeconn.connect("azblob://box@acme", sas_token=lambda: "sig=x"))


def test_callbacks_and_generators_run_on_the_calling_thread_and_may_use_the_client(store):
    store.write("a", "x")
    threads = set()

    def chunks():
        threads.add(threading.current_thread())
        yield store.download("a")

    store.upload("b", chunks())
    store.copy("b", "c", progress=lambda *_: threads.add(threading.current_thread()))
    assert (threads, store.read("c")) == ({threading.current_thread()}, "x")


@on_files
@pytest.mark.timeout(30)
@pytest.mark.parametrize("raised", [SystemExit, KeyboardInterrupt, StopIteration])
def test_no_exception_of_a_callback_stops_the_shared_loop(store, raised):
    def fail(*_):
        raise raised

    async def chunks():
        yield fail()

    store.write("a", "x")
    for call in (lambda: store.upload("b", chunks()), lambda: store.copy("a", "c", progress=fail)):
        with pytest.raises(RuntimeError if raised is StopIteration else raised):
            call()
    assert store.read("a") == "x"


@on_files
def test_a_blocking_call_on_the_shared_loop_is_refused_rather_than_hung(store):
    async def chunks():
        yield store.download("a")

    with pytest.raises(ConfigError, match="would hang"):
        store.upload("b", chunks())


def test_a_connection_keeps_no_result_alive(azure_place):
    azure_place.put("a", "x")
    with azure_place.connect() as store:
        file = store.open("a")
        reader = weakref.ref(file.raw._reader)
        del file
        gc.collect()
        assert reader() is None


@pytest.mark.timeout(600)
@pytest.mark.parametrize("count", [30, pytest.param(2000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("way", ["blocking", "failing", "own loop", "new loops"])
@on_files
def test_clients_that_are_dropped_leave_nothing_behind(place, way, count):
    place.put("a", "x")

    async def read(times):
        for _ in range(times):
            await place.connect_async().read("a")

    def use(times):
        if way == "own loop":
            return asyncio.run(read(times))
        for _ in range(times):
            if way == "new loops":
                asyncio.run(read(1))
            elif way == "blocking":
                place.connect().read("a")
            else:
                with pytest.raises(FileNotFoundError):
                    place.connect().read("missing")
        return None

    def held():
        gc.collect()
        sessions = sum(type(each).__name__ == "ClientSession" for each in gc.get_objects())
        return sessions + len(psutil.Process().net_connections()) + threading.active_count()

    use(1)
    before = held()
    use(count)
    eventually(lambda: held() < before + 5)


ENDINGS = {
    "never closed": "list(store.list())",
    "many clients": "for _ in range(30): connect().exists('a')",
    "half a listing": "entries = store.list(); next(entries)",
    "a dropped listing": "next(store.list())",
    "half the rows": "rows = store.read('big.csv', 'csv'); next(rows)",
    "dropped rows": "next(store.read('big.csv', 'csv'))",
    "an open reader": "file = store.open('big.csv'); file.read(1 << 20)",
    "an open writer": "file = store.open('new', 'wb'); file.write(bytes(9 << 20))",
    "a dropped writer": "store.open('new', 'wb').write(bytes(9 << 20))",
    "an open text writer": "file = store.open('new', 'w'); file.write('x')",
    "a generator inside with": """
        def entries():
            with connect() as own, own.open("new", "wb") as file:
                file.write(b"x")
                yield from own.list()
        rest = entries(); next(rest)
    """,
    "a thread that outlives main": """
        threading.Thread(target=lambda: (threading.main_thread().join(), store.head("a"))).start()
    """,
    "a daemon thread at work": """
        def work():
            while True: store.head("a")
        store.head("a")
        threading.Thread(target=work, daemon=True).start()
    """,
    "a call from atexit": """
        import atexit; atexit.register(store.head, "a"); store.head("a")
    """,
    "asyncio.run": "for _ in range(2): asyncio.run(store.aio.head('a'))",
    "dropped in asyncio.run": """
        async def main():
            for _ in range(3): await connect().aio.head("a")
        asyncio.run(main())
    """,
    "half-read in asyncio.run": """
        async def main():
            global rows, entries
            rows, entries = await store.aio.read("big.csv", "csv"), store.aio.list()
            await anext(rows), await anext(entries)
        asyncio.run(main())
    """,
    "left by break in asyncio.run": """
        async def main():
            async for _ in store.aio.list(): break
            async for _ in store.aio.read("big.csv", "csv"): break
        asyncio.run(main())
    """,
    "an async writer": """
        async def main():
            await (await store.aio.open("new", "wb")).write(bytes(9 << 20))
        asyncio.run(main())
    """,
}
EVERYDAY = ("half the rows", "a generator inside with")


@pytest.mark.parametrize(
    "ending",
    [name if name in EVERYDAY else pytest.param(name, marks=pytest.mark.slow) for name in ENDINGS],
)
def test_a_program_ends_quietly_and_publishes_no_fragment(place, ending):
    for path in ("a", "in/b", "in/deep/c"):
        place.put(path, "x")
    place.put("big.csv", "name\n" + f"{'x' * 99}\n" * 150_000)
    said = "storeconn: 'new' was not written.*\n" if "new" in ENDINGS[ending] else ""
    finish(start(place, ENDINGS[ending]), said=said)
    assert "new" not in place.paths()


@pytest.mark.parametrize("secured", ["files"], indirect=True)
@pytest.mark.parametrize(
    "ending",
    [
        "store.exists('a')",
        "connect().exists('a')",
        "asyncio.run(store.aio.exists('a'))",
        pytest.param(
            "store.exists('a'); child = os.fork(); store.exists('a'); child and os.wait()",
            marks=posix,
        ),
    ],
)
def test_a_program_that_signed_in_over_tls_ends_quietly(secured, ending):
    settings = secured.settings("client_secret")
    settings["transport"] = {"ca_bundle": secured.entra.ca_bundle}
    finish(start(Place("files", secured.url, settings), ending))
    assert len(secured.entra.issued) == 1


@pytest.mark.parametrize("last", ["", "loop.close()", "del store; gc.collect(); loop.close()"])
@on_files
def test_a_program_that_runs_a_loop_by_hand_ends_quietly(place, last):
    script = f"""
        # Such a program is itself warned of its loop, and of the sockets that closing it strands.
        warnings.simplefilter("ignore", ResourceWarning)
        loop = asyncio.new_event_loop()
        loop.run_until_complete(store.aio.exists("a"))
        {last}
    """
    finish(start(place, script))


@posix
def test_parent_and_forked_children_read_at_once(place):
    place.put("a", "x")
    script = """
        def work():
            for _ in range(20):
                assert store.read("a") == "x"
        work()
        busy = threading.Thread(target=work)
        busy.start()
        children = []
        for _ in range(2):
            if not (child := os.fork()):
                work()
                store.close()
                gc.collect()
                assert asyncio.run(store.aio.read("a")) == "x"
                sys.exit()
            children.append(child)
        work()
        busy.join()
        print([os.waitpid(child, 0)[1] for child in children])
        work()
    """
    assert finish(start(place, script)) == "[0, 0]\n"


@posix
def test_a_child_that_exits_leaves_its_parents_writer_and_iterator_alone(place):
    place.put("a", "x")
    script = """
        pages = store.list_pages()
        next(pages)
        with store.open("new", "wb") as file:
            file.write(bytes(9 << 20))
            if not (child := os.fork()):
                for step in (lambda: file.write(bytes(1 << 20)), lambda: next(pages)):
                    try:
                        step()
                    except storeconn.ConfigError:
                        print("refused")
                sys.exit()
            os.waitpid(child, 0)
            file.write(b"end")
    """
    assert finish(start(place, script)) == "refused\nrefused\n"
    assert place.get("new") == bytes(9 * MIB) + b"end"


@posix
@pytest.mark.parametrize(
    ("call", "stalled"),
    [
        ("store.upload('a', bytes(9 << 20))", {"method": "PUT", "query": "comp="}),
        ("store.download_file('a', {local!r})", {"method": "GET", "after_bytes": 1}),
    ],
    ids=["upload", "download"],
)
def test_ctrl_c_cancels_the_call_and_leaves_the_client_usable(faulty, tmp_path, call, stalled):
    faulty.put("a", "old")
    reached = threading.Event()
    faulty.proxy.faults.add(Fault("stall", **stalled, callback=lambda _: reached.set()))
    script = f"""
        import signal; signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            {call.format(local=str(tmp_path / "a"))}
        except KeyboardInterrupt:
            print(store.read("a"))
    """
    process = start(faulty, script)
    assert reached.wait(30)
    process.send_signal(signal.SIGINT)
    assert finish(process) == "old\n"
    assert (faulty.paths(), list(tmp_path.iterdir())) == (["a"], [])
