"""Claims, receipts and sweeping, between listeners in one process."""

import asyncio
import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import attrs
import pytest

from storeconn import DELETE, REMEMBER, ConfigError, Move, Retry, Transport
from storeconn.concurrency.background import background_loop
from storeconn.testing import Fault
from storeconn.trigger.discovery.readiness import version_of
from storeconn.trigger.group.claims import Claims, History, history_of
from storeconn.trigger.group.heartbeat import Heartbeat
from storeconn.trigger.handlers.outcomes import Ending
from storeconn.trigger.log import ListenerLog
from storeconn.trigger.records import ClaimRecord, Records, ReplicaRecord, digest
from tests.trigger.kit import NO_RETRY, files, only, put_aged, records, until, watch

CLAIM = ClaimRecord("in/a.txt", "v1", "c1", "dead", 0.0)
CLAIM_PATH = f".storeconn/g/claims/{digest('in/a.txt')}"


def member(store, got, action=REMEMBER, **options):
    listener = watch(store, **{"group": "g", **options})
    listener.on_text(after_process=action)(got.append)
    return listener


def stored(record, format=1):
    return json.dumps({"format": format, **attrs.asdict(record)})


OTHER = attrs.evolve(CLAIM, owner="b0")
THIRD = attrs.evolve(CLAIM, owner="b1")
FOURTH = attrs.evolve(CLAIM, owner="b2")
BUSY = ReplicaRecord(1, ["c1", "c2"])
IDLE = ReplicaRecord(1)
RUNNING = ReplicaRecord(1, ["c1"])
ENDED = ReplicaRecord(1, [], {"c1": Ending.HANDLED})


@pytest.mark.parametrize(
    ("generations", "silent", "history"),
    [
        ([CLAIM], {}, History()),
        ([CLAIM], {"dead": IDLE}, History(1)),
        ([CLAIM], {"dead": RUNNING}, History(1)),
        ([CLAIM, CLAIM], {"dead": RUNNING}, History(1)),
        ([CLAIM, OTHER], {"dead": RUNNING, "b0": IDLE}, History(2, alone=True)),
        ([CLAIM, OTHER], {"dead": RUNNING}, History(1, alone=True)),
        ([CLAIM, OTHER, THIRD], {"dead": IDLE, "b0": IDLE, "b1": IDLE}, History(2, alone=True)),
        ([CLAIM, OTHER, THIRD], {"dead": IDLE, "b0": IDLE, "b1": RUNNING}, History(3, alone=True)),
        ([CLAIM, OTHER, THIRD], {"dead": BUSY, "b0": RUNNING, "b1": RUNNING}, History(3, True)),
        (
            [CLAIM, OTHER, THIRD],
            {"dead": RUNNING, "b0": RUNNING, "b1": RUNNING},
            History(3, alone=True, kills=True),
        ),
        (
            [CLAIM, OTHER, THIRD, FOURTH],
            {"dead": IDLE, "b0": BUSY, "b1": RUNNING, "b2": BUSY},
            History(4, alone=True, kills=True),
        ),
        ([CLAIM, OTHER, THIRD, FOURTH], {"b1": RUNNING, "b2": RUNNING}, History(2, alone=True)),
        ([CLAIM], {"dead": ENDED}, History(owed=Ending.HANDLED)),
        ([attrs.evolve(CLAIM, owed=Ending.FAILED)], {}, History(owed=Ending.FAILED)),
        ([attrs.evolve(CLAIM, version="v0", owed=Ending.HANDLED)], {"dead": RUNNING}, History()),
        ([], {}, History()),
    ],
)
def test_what_a_takeover_learns(generations, silent, history):
    assert history_of("v1", generations, silent) == history


def test_receipts_outlive_the_listener_and_follow_the_version(place, store):
    place.put("in/a.txt", "a1")
    place.put("in/b.txt", "b1")
    got = []
    member(store, got).poll()
    place.put("in/a.txt", "a2")
    with place.connect() as elsewhere:
        report = member(elsewhere, got).poll()
    assert (report.handled, report.skipped, got) == (["in/a.txt"], [], ["a1", "b1", "a2"])
    assert len(records(place)) == 2
    assert len(member(store, got, group="other").poll().handled) == 2


