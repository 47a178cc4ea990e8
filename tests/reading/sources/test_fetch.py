import gzip
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import fsspec
import pandas as pd
import pytest

from scoreline.core.errors import UserError
from scoreline.core.schema import Source
from scoreline.reading.sources import web
from scoreline.reading.sources.fetch import fetch, fetched_file, fetching, fingerprint
from scoreline.reading.sources.origin import Origin

DATA = b"a,b\n1,2\n"
SHA256 = hashlib.sha256(DATA).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append(self.command)
        self.send_response(404 if "gone" in self.path else 200)
        self.send_header("Content-Length", str(len(DATA) + 50 * ("cut" in self.path)))
        if self.server.version:
            self.send_header("ETag", self.server.version)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(DATA)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("DVC_ROOT", raising=False)
    monkeypatch.setattr(web, "_PAUSES", (0, 0))


def at(**keys):
    return Origin(Source(**keys), Path())


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.version = [], "one"
        server.url = f"http://ann:hunter2@127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_file_is_known_by_its_content_and_copied():
    Path("loans.csv").write_bytes(DATA)
    source = at(path="loans.csv")
    assert fingerprint(source, None)["sha256"] == SHA256
    assert fetch(source, Path("out")) == fetched_file(Path("out")) == Path("out/loans.csv")
    assert Path("out/loans.csv").read_bytes() == Path("loans.csv").read_bytes() == DATA


def test_an_absent_file_keeps_only_its_own_last_fingerprint(capsys):
    Path("loans.csv").write_bytes(DATA)
    last = fingerprint(at(path="loans.csv"), None)
    Path("loans.csv").unlink()
    assert fingerprint(at(path="loans.csv"), last) == last
    assert "Keeping the copy" in capsys.readouterr().err
    for path, known in (("loans.csv", None), ("other.csv", last)):
        with pytest.raises(UserError, match="is not there"):
            fingerprint(at(path=path), known)


def test_a_queued_run_finds_the_file_in_the_workspace(tmp_path, monkeypatch):
    Path("root").mkdir()
    Path("root/loans.csv").write_bytes(DATA)
    monkeypatch.setenv("DVC_ROOT", str(tmp_path / "root"))
    assert fingerprint(at(path="loans.csv"), None)["sha256"] == SHA256


def test_a_url_is_known_by_its_version_and_reruns_offline(server, capsys):
    source = at(path=f"{server.url}/my%20loans.csv?token=hunter2")
    first = fingerprint(source, None)
    assert fetch(source, Path("out")).name == "my loans.csv"
    server.version = "two"
    last = fingerprint(source, first)
    assert last != first
    server.shutdown()
    server.server_close()
    assert fingerprint(source, last) == last
    with pytest.raises(UserError, match="cannot be reached") as error:
        fingerprint(source, None)
    assert "hunter2" not in f"{last}{error.value}{capsys.readouterr()}"


def test_a_url_without_a_version_is_known_by_its_content(server):
    server.version = None
    assert fingerprint(at(path=f"{server.url}/a.csv"), None)["sha256"] == SHA256


def test_a_checksum_needs_no_request(server):
    source = at(path=f"{server.url}/a.csv", sha256=SHA256.upper())
    assert (fingerprint(source, None)["sha256"], server.asked) == (SHA256, [])
    assert fetch(source, Path("out")).read_bytes() == DATA


@pytest.mark.parametrize(
    ("name", "sha256", "message"),
    [("cut", None, "cut short"), ("gone", None, "404"), ("a", "0" * 64, f"checksum {SHA256}")],
)
def test_a_failed_download_leaves_nothing(server, name, sha256, message):
    with pytest.raises(UserError, match=message) as error:
        fetch(at(path=f"{server.url}/{name}.csv", sha256=sha256), Path("out"))
    assert "hunter2" not in str(error.value)
    assert list(Path("out").iterdir()) == []


def test_a_cut_download_is_noticed_when_the_server_gives_no_length(server, monkeypatch):
    bodies = [DATA[:-5], DATA] * 3 + [DATA, DATA]

    def answer(handler):
        handler.send_response(200)
        handler.end_headers()
        handler.wfile.write(bodies.pop(0))

    monkeypatch.setattr(Handler, "do_GET", answer)
    source = at(path=f"{server.url}/loans.csv")
    with pytest.raises(UserError, match="cut short"):
        fetch(source, Path("out"))
    assert fetch(source, Path("out")).read_bytes() == DATA


def test_a_dropped_head_falls_back_to_get(server, monkeypatch):
    def answer(handler):
        handler.send_response(200)
        handler.send_header("Content-Length", str(len(DATA)))
        handler.end_headers()
        handler.wfile.write(DATA)

    monkeypatch.setattr(Handler, "do_GET", answer)
    monkeypatch.setattr(Handler, "do_HEAD", lambda handler: None)
    assert fingerprint(at(path=f"{server.url}/a.csv"), None)["sha256"] == SHA256


