"""Serves the page, and nothing else, to this computer alone."""

import errno
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from edgecombo.page.building import PAGE_NAME
from edgecombo_runtime.errors import InputError

LOOPBACK = "127.0.0.1"


class PageServer(ThreadingHTTPServer):
    """It takes its port at once, so that a busy one is known before the page is built."""

    page = b""

    def __init__(self, port: int) -> None:
        if not 0 <= port <= 65535:
            raise InputError(f"--port is a number from 0 to 65535, not {port}")
        try:
            super().__init__((LOOPBACK, port), _Handler)
        except OSError as error:
            cause = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
            raise InputError(
                f"cannot serve on port {port}: {cause}. Name another with --port, or 0 for any"
            ) from error

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.server_port}/"


class _Handler(BaseHTTPRequestHandler):
    server: PageServer

    def do_GET(self) -> None:
        # Another site could point its own name at this address, and so read the model.
        if self.headers.get("Host", "").partition(":")[0] not in (LOOPBACK, "localhost"):
            self.send_error(HTTPStatus.FORBIDDEN, f"Open {self.server.url}")
        elif self.path.partition("?")[0] not in ("/", f"/{PAGE_NAME}"):
            self.send_error(HTTPStatus.NOT_FOUND)
        else:
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(self.server.page)))
            # The next run may serve other words at the same address.
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(self.server.page)

    def handle(self) -> None:
        with suppress(ConnectionError):  # The tab was closed.
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass
