"""Blocks the calling thread until listeners have ended, and runs their sync handlers on it."""

from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

from storeconn.concurrency.bridge import CallerThread
from storeconn.trigger.running.session import Session


def wait_for(caller: CallerThread, running: Sequence[tuple[Session, Future[Any]]]) -> None:
    """Run handlers on this thread until all sessions end.

    A first interruption stops them, and is raised once the files in hand are finished. A second
    gives those files up; they are delivered again later.
    """
    for _, future in running:
        future.add_done_callback(caller.wake)

    def stop_the_rest() -> bool:
        rest = [session for session, _ in running if not session.stopping]
        for session in rest:
            session.stop()
        return bool(rest)

    def finished() -> bool:
        if any(session.fatal for session, _ in running):
            stop_the_rest()
        return all(future.done() for _, future in running)

    try:
        caller.serve(finished)
    except BaseException:
        try:
            if not running[0][0].inherited and stop_the_rest():
                caller.serve(finished)
        finally:
            for _, future in running:
                future.cancel()
        raise
    for session, _ in running:
        if session.fatal is not None:
            raise session.fatal
