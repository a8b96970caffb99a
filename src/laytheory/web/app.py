"""The FastAPI application, which serves the API, the page and its chart library."""

import json
import mimetypes
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache, partial
from importlib.resources import files
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from laytheory.utils.errors import format_unknown_name
from laytheory.web.endpoints import ENDPOINTS, PoolName
from laytheory.web.messages import MAX_BODY_BYTES, RequestBody, build_error_response
from laytheory.web.openapi import build_openapi_document
from laytheory.web.origin_middleware import OriginMiddleware, to_http_response
from laytheory.web.page_config import build_page_config
from laytheory.web.workers import WorkerPool

_PAGE_DIRECTORY = Path(__file__).with_name("page")
_WARM_UP_SCENARIOS = [
    {"theory": "lottery", "situation": {"prizes": [0, 1], "chances": [0.5, 0.5]}},
    {"theory": "game", "situation": {"game": "split-or-steal", "pot": 1}},
]


def create_app(on_ready: Callable[[], None]) -> FastAPI:
    """Create the application, which calls `on_ready` once its workers accept requests."""
    pools: dict[PoolName, WorkerPool] = {
        "quick": WorkerPool(3),
        "long": WorkerPool(2),
        # Pretrained models use gigabytes of memory, so only one process loads them.
        "models": WorkerPool(1),
        "scenes": WorkerPool(1, is_stateful=True),
    }

    @asynccontextmanager
    async def run_lifespan(_: FastAPI) -> AsyncIterator[None]:
        try:
            await pools["quick"].warm_up(
                "predict", RequestBody(json.dumps(_WARM_UP_SCENARIOS).encode(), "")
            )
            on_ready()
            yield
        finally:
            for pool in pools.values():
                pool.close()

    async def handle_post(endpoint_name: str, request: Request) -> Response:
        body = RequestBody(
            await _read_request_body(request),
            request.headers.get("content-type", ""),
            is_from_explorer=request.headers.get("laytheory-client") == "explorer",
        )
        pool = pools[ENDPOINTS[endpoint_name].select_pool(body.content)]
        return to_http_response(
            await pool.run_request(endpoint_name, body, request.is_disconnected)
        )

    # FastAPI's documentation pages would load scripts from the internet.
    app = FastAPI(lifespan=run_lifespan, docs_url=None, redoc_url=None)
    app.openapi = cache(build_openapi_document)  # type: ignore[method-assign]
    app.add_middleware(OriginMiddleware)
    app.add_exception_handler(HTTPException, _handle_http_error)
    for endpoint_name in ENDPOINTS:
        app.add_route(
            f"/api/{endpoint_name}", partial(handle_post, endpoint_name), ["POST"], endpoint_name
        )

    # Windows may register .js as text/plain, which browsers refuse to execute.
    mimetypes.add_type("text/javascript", ".js")
    plotly_path = str(files("plotly") / "package_data" / "plotly.min.js")
    app.add_route("/", lambda _: FileResponse(_PAGE_DIRECTORY / "index.html"))
    app.add_route("/plotly.js", lambda _: FileResponse(plotly_path))
    app.add_route("/offers.json", lambda _: JSONResponse(build_page_config()))
    app.mount("/page", StaticFiles(directory=_PAGE_DIRECTORY))
    return app


async def _read_request_body(request: Request) -> bytes:
    """Return the request's body, or raise an HTTP error if it is too large or truncated."""
    size_error = HTTPException(
        413, f"the request body is over {MAX_BODY_BYTES // 2**20} MB. Split it into several."
    )
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise size_error
    chunks, byte_count = [], 0
    try:
        async for chunk in request.stream():
            chunks.append(chunk)
            if (byte_count := byte_count + len(chunk)) > MAX_BODY_BYTES:
                raise size_error
    except ClientDisconnect:
        raise HTTPException(400, "the client disconnected before sending the whole body.") from None
    return b"".join(chunks)


async def _handle_http_error(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    message, path = error.detail, request.scope["path"]
    if error.status_code == 404 and path.startswith("/api/"):
        message = format_unknown_name("endpoint", path.removeprefix("/api/"), ENDPOINTS)
    response = to_http_response(build_error_response(error.status_code, message))
    response.headers.update(error.headers or {})
    return response
