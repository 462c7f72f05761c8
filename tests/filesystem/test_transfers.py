"""`get`, `put`, `cp` and `mv`: nothing lost, and nothing written out of place."""

import io

import attrs
import pytest
from fsspec.callbacks import Callback

import storeconn
from storeconn.testing import Fault
from tests.filesystem.conftest import blob_only

TREE = ["a", "d/b", "d/e/c"]


def fill(fs, folder):
    fs.pipe({f"{folder}/{name}": name.encode() for name in TREE})


def on_disk(folder):
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


@pytest.mark.parametrize("source", ["src", "src/*"])
def test_mv_moves_a_tree(fs, top, azure_place, source):
    fill(fs, f"{top}/src")
    fs.mv(f"{top}/{source}", f"{top}/dst", recursive=True)
    assert {p: azure_place.get(p) for p in azure_place.paths()} == {
        f"dst/{name}": name.encode() for name in TREE
    }
    assert not fs.exists(f"{top}/{source.replace('*', 'd')}")


def test_mv_into_a_directory_over_a_file_and_to_another_container(fs, top, azure_place, new_place):
    other = new_place(azure_place.kind)
    fill(fs, f"{top}/src")
    fs.mv(f"{top}/src/a", f"{top}/src/d/b")
    fs.mv(f"{top}/src/d/b", f"{top}/src/d")
    fs.mv(f"{top}/src/d", f"{top}/src", recursive=True)
    fs.mv(f"{top}/src/d", other.container, recursive=True)
    assert (fs.find(top), other.paths(), other.get("d/b")) == ([], ["d/b", "d/e/c"], b"a")


def test_a_batch_size_without_limit_still_waits_for_every_file(fs, top, azure_place):
    fill(fs, f"{top}/src")
    fs.copy(f"{top}/src", f"{top}/dst", recursive=True, batch_size=10**9)
    assert len(azure_place.paths()) == 2 * len(TREE)


def test_mv_refuses_what_would_lose_a_file(fs, top, azure_place):
    fs.pipe({f"{top}/{name}": name.encode() for name in ("a", "b", "d/a")})
    with pytest.raises(storeconn.ConflictError, match="both a source and a target"):
        fs.mv([f"{top}/a", f"{top}/b"], [f"{top}/b", f"{top}/a"])
    with pytest.raises(storeconn.InvalidPathError):
        fs.mv(f"{top}/d", f"{top}/d/inside", recursive=True)
    with pytest.raises(IsADirectoryError):
        fs.mv(f"{top}/d", f"{top}/e")
    with pytest.raises(FileExistsError):
        fs.mv(f"{top}/a", f"{top}/b", overwrite=False)
    with pytest.raises(FileNotFoundError):
        fs.mv(f"{top}/gone", f"{top}/b", recursive=True)
    with pytest.raises(storeconn.TreeError, match="would both become"):
        fs.mv([f"{top}/a", f"{top}/d/a"], f"{top}/out/")
    assert sorted(map(azure_place.get, azure_place.paths())) == [b"a", b"b", b"d/a"]


@pytest.mark.parametrize("source", ["src", "src/*"])
def test_a_source_whose_copy_failed_survives_mv(watched, faulty, source):
    top = faulty.container
    fill(watched, f"{top}/src")
    faulty.proxy.faults.add(Fault("status", method="PUT", path="dst/d/b", status=500, times=None))
    with pytest.raises(storeconn.TreeError) as caught:
        watched.mv(f"{top}/{source}", f"{top}/dst", recursive=True)
    assert list(caught.value.failures) == [f"{top}/src/d/b"]
    assert faulty.paths() == ["dst/a", "dst/d/e/c", "src/d/b"]


def test_a_recursive_copy_hides_no_missing_source_or_container(fs, top):
    fill(fs, f"{top}/src")
    with pytest.raises(FileNotFoundError):
        fs.cp(f"{top}/gone", f"{top}/dst", recursive=True)
    with pytest.raises(FileNotFoundError):
        fs.cp(f"{top}/src", "no-such-container/dst", recursive=True, on_error="ignore")


