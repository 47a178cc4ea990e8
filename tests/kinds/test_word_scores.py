import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import Ridge

from scoreline.core.inputs import Input, Values
from scoreline.core.tasks import Task
from scoreline.kinds.kind import Sample
from scoreline.kinds.word_scores import _PENALTIES, ridge_path, word_scores


def learned(texts, y, groups=None, **fields):
    item, task = Input(name="note", type="text", **fields), Task(name="regression", target="y")
    values = Values.of(pd.DataFrame({"note": texts}), [item])
    sample = Sample(task, [item], values, np.asarray(y, float), np.ones(len(y)), groups)
    ((column, crossed),) = word_scores(item, sample)
    return column, crossed, column.apply(values.texts["note"])


def test_one_basis_gives_the_ridge_fit_under_every_penalty():
    random = np.random.default_rng(0)
    design = sparse.random_array((80, 12), density=0.3, rng=random).tocsr()
    y, weight = random.normal(size=80), random.uniform(0.5, 2, 80)
    weights, _ = ridge_path(design, y, weight)
    for penalty, found in zip(_PENALTIES, weights.T, strict=True):
        expected = Ridge(penalty).fit(design.toarray(), y, weight).coef_
        np.testing.assert_allclose(found, expected, atol=1e-8)


def test_the_scores_to_fit_on_have_not_seen_their_own_outcomes():
    random = np.random.default_rng(1)
    texts = [" ".join(f"w{n}" for n in random.integers(500, size=15)) for _ in range(400)]
    y = random.normal(size=400)
    _, crossed, own = learned(texts, y)
    assert abs(np.corrcoef(crossed, y)[0, 1]) < 0.15 < 0.6 < np.corrcoef(own, y)[0, 1]


def test_a_word_is_stored_only_if_five_people_use_it():
    texts = ["mine"] * 20 + ["four"] * 4 + ["five"] * 5 + ["usual"] * 30
    groups = np.array([0] * 20 + list(range(1, 40)))
    column = learned(texts, np.arange(59) ** 2, groups)[0]
    assert column.vocabulary.split("\n") == ["five", "usual"]


def test_a_protected_label_is_in_no_term():
    column = learned(["a female driver", "a late driver"] * 10, [0, 1] * 10, unread=["female"])[0]
    assert "late driver" in column.vocabulary
    assert "female" not in column.vocabulary


def test_texts_with_no_shared_word_score_zero():
    column, crossed, own = learned([f"w{n}" for n in range(20)], range(20))
    assert column.vocabulary == ""
    assert not crossed.any() and not own.any()
