"""`scoreline serve`: the scorer over HTTP, at `/score`, `/health` and `/openapi.json`."""

import asyncio
import gc
import hmac
import signal
import socket
import sys
import warnings
from collections.abc import Collection
from ipaddress import ip_address
from typing import Any

import numpy as np
import pandas as pd
import uvicorn
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import from_json, to_json
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from scoreline.core import limits
from scoreline.core.errors import UserError
from scoreline.reading.cells.spellings import spell, written
from scoreline.reading.doubts import quoted
from scoreline.reading.rules import ColumnRule, Reading, match_columns
from scoreline.scoring import UnseenValuesWarning
from scoreline.scoring.scorer import Scorer

# From a request's JSON to the scorer's frames, and from its scores back to JSON.

Row = dict[str, Any]
MOST_ROWS, MOST_RELATED_ROWS = 10_000, 100_000
# The reader keeps the names and dates that it has met, so it is given no needlessly long one.
_SPARE_LETTERS = 100
_PLAIN_NUMBERS = {int, float, type(None)}
# A larger whole number is read from its digits, since it may not fit a double.
_LARGEST_PLAIN = 1e300
_ABSENT = "the model needs it, but it is absent. Send null for a value that is not known."
_SHAPE = 'Send {"rows": [{"column": value, ...}, ...]}.'


class Order(BaseModel):
    """The body of a request to score."""

    model_config = ConfigDict(extra="forbid", strict=True)

    rows: list[Row]
    related: dict[str, list[Row]] = {}
    reasons: bool | None = None
    elapsed: str | None = None

    @classmethod
    def read(cls, body: bytes) -> "Order":
        try:
            # Keeping the texts that it has met would hold on to what clients sent.
            order = cls.model_validate(from_json(body, allow_inf_nan=False, cache_strings=False))
        except ValidationError as error:
            raise HTTPException(400, f"{_misshapen(error)} {_SHAPE}") from None
        except ValueError as error:
            raise HTTPException(400, f"The body is not JSON: {error}.") from None
        if len(order.rows) > MOST_ROWS or sum(map(len, order.related.values())) > MOST_RELATED_ROWS:
            most = f"{MOST_ROWS:,} rows and {MOST_RELATED_ROWS:,} related rows"
            raise HTTPException(413, f"A request may hold {most}. Send fewer at a time.")
        return order


def _misshapen(error: ValidationError) -> str:
    first = error.errors(include_url=False, include_input=False)[0]
    steps = [f"row {step + 1}" if isinstance(step, int) else quoted(step) for step in first["loc"]]
    problem = "Input should be an object" if first["type"] == "model_type" else first["msg"]
    return f"{', '.join(['The body', *steps])}: {problem}."


def frame_of(
    rows: list[Row], reading: Reading, required: Collection[str], name: str = "rows"
) -> pd.DataFrame:
    """The columns of `rows` that `reading` has rules for. A blank must be sent as null."""
    rules = {rule.name: rule for rule in reading.columns}
    keys = _keys(rows, reading.known) if rows else tuple(rules)
    matches = match_columns(reading.known, keys)
    columns: dict[str, Any] = {}
    for own, rule in rules.items():
        spellings = [keys[at] for at in matches.get(own, [])]
        first = spellings[0] if spellings else rule.header or own
        # A key that is left out is more often a slip than a blank.
        for number, row in enumerate(rows if own in required else (), 1):
            if first not in row:
                raise _at_cell(name, number, first, _ABSENT)
        columns |= {key: _column([row.get(key) for row in rows], rule, name) for key in spellings}
    return pd.DataFrame(columns, index=pd.RangeIndex(len(rows)), copy=False)


def _keys(rows: list[Row], known: tuple[tuple[str, str], ...]) -> tuple[str, ...]:
    """Those that could name a known column."""
    keys = dict.fromkeys(key for row in rows for key in row)
    if len(keys) > limits.COLUMNS:
        message = f"Rows may have {limits.COLUMNS:,} columns. Send only those needed."
        raise HTTPException(413, message)
    longest = max((len(text) for pair in known for text in pair), default=0) + _SPARE_LETTERS
    return tuple(key for key in keys if len(key) <= longest)


def _column(cells: list[Any], rule: ColumnRule, name: str) -> Any:
    """Never through a double, but for a number: an id keeps every digit."""
    is_plain = rule.type == "number" and set(map(type, cells)) <= _PLAIN_NUMBERS
    if is_plain and all(abs(cell) < _LARGEST_PLAIN for cell in cells if cell):
        return np.array(cells, dtype=float)
    for number, cell in enumerate(cells, 1):
        if isinstance(cell, list | dict):
            problem = "expected one value, found a list or an object."
            raise _at_cell(name, number, rule.header, problem)
        if rule.type == "date" and isinstance(cell, str) and len(cell) > _SPARE_LETTERS:
            raise _at_cell(name, number, rule.header, f"expected a date, found {quoted(cell)}.")
    write = written if rule.type == "text" else spell
    return pd.array([write(cell) for cell in cells], dtype="str")


