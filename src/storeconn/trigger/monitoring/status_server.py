"""The status port. It has threads of its own, so that it answers whatever handlers do."""

import os
import socket
import socketserver
import sys
import threading
from http.server import BaseHTTPRequestHandler
from typing import Any

from storeconn.errors import ConfigError
from storeconn.trigger.log import logger
from storeconn.trigger.monitoring.status_pages import Served, is_local, page

Address = tuple[str, int]


class _Handler(BaseHTTPRequestHandler):
    server: "_Server"
    timeout = 10

    def do_GET(self) -> None:
        local = is_local(self.client_address[0], self.headers.items())
        reply = page(self.path.partition("?")[0], self.server.listeners, with_names=local)
        self.send_response(reply.status)
        self.send_header("Content-Type", reply.content_type)
        self.send_header("Content-Length", str(len(reply.body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(reply.body)

    do_HEAD = do_GET

    def version_string(self) -> str:
        return "storeconn"

    def log_message(self, *_: Any, **__: Any) -> None:
        """A probe every few seconds is no news."""


class _Server(socketserver.ThreadingTCPServer):
    """Not `HTTPServer`, which waits for a reverse DNS look-up as it starts."""

    allow_reuse_address = os.name == "posix"  # On Windows it lets two programs share a port.
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, address: Address, listener: Served) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self.listeners: tuple[Served, ...] = (listener,)
        self.wanted_by = {listener}
        super().__init__(address, _Handler)
        name = "storeconn-status"
        threading.Thread(target=self.serve_forever, args=[0.1], name=name, daemon=True).start()

    def handle_error(self, *_: Any) -> None:
        if not isinstance(sys.exception(), OSError):
            logger.exception("The status port could not answer.")


_servers: dict[Address, _Server] = {}
_lock = threading.Lock()


def serve(listener: Served, host: str, port: int) -> Address:
    """Answer for a listener, beside any others of this process that are on that port."""
    if isinstance(port, bool) or not isinstance(port, int) or not 0 <= port <= 65535:
        raise ConfigError(f"The status port must be a whole number up to 65535, not {port!r}.")
    if not isinstance(host, str) or not host:
        raise ConfigError(f"host must be an address, such as '0.0.0.0' for all, not {host!r}.")
    with _lock:
        if (server := _servers.get((host, port))) is None:
            try:
                server = _Server((host, port), listener)
            except (OSError, TypeError) as error:
                raise ConfigError(
                    f"Cannot serve the status on {host}, port {port}: {error}. Choose a free "
                    "port, and an address of this machine."
                ) from None
            port = server.server_address[1]
            _servers[host, port] = server
        server.wanted_by.add(listener)
        if listener not in server.listeners:
            server.listeners += (listener,)
    return host, port


def leave(listener: Served, address: Address) -> None:
    """Close the port, unless another listener still needs it or this one is running again."""
    with _lock:
        if (server := _servers.get(address)) is None or listener.runs:
            return
        server.wanted_by.discard(listener)
        if not listener.died:
            server.listeners = tuple(each for each in server.listeners if each is not listener)
        if not server.wanted_by:
            del _servers[address]
            server.shutdown()
            server.server_close()


def _close_in_child() -> None:
    """A handler's worker process must not keep the port from the next start."""
    global _lock
    _lock = threading.Lock()
    while _servers:
        _servers.popitem()[1].socket.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_in_child)
