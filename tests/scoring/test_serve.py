"""`scoreline serve`, as a real process on a free port of loopback."""

import json
import os
import random
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import pandas as pd
import psutil
import pytest

import scoreline
from scoreline.core.errors import UserError
from scoreline.scoring.server import (
    MOST_BYTES,
    MOST_ROWS,
    TOKEN_VARIABLE,
    frame_of,
    json_of,
    openapi,
    run_server,
)
from tests.scoring.make_fixtures import FOLDER, new_rows
from tests.support import ROOT, synthetic_table

pytestmark = pytest.mark.filterwarnings("ignore::scoreline.scoring.UnseenValuesWarning")


def records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


CASES = records(synthetic_table(rows=60, seed=3))
CASE = CASES[0]


class Client:
    def __init__(self, port):
        self.connection = HTTPConnection("127.0.0.1", port, timeout=60)

    def close(self):
        self.connection.close()

    def ask(self, path, body=None, **headers):
        sent = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        self.connection.request("GET" if body is None else "POST", path, sent, headers)
        return self.answer()

    def answer(self):
        response = self.connection.getresponse()
        return response.status, json.loads(response.read())

    def begin(self, **headers):
        self.connection.putrequest("POST", "/score")
        for name, value in headers.items():
            self.connection.putheader(name.replace("_", "-"), value)
        self.connection.endheaders()


@contextmanager
def serving(model, token=""):
    command = [sys.executable, "-m", "scoreline", "serve", model, "--port", "0"]
    settings = {"cwd": ROOT, "env": os.environ | {TOKEN_VARIABLE: token}, "text": True}
    with subprocess.Popen(command, stderr=subprocess.PIPE, **settings) as process:
        try:
            line = process.stderr.readline()
            process.port = int(re.fullmatch(r"Serving .* http://127.0.0.1:(\d+)\n", line)[1])
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def server(loans):
    with serving(loans) as process:
        yield process


@pytest.fixture
def client(server):
    with closing(Client(server.port)) as client:
        yield client


def assert_same(found, expected):
    def near(cell):
        return pytest.approx(cell, rel=1e-12) if isinstance(cell, float) else cell

    assert found == [{name: near(cell) for name, cell in row.items()} for row in expected]


@pytest.mark.parametrize("name", ["binary-logistic-history", "multiclass-blend", "regression-tree"])
def test_json_rows_score_as_a_frame_does_and_as_the_schema_says(name):
    model, rows = scoreline.load(FOLDER / f"{name}.zip"), new_rows().astype({"at": str})
    frame = frame_of(records(rows), model.reading, model.required)
    found = json.loads(json_of(model.score(frame, reasons=True)))["rows"]
    assert_same(found, records(model.score(rows, reasons=True)))
    schemas = openapi(model, has_token=False)["components"]["schemas"]
    assert sorted(schemas["Case"]["required"]) == model.required
    assert list(schemas["Score"]["properties"]) == list(found[0])
    kinds = {float: "number", int: "integer", str: "string", type(None): "null"}
    for name, cell in found[0].items():
        assert kinds[type(cell)] in schemas["Score"]["properties"][name]["type"]


@pytest.mark.slow
def test_it_scores_as_python_does(client, loans):
    model = scoreline.load(loans)
    for reasons in (False, True):
        status, found = client.ask("/score", {"rows": CASES, "reasons": reasons})
        assert status == 200
        assert_same(found["rows"], records(model.score(pd.DataFrame(CASES), reasons)))
    assert client.ask("/score", {"rows": []}) == (200, {"rows": []})
    assert client.ask("/health") == (200, {"status": "ok", "model": model.file.short_hash})
    assert client.ask("/openapi.json") == (200, openapi(model, has_token=False))


@pytest.mark.slow
def test_ids_keep_their_digits_and_odd_cells_are_warned_of(client):
    rows = [CASE | {"id": 10**25 + 1, "region": "Mu"}, CASE | {"id": None, "debt": "0.25"}]
    found = client.ask("/score", {"rows": rows})[1]["rows"]
    assert [(row["id"], row["warning"]) for row in found] == [
        (str(10**25 + 1), "region: unseen"),
        (None, ""),
    ]


