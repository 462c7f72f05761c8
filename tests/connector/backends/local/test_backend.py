"""A local folder: nothing leaves the root, and links, modes and special files are respected."""

import contextlib
import errno
import os
import random
import sys
import threading
import time

import pytest

import storeconn
from storeconn.connector.backends.local import LocalBackend

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs links and modes")


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


@pytest.fixture
def client(root):
    return storeconn.connect(root)


@pytest.fixture
def outside(tmp_path, root):
    """A folder whose name starts like the root's, with links to it from inside."""
    folder = tmp_path / "root-outside"
    folder.mkdir()
    (folder / "secret").write_text("secret")
    (root / "d").mkdir()
    (root / "d/folder").symlink_to(folder)
    (root / "d/file").symlink_to(folder / "secret")
    (root / "d/dangling").symlink_to(folder / "new")
    (root / "d/plain").write_text("plain")
    yield folder
    assert [(file.name, file.read_text()) for file in folder.iterdir()] == [("secret", "secret")]


@pytest.mark.parametrize(
    "path", ["d/file", "d/dangling", "d/folder/secret", "d/folder/new/x", "../root-outside/secret"]
)
def test_no_call_reaches_outside(client, outside, path):
    for call in (
        client.head,
        client.download,
        client.make_dir,
        lambda path: client.write(path, "x"),
        lambda path: client.set_metadata(path, {}),
        lambda path: client.copy(path, "b"),
        lambda path: client.move(path, "b"),
        lambda path: client.copy("d/plain", path),
        lambda path: client.move("d/plain", path, overwrite=True),
    ):
        with pytest.raises(storeconn.InvalidPathError):
            call(path)


def test_trees_do_not_follow_links_outside(client, root, outside):
    assert [entry.path for entry in client.list()] == ["d/plain"]
    for call in (client.delete, lambda path: list(client.list(path))):
        with pytest.raises(storeconn.InvalidPathError):
            call("d/folder/secret")
    with pytest.raises(storeconn.TreeError) as raised:
        client.copy("d", "e", recursive=True)
    assert sorted(raised.value.failures) == ["d/dangling", "d/file", "d/folder"]
    client.delete("d/folder", recursive=True)
    client.delete("d", recursive=True)
    assert [path.name for path in root.rglob("*")] == ["e", "plain"]


def test_a_link_to_a_folder_is_deleted_without_its_contents(client, root):
    client.write("real/a", "x")
    (root / "link").symlink_to("real")
    assert client.read("link/a") == "x"
    with pytest.raises(storeconn.InvalidPathError):
        client.move("link", "elsewhere", recursive=True)
    client.delete("link", recursive=True)
    assert sorted(path.name for path in root.rglob("*")) == ["a", "real"]


def test_a_tree_is_not_written_through_a_link_out_of_its_target(client, root):
    client.write("src/sub/a", "new")
    client.write("other/a", "old")
    client.make_dir("dst")
    (root / "dst/sub").symlink_to("../other")
    with pytest.raises(storeconn.TreeError):
        client.copy("src", "dst", recursive=True)
    assert client.read("other/a") == "old"


def test_a_file_is_not_lost_by_a_move_between_it_and_a_link_to_it(client, root):
    client.write("a", "x")
    (root / "link").symlink_to("a")
    for ends in (("a", "link"), ("link", "a")):
        with pytest.raises(storeconn.InvalidPathError, match="same file"):
            client.move(*ends, overwrite=True)
    assert client.read("a") == "x"


@pytest.mark.parametrize("overwrite", [True, False])
def test_a_move_that_left_two_hard_links_is_finished(client, root, overwrite):
    client.write("a", "x")
    os.link(root / "a", root / "b")
    client.move("a", "b", overwrite=overwrite)
    assert (os.listdir(root), client.read("b")) == (["b"], "x")


def test_a_folder_of_hard_links_is_deleted(client, root):
    client.write("d/a", "x")
    for name in "bcd":
        os.link(root / "d/a", root / "d" / name)
    client.delete("d", recursive=True)
    assert os.listdir(root) == []


def test_a_pipe_is_refused_rather_than_waited_for(client, root):
    os.mkfifo(root / "pipe")
    with pytest.raises(storeconn.InvalidPathError):
        client.download("pipe")
    with pytest.raises(storeconn.ConflictError):
        client.write("pipe", "x")
    assert list(client.list()) == []


