"""What a listing that ran beside a delivery may do to the backlog."""

import asyncio

from storeconn.trigger.discovery.backlog import Backlog, Result, Stage
from storeconn.trigger.discovery.candidates import Tracker
from tests.trigger.kit import NOON, empty_registry, info


def test_a_file_that_is_listed_half_way_through_its_move_gets_no_second_turn():
    registry = empty_registry().with_handler("file", lambda data: None, {})
    backlog, tracker = Backlog(), Tracker(registry.options, lambda path: None)

    def listed(etag):
        files = [info(etag=etag)]
        found = tracker.offer(files, registry.handlers, {}, complete=True, now=NOON, clock=0)
        return backlog.update(found, tracker.known, complete=True, now=NOON)

    async def main():
        [entry] = listed("1")
        backlog.begin(entry)
        entry.stage = Stage.IN_HAND
        with backlog.listing():
            backlog.end(entry, Result("handled"), NOON)
            assert listed("2") == []
        # If it really was a new version, the next listing has it too.
        assert len(listed("2")) == 1

    asyncio.run(main())
