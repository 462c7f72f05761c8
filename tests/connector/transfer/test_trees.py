"""Folders are copied, moved and deleted whole, or with every failure reported."""

import asyncio
import itertools
import pickle
import sys
from functools import partial

import attrs
import pytest

import storeconn
from storeconn.connector import Transfers
from storeconn.testing import Fault
from tests.support.faults import QUICK, sent, visible

TREE = {"a": b"1", "empty": b"", "sub/b": b"22", "sub/deep/größe #3": b"333"}


def fill(place, folder, tree=TREE):
    for path, data in tree.items():
        place.put(f"{folder}/{path}", data)


def contents(place, folder):
    inside = (path for path in place.paths() if path.startswith(f"{folder}/"))
    return {path.removeprefix(f"{folder}/"): place.get(path) for path in inside}


@pytest.mark.parametrize(
    ("one", "other"), list(itertools.product(("local", "files", "blob"), repeat=2))
)
def test_a_tree_merges_into_any_backend(new_place, one, other):
    source, target = new_place(one), new_place(other)
    fill(source, "src")
    source.put("src2/not", "x")
    fill(target, "copy", {"a": b"old", "kept": b"k"})
    with source.connect() as here, target.connect() as there:
        copied = here.copy("src", "copy", to=there, recursive=True)
        moved = here.move("src/", "moved/", to=there, recursive=True)
        assert not here.exists("src")
    assert copied == moved == storeconn.CopyInfo("success", files=4, bytes=6)
    assert contents(target, "copy") == TREE | {"kept": b"k"}
    assert (contents(target, "moved"), source.paths()) == (TREE, ["src2/not"])


def test_empty_directories_move_along(store):
    store.make_dir("src/empty")
    store.make_dir("bare")
    store.write("src/a", "x")
    store.move("src", "dst", recursive=True)
    store.move("bare", "dst/bare", recursive=True)
    assert [entry.path for entry in store.list(recursive=False)] == ["dst"]
    assert store.head("dst/empty").is_dir
    assert store.head("dst/bare").is_dir


def test_recursive_calls_take_a_file_too(place, store):
    store.write("a", "x")
    store.copy("a", "b", recursive=True)
    store.move("a", "c", recursive=True)
    store.delete("b", recursive=True)
    assert place.paths() == ["c"]


def test_a_missing_folder_is_not_found(store):
    for call in (store.copy, store.move):
        with pytest.raises(storeconn.NotFoundError):
            call("missing", "dst", recursive=True)
    with pytest.raises(storeconn.NotFoundError):
        store.delete("missing", recursive=True)
    store.delete("missing", recursive=True, missing_ok=True)
    assert not store.exists("dst")


def test_a_folder_needs_recursive(store):
    store.write("d/a", "x")
    for call in (store.copy, store.move):
        with pytest.raises(storeconn.ConflictError, match="recursive=True"):
            call("d", "e")


@pytest.mark.parametrize("target", ["src", "src/inside"])
def test_a_folder_does_not_go_into_itself(place, store, target):
    fill(place, "src")
    with pytest.raises(storeconn.InvalidPathError):
        store.move("src", target, recursive=True, overwrite=True)
    assert contents(place, "src") == TREE


def test_a_move_up_does_not_overwrite_what_it_has_yet_to_move(place, store):
    fill(place, "d", {"a": b"outer", "d/a": b"inner"})
    with pytest.raises(storeconn.TreeError) as raised:
        store.move("d", "/", recursive=True, overwrite=True)
    assert list(raised.value.failures) == ["d/d/a"]
    assert (place.get("a"), place.get("d/d/a")) == (b"outer", b"inner")


def test_a_file_that_cannot_move_stays_and_the_rest_go(place, store):
    fill(place, "src")
    place.put("dst/sub/b", "taken")
    with pytest.raises(storeconn.TreeError) as raised:
        store.move("src", "dst", recursive=True)
    [(path, error)] = pickle.loads(pickle.dumps(raised.value)).failures.items()
    assert (path, type(error)) == ("src/sub/b", storeconn.AlreadyExistsError)
    assert contents(place, "src") == {"sub/b": b"22"}
    assert contents(place, "dst") == TREE | {"sub/b": b"taken"}


def test_names_that_collide_or_cannot_be_stored_are_all_reported(new_place):
    container, share = new_place("blob"), new_place("files")
    names = ["A.csv", "a.csv", "why?.txt", "d//e", "f", "f/g", "fine"]
    fill(container, "src", {name: name for name in names})
    with pytest.raises(storeconn.TreeError) as raised:
        container.connect().move("src", "dst", to=share.connect(), recursive=True, overwrite=True)
    stayed, moved = contents(container, "src"), contents(share, "dst")
    assert {f"src/{name}" for name in stayed} == set(raised.value.failures)
    assert stayed | moved == {name: name.encode() for name in names}
    assert (len(stayed), len(moved)) == (4, 3)


