"""The server's description in OpenAPI 3.1, made from the model."""

from collections.abc import Collection
from typing import Any

import pandas as pd

from scoreline.reading.rules import ColumnRule, Reading
from scoreline.scoring.scorer import Scorer
from scoreline.scoring.server.json_rows import MOST_ROWS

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
    file = scorer.file
    bearer = {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}}
    schemas = {
        "Case": _case(scorer),
        "Score": _score(scorer.blank_scores(reasons=True), scorer),
        "Error": _object({"error": {"type": "string"}}, ["error"]),
    }
    health = _object({"status": {"const": "ok"}, "model": {"type": "string"}}, ["status", "model"])
    return {
        "openapi": "3.1.0",
        "info": {"title": f"scoreline: {file.task.target}", "version": file.short_hash},
        "paths": {
            "/score": {
                "post": _scoring(scorer) | ({"security": [{"token": []}]} if has_token else {})
            },
            "/health": {
                "get": {"operationId": "health", "responses": {"200": _json("Ready.", health)}}
            },
        },
        "components": {"schemas": schemas, **(bearer if has_token else {})},
    }


def _scoring(scorer: Scorer) -> Schema:
    tables = scorer.file.history.tables.items()
    related = {name: _list(_row(one.reading, one.reading.headers)) for name, one in tables}
    body = {
        "rows": _list(_named("Case")) | {"maxItems": MOST_ROWS},
        "related": _object(related, []) | {"additionalProperties": False},
        "reasons": {"type": "boolean", "description": "Add what counts against each case."},
    }
    order = _object(body, ["rows"]) | {"additionalProperties": False}
    scores = _object({"rows": _list(_named("Score"))}, ["rows"])
    return {
        "operationId": "score",
        "requestBody": _json("The cases to score.", order) | {"required": True},
        "responses": {
            "200": _json("One row for each case, in order.", scores),
            **{str(status): _json(why, _named("Error")) for status, why in _REFUSALS.items()},
        },
    }


def _case(scorer: Scorer) -> Schema:
    plan = scorer.plan(scorer.file.history.tables)
    return _row(plan.reading, {*plan.needed, *scorer.required})


def _row(reading: Reading, required: Collection[str]) -> Schema:
    rules, headers = reading.columns, list(reading.headers.values())
    # A header that is blank or repeated cannot be a key.
    keys = {r.name: r.header if r.header and headers.count(r.header) < 2 else r.name for r in rules}
    cells = {keys[rule.name]: _cell(rule) for rule in rules}
    return _object(cells, [keys[name] for name in keys if name in required])


def _cell(rule: ColumnRule) -> Schema:
    if rule.type == "number":
        unit = f" In {rule.unit}." if rule.unit else ""
        words = f"A number, or text as in the training file.{unit}"
        return {"type": ["number", "string", "null"], "description": words}
    if rule.type == "date":
        return {"type": ["string", "null"], "description": "A date, such as 2024-01-31."}
    # Not an enum: a new category is scored, with a warning.
    examples = {"examples": rule.labels[:_SHOWN_LABELS]} if rule.labels else {}
    return {"type": ["string", "number", "boolean", "null"], **examples}


def _score(blank: pd.DataFrame, scorer: Scorer) -> Schema:
    cells: Schema = {}
    for name, column in blank.items():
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
