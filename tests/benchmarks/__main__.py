"""Runs the benchmarks: `python -m tests.benchmarks [names] [options for them]`."""

import itertools
import subprocess
import sys
from pathlib import Path


def main(arguments):
    known = sorted(path.stem for path in Path(__file__).parent.glob("[!_]*.py"))
    names = list(itertools.takewhile(lambda word: not word.startswith("-"), arguments))
    options = arguments[len(names) :]
    if set(names) - set(known) or (options and not names):
        return f"usage: python -m tests.benchmarks [{'|'.join(known)} ... [their options]]"
    failed = []
    everything = [*([name] for name in known), ["peers", "--delay", "0"]]
    for name, *more in [[name, *options] for name in names] or everything:
        print(f"\n## {' '.join([name, *more])}\n", flush=True)
        if subprocess.run([sys.executable, "-m", f"{__package__}.{name}", *more]).returncode:
            failed.append(name)
    return f"failed: {', '.join(failed)}" if failed else 0


sys.exit(main(sys.argv[1:]))
