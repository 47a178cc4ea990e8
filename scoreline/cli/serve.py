"""`scoreline serve`."""

import os
from typing import Annotated

from typer import Option

from scoreline.cli import options


def serve(
    model: options.ModelPath,
    port: Annotated[int, Option(min=0, max=65_535, help="0 takes any free port.")] = 8000,
    host: Annotated[
        str, Option(help="Any address but loopback needs a token in SCORELINE_TOKEN.")
    ] = "127.0.0.1",
    reasons: Annotated[
        bool, Option("--reasons", help="Add reasons, unless a request says not to.")
    ] = False,
) -> None:
    """Score rows over HTTP: POST /score, GET /health and GET /openapi.json."""
    options.without_blas_threads()
    from scoreline.scoring.scorer import Scorer
    from scoreline.scoring.server.endpoints import TOKEN_VARIABLE
    from scoreline.scoring.server.listen import run_server

    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    run_server(Scorer.open(model), host, port, token, reasons)
