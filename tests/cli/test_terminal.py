import io
import sys

from scoreline.core.startup import run


def test_any_letter_survives_a_cp1252_terminal(monkeypatch):
    terminal = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", terminal)
    run(lambda: print("é 总 ≥", end=""))
    assert terminal.buffer.getvalue() == b"\xe9 \\u603b \\u2265"