def test_a_warm_replica_learns_of_anothers_receipt(place, store):
    got = []
    warm = member(store, got)
    warm.poll()
    place.put("in/a.txt", "x")
    member(store, got).poll()
    assert (warm.poll().handled, got) == ([], ["x"])


def test_a_receipt_is_swept_only_after_a_direct_not_found(place, store):
    for path in ("in/gone.txt", "in/sub/unlisted.txt", "other/a.txt"):
        place.put(path, "x")
    got = []
    member(store, got, path="").poll()
    store.delete("in/gone.txt")
    member(store, got, recursive=False).poll()
    kept = sorted(json.loads(place.get(path))["path"] for path in records(place))
    assert kept == ["in/sub/unlisted.txt", "other/a.txt"]


def test_with_state_the_source_is_only_read(faulty, new_place):
    faulty.put("in/a.txt", "x")
    second, got = new_place("local"), []
    second.put("in/a.txt", "y")
    with (
        faulty.connect() as source,
        second.connect() as other,
        new_place("blob").connect() as state,
    ):
        for client in (source, other, source, other):
            member(client, got, state=state).poll()
    assert got == ["x", "y"]
    assert {request.method for request in faulty.proxy.requests} <= {"GET", "HEAD"}


@pytest.mark.parametrize("kind", ["sync", "async"])
@only("local")
def test_a_blocking_handler_keeps_its_claim_but_hoards_no_others(place, store, kind):
    put_aged(place, "in/a.txt", "in/b.txt", "in/c.txt")
    owner, got = watch(store, group="g", claim_timeout=4), []
    rival = member(store, got, DELETE, claim_timeout=0.1)

    def block(text):
        deadline = time.monotonic() + 4.5
        until(lambda: rival.poll() and time.monotonic() > deadline)

    async def block_a_loop(text):
        block(text)

    owner.on_text(after_process=DELETE)(block if kind == "sync" else block_a_loop)
    assert owner.poll().handled == ["in/a.txt"]
    assert (got, place.paths()) == (["in/b.txt", "in/c.txt"], [])


def is_heartbeat(request):
    return "/replicas/" in request.path and request.headers.get("content-length", "0") != "0"


def test_the_heartbeat_does_not_wait_behind_a_download(faulty):
    faulty.put("in/a.txt", "x")
    got, beats = [], threading.Semaphore(0)

    def hold_the_only_connection(_):
        faulty.proxy.faults.add(
            Fault("call", when=is_heartbeat, times=None, callback=lambda _: beats.release())
        )
        got.extend(beats.acquire(timeout=5) for _ in range(2))

    faulty.proxy.faults.add(
        Fault("call", method="GET", path="in/a.txt", callback=hold_the_only_connection)
    )
    with faulty.connect(transport=Transport(max_connections=1)) as store:
        member(store, got, DELETE, claim_timeout=2).poll()
    assert (got, files(faulty), records(faulty)) == ([True, True, "x"], [], [])


@pytest.mark.parametrize(("refusals", "delivered"), [(5, ["x"]), (None, [])])
def test_a_throttled_heartbeat_persists_but_not_for_ever(faulty, refusals, delivered):
    faulty.put("in/a.txt", "x")
    faulty.proxy.faults.add(Fault(when=is_heartbeat, times=refusals))
    got = []
    with faulty.connect(retry=Retry(delay=0.01, throttle_timeout=2)) as store:
        report = member(store, got, DELETE).poll()
    assert (got, report.failed) == (delivered, [] if delivered else ["in/a.txt"])


def test_another_replica_retries_a_failed_action_without_the_handler(faulty):
    faulty.put("in/a.txt", "x")
    got = []
    faulty.proxy.faults.add(Fault(status=403, method="DELETE", path="a.txt"))
    with faulty.connect(retry=NO_RETRY) as store:
        assert member(store, got, DELETE).poll().failed == ["in/a.txt"]
        assert member(store, got, DELETE).poll().handled == ["in/a.txt"]
    assert (got, files(faulty), records(faulty)) == (["x"], [], [])


