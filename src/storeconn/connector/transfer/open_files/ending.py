"""The one rule for how a writer ends, for both clients and for fsspec.

A file is published only when nothing suggests that its content was cut short, and a write that is
discarded never goes unnoticed. `Ending` decides; the writers do the publishing and discarding.
"""

import atexit
import contextlib
import functools
import os
import sys
import threading
import weakref
from collections.abc import Callable
from typing import NamedTuple

from storeconn.errors import ConfigError, Error


class Decision(NamedTuple):
    """Whether to publish, and what to raise after discarding."""

    publish: bool
    error: BaseException | None = None


class Dropped:
    """The errors of a client's writers that were dropped unclosed, kept until it closes."""

    def __init__(self) -> None:
        self._errors: dict[int, list[Error]] = {}

    def add(self, error: Error) -> None:
        """Keep an error for this process; a forked child is not to blame for it."""
        self._errors.setdefault(os.getpid(), []).append(error)

    def raise_any(self) -> None:
        """Raise the first, once."""
        if errors := self._errors.pop(os.getpid(), None):
            if len(errors) > 1:
                errors[0].add_note(f"The same happened to {len(errors) - 1:,} more.")
            raise errors[0]


class Ending:
    """Decides how one writer ends.

    Attributes:
        ended: Whether it was closed, aborted or dropped.
        error_at_open: What was being handled then. A file that reports it is no fragment.
    """

    def __init__(self, path: str, dropped: Dropped | None = None) -> None:
        self.path = path
        self.ended = False
        self._aborted = False
        self._dropped = dropped
        self._process = os.getpid()
        self.error_at_open = sys.exception()
        self._uncaught_at_open = getattr(sys, "last_value", None)

    @property
    def inherited(self) -> bool:
        """Whether this is a forked child, which must leave the write to its parent."""
        return self._process != os.getpid()

    def new_error(self) -> BaseException | None:
        """The error since `open` that is being handled, or that the program is exiting by."""
        error = sys.exception()
        if error is not None and error is not self.error_at_open:
            return error
        main = threading.main_thread()
        exiting = threading.get_ident() == main.ident and not main.is_alive()
        return self.uncaught_error() if exiting else None

    def uncaught_error(self) -> BaseException | None:
        """The error since `open` that ended the program, or a cell of a notebook."""
        error: BaseException | None = getattr(sys, "last_value", None)
        return None if error is self._uncaught_at_open else error

    def _end(self) -> bool:
        """Note the end, and say whether it is the first."""
        first, self.ended, self.error_at_open = not self.ended, True, None
        return first

    def by_abort(self) -> None:
        """`abort()` was called, so the end of a `with` block has nothing to add."""
        self._aborted = True
        self._end()

    def by_block(self, error: BaseException | None) -> Decision:
        """A `with` block was left. Publishing fails if the block swallowed a writer's failure."""
        if self._end() and may_be_success(error) and not self.inherited:
            return Decision(False, self._interrupted(error))
        return Decision(error is None and not self._aborted)

    def by_close(self) -> Decision:
        """`close()` was called: by the user, or by a wrapper, which does so after an error too."""
        error = self.new_error()
        if not self._end() or error is None:
            return Decision(True)
        if may_be_success(error):
            return Decision(False, self._interrupted(error))
        if error is not sys.exception():
            self.report(f"it was closed at exit, after {type(error).__name__}")
            return Decision(False)
        # Raised again, `finally` goes on as it would, and `except` is not misled.
        error.add_note(
            f"{self.path!r} was not written: it was closed while this error was being handled. "
            "If its content is whole, close it after the except clause."
        )
        return Decision(False, error)

    def by_drop(self, *, publishes: bool = False, doubt: str | None = None) -> bool:
        """The writer was dropped unclosed, or is open at exit. Say whether to publish it.

        Args:
            publishes: Whether that is a normal way to end, as it is in fsspec.
            doubt: A sign that the content was cut short, beyond an error being handled.
        """
        if (error := self.new_error()) is not None:
            doubt = f"it was still open after {type(error).__name__}"
        self._end()
        if publishes and not doubt:
            return True
        reason = doubt or "it was never closed"
        self.report(f"{reason}. Write it in a with block, or call close()", keep=not doubt)
        return False

    def report(self, reason: str, *, keep: bool = False) -> None:
        """Tell of a lost write where nothing can be raised. Logging may be off, or be this file."""
        error = ConfigError(f"{self.path!r} was not written: {reason}.", path=self.path)
        if keep and self._dropped:
            self._dropped.add(error)
        with contextlib.suppress(AttributeError, OSError, ValueError):  # There may be no stderr.
            sys.stderr.write(f"storeconn: {error}\n")

    def _interrupted(self, error: BaseException | None) -> Error:
        how = "sys.exit()" if isinstance(error, SystemExit) else "the closing of a generator"
        return ConfigError(
            f"{self.path!r} was not written: {how} ended the write, and may have interrupted it. "
            "If the content is whole, call close() first.",
            path=self.path,
        )


def may_be_success(error: BaseException | None) -> bool:
    """Whether it would pass in silence: a SIGTERM handler raises the same as a finished program."""
    return isinstance(error, GeneratorExit) or (
        isinstance(error, SystemExit) and error.code in (None, 0)
    )


class _AtExit:
    """Ends the writers that are open at exit, after every `atexit` function has had its turn.

    One of those may yet write or close, as `logging` does. `atexit` lets go of its functions when
    all have run, and that is the last moment at which threads can still make a request.
    """

    due = False

    def __call__(self) -> None:
        self.due = True

    def __del__(self) -> None:
        if self.due:
            _end_all()


def _end_all() -> None:
    for writer, end in list(_open.items()):
        end(writer)


@functools.cache
def _cover_worker(_process: int) -> None:
    """A forked worker of `multiprocessing` exits without our `atexit` function."""
    if (workers := sys.modules.get("multiprocessing")) and workers.parent_process():
        sys.modules["multiprocessing.util"].Finalize(None, _end_all, exitpriority=-1000)


_open: "weakref.WeakKeyDictionary[object, Callable[..., object]]" = weakref.WeakKeyDictionary()
atexit.register(_AtExit())


def at_exit(writer: object, end: Callable[..., object]) -> None:
    """Call `end(writer)` at exit, if it is still alive. Python may never finalise it."""
    _open[writer] = end
    _cover_worker(os.getpid())
