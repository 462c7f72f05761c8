"""What happened in a soak, and whether it passed."""

import statistics
from collections import Counter

import attrs

MIB = 1 << 20
MOST_GROWTH = 5 * MIB


@attrs.define
class Ledger:
    """The facts of one service's soak.

    Attributes:
        sent: The versions whose upload ended.
        overwritten: Those that were still there when the next edition was about to be sent.
        deliveries: Each whole version that a handler got, as often as it got it.
        torn: The names under which a handler got anything else.
        archive: For each archived file, its version, or `None` if it is not whole.
        left: What stayed in the watched folder.
        memory: The resident bytes of the replica that is never killed, at even steps of the work.
        mishaps: Whatever else went wrong, in words.
        set_aside: Files that were in hand at three kills by chance, and that were uploaded again.
    """

    files: int
    sent: set = attrs.Factory(set)
    overwritten: set = attrs.Factory(set)
    deliveries: list = attrs.Factory(list)
    torn: list = attrs.Factory(list)
    archive: list = attrs.Factory(list)
    left: list = attrs.Factory(list)
    memory: list = attrs.Factory(list)
    mishaps: list = attrs.Factory(list)
    faults: Counter = attrs.Factory(Counter)
    requests: int = 0
    set_aside: int = 0
    kills: int = 0
    kills_at_work: int = 0
    survivor_deliveries: int = 0
    seconds: float = 0

    @property
    def due(self):
        return self.sent - self.overwritten

    @property
    def lost(self):
        return self.due - set(self.deliveries)

    @property
    def unarchived(self):
        return {version for version in self.due if version.archived} - set(self.archive)

    @property
    def files_sent(self):
        return len({version.number for version in self.sent})

    def memory_in_quarter(self, quarter):
        size = len(self.memory) / 4
        return statistics.median(
            self.memory[int(size * (quarter - 1)) : int(size * quarter)] or [0]
        )


def failures(ledger):
    """Every broken promise, in words. A soak that tried too little has failed too."""
    # The first quarter is left out: pools and caches fill during it.
    growth = ledger.memory_in_quarter(4) - ledger.memory_in_quarter(2)
    checks = {
        f"only {ledger.files_sent} files were sent": ledger.files_sent < ledger.files,
        f"never handled: {_some(ledger.lost)}": ledger.lost,
        f"delivered half-written: {_some(ledger.torn)}": ledger.torn,
        f"missing from the archive: {_some(ledger.unarchived)}": ledger.unarchived,
        f"{ledger.set_aside} files were set aside": ledger.set_aside > 1 + ledger.files // 1000,
        "an archived file is not whole": None in ledger.archive,
        f"left in the watched folder: {_some(ledger.left)}": ledger.left,
        f"memory grew by {growth / MIB:.1f} MiB": growth > MOST_GROWTH,
        "memory was not measured": len(ledger.memory) < 4 or not ledger.survivor_deliveries,
        "no replica was killed at work": not ledger.kills_at_work,
        "no request was faulted": not ledger.faults.total(),
    }
    return ledger.mishaps + [words for words, broken in checks.items() if broken]


def table(ledgers):
    """A Markdown table with a column for each ledger, by its title."""
    columns = [_figures(ledger) for ledger in ledgers.values()]
    rows = [["", *ledgers], ["---", *["--:"] * len(columns)]]
    rows += [[label, *(_cell(column[label]) for column in columns)] for label in columns[0]]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _figures(ledger):
    faulted = ledger.faults.total()
    quarters = (ledger.memory_in_quarter(quarter) / MIB for quarter in (2, 3, 4))
    return {
        "Files": ledger.files_sent,
        "Versions uploaded": len(ledger.sent),
        "Uploads that paused halfway": sum(version.pauses for version in ledger.sent),
        "Versions overwritten": len(ledger.overwritten),
        "Requests by replicas": ledger.requests,
        "Requests faulted": f"{faulted:,} ({faulted / max(ledger.requests, 1):.1%})",
        "Replicas killed": ledger.kills,
        "Of those, after their first delivery": ledger.kills_at_work,
        "Versions not overwritten": len(ledger.due),
        "**Of those, never handled**": len(ledger.lost),
        "**Delivered half-written**": len(ledger.torn),
        "Set aside after three deaths, and sent again": ledger.set_aside,
        "Repeated deliveries": len(ledger.deliveries) - len(set(ledger.deliveries)),
        "Files archived": len(ledger.archive),
        "Missing from the archive, or not whole": len(ledger.unarchived)
        + ledger.archive.count(None),
        "Left in the watched folder": len(ledger.left),
        "Deliveries by the replica never killed": ledger.survivor_deliveries,
        "Its median memory in quarters 2, 3, 4 (MiB)": ", ".join(f"{q:.1f}" for q in quarters),
        "Seconds": round(ledger.seconds),
        "Result": "FAILED" if failures(ledger) else "passed",
    }


def _cell(value):
    return f"{value:,}" if isinstance(value, int) else value


def _some(items):
    return f"{len(items)}, such as {sorted(items)[:5]}"
