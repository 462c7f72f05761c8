"""Under `max_files_per_poll` no file starves, though each poll be a new listener's."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from storeconn import DELETE, RetryLater
from storeconn.testing import Fault
from tests.trigger.kit import files, only, put_aged, watch

GROUPS = pytest.mark.parametrize("group", [None, "g"])


@pytest.fixture(autouse=True)
def machine(tmp_path_factory, monkeypatch):
    """Where this machine keeps what a source will not."""
    folder = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("XDG_STATE_HOME", str(folder))
    return folder


def job(store, handler, pattern=None, **options):
    listener = watch(store, **{"max_files_per_poll": 2, **options})
    listener.on_text(after_process=DELETE, file_name_pattern=pattern)(handler)
    return listener


def refusing(got, error=RetryLater):
    def handler(text):
        got.append(text)
        if "good" not in text:
            raise error

    return handler


def put(place, *paths):
    for path in paths:
        place.put(path, path)
    return list(paths)


@only("local")
@GROUPS
@pytest.mark.parametrize("error", [None, KeyError, RetryLater])
@pytest.mark.parametrize("fresh", [False, True], ids=["one listener", "cron"])
def test_files_that_stay_take_turns_oldest_first(place, store, error, fresh, group):
    paths = [f"in/{name}.txt" for name in "fedcba"]
    put_aged(place, *paths)
    got, listener = [], None
    for _ in range(6):
        if fresh or listener is None:
            listener = watch(store, max_files_per_poll=2, group=group)
            listener.on_text(refusing(got, error) if error else got.append)
        listener.poll()
    assert got[:6] == paths
    assert got[6:] == paths


@GROUPS
def test_two_jobs_with_different_patterns_both_reach_their_good_files(place, store, group, machine):
    stuck = put(place, *(f"in/{kind}{number}.txt" for kind in "ab" for number in range(4)))
    put(place, "in/a9good.txt", "in/b9good.txt")
    for _ in range(3):
        job(store, refusing([]), "a.*", group=group).poll()
        job(store, refusing([]), file_name_pattern="b.*", group=group).poll()
    assert (files(place), os.listdir(machine)) == (stuck, [])


@only("local")
def test_a_job_that_is_not_recursive_keeps_the_turns_of_one_that_is(place, store):
    put_aged(place, *(f"in/{name}.txt" for name in ("a", "b", "c", "d/e", "d/f", "d/good")))
    for _ in range(2):
        job(store, refusing([]), "[ef].txt|good.txt", group="g").poll()
        job(store, refusing([]), recursive=False, group="g").poll()
    assert "in/d/good.txt" not in files(place)


def test_jobs_that_run_at_the_same_moment_keep_each_others_turns(place, store):
    stuck = put(place, *(f"in/{kind}{number}.txt" for kind in "ab" for number in range(2)))
    put(place, "in/a9good.txt", "in/b9good.txt")
    together = threading.Barrier(2)

    def handler(text):
        together.wait(30)
        refusing([])(text)

    def run(kind):
        job(store, handler, f"{kind}.*", group="g", max_files_per_poll=1).poll()

    with ThreadPoolExecutor(2) as pool:
        for _ in range(3):
            list(pool.map(run, "ab"))
    assert files(place) == stuck


@only("local")
def test_two_programs_without_a_group_each_get_every_file(place, store):
    paths = [f"in/{number}.txt" for number in range(4)]
    put_aged(place, *paths)
    indexed, copied = [], []

    def index(text):
        indexed.append(text)
        raise RetryLater

    for _ in range(2):
        job(store, index).poll()
        job(store, refusing(copied)).poll()
    assert indexed == copied == paths


@only("local")
@GROUPS
def test_a_file_that_is_rewritten_before_each_poll_keeps_its_place(place, store, group):
    put_aged(place, *(f"in/{number}.txt" for number in range(4)))
    got = []
    for second in range(3):
        put(place, "in/good.txt")
        os.utime(place.sdk / "in/good.txt", (2_000_000 + second,) * 2)
        job(store, refusing(got), group=group).poll()
    assert "in/good.txt" in got


def test_the_turns_of_a_source_that_may_only_be_read_are_kept_on_this_machine(faulty, caplog):
    paths = put(faulty, *(f"in/{number}.txt" for number in range(6)))
    faulty.proxy.faults.add(Fault(status=403, method="PUT", times=None))
    got = []
    with faulty.connect() as store:
        reports = [job(store, refusing(got)).poll() for _ in range(3)]
    assert (got, faulty.paths()) == (paths, paths)
    assert not any(report.failed for report in reports)
    assert "pass group= and state=" in caplog.text


@only("local")
@GROUPS
def test_nothing_is_stored_while_no_file_stays(place, store, group, machine):
    put(place, *(f"in/good{number}.txt" for number in range(5)))
    assert [len(job(store, refusing([]), group=group).poll().handled) for _ in "123"] == [2, 2, 1]
    assert (place.paths(), os.listdir(machine)) == ([], [])
