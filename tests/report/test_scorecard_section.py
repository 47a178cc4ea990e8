from types import SimpleNamespace

import numpy as np
import pytest

from scoreline.decision.number_text import Nouns
from scoreline.explain.explained import Scorecard
from scoreline.explain.lookup_tables import card_terms, points_table
from scoreline.report.sections.readable import scorecard_blocks
from scoreline.training.candidates import FitDetails
from tests.kinds.readable import events, fitted, rows_of, sample_of

X, Z = np.random.default_rng(0).normal(size=(2, 3000))
ECHO = X + 0.6 * Z
Y = events(2.2 * X - ECHO)


@pytest.mark.parametrize(
    ("rows", "findings"),
    [(3000, {"x": "moved", "echo": "stable"}), (8, {"echo": "too few rows to judge"})],
)
def test_the_report_marks_a_wrong_sign_and_an_input_that_moved(rows, findings):
    train = rows_of({"x": X, "echo": ECHO}, Y)
    test = rows_of({"x": X[:rows] + 1, "echo": ECHO[:rows]}, Y[:rows])
    model, found = fitted("scorecard", sample_of(train), force="echo")
    details = FitDetails(**found)
    points = points_table(model, details, train, test, {})
    terms = card_terms(points, details, train, test)
    card = Scorecard(points=points.to_dict("records"), terms=terms, dropped=[])
    results = SimpleNamespace(task=train.task, champion="card", nouns=Nouns())
    blocks = scorecard_blocks(results, "card", card)
    _, regression, stability, _ = blocks[-1].blocks
    assert {row[0]: row[-1].text for row in regression.rows} == {"x": "", "echo": "wrong sign"}
    assert findings.items() <= {row[0]: row[-1].text for row in stability.rows}.items()
