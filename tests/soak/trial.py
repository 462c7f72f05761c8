"""Runs the soak of one service, from starting its server to reading back its archive."""

import contextlib
import itertools
import sys
import time

from storeconn.testing import Azurite, EventGrid, Fault, FaultProxy, FilesEmulator
from tests.soak.fleet import Fleet
from tests.soak.ledger import Ledger
from tests.soak.producers import Producers, insist
from tests.soak.versions import ARCHIVE, ASIDE, FAILED, INBOX, Version
from tests.support.environment import stay_on_this_machine
from tests.support.places import scratch_container

_FAULTED = 0.05
_FAULTS = {
    "status": {},
    "drop": {},
    "cut_request": {},
    "cut_reply": {},
    "lose_reply": {},
    # Azure's 503 means that nothing happened, so an error after the effect is a 500.
    "late_status": {"status": 500},
}
_EVENTS_FAULTED = 0.1
_WITH_EVENTS = {"events": "arrivals", "polling_interval": 30}
_KILL_EVERY = 5
_BACKLOG = 300
_LONGEST_STANDSTILL = 120
_MEMORY_SAMPLES = 1000


def soak(kind, files, seconds, logs):
    """Soak `files`, `blob` or `events`, and return the ledger. No file begins after `seconds`."""
    sys.addaudithook(stay_on_this_machine)
    ledger, began = Ledger(files), time.monotonic()
    service = "blob" if kind == "events" else kind
    with (
        _servers(kind) as (server, fronts, routes),
        scratch_container(service, server.connection_string) as place,
    ):
        requests = itertools.count()
        faults = [front.faults.add(fault) for front in fronts for fault in _faults(requests)]
        options = _WITH_EVENTS if kind == "events" else {"polling_interval": 1}
        jobs = [(place.url, {"connection_string": route}, options) for route in routes]
        finished = set()

        def on_delivery(version):
            if version.replaced == "when handled":
                producers.send(Version(version.number, 1))
            elif not version.replaced:
                finished.add(version.number)

        with (
            Producers(place, ledger) as producers,
            Fleet(jobs, ledger, logs / f"{kind}.log", on_delivery) as fleet,
        ):
            _drive(kind, place, ledger, producers, fleet, finished, began + seconds)
        ledger.requests = next(requests)
        for fault in faults:
            ledger.faults[fault.kind] += fault.fired
        ledger.left = _paths_in(place, INBOX)
        for path in _paths_in(place, ARCHIVE) + _paths_in(place, FAILED):
            ledger.archive.append(Version.named_in(insist(place.get, path)))
    ledger.seconds = time.monotonic() - began
    return ledger


@contextlib.contextmanager
def _servers(kind):
    """The server, those that inject faults, and connection strings for replicas to take in turn."""
    if kind == "files":
        with FilesEmulator(log_size=1) as server:
            yield server, [server], [server.connection_string]
    elif kind == "events":
        chances = dict.fromkeys(("drop", "repeat", "reorder"), _EVENTS_FAULTED)
        with (
            Azurite(queue=True) as server,
            EventGrid(server, _WITH_EVENTS["events"], log=False, **chances) as grid,
            FaultProxy(server, service="queue", log=False) as queues,
            FaultProxy(server, log=False) as plain,
        ):
            # The writes of one replica in five come back as events, as they do with no filter.
            # Those of all would double the requests that Azurite has to serve.
            turns = (plain, grid, plain, plain, plain)
            routes = [queues.reroute(each.connection_string) for each in turns]
            yield grid, [grid, queues, plain], routes
    else:
        with Azurite() as server, FaultProxy(server, log=False) as proxy:
            yield server, [proxy], [proxy.connection_string]


def _faults(requests):
    """Rules that strike only the replicas, each an equal share. The first also counts."""

    def by_replica(request):
        return request.headers.get("user-agent") == "storeconn"

    def counted(request):
        return by_replica(request) and next(requests) >= 0

    share = _FAULTED / len(_FAULTS)
    for place, (kind, more) in enumerate(_FAULTS.items()):
        # A rule sees only the requests that those before it let through.
        chance = share / (1 - place * share)
        when = by_replica if place else counted
        yield Fault(kind, probability=chance, seed=place, when=when, **more)


def _drive(kind, place, ledger, producers, fleet, finished, deadline):
    """Feed the folder and kill replicas until every file is sent and the folder is empty."""
    started = progress = 0
    killed_at = moved_at = time.monotonic()
    while True:
        time.sleep(0.1)
        now, done = time.monotonic(), len(finished)
        # What is under way is still seen through, or it would be counted as lost.
        wanted = started if now > deadline or ledger.mishaps else ledger.files
        while started < min(wanted, done + _BACKLOG):
            producers.send(Version(started))
            started += 1
        while len(ledger.memory) < done * _MEMORY_SAMPLES // ledger.files:
            ledger.memory.append(fleet.survivor_memory())
        if done > progress:
            if done // 1000 > progress // 1000:
                print(f"{kind}: {done:,} of {ledger.files:,}", file=sys.stderr)
            progress, moved_at = done, now
        # A replica that is still starting has nothing to lose, so it gets longer.
        patience = 1 if fleet.victim_is_at_work else 2 if done >= wanted else 6
        if now - killed_at > _KILL_EVERY * patience:
            fleet.kill_one()
            killed_at = now
            if started == wanted and producers.idle and _is_drained(place, ledger):
                return
        if now - moved_at > _LONGEST_STANDSTILL:
            ledger.mishaps.append(f"no file was finished for {_LONGEST_STANDSTILL} seconds")
            return


def _is_drained(place, ledger):
    """Whether no file waits. Any that were set aside are uploaded again, as the manual says."""
    if _paths_in(place, INBOX):
        return False
    aside = _paths_in(place, ASIDE)
    for path in aside:
        insist(place.put, INBOX + path.removeprefix(ASIDE), insist(place.get, path))
        with place.connect() as store:
            store.delete(path)
    ledger.set_aside += len(aside)
    return not aside


def _paths_in(place, folder):
    return [path for path in insist(place.paths) if path.startswith(f"{folder}/")]
