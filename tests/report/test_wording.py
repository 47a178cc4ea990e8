"""Figures and labels as text."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoreline.core.tasks import Task
from scoreline.decision import number_text
from scoreline.report.charts import Plot, Trace
from scoreline.report.sections import models
from scoreline.report.sheet import Scale, fit, to_svg, width_of, wrap
from scoreline.report.wording import Words
from scoreline.training.candidates import Details, LearningCurve
from tests.report.studies import words_of


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        (number_text.amount(180528.4), "180,528"),
        (number_text.amount(-0.012345), "−0.0123"),
        (number_text.amount(3.2e-9), "3.20e−09"),
        (number_text.amount(None), "–"),
        (number_text.fixed(-0.0001), "0.000"),
        (number_text.fixed(-0.0001, sign="+"), "−0.000"),
        (number_text.figure("mae", 0.0012346), "0.001235"),
        (number_text.figure("r2", 0.0012346), "0.001"),
        (number_text.sampled(200, 5000, "test"), "a sample of 200 of the 5,000 test rows"),
        (number_text.sampled(200, 200, "test"), "200 test rows"),
        (number_text.quantity(2.50), "2.5"),
        (number_text.quantity(100.0), "100"),
        (number_text.among(1984, [1900, 2010]), "1984"),
        (number_text.among(1984, [0, 5000]), "1,984"),
        (number_text.among(42.0346, [41.99, 42.06]), "42.035"),
        (number_text.percent(0.00004), "0.004%"),
        (number_text.percent(float("nan")), "–"),
        (number_text.rate(0.0017), "0.17%"),
        ([*map(number_text.column_like([59.5, 88.5, 111], False), [59.5, 111])], ["59.5", "111.0"]),
        ([*map(number_text.rates_like([0.0017, 0.12]), [0.0017, 0.12])], ["0.17%", "12.00%"]),
        (number_text.chance(0.25), "25%"),
        (number_text.span(0.5, 0.5), ""),
        (number_text.joined("abc"), "a, b and c"),
        (number_text.joined("abcde", 3), "a, b and 3 more"),
        (number_text.joined(["a, b", "c"]), "a, b; c"),
    ],
)
def test_figures_read_well(shown, expected):
    assert shown == expected


@given(st.lists(st.floats(0, 1), min_size=1, max_size=6).filter(lambda shares: sum(shares) > 0.01))
def test_parts_of_a_thousand_add_up(shares):
    parts = number_text.shares_of(1000, shares)
    assert sum(parts) == 1000
    assert parts == pytest.approx([1000 * share / sum(shares) for share in shares], abs=1)


@given(st.text(max_size=120), st.integers(30, 300))
def test_any_label_fits_its_room(text, room):
    assert all(width_of(line) <= room + 1e-6 for line in [fit(text, room), *wrap(text, room)])


def test_long_siblings_stay_apart():
    assert len({fit(f"{'payment_history_' * 5}{month}", 120) for month in range(12)}) == 12


@pytest.mark.parametrize(
    ("labels", "event"),
    [
        ([["0"], ["1"]], "late"),
        ([["No"], ["Sí"]], "late"),
        ([["1"], ["0"]], "late: 0"),
        ([["2"], ["1"]], "late: 1"),
        ([["paid"], ["lost", "sold"]], "late: lost or sold"),
    ],
)
def test_the_event_is_named_by_its_class_unless_that_is_a_plain_yes(labels, event):
    task = Task(name="binary", target="y", labels=labels)
    assert Words(task, {"y": "late"}, "flag", True).event == event
    in_checks = Words(task, {"y": "late"}, "flag", True).event_named
    assert in_checks.replace(' "', ": ").rstrip('"') == event


def test_ticks_share_a_unit_and_their_places():
    plot = Plot([Trace([0, 2e6], [0.1, 0.12])], Scale("price"), Scale("rate", "percent"))
    drawn = words_of(to_svg(plot))
    assert "0 0.5M 1.0M 1.5M 2.0M price" in drawn
    assert "10.0% 10.5% 11.0%" in drawn


def test_a_network_shows_its_learning_curve():
    curve = {"loss": [0.6, 0.5, 0.4], "holdout_loss": [0.6, 0.5, 0.55], "best_epoch": 2}
    details = Details.model_construct(
        layers=[4, 8, 1], weight_count=49, learning_curve=LearningCurve(**curve)
    )
    results = SimpleNamespace(details={"mlp": details}, model_colours={"mlp": "#0072b2"})
    ((gallery,),) = (part.blocks for part in models.training_blocks(results))
    assert "Layers of 4, 8 and 1 units hold 49 weights." in gallery.blocks[0].caption
    assert "kept: epoch 2" in words_of(to_svg(gallery.blocks[0].chart))
