"""Run only as many long transfers at once as the link can feed.

On a slow link, more would finish no sooner. They would crowd out short requests and other
programs, and each upload that broke would have more to send again.
"""

import math
import time

from storeconn.connector.backends.protocol import KIB
from storeconn.connector.backends.rest.gate import Gate

LONG = 256 * KIB
"""A request or reply of this many bytes needs a lane."""

_FEWEST = 8
_LANE_RATE = 128 * KIB
_MEMORY_SECONDS = 5


class Lanes:
    """Starts with a few, and has one for each `_LANE_RATE` of bytes a second that it sees move."""

    def __init__(self, most: int) -> None:
        self._gate = Gate(most)
        self._gate.resize(_FEWEST)
        self._busy_since = self._counted_at = self._recent = 0.0

    async def enter(self) -> None:
        """Wait for a lane."""
        if not self._gate.inside:
            self._busy_since, self._recent = time.monotonic(), 0.0
        await self._gate.enter()

    def leave(self) -> None:
        """Give the lane up."""
        self._gate.leave()

    def moved(self, count: int) -> None:
        """Hear of bytes that have surely crossed the link."""
        if not self._gate.inside:
            return
        now = time.monotonic()
        self._recent = self._recent * _fading(now - self._counted_at) + count
        self._counted_at = now
        if self._recent >= LONG:
            seconds = _MEMORY_SECONDS * (1 - _fading(now - self._busy_since))
            self._gate.resize(max(_FEWEST, self._recent / max(seconds, 0.001) / _LANE_RATE))


def _fading(age: float) -> float:
    return math.exp(-age / _MEMORY_SECONDS)