def test_an_owed_action_that_the_program_no_longer_has_does_not_strand_the_file(faulty):
    faulty.put("in/a.txt", "x")
    faulty.proxy.faults.add(Fault(status=403, method="DELETE", path="a.txt"))
    got = []
    with faulty.connect(retry=NO_RETRY) as store:
        before = watch(store, group="g")
        before.on_text(after_error=DELETE)(lambda text: 1 / 0)
        before.poll()
        assert member(store, got, Move("done")).poll().handled == ["in/a.txt"]
    assert (got, files(faulty), records(faulty)) == (["x"], ["done/a.txt"], [])


@only("local")
def test_an_owner_that_lost_its_claim_does_not_act_at_its_next_poll(place, store):
    place.put("in/a.txt", "x")
    listener, calls = watch(store, group="g", claim_timeout=1), []

    @listener.on_text(after_process=Move("done"), after_error=DELETE)
    def handler(text):
        calls.append(text)
        if len(calls) == 1:
            (place.sdk / CLAIM_PATH).unlink()
            # Stalls the heartbeat, as a pause of the process would.
            background_loop("storage").call_soon_threadsafe(time.sleep, 1)
            raise TimeoutError

    assert [listener.poll().handled for _ in range(2)] == [[], ["in/a.txt"]]
    assert place.paths() == ["done/a.txt"]


def test_a_claim_that_could_not_be_released_does_not_block_its_owner(faulty):
    faulty.put("in/a.txt", "x")
    fault = faulty.proxy.faults.add(Fault(status=403, method="DELETE", path="/claims/"))
    with faulty.connect(retry=NO_RETRY) as store:
        listener = member(store, [], None)
        assert [listener.poll().handled for _ in range(2)] == [["in/a.txt"]] * 2
    assert (fault.fired, records(faulty)) == (1, [])


def test_a_takeover_has_one_winner(place, store):
    place.put("in/a.txt", "x")
    place.put(CLAIM_PATH, stored(CLAIM))
    written = store.head(CLAIM_PATH).last_modified
    until(lambda: store.exists(CLAIM_PATH) and (store.now() - written).total_seconds() >= 1)
    got, start = [], threading.Barrier(6)

    def race(_):
        with place.connect() as own:
            listener = member(own, got, Move("done"))
            start.wait()
            listener.poll()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(race, range(6)))
    assert (got, files(place), records(place)) == (["x"], ["done/a.txt"], [])


@only("local")
async def test_a_slow_takeover_cannot_join_a_chain_that_has_ended(place, astore):
    def replica():
        folder, journal = Records(astore, ".storeconn/g"), ListenerLog("here")
        return Claims(folder, Heartbeat(folder, 60, journal), journal)

    place.put(CLAIM_PATH, stored(CLAIM))
    os.utime(place.sdk / CLAIM_PATH, (1, 1))
    key, slow, quick = digest("in/a.txt"), replica(), replica()
    seen = await slow.first(key)
    await (await quick.take(key, "in/a.txt", "v1", seen)).release()
    newer = await quick.take(key, "in/a.txt", "v2", None)
    assert await slow.take(key, "in/a.txt", "v1", seen) is None
    assert await newer.still_mine()
    await asyncio.gather(slow.heartbeat.stop(), quick.heartbeat.stop())
    assert records(place) == [CLAIM_PATH]


@only("local")
@pytest.mark.parametrize("file_is_there", [True, False])
@pytest.mark.parametrize("claim", [stored(CLAIM), "", "[]"], ids=["silent", "empty", "damaged"])
def test_what_a_dead_replica_left_is_cleared(place, store, claim, file_is_there):
    left = {
        CLAIM_PATH: claim,
        f"{CLAIM_PATH}.ended.1": stored(CLAIM),
        ".storeconn/g/replicas/dead": stored(ReplicaRecord(1, ["c1"])),
    }
    for path, text in left.items():
        place.put(path, text)
        os.utime(place.sdk / path, (1, 1))
    if file_is_there:
        place.put("in/a.txt", "x")
    got = []
    member(store, got, DELETE).poll()
    assert (got, place.paths()) == (["x"] * file_is_there, [])