def test_a_busy_server_is_tried_again(server, monkeypatch):
    usual, faults = Handler.do_GET, [503, 429]
    monkeypatch.setattr(
        Handler, "do_GET", lambda h: h.send_error(faults.pop()) if faults else usual(h)
    )
    assert fetch(at(path=f"{server.url}/a.csv"), Path("out")).read_bytes() == DATA


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_refusal_is_no_reason_to_keep_stale_data(server, monkeypatch, status):
    source = at(path=f"{server.url}/a.csv")
    last = fingerprint(source, None)
    for method in ("do_HEAD", "do_GET"):
        monkeypatch.setattr(Handler, method, lambda handler: handler.send_error(status))
    with pytest.raises(UserError, match=str(status)):
        fingerprint(source, last)


def test_a_url_from_the_environment_leaves_no_trace(server, monkeypatch):
    monkeypatch.setenv("LOANS", f"{server.url}/hunter2.csv?token=hunter2")
    state = fingerprint(at(env="LOANS"), None)
    assert "hunter2" not in f"{state}{fetch(at(env='LOANS'), Path('out'))}"
    monkeypatch.delenv("LOANS")
    assert fingerprint(at(env="LOANS"), state) == state


def test_a_file_that_changes_after_probe_stops_the_run():
    Path("loans.csv").write_bytes(DATA)
    state = fingerprint(at(path="loans.csv"), None)
    Path("loans.csv").write_bytes(DATA + b"3,4\n")
    with pytest.raises(UserError, match="changed during the run"):  # noqa: SIM117
        with fetching(at(path="loans.csv"), Path("out"), state):
            pass


@pytest.mark.parametrize("place", ["loans", "memory://bucket/loans"])
def test_a_folder_of_parquet_files_becomes_one_table(place):
    def write(name, ids):
        with fsspec.open(f"{place}/{name}.parquet", "wb") as file:
            pd.DataFrame({"id": ids}).to_parquet(file)

    write("region=north/a", [1, 2])
    write("_temporary/a", [9])
    before = fingerprint(at(path=place), None)
    write("region=south/a", [3])
    assert fingerprint(at(path=place), None) != before
    table = pd.read_parquet(fetch(at(path=place), Path("out")))
    assert table.to_dict("list") == {"id": [1, 2, 3], "region": ["north", "north", "south"]}


def test_a_folder_may_hold_categories_and_a_stores_folder_markers():
    store = fsspec.filesystem("memory")
    for year, grade in ((2023, pd.Categorical(["a"])), (2024, ["b"])):
        with store.open(f"marked/year={year}/0.parquet", "wb") as file:
            pd.DataFrame({"grade": grade}).to_parquet(file)
    store.pipe({"marked/year=2023_$folder$": b"", "marked/marker": b""})
    # As pyarrow leaves it in S3. This store's own methods would drop the slash.
    store.store["/marked/year=2024/"] = store.store.pop("/marked/marker")
    table = pd.read_parquet(fetch(at(path="memory://marked"), Path("out")))
    assert table.to_dict("list") == {"grade": ["a", "b"], "year": ["2023", "2024"]}


@pytest.mark.parametrize(
    ("log", "kind"),
    [(".hoodie/hoodie.properties", "Hudi"), ("metadata/v1.metadata.json", "Iceberg")],
)
def test_a_table_whose_files_hold_superseded_rows_is_refused_by_name(log, kind):
    Path("loans", log).parent.mkdir(parents=True)
    Path("loans", log).touch()
    pd.DataFrame({"id": [1]}).to_parquet("loans/0.parquet")
    with pytest.raises(UserError, match=f"{kind} table"):
        fetch(at(path="loans"), Path("out"))


def answering(handler, status, headers, body=b""):
    handler.send_response(status)
    for name, value in (headers | {"Content-Length": len(body)}).items():
        handler.send_header(name, str(value))
    handler.end_headers()
    handler.wfile.write(body)


def test_a_busy_server_is_left_alone_for_as_long_as_it_asks(server, monkeypatch):
    usual, waits, slept = Handler.do_GET, [3600, "soon", 7], []
    monkeypatch.setattr(web.time, "sleep", slept.append)
    monkeypatch.setattr(
        Handler,
        "do_GET",
        lambda h: answering(h, 429, {"Retry-After": waits.pop()}) if waits else usual(h),
    )
    source = at(path=f"{server.url}/a.csv")
    with pytest.raises(UserError, match="429"):
        fetch(source, Path("out"))
    assert slept == [7, 0] and fetch(source, Path("out")).read_bytes() == DATA


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_a_checksum_is_that_of_the_file_named_however_it_travels(server, monkeypatch, name):
    packed = gzip.compress(DATA)
    monkeypatch.setattr(
        Handler, "do_GET", lambda h: answering(h, 200, {"Content-Encoding": "gzip"}, packed)
    )
    whole = packed if name.endswith(".gz") else DATA
    source = at(path=f"{server.url}/{name}", sha256=hashlib.sha256(whole).hexdigest())
    assert fetch(source, Path("out")).read_bytes() == whole


def test_a_checksum_keeps_a_stores_file_in_reach_offline(monkeypatch):
    fsspec.filesystem("memory").pipe("pinned/a.csv", DATA)
    source = at(path="memory://pinned/a.csv", sha256=SHA256)
    state = fingerprint(source, None)
    fetch(source, Path("out"))
    monkeypatch.setattr(fsspec, "url_to_fs", None)
    assert fingerprint(source, state) == state
    with fetching(source, Path("out"), state) as copy:
        assert copy.read_bytes() == DATA
