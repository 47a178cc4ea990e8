import numpy as np
import pytest

from scoreline.report.drawing import album
from scoreline.report.drawing.album import Album
from scoreline.report.drawing.plots import Plot, Trace
from scoreline.report.drawing.sheet import Scale, to_svg


def line(top, label="y"):
    return Plot([Trace([0, 1], np.array([0, top]))], Scale("x"), Scale(label))


@pytest.fixture
def drawn(monkeypatch):
    labels = []

    def draw_all(charts):
        return [labels.append(chart.y.label) or to_svg(chart) for chart in charts]

    monkeypatch.setattr(album, "draw_all", draw_all)
    return labels


def test_only_changed_charts_are_drawn_and_the_result_is_that_of_a_fresh_run(drawn, tmp_path):
    Album().draw([line(1.0, "same"), line(1.0, "moved"), line(1.0, "gone")])[1].write(
        tmp_path / "a"
    )
    drawn.clear()
    charts = [line(1.0, "new"), line(1.0, "same"), line(1.0 + 1e-12, "moved")]
    found = Album.left_at(tmp_path / "a").draw(charts)
    assert drawn == ["new", "moved"]
    assert found == Album().draw(charts)


def test_other_drawing_code_draws_again(drawn, monkeypatch):
    _, kept = Album().draw([line(1.0)])
    monkeypatch.setattr(album, "code_versions", lambda folder: {"matplotlib": "99"})
    kept.draw([line(1.0)])
    assert len(drawn) == 2


@pytest.mark.parametrize("content", [b"", b'{"svgs": {"a', b"\xff\x00", b"[]"])
def test_a_damaged_album_is_an_empty_one(tmp_path, content):
    (tmp_path / "a").write_bytes(content)
    assert Album.left_at(tmp_path / "a") == Album()
