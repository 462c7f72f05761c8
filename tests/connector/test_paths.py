"""Every legal name survives exactly, and an illegal one is refused before any request."""

from pathlib import PurePosixPath

import pytest

import storeconn
from storeconn.connector.paths import clean

EVERYWHERE = [
    "a#1.txt",
    "50%.txt",
    "%41.txt",
    "a%2Fb",
    "a+b c.txt",
    "größe.txt",
    "e\u0301.txt",
    "中文/😀.csv",
    "r[1].csv",
    "a+b(1)=x;@!.txt",
    "a&b'c,d~$^`{}.txt",
    " leading",
    "in ner/two  spaces",
    ".hidden",
    "..twice",
    "x" * 255,
]
ONLY = {
    "blob": ["why?.txt", 'a"b<c>|*:.txt', "CON", "trailing ", "y" * 1024],
    "files": ["dot.", "dots../x", "\uffff"],
    "local": ["why?.txt", "dot.", "back\\slash", "line\nbreak"],
}
NOWHERE = ["", "/", ".", "..", "../a", "a/../b", "a/..", "d/", "nul\0", None, 5, b"a"]
NOT_ON = {
    "blob": ["a\\b", "a\nb", "y" * 1025, "\ud800", "file.", "d./a", "a//b"],
    "files": ["why?", "a:b", "a\\b", "a*", "CON", "d/nul/a", "x" * 256, "a\tb", "\ud800"],
}


def test_every_legal_name_survives_every_call(place, store):
    names = EVERYWHERE + ONLY[place.kind]
    for name in names:
        assert store.write(name, name).path == name
    assert sorted(entry.path for entry in store.list()) == sorted(names)
    for name in names:
        assert name in [entry.path for entry in store.list(name)]
        assert place.get(name).decode() == store.read(name) == name
        store.copy(name, "copy")
        store.move(name, "moved", if_match=store.head(name).etag, overwrite=True)
        assert store.read("copy") == store.read("moved") == name
        store.move("copy", name)
    store.delete_many([*names, "moved"])
    assert list(store.list()) == []


def test_a_name_is_never_a_pattern(place, store):
    store.write("r[1].csv", "brackets")
    store.write("r1.csv", "plain")
    with store.open("r[1].csv") as file:
        assert file.read() == b"brackets"
    store.delete("r[1].csv", recursive=True)
    assert place.paths() == ["r1.csv"]


def test_a_trailing_dot_never_reaches_the_file_without_one(place, store):
    store.write("file", "plain")
    if place.kind == "blob":
        for call in (store.delete, store.read, lambda path: store.write(path, "dotted")):
            with pytest.raises(storeconn.InvalidPathError, match="dot"):
                call("file.")
    else:
        store.write("file.", "dotted")
        store.move("file.", "moved")
        assert store.read("moved") == "dotted"
    assert store.read("file") == "plain"


@pytest.mark.parametrize("place", ["files"], indirect=True)
@pytest.mark.parametrize("dotted", ["d/f.", "d./f"])
def test_every_call_on_a_share_tells_a_dotted_name_from_the_plain_one(place, store, dotted):
    store.write("d/f", "plain")
    store.write("other", "dotted")
    store.move("other", dotted)
    store.set_metadata(dotted, {"a": "b"})
    store.write(dotted, "dotted!", if_match=store.head(dotted).etag)
    store.copy(dotted, "copy")
    assert {file.path: file.size for file in store.list()} == {"d/f": 5, dotted: 7, "copy": 7}
    store.move(dotted, "moved", if_match=store.head(dotted).etag)
    store.upload(dotted, [bytes(5 << 20)])
    store.delete(dotted)
    assert {path: place.get(path) for path in place.paths() if "storeconn" not in path} == {
        "d/f": b"plain",
        "copy": b"dotted!",
        "moved": b"dotted!",
    }
    assert store.head("d/f").metadata == {}


def test_an_illegal_name_is_refused_before_any_request(faulty):
    with faulty.connect() as client:
        for name in NOWHERE + NOT_ON[faulty.kind]:
            with pytest.raises(storeconn.InvalidPathError):
                client.upload(name, b"x")
        for name in NOWHERE:
            for call in (client.download, client.delete, lambda name: client.move("a", name)):
                with pytest.raises(storeconn.InvalidPathError):
                    call(name)
    assert faulty.proxy.requests == []


def test_a_name_like_a_temporary_is_refused_since_it_would_be_swept(store):
    with pytest.raises(storeconn.InvalidPathError, match="temporary"):
        store.write(f"d/.storeconn-{'0' * 24}.tmp", "x")


@pytest.mark.parametrize(
    ("path", "cleaned"),
    [("/a/b", "a/b"), ("./a/./b", "a/b"), ("a//b", "a/b"), ("a/", "a/"), (PurePosixPath("a"), "a")],
)
def test_a_path_is_cleaned(path, cleaned):
    assert clean(path, keep_empty_parts=False) == cleaned


def test_paths_are_relative_to_the_root(place):
    place.put("outside", "x")
    place.put("root/in/a", "x")
    place.put("rootless/b", "x")
    with storeconn.connect(f"{place.url}/root", **place.settings) as client:
        assert [entry.path for entry in client.list()] == ["in/a"]
        client.move("/in/a", "b", if_match=client.head("in/a").etag)
        assert place.get("root/b") == b"x"
        with pytest.raises(storeconn.InvalidPathError):
            client.delete("", recursive=True)
        client.delete("/", recursive=True)
    assert place.paths() == ["outside", "rootless/b"]


def test_our_own_records_are_not_listed_unless_asked_for(store):
    store.write(".storeconn/group/a", "x")
    store.write(".storeconnected", "x")
    assert [entry.path for entry in store.list()] == [".storeconnected"]
    assert [entry.path for entry in store.list(recursive=False)] == [".storeconnected"]
    assert [entry.path for entry in store.list(".storeconn/")] == [".storeconn/group/a"]


def test_a_move_can_change_just_the_letter_case(place, store):
    store.write("a.csv", "x")
    store.move("a.csv", "A.csv")
    assert (place.paths(), store.read("A.csv")) == (["A.csv"], "x")