@pytest.mark.parametrize("faulty", ["blob"], indirect=True)
@pytest.mark.parametrize("name", ["src/../../out", "src/link/out", "src//../../out", "src/.."])
@pytest.mark.parametrize("source", ["src/", "src/**"])
def test_get_never_writes_outside_its_target(watched, faulty, tmp_path, name, source):
    for path in ("src/good", "src/link/out", "src/odd", "out"):
        faulty.put(path, b"1")
    faulty.proxy.rewrite = lambda _, reply: attrs.evolve(
        reply, body=reply.body.replace(b">src/odd<", f">{name}<".encode())
    )
    target = tmp_path / "deep" / "target"
    target.mkdir(parents=True)
    (target / "link").symlink_to(tmp_path)
    with pytest.raises(storeconn.Error):
        watched.get(f"{faulty.container}/{source}", target, recursive=True)
    (target / "link").unlink()
    assert set(on_disk(tmp_path)) <= {"deep/target/good"}


def test_a_failed_get_leaves_the_local_file(watched, faulty, tmp_path):
    faulty.put("a", b"new" * 1000)
    (tmp_path / "a").write_text("old")
    faulty.proxy.faults.add(Fault("cut_reply", method="GET", after_bytes=0, times=None))
    with pytest.raises(storeconn.ServiceError):
        watched.get(f"{faulty.container}/a", tmp_path / "a")
    assert (on_disk(tmp_path), (tmp_path / "a").read_text()) == (["a"], "old")


@pytest.mark.parametrize("azure_place", ["files"], indirect=True)
def test_put_reports_names_that_a_share_takes_for_one(fs, top, azure_place, tmp_path):
    for name in ("A.csv", "a.csv"):
        (tmp_path / name).write_text(name)
    if len(on_disk(tmp_path)) < 2:
        pytest.skip("this disk ignores letter case too")
    with pytest.raises(storeconn.TreeError, match="would both become"):
        fs.put(tmp_path, f"{top}/d", recursive=True)
    assert azure_place.get("d/A.csv") == b"A.csv"


def test_put_reports_a_linked_folder(fs, top, azure_place, tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "real" / "a").write_text("1")
    (tmp_path / "link").symlink_to(tmp_path / "real")
    with pytest.raises(storeconn.TreeError, match="link"):
        fs.put(tmp_path, f"{top}/d", recursive=True)
    assert azure_place.paths() == ["d/real/a"]


class Branching(Callback):
    def __init__(self):
        super().__init__()
        self.children = []

    def branched(self, source, target, **_):
        self.children.append(Callback())
        return self.children[-1]


def test_callbacks_count_files_and_their_bytes(fs, top, tmp_path):
    fill(fs, f"{top}/src")
    for call, source, target in [
        (fs.get, f"{top}/src", tmp_path / "got"),
        (fs.put, tmp_path / "got", f"{top}/put"),
        (fs.cp, f"{top}/put", f"{top}/copied"),
    ]:
        callback = Branching()
        call(source, target, recursive=True, callback=callback)
        assert (callback.size, callback.value) == (3, 3)
        assert sorted((c.size, c.value) for c in callback.children) == [(1, 1), (3, 3), (5, 5)]


def test_get_file_fills_an_open_file(fs, top):
    fs.pipe(f"{top}/a", b"data")
    fs.get_file(f"{top}/a", file := io.BytesIO())
    assert file.getvalue() == b"data"


@blob_only
@pytest.mark.parametrize("source", ["t", "t/*", "t/**"])
def test_an_empty_blob_in_place_of_a_folder_hides_no_file(fs, top, azure_place, tmp_path, source):
    for name, data in {"t/d": "", "t/d/e": "", "t/d/e/a.csv": "1", "t/empty": ""}.items():
        azure_place.put(name, data)
    fs.get(f"{top}/{source}", tmp_path / "got", recursive=True)
    assert on_disk(tmp_path / "got") == ["d/e/a.csv", "empty"]
    fs.rm(f"{top}/{source}", recursive=True)
    assert azure_place.paths() == []


@blob_only
def test_a_move_keeps_the_kind_and_tags_of_a_blob(fs, top, azure_place):
    azure_place.put("a", b"1", blob_type="AppendBlob", tags={"k": "v"})
    fs.mv(f"{top}/a", f"{top}/b")
    moved = azure_place.sdk.get_blob_client("b")
    assert (moved.get_blob_properties().blob_type, moved.get_blob_tags()) == (
        "AppendBlob",
        {"k": "v"},
    )