def _at_cell(name: str, number: int, key: str, problem: str) -> UserError:
    table = "The table" if name == "rows" else f"The related table {quoted(name)}"
    return UserError(f"{table}, row {number}, column {quoted(key)}: {problem}")


def json_of(scores: pd.DataFrame) -> bytes:
    """Numbers keep every digit, and a blank is null."""
    names = scores.columns.tolist()
    cells = scores.to_numpy(object, na_value=None).tolist()
    rows = [dict(zip(names, row, strict=True)) for row in cells]
    return to_json({"rows": rows}, inf_nan_mode="null")


# The server's description in OpenAPI 3.1, made from the model.

Schema = dict[str, Any]
_RESULT_TYPES = {"f": "number", "i": "integer", "b": "boolean"}
_SHOWN_LABELS = 100
_REFUSALS = {
    400: "The body is not JSON of this shape.",
    401: "The server has a token, and the request lacks it.",
    408: "The body came too slowly.",
    413: "The body is too large, or has too many rows.",
    422: "A cell cannot be read, or a column is absent. The message names its row and column.",
}


def openapi(scorer: Scorer, has_token: bool) -> Schema:
    schemas = {
        "Case": _case(scorer),
        "Score": _score(scorer),
        "Error": _object({"error": {"type": "string"}}, ["error"]),
    }
    scoring, components = _scoring(scorer), {"schemas": schemas}
    if has_token:
        scoring["security"] = [{"token": []}]
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    status = _object({"status": {"const": "ok"}, "model": {"type": "string"}}, ["status", "model"])
    health = {"operationId": "health", "responses": {"200": _json("Ready.", status)}}
    info = {"title": f"scoreline: {scorer.file.task.target}", "version": scorer.file.short_hash}
    paths = {"/score": {"post": scoring}, "/health": {"get": health}}
    return {"openapi": "3.1.0", "info": info, "paths": paths, "components": components}


def _scoring(scorer: Scorer) -> Schema:
    tables = scorer.file.history.tables.items()
    related = {name: _list(_row(one.reading, one.reading.headers)) for name, one in tables}
    body: Schema = {
        "rows": _list(_named("Case")) | {"maxItems": MOST_ROWS},
        "related": _object(related, []) | {"additionalProperties": False},
        "reasons": {"type": "boolean", "description": "Add what counts against each case."},
    }
    if scorer.file.policy.timing:
        body["elapsed"] = {"type": "string", "description": "The key of each live case's age."}
    order = _object(body, ["rows"]) | {"additionalProperties": False}
    if tables:
        why = "Required, unless each row has the finished columns that are made from these tables."
        body["related"]["description"] = why
        order["allOf"] = [_table_or_its_columns(scorer, name) for name in related]
    scores = _object({"rows": _list(_named("Score"))}, ["rows"])
    return {
        "operationId": "score",
        "requestBody": _json("The cases to score.", order) | {"required": True},
        "responses": {
            "200": _json("One row for each case, in order.", scores),
            **{str(status): _json(why, _named("Error")) for status, why in _REFUSALS.items()},
        },
    }


def _table_or_its_columns(scorer: Scorer, table: str) -> Schema:
    """Either the table is sent and each row has its keys, or each row has what is made from it."""
    history, reading = scorer.file.history, scorer.file.reading
    made = [name for name in scorer.required if table in history.only([name]).tables]
    joining, finished = (
        {"items": {"required": _row(reading, names)["required"]}}
        for names in (history.only(made).required, made)
    )
    with_table = _object({"related": {"required": [table]}, "rows": joining}, ["related"])
    return {"anyOf": [with_table, _object({"rows": finished}, [])]}


def _case(scorer: Scorer) -> Schema:
    joining, finished = scorer.plan(scorer.file.history.tables), scorer.plan(())
    names = [rule.name for plan in (joining, finished) for rule in plan.reading.columns]
    always = {*finished.needed, *scorer.file.history.own_names} & {*scorer.required}
    return _row(scorer.file.reading.only(names), always)


def _row(reading: Reading, required: Collection[str]) -> Schema:
    rules, headers = reading.columns, list(reading.headers.values())
    # A header that is blank or repeated cannot be a key.
    keys = {r.name: r.header if r.header and headers.count(r.header) < 2 else r.name for r in rules}
    cells = {keys[rule.name]: _cell_schema(rule) for rule in rules}
    return _object(cells, [keys[name] for name in keys if name in required])


def _cell_schema(rule: ColumnRule) -> Schema:
    if rule.type == "number":
        unit = f" In {rule.unit}." if rule.unit else ""
        words = f"A number, or text as in the training file.{unit}"
        return {"type": ["number", "string", "null"], "description": words}
    if rule.type == "date":
        return {"type": ["string", "null"], "description": "A date, such as 2024-01-31."}
    # Not an enum: a new category is scored, with a warning.
    examples = {"examples": rule.labels[:_SHOWN_LABELS]} if rule.labels else {}
    return {"type": ["string", "number", "boolean", "null"], **examples}


