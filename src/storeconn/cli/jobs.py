"""Do a command's work for each of its places, going on past failures."""

import itertools
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

from storeconn.cli.output import errors, terminal
from storeconn.errors import Error

T = TypeVar("T")

_AT_ONCE = 16


def started(jobs: Iterable[tuple[Callable[[], T], bool]]) -> Generator[Callable[[], T]]:
    """For each job in turn, a call that gives its result.

    Neighbours that are marked as brief run side by side, a little ahead of the caller. Closing
    this waits for those begun.
    """
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        for brief, group in itertools.groupby(jobs, lambda job: job[1]):
            waiting: deque[Callable[[], T]] = deque()
            for job, _ in group:
                waiting.append(pool.submit(job).result if brief else job)
                if len(waiting) > 2 * _AT_ONCE:
                    yield waiting.popleft()
            yield from waiting
    finally:
        pool.shutdown(cancel_futures=True)


def run(jobs: Iterable[tuple[Callable[[], list[str]], bool]], options: Namespace) -> int:
    """Print each job's lines or its error, in order, and give the exit status."""
    failed = False
    with closing(started(jobs)) as results:
        for result in results:
            try:
                terminal.show(result())
            except Error as error:
                errors.report(error, options)
                failed = True
    return int(failed)
