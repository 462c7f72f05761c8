"""Actions touch only the version that was handled, and lose none."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from azure.storage.blob import ContentSettings

from storeconn import DELETE, ConflictError, InvalidPathError, Move
from storeconn.testing import Fault
from tests.trigger.kit import NO_RETRY, files, only, watch


def contents(place):
    return sorted(place.get(path).decode() for path in files(place))


def test_without_an_action_a_file_fires_on_every_poll(place, store):
    place.put("in/a.txt", "x")
    listener = watch(store)
    listener.on_text(lambda text: None)
    assert [listener.poll().handled for _ in range(2)] == [["in/a.txt"]] * 2
    assert place.paths() == ["in/a.txt"]


@pytest.mark.parametrize("action", [DELETE, Move("done")], ids=["delete", "move"])
def test_a_file_overwritten_during_its_handler_is_delivered_again(place, store, action):
    place.put("in/a.txt", "one")
    listener, got = watch(store), []

    @listener.on_text(after_process=action)
    def handler(text):
        got.append(text)
        if text == "one":
            place.put("in/a.txt", "two")

    listener.poll()
    assert (files(place), contents(place)) == (["in/a.txt"], ["two"])
    listener.poll()
    assert got == ["one", "two"]
    assert contents(place) == ([] if action is DELETE else ["two"])


@pytest.mark.parametrize("action", [DELETE, Move("done")], ids=["delete", "move"])
def test_a_handler_may_consume_its_file(place, store, action):
    place.put("in/a.txt", "x")
    listener, errors = watch(store), []
    listener.on_text(after_process=action)(
        lambda text, file, client: client.move(file.path, "mine")
    )
    listener.on_error(errors.append)
    assert (listener.poll().handled, errors, files(place)) == (["in/a.txt"], [], ["mine"])


@pytest.mark.parametrize(("keep", "kept"), [(True, ["0", "1", "2"]), (False, ["2"])])
def test_a_move_takes_the_place_of_an_archived_file(place, store, keep, kept):
    listener, got = watch(store), []
    listener.on_text(after_process=Move("done", keep_replaced=keep))(got.append)
    for version in "012":
        place.put("in/orders.txt", version)
        listener.poll()
    assert (got, contents(place), place.get("done/orders.txt")) == (["0", "1", "2"], kept, b"2")
    assert all(path.startswith("done/orders.") and path.endswith(".txt") for path in files(place))


def test_listeners_that_move_to_one_name_at_once_keep_every_version(place):
    expected = [f"{folder}-{number}" for folder in "abc" for number in range(4)]
    for text in expected:
        place.put(f"{text.replace('-', '/')}/same.txt", text)
    start = threading.Barrier(3)

    def drain(folder):
        with place.connect() as store:
            listener, got = watch(store, folder), []
            listener.on_text(after_process=Move("done", preserve_subdirs=False))(got.append)
            start.wait()
            while listener.poll().failed:
                pass
            return got

    with ThreadPoolExecutor(3) as pool:
        assert sorted(text for got in pool.map(drain, "abc") for text in got) == expected
    assert contents(place) == expected
    assert all(path.startswith("done/same.") for path in files(place))


def move_with_an_outage(faulty, store, kind, step):
    """Replace an archived file, losing the service at one request. True if that was reached."""

    def everything_after(_):
        faulty.proxy.faults.add(Fault("drop", times=None))

    fault = Fault(kind, skip=step, callback=everything_after)
    listener = watch(store, f"in{step}")
    listener.on_text(after_process=Move(f"done{step}"))(lambda _: faulty.proxy.faults.add(fault))
    listener.poll()
    faulty.proxy.faults.clear()
    return fault.fired


@pytest.mark.parametrize("kind", [pytest.param("drop", marks=pytest.mark.slow), "lose_reply"])
def test_an_outage_from_any_step_of_a_replacing_move_loses_nothing(faulty, kind):
    with faulty.direct.connect() as store:
        for step in range(50):
            store.write(f"in{step}/a.txt", "new")
            store.write(f"done{step}/a.txt", "old")
            with faulty.connect(retry=NO_RETRY) as doomed:
                reached = move_with_an_outage(faulty, doomed, kind, step)
            successor = watch(store, f"in{step}")
            successor.on_text(after_process=Move(f"done{step}"))(lambda text: None)
            assert not successor.poll().failed
            assert list(store.list(f"in{step}/")) == []
            assert {store.read(file.path) for file in store.list(f"done{step}/")} == {"old", "new"}
            assert store.read(f"done{step}/a.txt") == "new"
            if not reached:
                break
    assert 5 < step < 49


def test_destinations_inside_the_watched_folder_are_never_listed(faulty):
    for path in ("in/a.txt", "in/x/b.txt", "in/x/done2/c.txt", "in/x/done/old.txt", "in2/d.txt"):
        faulty.put(path, path)
    with faulty.connect() as store:
        listener = watch(store)
        listener.on_text(after_process=Move("in/x/done"))(lambda text: None)
        assert sorted(listener.poll().handled) == ["in/a.txt", "in/x/b.txt", "in/x/done2/c.txt"]
        faulty.proxy.requests.clear()
        assert listener.poll().handled == []
        for request in faulty.proxy.requests:
            listed = request.query.get("prefix", request.path).rstrip("/")
            assert not listed.endswith("x/done")
            assert faulty.kind == "files" or "delimiter" in request.query or "done2" in listed


def test_watching_the_root_passes_over_archives_and_records(place, store):
    for path in ("a.txt", ".storeconn/g/b.txt", "sub/.storeconn/g/c.txt"):
        place.put(path, "x")
    listener = watch(store, "")
    listener.on_text(after_process=Move("done"))(lambda text: None)
    assert [listener.poll().handled for _ in range(2)] == [["a.txt"], []]


@only("files")
def test_a_share_ignores_the_letter_case_of_folders(place, store):
    place.put("In/Sub/a.txt", "x")
    place.put("In/DONE/old.txt", "x")
    listener = watch(store, "in")
    listener.on_text(after_process=Move("IN/done"))(lambda text: None)
    assert [len(listener.poll().handled) for _ in range(2)] == [1, 0]
    assert files(place) == ["In/DONE/Sub/a.txt", "In/DONE/old.txt"]


@only("local")
def test_a_destination_may_contain_the_watched_folder_but_not_feed_it(place, store):
    place.put("top/in/a.txt", "a")
    place.put("top/in/in/b.txt", "b")
    listener, got, errors = watch(store, "top/in"), [], []
    listener.on_text(after_process=Move("top"))(got.append)
    listener.on_error(errors.append)
    listener.poll()
    listener.poll()
    assert (sorted(got), files(place)) == (["a", "b"], ["top/a.txt", "top/in/in/b.txt"])
    assert {type(error) for error in errors} == {InvalidPathError}


@only("local", "files")
def test_a_directory_in_the_way_is_left_alone(place, store):
    place.put("in/a.txt", "new")
    place.put("done/a.txt/inner", "old")
    listener, errors = watch(store), []
    listener.on_text(after_process=Move("done"))(lambda text: None)
    listener.on_error(errors.append)
    assert listener.poll().failed == ["in/a.txt"]
    assert isinstance(errors[0], ConflictError)
    assert files(place) == ["done/a.txt/inner", "in/a.txt"]


def test_awkward_names_survive(place, store):
    names = sorted(["r[1].txt", "a#1.txt", "50%.txt", "a+b c.txt", "größe.txt", "%s.txt"])
    for name in names:
        place.put(f"in/{name}", name)
    listener = watch(store, group="g")
    listener.on_text(after_process=Move("done"))(lambda text: None)
    listener.poll()
    assert files(place) == [f"done/{name}" for name in names]


@only("blob")
def test_a_blob_with_a_doubled_slash_can_be_archived(place, store):
    place.put("in//a.txt", "x")
    listener = watch(store)
    listener.on_text(after_process=Move("done"))(lambda text: None)
    assert (listener.poll().handled, files(place)) == (["in//a.txt"], ["done/a.txt"])


@only("blob")
@pytest.mark.parametrize("md5", [None, bytes(16)], ids=["no MD5", "wrong MD5"])
@pytest.mark.parametrize("size", [1, 64 << 10, 70_000])
def test_a_moved_blob_has_all_that_it_had_when_its_handler_ended(place, store, size, md5):
    data = random.Random(size).randbytes(size)
    blob = place.sdk.get_blob_client("in/a.bin")
    settings = ContentSettings("a/b", "gzip", "de", "inline", "no-cache", md5)
    blob.stage_block("a", data)
    blob.commit_block_list(["a"], settings, metadata={"Sender": "acme"})
    listener = watch(store)

    @listener.on_file(after_process=Move("done"))
    def handler(content: bytes):
        # Neither makes a new version.
        store.set_tags("in/a.bin", {"state": "seen"})
        store.set_tier("in/a.bin", "Cool")

    before = store.head("in/a.bin")
    assert listener.poll().handled == ["in/a.bin"]
    after = store.head("done/a.bin")
    assert (files(place), store.download("done/a.bin")) == (["done/a.bin"], data)
    assert (after.content_type, after.metadata) == ("a/b", before.metadata)
    assert before.content_headers.items() <= after.content_headers.items()
    assert (store.tags("done/a.bin"), after.tier) == ({"state": "seen"}, "Cool")
