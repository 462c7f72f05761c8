"""What `status()` says."""

import threading
from datetime import UTC, datetime, timedelta

from storeconn import DELETE, RetryLater
from storeconn.testing import Fault
from tests.trigger.kit import NO_RETRY, collecting, groups, only, put_aged, until, watch


@only("local")
@groups
def test_each_waiting_file_has_its_reason(place, store, group):
    names = ["done.txt", "later.txt", "bad.txt", "held/a.txt", "slow.txt", "queued.txt"]
    put_aged(place, *(f"in/{name}{end}" for name in names for end in ("", ".done")))
    put_aged(place, "in/unmarked.txt", "in/other.pdf")
    listener, release = watch(store, group=group, done_marker=".done"), threading.Event()

    @listener.on_text(after_process=DELETE, max_attempts=20)
    def handler(text):
        if "later" in text:
            raise RetryLater(after=3600)
        assert "bad" not in text
        if "slow" in text:
            release.wait(60)

    def reasons():
        return {each.path[3:]: each.reason for each in listener.status().waiting}

    listener.pause("held")
    began = datetime.now(UTC) - timedelta(seconds=1)
    with listener:
        try:
            until(lambda: [each.path for each in listener.status().handling] == ["in/slow.txt"])
            until(lambda: "done.txt" not in reasons() and "worker" in reasons()["queued.txt"])
            until(lambda: "under way" not in reasons()["later.txt"])  # A group stores the wait.
            status, why = listener.status(), reasons()
        finally:
            release.set()
    assert (status.healthy, status.running, listener.status().running) == (True, True, False)
    assert all(began < each.since <= datetime.now(UTC) for each in status.waiting)
    assert why.pop("bad.txt")
    assert why == {
        "later.txt": "its handler put it off with RetryLater",
        "held/a.txt": "its folder is paused",
        "queued.txt": "no worker is free",
        "unmarked.txt": "its marker has not arrived",
        "other.pdf": "no handler takes it",
    }


def test_a_listing_that_keeps_failing_is_unhealthy_until_it_works(faulty):
    with faulty.connect(retry=NO_RETRY) as store:
        listener, _, _ = collecting(store)
        assert (listener.status().healthy, faulty.proxy.requests) == (True, [])
        faulty.proxy.faults.add(Fault(query="comp=list", times=None))
        with listener:
            until(lambda: not listener.status().healthy)
            faulty.proxy.faults.clear()
            until(lambda: listener.status().healthy)


def test_listing_goes_on_while_on_error_waits_for_a_worker(faulty):
    faulty.put("in/a.txt", "x")
    with faulty.connect(retry=NO_RETRY) as store:
        listener, errors = watch(store), []
        listener.on_error(errors.append)

        @listener.on_text(after_process=DELETE)
        def handler(text):
            faulty.proxy.faults.add(Fault(query="comp=list", times=None))
            until(lambda: listener.stats.failed_polls > 5)
            listener.stop()

        listener.run()
    assert (listener.stats.handled, len(errors)) == (1, 1)
