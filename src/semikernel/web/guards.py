"""What every request must show, and the headers of every answer."""

import ipaddress
import secrets
import socket
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

#: Scripts, styles and pictures come from this server alone, and no string can become markup.
CONTENT_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
#: Enough for the numbers of a million rows.
MAX_BODY_BYTES = 10_000_000
_TOKEN_BYTES = 24


class Guard:
    """Lets a request through to `app` only with the token, a known host and the page's origin.

    The token is the first part of every path, so the page's relative links carry it. Unlike a
    cookie, that works in a notebook's frame, and is not sent to other ports of the same host.

    Parameters
    ----------
    host
        The address that the server listens on.
    may_be_framed
        Whether another page, such as a notebook, may show this one.
    """

    def __init__(self, app: ASGIApp, host: str, may_be_framed: bool) -> None:
        self.app, self.token, self._ticket = app, secrets.token_urlsafe(_TOKEN_BYTES), ""
        self.is_local = is_loopback(host)
        self.names = {"localhost", host.lower()}
        if not self.is_local:
            self.names |= {name := socket.gethostname().lower(), f"{name}.local"}
        self.headers = {
            "Content-Security-Policy": CONTENT_POLICY
            + ("" if may_be_framed else "; frame-ancestors 'none'"),
            "Referrer-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(self.headers)
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        answer = self._own_answer(scope) or self.app
        await answer({**scope, "root_path": f"/{self.token}"}, receive, send_with_headers)

    def _own_answer(self, scope: Scope) -> Response | None:
        """A refusal, or the way from a ticket to the page. None lets the request through."""
        headers, changes_data = Headers(scope=scope), scope["method"] not in ("GET", "HEAD")
        host, origin = headers.get("host", ""), headers.get("origin")
        if not self.is_own_host(host):
            return PlainTextResponse("This server does not answer to that host name.", 403)
        if (origin or changes_data) and origin != f"http://{host}":
            return PlainTextResponse("This server answers only its own page.", 403)
        token = scope["path"].removeprefix("/").partition("/")[0]
        if self._ticket and secrets.compare_digest(token.encode(), self._ticket.encode()):
            self._ticket = ""
            return RedirectResponse(f"/{self.token}/", 303)
        if not secrets.compare_digest(token.encode(), self.token.encode()):
            return PlainTextResponse("Open the whole link that semikernel printed.", 403)
        length = headers.get("content-length", "")
        if changes_data and not (length.isdecimal() and int(length) <= MAX_BODY_BYTES):
            return PlainTextResponse("The request is too large, or does not give its size.", 413)
        return None

    def issue_ticket(self) -> str:
        """A stand-in for the token that leads to the page once."""
        self._ticket = secrets.token_urlsafe(_TOKEN_BYTES)
        return self._ticket

    def is_own_host(self, host: str) -> bool:
        """A name that someone else controls could be pointed here; a numeric address cannot.

        The port is left free, for a tunnel that ends on another one.
        """
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self.names or ipaddress.ip_address(name).is_loopback or not self.is_local
        except ValueError:
            return False


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
