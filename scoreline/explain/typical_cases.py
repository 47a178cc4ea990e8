"""Single test cases: a few typical ones for waterfalls, and the worst errors."""

from dataclasses import replace
from itertools import zip_longest

import numpy as np
import pyarrow as pa

from scoreline.core.inputs import Input, Values
from scoreline.core.tasks import over_exposure
from scoreline.core.texts import shown_terms
from scoreline.explain.explained import Case, CasePlace, Contribution, SingleCases
from scoreline.explain.subject import Subject, affordable, contribution_effort, parts_of
from scoreline.model.model import Ensemble
from scoreline.model.reasons import (
    against_each_case,
    own_values,
    reasons,
    strongest,
    term_weights,
    worded,
)
from scoreline.splitting.public_levels import pooled, with_extremes_pulled_in
from scoreline.splitting.rows import ROW, Rows

_WORST, _STEPS, _WORDS = 10, 6, 5
_BUDGET = 1e10
_SCALES = {"binary": "log-odds", "regression": "prediction", "multiclass": "logit"}
_TYPICAL = {"A high prediction": 0.95, "A low prediction": 0.05, "A middling prediction": 0.5}
# A test row's position, and its title.
Pick = tuple[int, str]


def explain_cases(
    subject: Subject, ensemble: Ensemble, scores: np.ndarray, adverse: bool
) -> tuple[SingleCases, dict[str, CasePlace]]:
    """The cases, and apart from them where each is in the test rows. `scores` are those rows'."""
    task, inputs = subject.task, ensemble.inputs
    effort = sum(contribution_effort(part.form) for part in parts_of(ensemble))
    most = affordable(_BUDGET, effort, 2, _WORST + len(_TYPICAL))
    typical = _typical(subject, scores)[: most // 2]
    errors = _worst(subject.test, scores)[: min(_WORST, most - len(typical))]
    picks = typical + [(position, "") for position in errors]
    positions = np.array([position for position, _ in picks])
    rows, scores = subject.test.take(positions), scores[positions]
    values = Values.of(rows.frame, inputs)
    base, shares = ensemble.contributions(values)
    is_typical = np.arange(len(picks))[:, None] < len(typical)
    against = np.where(
        is_typical,
        against_each_case(shares, scores, task, adverse),
        _misleading(rows, scores, shares),
    )
    if task.name == "multiclass":
        # Adding the same to every logit changes nothing, so only the differences are shown.
        base, shares = base - base.mean(), shares - shares.mean(axis=2, keepdims=True)
    by_input = {item.name: shares[:, place] for place, item in enumerate(inputs)}
    labels = {i.name: pooled(rows.frame[i.name], i.levels) for i in inputs if i.type == "category"}
    # A case's text may name its writer, so it is shown by its words that pull the way it does.
    values = worded(values, ensemble, scores, {n: own[:, 0] > 0 for n, own in by_input.items()})
    held = with_extremes_pulled_in(rows, subject.train, inputs)
    values = _bounded(values, held, inputs)
    columns = reasons(strongest(against), inputs, values, subject.labels, labels)
    texts = list(zip(*(column.to_pylist() for column in columns), strict=True))
    shown = [own_values(item, values, np.arange(len(rows)), labels) for item in inputs]
    cases, places = [], {}
    units = over_exposure(np.ones(len(rows)), task.exposures(rows.frame))
    for k, (position, title) in enumerate(picks):
        key = f"case {k + 1}"
        start, parts = base * units[k], shares[k] * units[k]
        score = start + parts.sum(axis=0)
        output = int(score.argmax())
        prediction, base_prediction = subject.predictions(np.array([score, start]))[:, output]
        steps, rest = _steps(subject, inputs, [column[k] for column in shown], parts[:, output])
        for step in (one for one in steps if one.input in values.texts):
            words = _words(ensemble, step.input, values, by_input[step.input], k, output)
            step.words = {term: units[k] * part for term, part in words.items()}
        case = Case(
            key=key,
            title=title,
            outcome=task.classes[int(rows.y[k])] if task.classifies else held.y[k],
            beyond=int(np.sign(rows.y[k] - held.y[k])),
            prediction=prediction,
            class_name=subject.class_name(output),
            base=start[output],
            base_prediction=base_prediction,
            steps=steps,
            rest=rest,
            rest_count=len(inputs) - len(steps),
            reasons=[text for text in texts[k] if text is not None],
        )
        cases.append(case)
        places[key] = CasePlace(test_row=position, row=rows.frame[ROW].iloc[k])
    falls, worst, scale = cases[: len(typical)], cases[len(typical) :], _SCALES[task.name]
    return SingleCases(scale=scale, waterfalls=falls, worst=worst), places


def _bounded(values: Values, held: Rows, inputs: list[Input]) -> Values:
    """With words, such as "over 90,000", to show in place of each extreme value."""
    shown = dict(values.shown)
    for item in (one for one in inputs if one.type in ("number", "date")):
        own, bounds = values[item.name], item.values(held.frame[item.name])
        sides = np.select([own > bounds, own < bounds], ["over ", "under "], "")
        if (sides != "").any():
            words = np.char.add(sides, item.show_all(bounds))
            shown[item.name] = pa.array(words, pa.large_string())
    return replace(values, shown=shown)


def _words(
    ensemble: Ensemble, name: str, values: Values, shares: np.ndarray, row: int, output: int
) -> dict[str, float]:
    """A text's weightiest terms in one row, and what each adds. `shares` is rows by outputs.

    The scale is the slope of the text's contribution on its word score, which is exact for a
    linear model. Only stored terms have a weight, so nothing rare or personal is shown.
    """
    texts = values.texts[name]
    weights = term_weights(ensemble, name, texts)
    if len(weights) > 1:
        weights = weights - weights.mean(axis=0)
    scores = texts.frequencies @ weights[output]
    if not np.ptp(scores):
        return {}
    slope = np.polyfit(scores, shares[:, output], 1)[0]
    parts = slope * weights[output] * texts.frequencies[[row]].toarray()[0]
    top = np.argsort(-np.abs(parts), kind="stable")[: min(_WORDS, np.count_nonzero(parts))]
    return dict(zip(shown_terms(texts.terms.take(top)), parts[top].tolist(), strict=True))


def _typical(subject: Subject, scores: np.ndarray) -> list[Pick]:
    """Chosen by prediction alone, so that they flatter the model no more than any other case."""
    if subject.task.name != "multiclass":
        order = np.argsort(scores[:, 0], kind="stable")
        return [(int(order[int(at * len(order))]), title) for title, at in _TYPICAL.items()]
    chances = subject.predictions(scores)
    chosen, picks = chances.argmax(axis=1), []
    for output in np.argsort(-np.bincount(chosen), kind="stable")[: len(_TYPICAL)]:
        if len(members := np.flatnonzero(chosen == output)):
            middle = members[np.argsort(chances[members, output], kind="stable")[len(members) // 2]]
            picks.append((int(middle), f"A typical prediction of {subject.class_name(output)}"))
    return picks


def _worst(test: Rows, scores: np.ndarray) -> list[int]:
    """The positions of the test rows with the largest losses, the worst first."""
    task, y = test.task, test.y
    order = np.argsort(-task.losses(y, scores), kind="stable")
    order = order[test.weight[order] > 0]
    if task.name == "multiclass":
        order = order[(scores.argmax(axis=1) != y)[order]]
    if task.name != "binary":
        return order[:_WORST].tolist()
    # Where events are rare, every one of the largest losses is an event. Both errors matter.
    missed = (y > task.predict(scores))[order]
    in_turn = zip_longest(order[missed][:_WORST].tolist(), order[~missed][:_WORST].tolist())
    return [row for pair in in_turn for row in pair if row is not None]


def _misleading(rows: Rows, scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Contributions by row and input, turned so that positive leads away from the outcome."""
    if rows.task.name == "multiclass":
        each = np.arange(len(rows))
        return shares[each, :, scores.argmax(axis=1)] - shares[each, :, rows.y.astype(int)]
    return shares[:, :, 0] * np.sign(rows.task.predict(scores) - rows.y)[:, None]


def _steps(
    subject: Subject, inputs: list[Input], shown: list[str], own: np.ndarray
) -> tuple[list[Contribution], float]:
    """The largest contributions, and the sum of the rest. `shown` is the case's values."""
    largest = [k for k in np.argsort(-np.abs(own), kind="stable")[:_STEPS].tolist() if own[k]]
    steps = [
        Contribution(input=name, label=subject.label(name), shown=shown[k], contribution=own[k])
        for k, name in ((k, inputs[k].name) for k in largest)
    ]
    return steps, np.delete(own, largest).sum()