def test_names_that_blob_would_merge_are_reported(new_place):
    share, container = new_place("files"), new_place("blob")
    fill(share, "src", {"a": b"1", "a.": b"2"})
    with pytest.raises(storeconn.TreeError):
        share.connect().move("src", "dst", to=container.connect(), recursive=True, overwrite=True)
    assert (contents(share, "src"), contents(container, "dst")) == ({"a.": b"2"}, {"a": b"1"})


@pytest.mark.parametrize("faulty", ["blob"], indirect=True)
@pytest.mark.parametrize("name", ["../out", "x/../../out", "./out", "/out", "..\\out"])
def test_a_listed_name_cannot_lead_out_of_the_folder(faulty, tmp_path, name):
    def rename(_request, reply):
        return attrs.evolve(reply, body=reply.body.replace(b"src/odd", f"src/{name}".encode()))

    for path in ("src/odd", "src/fine", "src/out", "out"):
        faulty.put(path, path)
    faulty.proxy.rewrite = rename
    with faulty.connect() as client:
        with pytest.raises(storeconn.TreeError) as raised:
            client.copy("src", "dst", to=storeconn.connect(tmp_path), recursive=True)
        assert list(raised.value.failures) == [f"src/{name}"]
        files = sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*"))
        assert files == ["dst", "dst/fine", "dst/out"]
        with pytest.raises(storeconn.TreeError):
            client.delete("src", recursive=True)
    assert "out" in faulty.paths()


def test_a_target_that_refuses_everything_ends_the_job_early(faulty, tmp_path):
    for number in range(2000):
        (tmp_path / str(number)).touch()
    faulty.proxy.faults.add(Fault(status=403, times=None))
    with faulty.connect(**QUICK) as there, pytest.raises(storeconn.AuthorizationError):
        storeconn.connect(tmp_path).copy("/", "dst", to=there, recursive=True)
    assert len(sent(faulty)) < 2000


@pytest.mark.parametrize("count", [300, pytest.param(2000, marks=pytest.mark.slow)])
def test_a_large_folder_is_deleted_in_batches_or_side_by_side(faulty, tmp_path, count):
    for number in range(count):
        (tmp_path / str(number)).touch()
    storeconn.connect(tmp_path).copy("/", "d", to=faulty.direct.connect(), recursive=True)
    with faulty.connect() as client:
        client.delete("d", recursive=True)
    assert faulty.paths() == []
    if faulty.kind == "blob":
        assert len(sent(faulty)) <= count // 256 + 4
    else:
        assert faulty.proxy.connections > 8


def test_many_files_are_deleted_with_every_failure_reported(place, store):
    fill(place, "d")
    with pytest.raises(storeconn.TreeError) as raised:
        store.delete_many(["d/a", "/d/a", "missing", "d/empty"])
    assert {path: type(error) for path, error in raised.value.failures.items()} == {
        "missing": storeconn.NotFoundError
    }
    store.delete_many(["d/a", "d/sub/b"], missing_ok=True)
    store.delete_many([])
    assert visible(place) == ["d/sub/deep/größe #3"]


@pytest.mark.parametrize("limit", [1, 2, 7, sys.maxsize])
def test_transfers_keep_to_their_limit_and_go_on_past_a_failure(limit):
    running, widths = set(), []

    async def work(name):
        running.add(name)
        widths.append(len(running))
        await asyncio.sleep(0)
        running.remove(name)
        if name == "3":
            raise storeconn.ChangedError("changed")

    async def transfer():
        async with Transfers(limit) as transfers:
            for name in map(str, range(20)):
                await transfers.add(name, partial(work, name))
        return transfers.failures

    assert list(asyncio.run(transfer())) == ["3"]
    assert (len(widths), max(widths)) == (20, min(limit, 20))


@pytest.mark.parametrize("ending", [ValueError, GeneratorExit, asyncio.CancelledError])
async def test_an_error_that_is_not_ours_stops_every_transfer(ending):
    begun, stopped = [], []

    async def work(number):
        begun.append(number)
        if number == 3:
            raise ending
        try:
            await asyncio.Event().wait()
        finally:
            stopped.append(number)

    with pytest.raises(ending):  # noqa: PT012
        async with Transfers(4) as transfers:
            for number in range(1000):
                await transfers.add(str(number), partial(work, number))
    assert (begun, sorted(stopped)) == ([0, 1, 2, 3], [0, 1, 2])
