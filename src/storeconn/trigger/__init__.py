"""The drop-folder listener: it finds finished files, hands them to handlers and clears them."""

from storeconn.trigger.actions import DELETE, REMEMBER, Action, Move
from storeconn.trigger.handlers.outcomes import Outcome, RetryLater
from storeconn.trigger.listener import Listener, run
from storeconn.trigger.monitoring.stats import ListenerStats, PollReport
from storeconn.trigger.monitoring.status import FileStatus, ListenerStatus, Overdue

__all__ = [
    "DELETE",
    "REMEMBER",
    "Action",
    "FileStatus",
    "Listener",
    "ListenerStats",
    "ListenerStatus",
    "Move",
    "Outcome",
    "Overdue",
    "PollReport",
    "RetryLater",
    "run",
]
