"""The running figures."""

import time

import pytest

import storeconn
from storeconn import Move
from tests.trigger.kit import only, put_aged, watch


@only("local")
def test_stats_show_the_backlog(place, store):
    put_aged(place, "in/a.txt", "in/b.txt", "in/c.txt")
    listener, during = watch(store, max_files_per_poll=2), []
    listener.on_text(after_process=Move("ok"), after_error=Move("bad"))(
        lambda text: during.append(listener.stats) or 1 / ("a." in text)
    )
    assert listener.stats == storeconn.ListenerStats()
    listener.poll()
    stats = listener.stats
    assert during[0].backlog == 3
    assert (stats.polls, stats.handled, stats.failed, stats.backlog) == (1, 1, 1, 1)
    assert stats.oldest_waiting_age == pytest.approx(time.time() - 1_000_002, abs=1)
    assert stats.last_good_poll <= stats.last_delivery
    listener.poll()
    assert (listener.stats.backlog, listener.stats.oldest_waiting_age) == (0, None)
