import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from scoreline.core.errors import UserError
from scoreline.core.schema import Source
from scoreline.reading.fetch import fetch, fetched_file, fingerprint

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
    source = Source(path="loans.csv")
    assert fingerprint(source, None, Path())["sha256"] == SHA256
    assert fetch(source, Path("out"), Path()) == fetched_file(Path("out")) == Path("out/loans.csv")
    assert Path("out/loans.csv").read_bytes() == Path("loans.csv").read_bytes() == DATA


def test_an_absent_file_keeps_only_its_own_last_fingerprint(capsys):
    Path("loans.csv").write_bytes(DATA)
    last = fingerprint(Source(path="loans.csv"), None, Path())
    Path("loans.csv").unlink()
    assert fingerprint(Source(path="loans.csv"), last, Path()) == last
    assert "Keeping the copy" in capsys.readouterr().err
    for path, known in (("loans.csv", None), ("other.csv", last)):
        with pytest.raises(UserError, match="is not there"):
            fingerprint(Source(path=path), known, Path())


def test_a_queued_run_finds_the_file_in_the_workspace(tmp_path, monkeypatch):
    Path("root").mkdir()
    Path("root/loans.csv").write_bytes(DATA)
    monkeypatch.setenv("DVC_ROOT", str(tmp_path / "root"))
    assert fingerprint(Source(path="loans.csv"), None, Path())["sha256"] == SHA256


def test_a_file_where_the_run_would_delete_it_is_refused():
    Path("data/source").mkdir(parents=True)
    Path("data/source/loans.csv").write_bytes(DATA)
    with pytest.raises(UserError, match="Move the file"):
        fingerprint(Source(path="data/source/loans.csv"), None, Path())


def test_a_url_is_known_by_its_version_and_reruns_offline(server, capsys):
    source = Source(path=f"{server.url}/my%20loans.csv?token=hunter2")
    first = fingerprint(source, None, Path())
    assert fetch(source, Path("out"), Path()).name == "my loans.csv"
    server.version = "two"
    last = fingerprint(source, first, Path())
    assert last != first
    server.shutdown()
    server.server_close()
    assert fingerprint(source, last, Path()) == last
    with pytest.raises(UserError, match="cannot be reached") as error:
        fingerprint(source, None, Path())
    assert "hunter2" not in f"{last}{error.value}{capsys.readouterr()}"


def test_a_url_without_a_version_is_known_by_its_content(server):
    server.version = None
    assert fingerprint(Source(path=f"{server.url}/a.csv"), None, Path())["sha256"] == SHA256


def test_a_checksum_needs_no_request(server):
    source = Source(path=f"{server.url}/a.csv", sha256=SHA256.upper())
    assert (fingerprint(source, None, Path())["sha256"], server.asked) == (SHA256, [])
    assert fetch(source, Path("out"), Path()).read_bytes() == DATA


@pytest.mark.parametrize(
    ("name", "sha256", "message"),
    [("cut", None, "cut short"), ("gone", None, "404"), ("a", "0" * 64, f"checksum {SHA256}")],
)
def test_a_failed_download_leaves_nothing(server, name, sha256, message):
    with pytest.raises(UserError, match=message) as error:
        fetch(Source(path=f"{server.url}/{name}.csv", sha256=sha256), Path("out"), Path())
    assert "hunter2" not in str(error.value)
    assert list(Path("out").iterdir()) == []


def test_a_cut_download_is_noticed_when_the_server_gives_no_length(server, monkeypatch):
    bodies = [DATA[:-5], DATA, DATA, DATA]

    def answer(handler):
        handler.send_response(200)
        handler.end_headers()
        handler.wfile.write(bodies.pop(0))

    monkeypatch.setattr(Handler, "do_GET", answer)
    source = Source(path=f"{server.url}/loans.csv")
    with pytest.raises(UserError, match="cut short"):
        fetch(source, Path("out"), Path())
    assert fetch(source, Path("out"), Path()).read_bytes() == DATA
