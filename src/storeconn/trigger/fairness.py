"""Decides whose turn it is when more files wait than one poll may take.

Files form a queue. Each has a place, which is a time: when it was written or, once it has been
tried and has stayed, just after everything that was waiting then. So neither files that stay nor
a flood of new ones can keep another from the front.

A poll that may be a process's only one has no queue to go by. If one of its oldest files goes, the
next poll starts further on. If none does, it gives its other places away by lot.
"""

import random
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import TypeVar

from storeconn.info import FileInfo

T = TypeVar("T")

_STEP = 0.001


def places(
    files: Iterable[FileInfo], known: Mapping[str, float], now: datetime
) -> dict[str, float]:
    """Each file's place, by path. One that is overwritten while it waits keeps its place."""
    return {
        file.path: known.get(file.path, min(file.last_modified, now).timestamp()) for file in files
    }


def back_of_queue(queue: Mapping[str, float]) -> float:
    """The place behind everything in the queue."""
    return max(queue.values(), default=0.0) + _STEP


def by_lot(waiting: Sequence[T]) -> list[T]:
    """A new order each time, even in a program that seeds `random`."""
    return random.Random().sample(waiting, len(waiting))


def by_age(file: FileInfo) -> tuple[datetime, str]:
    """The key that sorts files oldest first."""
    return file.last_modified, file.path