def _score(scorer: Scorer) -> Schema:
    cells: Schema = {}
    for name, column in scorer.blank_scores(reasons=True).items():
        kind = _RESULT_TYPES.get(column.dtype.kind)
        # Text may be blank, and so may a prediction for a row without an exposure.
        is_sure = kind and not column.hasnans
        cells[str(name)] = {"type": kind if is_sure else [kind or "string", "null"]}
    always = scorer.blank_scores().drop(columns=scorer.file.ids, errors="ignore")
    return _object(cells, list(always))


def _object(properties: Schema, required: list[str]) -> Schema:
    return {"type": "object", "properties": properties, "required": required}


def _list(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _named(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _json(description: str, schema: Schema) -> Schema:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


# The web application: `/score`, `/health` and `/openapi.json`.

TOKEN_VARIABLE = "SCORELINE_TOKEN"
MOST_BYTES = 2**24
_BODY_SECONDS = 30
# A body of a few rows is scored sooner than a thread could take it over.
_SMALL_BYTES = 2**13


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
        # Large requests are scored one at a time, which bounds memory. Each uses all the cores.
        self._turn = asyncio.Lock()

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
        order = Order.read(body)
        scorer = self.scorer.for_live_cases(order.elapsed)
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
        # A request is no sample of the applicants: all of its cases may be thin files.
        return json_of(scorer.score(frame, reasons, related, allow_shift=True))

    def _admit(self, request: Request) -> None:
        if self.token is None:
            # Otherwise a web page could reach this server, under a name that leads to loopback.
            if not is_loopback(_host(request)):
                message = f"Without {TOKEN_VARIABLE}, the server answers only as localhost."
                raise HTTPException(403, message)
            return
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        same = hmac.compare_digest(given.strip().encode("latin-1"), self.token.encode())
        if not same or scheme.lower() != "bearer":
            message = "Send the header Authorization: Bearer, with the server's token."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


def _host(request: Request) -> str:
    """The name that the client asked for, without its port."""
    host = request.headers.get("host", "localhost").lower()
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]


async def _body(request: Request) -> bytes:
    too_large = f"A body may hold {MOST_BYTES // 2**20} MB. Send fewer rows at a time."
    if int(request.headers.get("content-length", 0)) > MOST_BYTES:
        raise HTTPException(413, too_large)
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MOST_BYTES:
                    raise HTTPException(413, too_large)
    except (TimeoutError, ClientDisconnect):
        message = f"The whole body must arrive within {_BODY_SECONDS} seconds."
        raise HTTPException(408, message) from None
    return bytes(body)


async def _error(_: Request, error: Exception) -> Response:
    if not isinstance(error, HTTPException):
        return JSONResponse({"error": str(error)}, 422)
    hint = ". There are POST /score, GET /health and GET /openapi.json."
    message = error.detail + (hint if error.status_code in (404, 405) else "")
    return JSONResponse({"error": message}, error.status_code, error.headers)


# Run the web application on a socket, until the process is told to stop.

# Past this many open connections, a request gets 503. It bounds the bodies held at once.
_MOST_CONNECTIONS = 256
# For the requests in hand to finish.
_STOPPING_SECONDS = 20


def run_server(scorer: Scorer, host: str, port: int, token: str | None, reasons: bool) -> None:
    """For a process that is ours alone: it takes over the signals that stop it."""
    with _listening(host, port, token) as listener:
        # Each row carries its own warning.
        warnings.simplefilter("ignore", UnseenValuesWarning)
        config = uvicorn.Config(
            Endpoints(scorer, token, reasons).app(),
            # httptools drops the body of a request that offers HTTP/2, as Java's client does.
            http="h11",
            lifespan="off",
            ws="none",
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            limit_concurrency=_MOST_CONNECTIONS,
            timeout_graceful_shutdown=_STOPPING_SECONDS,
        )
        server = uvicorn.Server(config)
        # uvicorn passes a signal on once it has stopped, which would end the process as killed.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        # A collection would otherwise search the model and every module while a request waits.
        gc.freeze()
        address = f"{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        print(f"Serving model {scorer.file.short_hash} at http://{address}", file=sys.stderr)
        server.run([listener])


def _listening(host: str, port: int, token: str | None) -> socket.socket:
    if token is None and not is_loopback(host):
        raise UserError(
            f"Other machines can reach --host {host}, so the server needs a token. Set "
            f"{TOKEN_VARIABLE} to a long secret, which clients send as Authorization: Bearer."
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise UserError(
            f"Cannot listen at {host}, port {port}: {error.strerror}. "
            "Choose another --port or --host."
        ) from None
    # An answer's body is sent after its head, and would wait 40 ms for the head's receipt.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
