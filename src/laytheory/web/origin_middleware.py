"""Rejecting cross-site requests, and restricting the page to its own resources."""

import re

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from laytheory.utils.errors import format_value
from laytheory.web.messages import WorkerResponse, build_error_response

# Any port is accepted, because a tunnel may forward a different one.
_LOOPBACK_HOST_PATTERN = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?")
_SECURITY_HEADERS = [
    (
        b"content-security-policy",
        # Plotly styles its charts inline.
        b"default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
        b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-cache"),
]


def to_http_response(worker_response: WorkerResponse) -> Response:
    """Convert a worker's response to a Starlette response."""
    return Response(worker_response.body, worker_response.status, media_type="application/json")


class OriginMiddleware:
    """Middleware that rejects a foreign Host or Origin, and adds security headers.

    Any site that the user visits can make the browser call this server. Such a request carries that
    site's Origin or, after DNS rebinding, its Host.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_SECURITY_HEADERS]
            await send(message)

        error_message = (
            _find_origin_error(Headers(scope=scope)) if scope["type"] == "http" else None
        )
        app = (
            to_http_response(build_error_response(403, error_message))
            if error_message
            else self._app
        )
        await app(scope, receive, send_with_headers)


def _find_origin_error(headers: Headers) -> str | None:
    host = ", ".join(headers.getlist("host")).lower()
    if not _LOOPBACK_HOST_PATTERN.fullmatch(host):
        return f"the Host {format_value(host)} is not this machine. Use 127.0.0.1 or localhost."
    for origin in headers.getlist("origin"):
        if origin.lower() != f"http://{host}":
            return (
                f"the Origin {format_value(origin)} is another site. Only the explorer's page may "
                "call this server from a browser."
            )
    return None
