"""`pause` and `resume`."""

import time

import pytest

from storeconn import DELETE, ConfigError, InvalidPathError
from storeconn.trigger.config.folders import Spelling
from storeconn.trigger.running.pauses import Pauses
from tests.trigger.kit import (
    collecting,
    files,
    groups,
    only,
    options,
    put_aged,
    records,
    until,
    watch,
)

PATHS = ["in/a", "in/acme/a", "in/acme/eu/a", "in/acme2/a"]


@pytest.mark.parametrize(
    ("steps", "held"),
    [
        ([""], PATHS),
        (["acme"], PATHS[1:3]),
        (["/ACME/"], PATHS[1:3]),
        (["acme", "acme2", "-"], []),
        (["acme/eu", "-acme"], []),
        (["", "-acme"], ["in/a", "in/acme2/a"]),
        (["", "-acme", "acme/eu"], ["in/a", "in/acme/eu/a", "in/acme2/a"]),
        (["", "-acme", ""], PATHS),
    ],
)
def test_which_paths_are_held(steps, held):
    pauses = Pauses(options(spelling=Spelling(case_sensitive=False)))
    for step in steps:
        pauses.resume(step[1:]) if step.startswith("-") else pauses.pause(step, None)
    assert [path for path in PATHS if pauses.is_paused(path)] == held


@only("local")
def test_bad_arguments_are_refused(store):
    for seconds in (-1, "5", True, float("nan")):
        with pytest.raises(ConfigError, match="seconds"):
            watch(store).pause(seconds=seconds)
    with pytest.raises(ConfigError, match="folder"):
        watch(store).pause(60)
    with pytest.raises(InvalidPathError):
        watch(store).resume("../other")


@groups
def test_a_pause_holds_files_that_are_already_fetched(place, store, group):
    paths = ["in/acme/1", "in/acme/2", "in/acme/3", "in/other/4"]
    for path in paths:
        place.put(path, "x")
    listener = watch(store, group=group)
    listener.on_file(after_process=DELETE)(lambda data: listener.pause("acme"))
    assert listener.poll().skipped == paths[1:3]
    assert {each.reason for each in listener.status().waiting} == {"its folder is paused"}
    assert (files(place), records(place)) == (paths[1:3], [])
    listener.resume("acme")
    assert listener.poll().handled == ["in/acme/2"]


@only("local")
@pytest.mark.parametrize("seconds", [None, 0.3])
def test_files_start_when_the_pause_ends_whatever_the_interval(place, store, seconds):
    put_aged(place, "in/a")
    listener, got, _ = collecting(store, polling_interval=3600)
    listener.pause()
    with listener:
        until(lambda: listener.stats.polls)
        assert not got
        began = time.monotonic()
        listener.pause(seconds=seconds) if seconds else listener.resume()
        until(lambda: not files(place))
        assert time.monotonic() - began >= (seconds or 0)