def test_an_overwrite_keeps_the_files_mode(client, root):
    client.write("a", "old")
    (root / "a").chmod(0o600)
    client.write("a", "new")
    assert (root / "a").stat().st_mode & 0o777 == 0o600


def test_a_listing_sweeps_only_stale_temporaries(client, root):
    stale, fresh = (root / f".storeconn-{digit * 24}.tmp" for digit in "01")
    stale.touch()
    fresh.touch()
    os.utime(stale, (time.time() - 25 * 3600,) * 2)
    assert list(client.list()) == []
    assert list(root.iterdir()) == [fresh]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_file_that_hides_its_size_is_not_uploaded_as_empty(client):
    with pytest.raises(storeconn.InvalidPathError, match="no size"):
        client.upload_file("/proc/version", "a")
    assert not client.exists("a")


@pytest.mark.parametrize("swapped", ["root", "root/a", "root/a/b", "root/a/b/file"])
def test_a_link_made_between_two_calls_is_seen(client, tmp_path, swapped):
    client.upload("a/b/file", "old")
    assert client.download("a/b/file") == b"old"
    (tmp_path / swapped).rename(tmp_path / "away")
    (tmp_path / swapped).symlink_to(tmp_path / "away")
    for call in (client.download, lambda path: client.upload(path, "new")):
        with pytest.raises(storeconn.InvalidPathError, match="symbolic link"):
            call("a/b/file")
    assert (tmp_path / "root/a/b/file").read_text() == "old"


@pytest.mark.parametrize("seed", range(5))
def test_a_path_is_resolved_as_the_system_would(root, seed):
    chance, backend = random.Random(seed), LocalBackend(str(root))
    paths = ["/".join(chance.choices("abc", k=chance.randint(1, 4))) for _ in range(60)]
    for path in paths[:30]:
        with contextlib.suppress(OSError):
            if chance.random() < 0.3:
                (root / path).symlink_to(root / chance.choice(paths))
            else:
                (root / path).mkdir(parents=True)
    asked = time.monotonic()
    for path in ["", *paths, *paths]:
        assert backend.resolve(path, asked=asked) == os.path.realpath(root / path)


@pytest.mark.skipif(sys.platform != "linux", reason="needs RWF_NOWAIT")
@pytest.mark.parametrize("cache", ["whole", "patchy", "refused"])
async def test_a_copy_is_the_same_whatever_the_cache_holds(root, monkeypatch, cache):
    chance, loop_thread, on_loop = random.Random(0), threading.current_thread(), set()
    sizes = [0, 1, 4096, 1 << 18, (1 << 18) + 1, (5 << 20) + 7] + [100] * 300
    files = {f"{number:03}": chance.randbytes(size) for number, size in enumerate(sizes)}
    (root / "src").mkdir()
    for name, data in files.items():
        (root / "src" / name).write_bytes(data)

    def preadv(handle, buffers, offset, flags):
        assert flags == os.RWF_NOWAIT
        if threading.current_thread() is loop_thread:
            on_loop.add(len(buffers[0]))
        luck = chance.random() if cache == "patchy" else 1
        if cache == "refused" or luck < 0.1:
            raise OSError(errno.EOPNOTSUPP if cache == "refused" else errno.EAGAIN, "not now")
        data = os.pread(handle, len(buffers[0]) // (2 if luck < 0.2 else 1), offset)
        buffers[0][: len(data)] = data
        return len(data)

    monkeypatch.setattr(os, "preadv", preadv)
    monkeypatch.setattr(os, "RWF_NOWAIT", 8, raising=False)  # Some builds of Python lack it.
    async with storeconn.connect_async(root) as client:
        await client.copy("src", "dst", recursive=True)
    assert {file.name: file.read_bytes() for file in (root / "dst").iterdir()} == files
    assert not on_loop if cache == "refused" else on_loop >= {100, 1 << 18}


async def test_an_edit_between_two_cached_pieces_is_noticed(root):
    (root / "a").write_bytes(bytes(1 << 20))
    backend = LocalBackend(str(root))
    pieces = backend.lazy_body(await backend.stat("a"), 0, 1 << 20).pieces()
    await anext(pieces)
    (root / "a").write_bytes(bytes(2 << 20))
    with pytest.raises(storeconn.ChangedError):
        await anext(pieces)
