"""Runs three replicas under faults and kills, on loopback, and accounts for every file."""

import argparse
import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from storeconn.testing import Azurite
from tests.soak.ledger import failures, table
from tests.soak.trial import soak
from tests.support.environment import NoIdentity, is_ambient

TITLES = {"files": "Files (emulator)", "blob": "Blob (Azurite)", "events": "Blob with events"}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("--files", type=int, default=20_000, help="per service (default: 20000)")
    parser.add_argument("--minutes", type=float, default=90, help="to send them (default: 90)")
    parser.add_argument("--service", choices=TITLES, help="only this one (default: all at once)")
    options = parser.parse_args()
    if options.files < 100:
        parser.error("--files must be 100 or more, or some kinds of upload never happen")
    kinds = [options.service] if options.service else list(TITLES)
    if kinds != ["files"]:
        # Now, because npm may need the proxy variables.
        Azurite.install()
    for name in filter(is_ambient, list(os.environ)):
        del os.environ[name]
    logs = Path(tempfile.mkdtemp(prefix="storeconn-soak-"))
    print(f"The replicas log to {logs}", file=sys.stderr)
    spawn = multiprocessing.get_context("spawn")
    with NoIdentity() as identity, ProcessPoolExecutor(len(kinds), spawn) as pool:
        os.environ.update(identity.environment)
        runs = [
            pool.submit(soak, kind, options.files, options.minutes * 60, logs) for kind in kinds
        ]
        ledgers = {TITLES[kind]: run.result() for kind, run in zip(kinds, runs, strict=True)}
    print(table(ledgers))
    broken = [f"{title}: {each}" for title, ledger in ledgers.items() for each in failures(ledger)]
    return "\n".join(broken) or 0


if __name__ == "__main__":
    sys.exit(main())
