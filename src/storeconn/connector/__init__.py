"""The client: one API over Blob, Files and a local folder."""

from storeconn.connector.backends.settings import Retry, Settings, Transport
from storeconn.connector.blocking.client import Client
from storeconn.connector.blocking.files import Reader, TextWriter, Writer
from storeconn.connector.client import AsyncClient, address_of
from storeconn.connector.connecting.clients import connect, connect_async
from storeconn.connector.connecting.named import connect_named
from storeconn.connector.queues import EventQueue, Message, event_queue
from storeconn.connector.transfer.copy import already_downloaded
from storeconn.connector.transfer.open_files.ending import Decision, Ending, at_exit, may_be_success
from storeconn.connector.transfer.open_files.reader import AsyncReader
from storeconn.connector.transfer.open_files.writer import AsyncWriter, WriteStream
from storeconn.connector.transfer.properties import checked_headers, checked_tags, checked_tier
from storeconn.connector.transfer.trees import Transfers

__all__ = [
    "AsyncClient",
    "AsyncReader",
    "AsyncWriter",
    "Client",
    "Decision",
    "Ending",
    "EventQueue",
    "Message",
    "Reader",
    "Retry",
    "Settings",
    "TextWriter",
    "Transfers",
    "Transport",
    "WriteStream",
    "Writer",
    "address_of",
    "already_downloaded",
    "at_exit",
    "checked_headers",
    "checked_tags",
    "checked_tier",
    "connect",
    "connect_async",
    "connect_named",
    "event_queue",
    "may_be_success",
]
