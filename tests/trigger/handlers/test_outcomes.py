"""The outcome table."""

import asyncio

import attrs
import pytest

from storeconn import DELETE, REMEMBER, ContentBindingError, LimitError, Move, RetryLater
from storeconn.trigger.handlers.outcomes import (
    Ending,
    action_for,
    outcome_of_handler,
    outcome_of_report,
    retry_wait,
)
from tests.trigger.kit import empty_registry


@pytest.mark.parametrize(
    ("error", "entered", "read_failed", "outcome"),
    [
        (None, True, False, Ending.HANDLED),
        (KeyError(), True, False, Ending.FAILED),
        (ContentBindingError("a bad row"), True, False, Ending.FAILED),
        (ContentBindingError("a bad file"), False, False, Ending.MALFORMED),
        (LimitError("too deep"), False, False, Ending.MALFORMED),
        (KeyError("from on_bad_row"), False, False, Ending.FAILED),
        (RetryLater(), True, False, Ending.DEFERRED),
        (ExceptionGroup("", [RetryLater()]), True, False, Ending.DEFERRED),
        (ExceptionGroup("", [RetryLater(), KeyError()]), True, False, Ending.FAILED),
        (KeyboardInterrupt(), True, False, Ending.DEFERRED),
        (asyncio.CancelledError(), True, False, Ending.DEFERRED),
        (None, True, True, Ending.UNREADABLE),
        (KeyError(), True, True, Ending.UNREADABLE),
    ],
)
def test_how_an_attempt_ended(error, entered, read_failed, outcome):
    assert outcome_of_handler(error, entered=entered, read_failed=read_failed) is outcome


def test_how_a_report_ended():
    assert [outcome_of_report(error) for error in (None, KeyError(), RetryLater())] == [
        Ending.MALFORMED_REPORTED,
        Ending.MALFORMED_REPORT_FAILED,
        Ending.DEFERRED,
    ]


def test_every_outcome_has_its_action():
    registry = empty_registry()
    actions = {"after_process": Move("ok"), "after_error": Move("bad")}
    registry = registry.with_handler("json", lambda _: 0, actions)
    registry = registry.with_error_handler(lambda _: 0, Move("told"), Move("untold"))
    table = {each: action_for(each, registry.handlers[0], registry.on_error) for each in Ending}
    assert table == {
        Ending.HANDLED: Move("ok"),
        Ending.FAILED: Move("bad"),
        Ending.MALFORMED: Move("bad"),
        Ending.MALFORMED_REPORTED: Move("told"),
        Ending.MALFORMED_REPORT_FAILED: Move("untold"),
        Ending.SET_ASIDE: Move("bad"),
        Ending.DEFERRED: None,
        Ending.UNREADABLE: None,
    }
    deleting = attrs.evolve(registry.handlers[0], after_error=DELETE)
    assert action_for(Ending.SET_ASIDE, deleting, None) is REMEMBER


def test_waits_between_attempts_double():
    assert [retry_wait(Ending.FAILED, attempt, 4) for attempt in (1, 2, 3, 4)] == [1, 2, 4, None]
    assert retry_wait(Ending.MALFORMED, 1, 4) is None
    assert retry_wait(Ending.FAILED, 40, 50) == 300
