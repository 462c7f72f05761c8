"""The three replicas of a soak: starting them, hearing from them and killing them."""

import contextlib
import itertools
import threading

import psutil

from tests.soak.replica import replicate
from tests.support.crashes import process_context


class Fleet:
    """A context manager. The first replica is never killed, and the other two take turns."""

    def __init__(self, jobs, ledger, log, on_delivery):
        self._jobs = itertools.cycle((*job, log) for job in jobs)
        self._ledger = ledger
        self._on_delivery = on_delivery
        self._lines = {}
        self._readers = []
        self._replicas = []
        self._at_work = set()

    def __enter__(self):
        self._replicas = [self._start(survivor=index == 0) for index in range(3)]
        return self

    def __exit__(self, *exception):
        for replica in self._replicas:
            with contextlib.suppress(OSError):
                self._lines[replica].send("stop")
        for replica in self._replicas:
            replica.join(60)
            if replica.exitcode != 0:
                self._ledger.mishaps.append(f"a replica did not stop cleanly: {replica}")
                replica.kill()
        for reader in self._readers:
            reader.join()

    @property
    def victim_is_at_work(self):
        """Whether the next to be killed has delivered a file."""
        return self._replicas[self._next_victim()].name in self._at_work

    def kill_one(self):
        self._ledger.mishaps.extend(
            f"a replica ended by itself: {each}" for each in self._replicas if not each.is_alive()
        )
        self._ledger.kills_at_work += self.victim_is_at_work
        index = self._next_victim()
        victim = self._replicas[index]
        victim.kill()
        victim.join()
        del self._lines[victim]
        self._ledger.kills += 1
        self._replicas[index] = self._start(survivor=False)

    def survivor_memory(self):
        return psutil.Process(self._replicas[0].pid).memory_info().rss

    def _next_victim(self):
        return 1 + self._ledger.kills % 2

    def _start(self, *, survivor):
        context = process_context()
        ours, theirs = context.Pipe()
        replica = context.Process(target=replicate, args=(*next(self._jobs), theirs))
        with theirs:
            replica.start()
        self._lines[replica] = ours
        reader = threading.Thread(target=self._hear, args=(replica.name, ours, survivor))
        reader.start()
        self._readers.append(reader)
        return replica

    def _hear(self, replica_name, line, survivor):
        with line, contextlib.suppress(EOFError, ConnectionError):
            while True:
                name, version = line.recv()
                self._at_work.add(replica_name)
                if survivor:
                    self._ledger.survivor_deliveries += 1
                if version is None or version.name != name:
                    self._ledger.torn.append(name)
                else:
                    self._ledger.deliveries.append(version)
                    self._on_delivery(version)
