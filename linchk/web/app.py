"""The server: static files, and a JSON API whose jobs run in worker processes under a time limit."""

import base64
import contextlib
import json
from collections.abc import AsyncIterator, Callable
from typing import Any

import anyio
import anyio.to_process
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from linchk.report.html import stylesheet
from linchk.web import jobs

LARGEST_TABLE = 20_000_000
LARGEST_REQUEST = LARGEST_TABLE * 4 // 3 + 500_000
CHECK_SECONDS, FIT_SECONDS = 20.0, 60.0
TABLE_JOBS: dict[str, Callable[..., jobs.Reply]] = {"fit": jobs.fit, "matrix": jobs.matrix, "report": jobs.report}


def create_app() -> Starlette:
    routes = [
        Route("/api/{job}", _api, methods=["POST"]),
        Route("/report.css", lambda _: Response(stylesheet(), media_type="text/css")),
        Mount("/", StaticFiles(packages=[("linchk.web", "static")], html=True)),
    ]
    hosts = Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    return Starlette(routes=routes, middleware=[hosts], lifespan=_lifespan)


@contextlib.asynccontextmanager
async def _lifespan(app: Starlette) -> AsyncIterator[dict[str, Any]]:
    # Checks queue apart from fits, so that a slow fit never holds up typing.
    yield {"checks": anyio.CapacityLimiter(2), "fits": anyio.CapacityLimiter(2)}


def _reply(content: jobs.Reply, status: int = 200) -> Response:
    return Response(json.dumps(content), status, media_type="application/json")


def _refusal(status: int, message: str, hint: str) -> Response:
    return _reply({"error": {"message": message, "hint": hint, "span": None}}, status)


async def _api(request: Request) -> Response:
    name = request.path_params["job"]
    if request.headers.get("origin") not in (None, f"http://{request.headers['host']}"):
        return _refusal(
            403, "Only linchk's own page may call this server.", "Open the address that linchk serve printed."
        )
    if name != "check" and name not in TABLE_JOBS:
        return _refusal(404, "There is no such job.", f"Use check, {', '.join(TABLE_JOBS)}.")
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > LARGEST_REQUEST:
            return _refusal(413, "The table is larger than 20 MB.", "Use linchk fit on the command line.")
    try:
        arguments = _arguments(json.loads(body), with_table=name != "check")
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        return _refusal(400, "The request is malformed.", "Send JSON with a formula, and the table in base64.")
    if name == "check":
        return await _run(request, jobs.check, arguments, request.state.checks, CHECK_SECONDS)
    return await _run(request, TABLE_JOBS[name], arguments, request.state.fits, FIT_SECONDS)


def _arguments(sent: dict[str, Any], with_table: bool) -> tuple[Any, ...]:
    parameters = sent.get("parameters")
    arguments = str(sent["formula"]), None if parameters is None else [str(name) for name in parameters]
    return (
        (*arguments, str(sent.get("sheet") or "") or None, base64.b64decode(sent["table"], validate=True))
        if with_table
        else arguments
    )


async def _run(
    request: Request,
    job: Callable[..., jobs.Reply],
    arguments: tuple[Any, ...],
    limiter: anyio.CapacityLimiter,
    seconds: float,
) -> Response:
    """The worker is killed when time is up. A fit's is also killed when the page stops waiting for it."""
    response = _refusal(503, f"This took more than {seconds:g} seconds.", "Use linchk on the command line.")
    with anyio.move_on_after(seconds):
        async with anyio.create_task_group() as group:

            async def until_abandoned() -> None:
                while (await request.receive())["type"] != "http.disconnect":
                    pass
                group.cancel_scope.cancel()

            if job is not jobs.check:
                group.start_soon(until_abandoned)
            try:
                response = _reply(
                    await anyio.to_process.run_sync(jobs.run, job, *arguments, cancellable=True, limiter=limiter)
                )
            except (anyio.BrokenWorkerProcess, MemoryError):
                response = _refusal(503, "This ran out of memory.", "Use a smaller table or model.")
            group.cancel_scope.cancel()
    return response
