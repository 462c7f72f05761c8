"""Patterns: fsspec's matches, few listings, and literal names first."""

import fsspec
import pytest
from fsspec.implementations.dirfs import DirFileSystem
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import storeconn
from tests.filesystem.conftest import blob_only

FILES = ["a", "ab.csv", "b/a", "b/b/a.csv", "b/b/b/ab", "ba/a.csv", "ba/b/b.txt", "c.d/a"]
PARTS = ["a", "b", "ba", "*", "**", "b*", "*.csv", "?", "[ab]", "[!a]*", "a?*"]


def test_matches_are_those_of_fsspec_on_a_disk(fs, top, tmp_path):
    disk = DirFileSystem(str(tmp_path), fsspec.filesystem("file", auto_mkdir=True))
    disk.pipe({f"{top}/t/{name}": b"" for name in FILES})
    fs.pipe({f"{top}/t/{name}": b"" for name in FILES})

    @settings(
        derandomize=True, deadline=None, max_examples=80, suppress_health_check=list(HealthCheck)
    )
    @given(st.lists(st.sampled_from(PARTS), min_size=1, max_size=4), st.sampled_from([None, 1, 2]))
    def check(parts, maxdepth):
        pattern = "/".join([top, "t", *parts])
        assert fs.glob(pattern, maxdepth=maxdepth) == disk.glob(pattern, maxdepth=maxdepth)

    check()
    assert fs.glob(f"{top}/t/*/") == [f"{top}/t/{name}" for name in ("b", "ba", "c.d")]
    assert fs.glob(f"{top[:-1]}?/t/a") == [f"{top}/t/a"]
    with pytest.raises(storeconn.ConfigError, match="stand alone"):
        fs.glob(f"{top}/a**")


def test_only_directories_that_can_match_are_listed(watched, faulty):
    top = faulty.container
    days = [f"{top}/t/site={site}/day={day:02}" for site in range(3) for day in range(3, 8)]
    watched.pipe({f"{day}/{name}": b"" for day in days for name in ("a.csv", "b.txt")})
    faulty.proxy.requests.clear()
    found = watched.glob(f"{top}/t/site=*/day=05/*.csv")
    assert found == [f"{top}/t/site={site}/day=05/a.csv" for site in range(3)]
    assert len(faulty.proxy.requests) == 4


def test_a_name_that_exists_is_never_a_pattern(fs, top, azure_place, tmp_path):
    azure_place.put("r[1].csv", "literal")
    azure_place.put("r1.csv", "other")
    name = f"{top}/r[1].csv"
    assert fs.glob(name) == fs.expand_path(name) == [name]
    assert fs.cat(name) == b"literal"
    assert fs.read_text(name) == "literal"
    with fsspec.open_files([fs.unstrip_protocol(name)], **azure_place.settings) as files:
        assert [file.read() for file in files] == [b"literal"]
    fs.get(name, tmp_path / "r[1].csv")
    (tmp_path / "r1.csv").write_text("other")
    fs.put(tmp_path / "r[1].csv", f"{top}/put")
    fs.cp(name, f"{top}/copied")
    fs.mv(name, f"{top}/moved")
    assert {azure_place.get(path) for path in ("put", "copied", "moved")} == {b"literal"}
    for recursive in (False, True):
        azure_place.put("r[1].csv", "literal")
        fs.rm(name, recursive=recursive)
        assert azure_place.paths() == ["copied", "moved", "put", "r1.csv"]
    assert fs.cat(name) == {f"{top}/r1.csv": b"other"}


def test_a_directory_that_exists_is_never_a_pattern(fs, top, azure_place):
    azure_place.put("d[1]/x[2].csv", "literal")
    azure_place.put("d1/x2.csv", "other")
    assert fs.glob(f"{top}/d[1]/*.csv") == [f"{top}/d[1]/x[2].csv"]
    fs.cp(f"{top}/d[1]", f"{top}/copy", recursive=True)
    fs.rm(f"{top}/d[1]", recursive=True)
    fs.client.blocking.close()  # This removes its lease record.
    assert azure_place.paths() == ["copy/x[2].csv", "d1/x2.csv"]
    assert not fs.exists(f"{top}/*.csv")


@pytest.mark.parametrize("faulty", ["blob"], indirect=True)
def test_many_whole_folders_are_listed_together_unless_most_lies_deeper(watched, faulty):
    top = faulty.container
    files = [f"{top}/t/{day:02}/a.csv" for day in range(32)]
    deeper = [f"{top}/t/00/d.csv/{number}.csv" for number in range(70)]
    watched.pipe(dict.fromkeys([*files, f"{top}/t/a.csv", f"{top}/t/01/b.txt"], b""))
    for more, requests in ((deeper[:1], 2), (deeper, 2 + 32)):
        watched.pipe(dict.fromkeys(more, b""))
        faulty.proxy.requests.clear()
        assert watched.glob(f"{top}/t/*/*.csv") == sorted([*files, f"{top}/t/00/d.csv"])
        assert len(faulty.proxy.requests) == requests


def test_a_repeated_rm_or_mv_takes_no_other_file(fs, top, azure_place):
    fs.pipe({f"{top}/r1.csv": b"", f"{top}/ra.csv": b""})
    for name in (f"{top}/r[1].csv", f"{top}/r[2021-01].csv", f"{top}/r[final].csv"):
        with pytest.raises(FileNotFoundError, match="glob"):
            fs.rm(name)
        with pytest.raises(FileNotFoundError, match="glob"):
            fs.mv(name, f"{top}/done/")
    fs.rm(f"{top}/r[0-9].csv")
    assert azure_place.paths() == ["ra.csv"]


def test_everything_below_a_directory_is_not_the_directory(fs, top):
    fs.pipe({f"{top}/d/a": b"1", f"{top}/d/e/b": b"2"})
    inside = [f"{top}/d/a", f"{top}/d/e", f"{top}/d/e/b"]
    assert fs.glob(f"{top}/d/**/*") == fs.glob(f"{top}/*/**/*") == inside
    assert fs.glob(f"{top}/d/**/*/") == [f"{top}/d/e"]
    assert fs.glob(f"{top}/d/**") == [f"{top}/d", *inside]


@blob_only
def test_a_wildcard_reaches_through_a_folder_with_no_name(fs, top, azure_place):
    azure_place.put("e//f", "x")
    assert fs.glob(f"{top}/*//f") == fs.glob(f"{top}/*/*/*") == [f"{top}/e//f"]
    assert fs.glob("no-such-container/*") == []