WITHOUT_DEBT = {name: cell for name, cell in CASE.items() if name != "debt"}
BAD = [
    (b"", 400, "not JSON"),
    (b'{"rows": [{"debt": NaN}]}', 400, "not JSON"),
    (b'{"rows": [{"region": "\\ud800"}]}', 400, "not JSON"),
    (b"[" * 5000, 400, "not JSON"),
    ([CASE], 400, 'Send {"rows"'),
    ({"rows": [CASE, 7]}, 400, '"rows", row 2'),
    ({"rows": [CASE], "reason": True}, 400, '"reason"'),
    ({"rows": [CASE], "related": {"visits": []}}, 422, "visits"),
    ({"rows": [WITHOUT_DEBT]}, 422, 'row 1, column "debt"'),
    ({"rows": [CASE, WITHOUT_DEBT]}, 422, 'row 2, column "debt"'),
    ({"rows": [CASE, CASE | {"debt": "lots"}]}, 422, 'row 2, column "debt": expected a number'),
    ({"rows": [CASE | {"region": ["North"]}]}, 422, 'row 1, column "region"'),
    ({"rows": [CASE | {"debt": {"a": 1}}]}, 422, 'row 1, column "debt"'),
    ({"rows": [{}] * (MOST_ROWS + 1)}, 413, "10,000 rows"),
]


@pytest.mark.slow
def test_a_bad_request_is_told_what_is_wrong(client):
    for body, expected, words in BAD:
        status, answer = client.ask("/score", body)
        assert status == expected and words in answer["error"], answer
    assert client.ask("/score")[0] == 405 and client.ask("/other")[0] == 404
    assert client.ask("/score", {"rows": [CASE]}, Host="elsewhere.invalid")[0] == 403
    assert client.ask("/score", {"rows": [CASE]}, Host="[::1]:8000")[0] == 200


@pytest.mark.slow
@pytest.mark.parametrize("declared", [True, False])
def test_a_body_past_the_limit_is_refused_before_its_end(client, declared):
    if declared:
        client.begin(Content_Length=MOST_BYTES + 1)
    else:
        client.begin(Transfer_Encoding="chunked")
        client.connection.send(b"%x\r\n%s\r\n" % (MOST_BYTES + 1, b" " * (MOST_BYTES + 1)))
    assert client.answer()[0] == 413


@pytest.mark.slow
def test_a_load_with_bad_requests_gives_no_wrong_answer_and_no_growth(server, loans):
    expected = records(scoreline.load(loans).score(pd.DataFrame(CASES)))

    def work(seed):
        draw = random.Random(seed)
        with closing(Client(server.port)) as client:
            for number in range(60):
                if draw.random() < 0.25:
                    body, status, _ = draw.choice(BAD)
                    assert client.ask("/score", body)[0] == status
                    continue
                chosen = draw.sample(range(len(CASES)), draw.choice([1, 1, 1, 3, 60]))
                # Nothing may be kept for each new key or text.
                extra = {f"note {seed} {number} " * draw.choice([1, 400, 4000]): "x"}
                rows = [CASES[at] | (extra if at == chosen[0] else {}) for at in chosen]
                found = client.ask("/score", {"rows": rows})[1]["rows"]
                assert_same(found, [expected[at] for at in chosen])

    def memory_after(seeds):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, seeds))
        return psutil.Process(server.pid).memory_info().rss

    warm = memory_after(range(4))
    assert memory_after(range(4, 12)) - warm < 4 * 2**20


@pytest.mark.slow
def test_a_token_is_demanded_and_a_request_in_hand_outlives_the_stop(loans):
    body = json.dumps({"rows": [CASE]}).encode()
    with serving(loans, token="synthetic") as process, closing(Client(process.port)) as client:
        assert client.ask("/health")[0] == 200 and client.ask("/openapi.json")[0] == 401
        for wrong in ("", "Bearer synthetiC", "Basic synthetic", "Bearer é"):
            assert client.ask("/score", body, Authorization=wrong)[0] == 401
        client.begin(Authorization="Bearer synthetic", Content_Length=len(body))
        with closing(Client(process.port)) as idle:
            idle.ask("/health")
            process.send_signal(signal.SIGTERM)
            # The server closes its idle connections as it begins to stop.
            assert idle.connection.sock.recv(1) == b""
        client.connection.send(body)
        assert client.answer()[0] == 200
        assert (process.wait(60), process.stderr.read()) == (0, "")


def test_another_address_needs_a_token_and_a_taken_port_is_named(loans, monkeypatch):
    model = scoreline.load(loans)
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UserError, match="--port"):
        run_server(model, "127.0.0.1", taken.getsockname()[1], None, False)
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("It listened."))
    for host in ("0.0.0.0", "::", "", "localhost.invalid"):
        with pytest.raises(UserError, match=TOKEN_VARIABLE):
            run_server(model, host, 0, None, False)


@pytest.mark.slow
def test_a_client_that_offers_http_2_is_answered(client):
    body = json.dumps({"rows": CASES}).encode()
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2_Settings": ""}
    client.begin(Content_Type="application/json", Content_Length=len(body), **offer)
    client.connection.send(body)
    answer = client.connection.getresponse()
    assert (answer.status, len(json.load(answer)["rows"])) == (200, len(CASES))
