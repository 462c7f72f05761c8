"""The folders that `pause` holds. Takes no lock, so any thread or signal handler may change it."""

import math
import os
import time

import attrs

from storeconn.trigger.config.folders import folder_path, prefix_of
from storeconn.trigger.config.options import Options
from storeconn.trigger.config.validation import check_seconds


@attrs.frozen
class _Pause:
    until: float
    resumed: list[str] = attrs.Factory(list)


class Pauses:
    """Knows which paths are paused. Folders are given below the watched one."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._by_prefix: dict[str, _Pause] = {}
        self._resumed_at = -math.inf

    def pause(self, folder: str | os.PathLike[str], seconds: float | None) -> None:
        """Hold a folder, in place of any earlier pause of that same folder."""
        if seconds not in (None, math.inf):
            check_seconds("seconds", seconds)
        until = math.inf if seconds is None else time.monotonic() + seconds
        self._by_prefix[self._prefix(folder)] = _Pause(until)

    def resume(self, folder: str | os.PathLike[str]) -> None:
        """Release a folder and all below it, also from a pause of a folder above."""
        resumed = self._prefix(folder)
        for prefix, pause in self._by_prefix.copy().items():
            if prefix.startswith(resumed):
                self._by_prefix.pop(prefix, None)
            elif resumed.startswith(prefix) and resumed not in pause.resumed:
                pause.resumed.append(resumed)
            else:
                continue
            self._resumed_at = time.monotonic()

    def is_paused(self, path: str) -> bool:
        """Whether the file at `path` is paused now."""
        if not self._by_prefix:
            return False
        folded, now = self._options.spelling.fold(path), time.monotonic()
        return any(
            now < pause.until
            and folded.startswith(prefix)
            and not folded.startswith(tuple(pause.resumed))
            for prefix, pause in self._by_prefix.copy().items()
        )

    def first_end(self, after: float) -> float:
        """The first time since `after` at which a pause ends, on the monotonic clock."""
        ends = [self._resumed_at, *(pause.until for pause in self._by_prefix.copy().values())]
        return min((end for end in ends if end > after), default=math.inf)

    def _prefix(self, folder: str | os.PathLike[str]) -> str:
        prefix = prefix_of(self._options.folder) + prefix_of(folder_path(folder))
        return self._options.spelling.fold(prefix)