@only("local")
def test_a_record_of_another_format_is_respected(place, store):
    place.put("in/a.txt", "x")
    place.put(CLAIM_PATH, stored(CLAIM, format=2))
    got, errors = [], []
    listener = member(store, got, DELETE)
    listener.on_error(errors.append)
    assert listener.poll().failed == ["in/a.txt"]
    assert (got, [type(error) for error in errors]) == ([], [ConfigError])
    assert place.paths() == [CLAIM_PATH, "in/a.txt"]


@only("local")
def test_files_that_no_handler_takes_do_not_make_an_idle_poll_list_receipts(place, store, faulty):
    for number in range(150):
        place.put(f"in/{number}.pdf", "x")
    with faulty.connect() as state:
        listener = member(store, [], state=state)
        listener.poll()
        faulty.proxy.requests.clear()
        assert len(listener.poll().skipped) == 150
        assert faulty.proxy.requests == []


def test_a_claim_lost_to_a_rival_behind_a_lost_reply_is_no_error(faulty):
    faulty.put("in/a.txt", "x")

    def rival(_):
        faulty.put(CLAIM_PATH, stored(attrs.evolve(CLAIM, timeout=60)))

    fault = faulty.proxy.faults.add(Fault("drop", method="PUT", path=CLAIM_PATH, callback=rival))
    with faulty.connect() as store:
        assert member(store, []).poll().skipped == ["in/a.txt"]
    assert fault.fired == 1


@pytest.mark.parametrize("faulty", ["blob"], indirect=True)
def test_a_claim_replaced_under_a_cut_reply_is_read_again(faulty):
    faulty.put("in/a.txt", "x")
    live = attrs.evolve(CLAIM, timeout=600)
    faulty.put(CLAIM_PATH, stored(live))

    def replace(_):
        faulty.put(CLAIM_PATH, stored(attrs.evolve(live, chain="c2")))

    reading = {"method": "GET", "path": CLAIM_PATH}
    faulty.proxy.faults.add(Fault("cut_reply", after_bytes=10, **reading))
    fault = faulty.proxy.faults.add(Fault("call", callback=replace, **reading))
    with faulty.connect() as store:
        assert (member(store, []).poll().skipped, fault.fired) == (["in/a.txt"], 1)


def leave_owners(place, store, *heartbeats):
    """Write a chain of silent owners of `in/a.txt`. With `None`, one has resumed and finished."""
    version = version_of(store.head("in/a.txt"))
    for number, said in enumerate(heartbeats):
        claim = attrs.evolve(CLAIM, version=version, owner=f"d{number}")
        left = {f"{CLAIM_PATH}.c1.{number}" if number else CLAIM_PATH: claim}
        if said is not None:
            left[f".storeconn/g/replicas/{claim.owner}"] = said
        for path, record in left.items():
            place.put(path, stored(record))
            os.utime(place.sdk / path, (1, 1))


@only("local")
@pytest.mark.parametrize(("first", "delivered"), [(RUNNING, []), (None, ["x"])])
def test_an_owner_that_only_stalled_is_not_held_against_the_file(place, store, first, delivered):
    place.put("in/a.txt", "x")
    leave_owners(place, store, first, RUNNING, RUNNING)
    got = []
    member(store, got, DELETE).poll()
    assert (got, files(place)) == (delivered, [] if delivered else ["in/a.txt"])


@only("local")
def test_a_handler_that_ended_before_its_replica_died_is_not_run_again(place, store):
    place.put("in/a.txt", "x")
    leave_owners(place, store, ReplicaRecord(1, [], {"c1": Ending.HANDLED}))
    got = []
    member(store, got, Move("done")).poll()
    assert (got, place.paths()) == ([], ["done/a.txt"])


@only("local")
def test_a_file_on_its_last_chance_runs_alone(place, store):
    put_aged(place, "in/0.txt", "in/a.txt", "in/b.txt", "in/c.txt")
    leave_owners(place, store, RUNNING, RUNNING)
    listener, inside, company = watch(store, group="g", concurrency=4), set(), []

    @listener.on_text
    async def handler(text):
        inside.add(text)
        company.append(set(inside))
        await asyncio.sleep(0.1)
        inside.remove(text)

    assert len(listener.poll().handled) == 4
    assert [each for each in company if "in/a.txt" in each] == [{"in/a.txt"}]


