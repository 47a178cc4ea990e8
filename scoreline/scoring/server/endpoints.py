"""The web application: `/score`, `/health` and `/openapi.json`."""

import asyncio
import hmac
from ipaddress import ip_address
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from scoreline.core.errors import UserError
from scoreline.reading.doubts import quoted
from scoreline.scoring.scorer import Scorer
from scoreline.scoring.server.json_rows import Order, Refusal, frame_of, json_of
from scoreline.scoring.server.openapi import openapi

TOKEN_VARIABLE = "SCORELINE_TOKEN"
MOST_BYTES = 2**24
_BODY_SECONDS = 30
# A body of a few rows is scored sooner than a thread could take it over.
_SMALL_BYTES = 2**13
# Large requests are scored one at a time, which bounds memory. Each uses all the cores.
_LARGE_AT_ONCE = 1


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Endpoints:
    def __init__(self, scorer: Scorer, token: str | None, reasons: bool) -> None:
        self.scorer, self.token, self.reasons = scorer, token, reasons
        # Making it scores a row, so the first request does not wait for any engine to start.
        self._description = openapi(scorer, token is not None)
        self._turn = asyncio.Semaphore(_LARGE_AT_ONCE)

    def app(self) -> Starlette:
        routes = [
            Route("/score", self.score, methods=["POST"]),
            Route("/health", self.health),
            Route("/openapi.json", self.describe),
        ]
        handlers: dict[Any, Any] = dict.fromkeys([UserError, HTTPException], _error)
        return Starlette(routes=routes, exception_handlers=handlers)

    async def health(self, _: Request) -> Response:
        return JSONResponse({"status": "ok", "model": self.scorer.file.short_hash})

    async def describe(self, request: Request) -> Response:
        self._admit(request)
        return JSONResponse(self._description)

    async def score(self, request: Request) -> Response:
        self._admit(request)
        body = await _body(request)
        if len(body) <= _SMALL_BYTES:
            answer = self._answer(body)
        else:
            async with self._turn:
                answer = await run_in_threadpool(self._answer, body)
        return Response(answer, media_type="application/json")

    def _answer(self, body: bytes) -> bytes:
        order, scorer = Order.read(body), self.scorer
        if strange := [name for name in order.related if name not in scorer.file.history.tables]:
            raise UserError(f"The model has no related table {quoted(strange[0])}.")
        plan = scorer.plan(order.related)
        frame = frame_of(order.rows, plan.reading, {*plan.needed, *scorer.file.history.own_names})
        related = {
            name: frame_of(order.related[name], table.reading, table.reading.headers, name)
            for name, table in scorer.file.history.tables.items()
            if name in order.related
        }
        reasons = self.reasons if order.reasons is None else order.reasons
        return json_of(scorer.score(frame, reasons, related))

    def _admit(self, request: Request) -> None:
        if self.token is None:
            # Otherwise a web page could reach this server, under a name that leads to loopback.
            if not is_loopback(_host(request)):
                message = f"Without {TOKEN_VARIABLE}, the server answers only as localhost."
                raise Refusal(403, message)
            return
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        same = hmac.compare_digest(given.strip().encode("latin-1"), self.token.encode())
        if not same or scheme.lower() != "bearer":
            raise Refusal(401, "Send the header Authorization: Bearer, with the server's token.")


def _host(request: Request) -> str:
    """The name that the client asked for, without its port."""
    host = request.headers.get("host", "localhost").lower()
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]


async def _body(request: Request) -> bytes:
    too_large = f"A body may hold {MOST_BYTES // 2**20} MB. Send fewer rows at a time."
    if int(request.headers.get("content-length", 0)) > MOST_BYTES:
        raise Refusal(413, too_large)
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MOST_BYTES:
                    raise Refusal(413, too_large)
    except (TimeoutError, ClientDisconnect):
        raise Refusal(408, f"The whole body must arrive within {_BODY_SECONDS} seconds.") from None
    return bytes(body)


async def _error(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        message = f"{error.detail}. There are POST /score, GET /health and GET /openapi.json."
        return JSONResponse({"error": message}, error.status_code, error.headers)
    status = error.status if isinstance(error, Refusal) else 422
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse({"error": str(error)}, status, headers)
