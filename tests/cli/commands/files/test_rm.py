"""`rm`."""

import pytest

START = {"a": "1", "src/b": "2", "src/sub/c": "3", "dst/old": "4"}


@pytest.mark.parametrize(("typed", "left"), [("y\n", 2), ("\n", 4), ("no\n", 4), ("", 4)])
def test_a_recursive_rm_asks_on_a_terminal(cli, files, typed, left):
    files(START)
    done = cli("rm", "-r", "src", typed=typed)
    assert "[y/N]" in done.err
    assert (len(files()), done.status == 0) == (left, left == 2)


def test_rm_takes_a_folder_not_a_prefix_and_guards_the_root(cli, remote):
    for path in ("in/a", "inbox/b", "r[1].csv", "r1.csv"):
        remote.put(path, "x")
    assert cli("rm", "-r", "--yes", "remote:in", "remote:r[1].csv").status == 0
    assert cli("rm", "-f", "remote:gone").status == 0
    for root in ("remote:", "remote:/", "remote:."):
        assert cli("rm", "-r", "--yes", root).failed_with("--all")
    assert remote.paths() == ["inbox/b", "r1.csv"]
    assert cli("rm", "-r", "--yes", "--all", "remote:").status == 0
    assert remote.paths() == []


@pytest.mark.parametrize("link", ["link", "link/"])
def test_rm_and_mv_never_reach_through_a_link(cli, files, here, link):
    files(START)
    (here / "link").symlink_to("src")
    assert cli("mv", "-r", link, "new").failed_with("symbolic link")
    assert cli("rm", "-r", "--yes", link).status == 0
    assert not (here / "link").is_symlink()
    assert files() == START


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("src", "-r"),
        ("-r src", "--yes"),
        ("-ry .", "own name"),
        ("-ry src/sub/../", "own name"),
        ("-ry a/", "a file is there"),
        ("missing", "missing"),
    ],
)
def test_a_refusal_deletes_nothing(cli, files, words, phrase):
    files(START)
    done = cli("rm", *words.split())
    assert done.failed_with(phrase), done
    assert files() == START


def test_the_matches_of_a_pattern_go_together_and_filters_still_choose(cli, remote):
    for path in ("in/a.csv", "in/b.csv", "in/c.txt", "in/deep/d.csv"):
        remote.put(path, "x")
    assert cli("rm", "remote:in/*", "--exclude", "b.*", "--dry-run").out.count("Would") == 2
    assert cli("rm", "remote:in/*", "remote:in/a*", "--exclude", "b.*").status == 0
    assert remote.paths() == ["in/b.csv", "in/deep/d.csv"]
