"""`glob`, and the filters of `copy`, `move` and `delete`."""

import pytest

import storeconn

FILES = ["a.csv", "in/a.csv", "in/b.txt", "in/r1.csv", "in/r[1].csv", "in/x/y/c.csv", "out/.d.csv"]


@pytest.fixture
def filled(place, store):
    for path in FILES:
        place.put(path, "x")
    return store


def listed(client, prefix=""):
    return sorted(entry.path for entry in client.list(prefix))


def test_glob_matches_whole_paths(filled):
    for pattern, expected in {
        "*.csv": ["a.csv"],
        "/*/?.*": ["in/a.csv", "in/b.txt"],
        "**": FILES,
        "**/[!ar]*.csv": ["in/x/y/c.csv", "out/.d.csv"],
        "i*/**/y/*": ["in/x/y/c.csv"],
        "in/r[1].csv": ["in/r[1].csv"],
        "in/r[0-9].csv": ["in/r1.csv"],
        "in/a.csv": ["in/a.csv"],
        "*/": ["in", "out"],
        "in/**/": ["in/x", "in/x/y"],
        "missing/*": [],
    }.items():
        assert sorted(entry.path for entry in filled.glob(pattern)) == expected, pattern
    for wrong in ("", "../*", "in/**.csv"):
        with pytest.raises((storeconn.InvalidPathError, storeconn.ConfigError)):
            list(filled.glob(wrong))


@pytest.mark.parametrize("count", [2, 40])
def test_a_folder_with_no_name_is_not_taken_for_its_parent(new_place, count):
    place = new_place("blob")
    files = [f"in/{number:02}/a" for number in range(count)]
    for path in (*files, "in/00//b"):
        place.put(path, "x")
    with place.connect() as client:
        found = sorted(entry.path for entry in client.glob("in/*/*", directories=True))
    assert found == ["in/00//", *files]


async def test_glob_on_the_async_client(place, astore):
    place.put("in/x/a", "x")
    assert [entry.path async for entry in astore.glob("in/*", directories=True)] == ["in/x"]


def test_filters_choose_what_is_copied_moved_and_deleted(filled):
    assert filled.copy("in", "c", recursive=True, include="*.csv", exclude="r*").files == 2
    assert listed(filled, "c/") == ["c/a.csv", "c/x/y/c.csv"]
    filled.move("c", "m", recursive=True, include="x/")
    assert (listed(filled, "c/"), listed(filled, "m/")) == (["c/a.csv"], ["m/x/y/c.csv"])
    filled.delete("in", recursive=True, exclude=["*.txt", "r[1].csv"])
    assert listed(filled, "in/") == ["in/b.txt", "in/r1.csv", "in/r[1].csv"]
    assert not filled.exists("in/x")
    for recursive in (True, False):
        with pytest.raises(storeconn.ConfigError):
            filled.delete("a.csv", recursive=recursive, exclude="*.csv")
        with pytest.raises(storeconn.ConfigError):
            filled.move("a.csv", "b.csv", recursive=recursive, exclude="*.csv")
