"""The listing that finds the files whose events were lost. Its memory does not grow with theirs."""

import asyncio
import contextlib
import gc
import sys

from storeconn.errors import Error
from storeconn.info import FileInfo
from storeconn.trigger.delivery.pipeline import Pipeline
from storeconn.trigger.discovery.filters import is_wanted
from storeconn.trigger.discovery.readiness import version_of
from storeconn.trigger.events.lookups import Lookups
from storeconn.trigger.group.receipts import ReceiptIndex

# More files than this that need a handler are delivered in batches, while the listing waits.
_BATCH = 20_000
# The listing rests after so many files. An event needs many turns of the loop, and not just one.
_STEP, _REST = 250, 0.001


async def backfill(lookups: Lookups, pipeline: Pipeline) -> tuple[list[FileInfo], list[Error]]:
    """Every file that is not to be forgotten, and the listing's problems. Offer them at once."""
    with lookups.beside_listing() as seen:
        listing = _Backfill(lookups, pipeline, seen)
        await listing.run()
        if listing.count >= _BATCH:
            _release_memory()
        problems = await lookups.listing.problems(empty=not listing.count)
        return listing.all_files(), problems


def _release_memory() -> None:
    """glibc would keep the freed pages of a long listing for the hours until the next."""
    if sys.platform == "linux":
        import ctypes

        gc.collect()
        with contextlib.suppress(AttributeError):  # Another C library.
            ctypes.CDLL(None).malloc_trim(0)


class _Backfill:
    """One listing, beside which events go on.

    Attributes:
        count: How many files it has shown.
    """

    def __init__(self, lookups: Lookups, pipeline: Pipeline, seen: dict[str, str | None]) -> None:
        self.count = 0
        self._lookups = lookups
        self._pipeline = pipeline
        self._seen = seen
        self._files: dict[str, FileInfo] = {}
        self._offered: set[str] = set()
        self._doubtful: set[str] = set()
        self._receipts: ReceiptIndex | None = None

    async def run(self) -> None:
        """List the folder, keeping only the files that may need a handler."""
        context = self._pipeline.context
        group, actions = context.group, context.registry.actions()
        if group is not None:
            self._receipts = await group.receipts.index()
        await self._lookups.listing.files(actions, self._take)
        if group is not None and self._receipts is not None:
            receipts, self._receipts = self._receipts, None
            await group.receipts.sweep_later(receipts, self._files.values())

    def all_files(self) -> list[FileInfo]:
        """What was listed, and what has been offered meanwhile."""
        known, files = self._lookups.tracker.known, self._unseen()
        listed = {file.path for file in files}
        newer = (self._seen.keys() | self._offered) - listed
        if doubtful := self._doubtful:
            pipeline = self._pipeline
            pipeline.spawn(lambda: self._lookups.at_each(doubtful, pipeline, retry=False))
        return files + [known[path].file for path in newer if path in known]

    async def _take(self, page: list[FileInfo]) -> None:
        options, receipts = self._lookups.options, self._receipts
        handlers = self._pipeline.context.registry.handlers
        for file in page:
            self.count += 1
            if not self.count % _STEP:
                await asyncio.sleep(_REST)
            if receipts is not None and receipts.cross_off(file):
                continue
            if options.is_marker(file.path) or is_wanted(file.path, options, handlers):
                self._files[file.path] = file
        # A single poll reports every file, and a file must be offered together with its marker.
        if len(self._files) >= _BATCH and options.markers is None and not self._pipeline.once:
            await self._deliver_batch()

    async def _deliver_batch(self) -> None:
        lookups, files = self._lookups, self._unseen()
        if turns := self._pipeline.start(lookups.offer(files, self._pipeline)):
            await asyncio.wait(turns.values())
        for file in files:
            if lookups.needs_more(file.path) or file.path in lookups.backlog.unrouted:
                self._offered.add(file.path)
            else:
                lookups.forget(file.path)

    def _unseen(self) -> list[FileInfo]:
        """Hand over the files but for those that events told of, where either may be the later."""
        files, self._files, seen = self._files.values(), {}, self._seen
        self._doubtful.update(
            file.path for file in files if seen.get(file.path, "") not in ("", version_of(file))
        )
        return [file for file in files if file.path not in seen]
