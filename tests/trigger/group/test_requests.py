"""The requests that claims share or leave out, and that no answer depends on them."""

import asyncio
import json

import pytest

from storeconn import DELETE, REMEMBER, Move, RetryLater
from storeconn.testing import Fault
from storeconn.trigger.group.shared_call import SharedCall
from storeconn.trigger.records import Records
from tests.support.faults import sent
from tests.trigger.kit import NO_RETRY, after_each_listing, files, records, watch

PATHS = [f"in/{number:02}.txt" for number in range(16)]


def replica(store, got, action=DELETE):
    listener = watch(store, group="g", concurrency=16)
    listener.on_text(after_process=action)(got.append)
    return listener


def fill(place):
    for path in PATHS:
        place.put(path, path)


def reads(place, subfolder):
    return [r for r in place.proxy.requests if r.method == "GET" and f"/g/{subfolder}/" in r.path]


def test_a_replica_that_meets_no_other_reads_few_records(faulty):
    fill(faulty)
    got = []
    with faulty.connect() as store:
        replica(store, got).poll()
    assert (sorted(got), files(faulty), records(faulty)) == (PATHS, [], [])
    assert reads(faulty, "claims") == []
    assert len(reads(faulty, "receipts") + reads(faulty, "owed")) < len(PATHS)


def test_a_moved_file_costs_at_most_seven_requests_on_blob_and_ten_on_a_share(faulty):
    count = 96
    for number in range(count):
        faulty.put(f"in/{number}.txt", "x")
    with faulty.connect() as store:
        assert len(replica(store, [], Move("done")).poll().handled) == count
    assert len(sent(faulty)) <= count * {"blob": 7, "files": 10}[faulty.kind]


def test_a_replica_that_has_met_another_looks_before_it_writes(faulty):
    faulty.put("in/a.txt", "x")
    written = []
    with faulty.connect() as store:
        owner, rival = watch(store, group="g"), replica(store, [])

        @owner.on_text(after_process=DELETE)
        def handler(text):
            for _ in range(2):
                before = len(faulty.proxy.requests)
                assert rival.poll().skipped == ["in/a.txt"]
                sent = faulty.proxy.requests[before:]
                written.append(any(r.method == "PUT" and "/claims/" in r.path for r in sent))

        assert owner.poll().handled == ["in/a.txt"]
    assert written == [True, False]


@pytest.mark.parametrize("may_list", [True, False])
def test_claims_made_together_find_receipts_and_notes(faulty, may_list):
    fill(faulty)
    got = []

    def lists_the_group(request):
        listed = str(request.query.get("prefix", "")) or request.path
        return request.query.get("comp") == "list" and listed.rstrip("/").endswith(".storeconn/g")

    with faulty.connect(retry=NO_RETRY) as store:
        late, early = replica(store, got, REMEMBER), watch(store, group="g", concurrency=16)
        late.pause()
        late.poll()
        late.resume()

        @early.on_text(after_process=REMEMBER)
        def handler(text):
            if text in PATHS[::2]:
                raise RetryLater(after=3600)

        early.poll()
        refusal = Fault(status=403, when=lists_the_group, times=None)
        if not may_list:
            faulty.proxy.faults.add(refusal)
        report = late.poll()
    assert (got, report.failed, sorted(report.skipped)) == ([], [], PATHS[::2])
    assert may_list or refusal.fired


def test_an_action_that_is_owed_is_not_reported_for_a_file_that_went(faulty, monkeypatch):
    faulty.put("in/a.txt", "x")
    faulty.proxy.faults.add(Fault(status=403, method="DELETE", path="a.txt"))
    with faulty.connect(retry=NO_RETRY) as store:
        first = replica(store, [])
        assert first.poll().failed == ["in/a.txt"]
        after_each_listing(monkeypatch, store, lambda: faulty.put("in/a.txt", "another"))
        assert replica(store, []).poll().skipped == ["in/a.txt"]
    assert faulty.get("in/a.txt") == b"another"


async def test_a_listing_that_began_before_the_question_does_not_answer_it(place, astore):
    listed, go_on = asyncio.Event(), asyncio.Event()

    async def slow():
        found = await Records(astore, ".storeconn/g").subfolders()
        listed.set()
        await go_on.wait()
        return found

    subfolders = SharedCall(slow)
    early = asyncio.create_task(subfolders())
    await listed.wait()
    place.put(".storeconn/g/receipts/a", json.dumps({}))
    late = asyncio.create_task(subfolders())
    await asyncio.sleep(0)
    go_on.set()
    assert (await early, await late) == (set(), {"receipts"})
