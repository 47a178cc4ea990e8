"""Run the web application on a socket, until the process is told to stop."""

import gc
import signal
import socket
import sys
import warnings

import uvicorn

from scoreline.core.errors import UserError
from scoreline.scoring import UnseenValuesWarning
from scoreline.scoring.scorer import Scorer
from scoreline.scoring.server.endpoints import TOKEN_VARIABLE, Endpoints, is_loopback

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