@only("local")
def test_the_last_chance_is_alone_in_the_process_and_retried_alone(place, store):
    put_aged(place, *(f"other/{number}.txt" for number in range(30)), "in/a.txt", "in/b.txt")
    leave_owners(place, store, IDLE, IDLE)
    inside, company = set(), []

    async def handler(text):
        inside.add(text)
        company.append(set(inside))
        await asyncio.sleep(0.05)
        inside.remove(text)
        if text == "in/a.txt" and company.count({text}) == 1:
            raise KeyError

    grouped, other = watch(store, group="g", concurrency=2), watch(store, "other", concurrency=3)
    grouped.on_text(max_attempts=2)(handler)
    other.on_text(handler)
    with other:
        until(lambda: company)
        assert grouped.poll().handled == ["in/a.txt", "in/b.txt"]
    assert [each for each in company if "in/a.txt" in each] == [{"in/a.txt"}] * 2


@only("local")
def test_a_last_chance_neither_waits_for_ever_nor_stops_others_for_ever(place, store):
    put_aged(place, "other/first.txt", "in/a.txt")
    leave_owners(place, store, IDLE, IDLE)
    got = []

    def handler(text):
        got.append(text)
        if text == "in/a.txt":
            store.write("other/last.txt", "last")
        until(lambda: "last" in got)

    grouped, other = watch(store, group="g", claim_timeout=1), watch(store, "other", concurrency=2)
    for listener in (grouped, other):
        listener.on_text(after_process=DELETE)(handler)
    with other:
        until(lambda: got)
        assert grouped.poll().handled == ["in/a.txt"]
    assert (got, files(place)) == (["other/first.txt", "in/a.txt", "last"], [])


@only("local")
def test_a_handler_that_is_alone_can_poll_another_listener(place, store):
    put_aged(place, "in/a.txt", "other/b.txt")
    leave_owners(place, store, IDLE, IDLE)
    got = []
    outer, inner = watch(store, group="g"), member(store, got, DELETE, path="other")
    outer.on_text(lambda text: inner.poll())
    assert (outer.poll().handled, got) == (["in/a.txt"], ["other/b.txt"])


@only("local")
def test_the_sweep_keeps_the_evidence_of_a_death_until_the_claim_ends(place, store):
    place.put("in/a.txt", "x")
    leave_owners(place, store, IDLE, IDLE)
    before = records(place)
    member(store, [], file_name_pattern="other").poll()
    assert records(place) == before
    member(store, [], DELETE).poll()
    assert place.paths() == []


@pytest.mark.parametrize("obstacle", ["immutable", "legal hold", "full", "read-only"])
def test_a_place_that_cannot_keep_records_names_the_remedy(new_place, server_for, obstacle):
    place = new_place("files" if obstacle == "full" else "blob", faulty=True)
    names = [f"in/{number}.txt" for number in range(5)]
    for name in names:
        place.put(name, "x")
    if obstacle == "full":
        server_for("files").limit_share(place.container, 0)
    elif obstacle == "read-only":
        place.proxy.faults.add(Fault(status=403, method="PUT", times=None))
    else:
        place.proxy.act_as_immutable(place.container, legal_hold=obstacle == "legal hold")
    got, errors = [], []
    with place.connect() as store, new_place("local").connect() as state:
        listener = member(store, got)
        listener.on_error(errors.append)
        assert [listener.poll().failed for _ in range(2)] == [names] * 2
        assert {"state=" in str(error) for error in errors} == {True}
        # What is written in an immutable container stays for good.
        assert len(records(place)) <= 2
        assert member(store, got, state=state).poll().handled == names


def test_a_replica_that_trails_another_passes_its_files_without_listing(faulty):
    names = [f"in/{number:02}.txt" for number in range(20)]
    for name in names:
        faulty.put(name, b"x")

    def another_takes_them_all(_):
        with faulty.direct.connect() as other:
            other.delete_many(names)

    faulty.proxy.faults.add(Fault("call", path="/claims/", callback=another_takes_them_all))
    with faulty.connect() as store:
        assert member(store, [], DELETE).poll().handled == []
    asked = [each for each in faulty.proxy.requests if "19.txt" in each.url]
    assert [each.method for each in asked] == ["HEAD"]
