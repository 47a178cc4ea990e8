"""Single test cases: a few typical ones for waterfalls, and the worst errors."""

from itertools import chain, zip_longest

import numpy as np

from scoreline.analysis.explain.effort import affordable, contribution_effort, parts_of
from scoreline.analysis.explain.subject import Record, Subject
from scoreline.core.inputs import Input, Values
from scoreline.model.ensemble import Ensemble
from scoreline.model.reasons import against_each_case, own_values, reasons, strongest
from scoreline.splitting.rows import ROW, Rows

_WORST, _STEPS = 10, 6
_BUDGET = 1e10
_SCALES = {"binary": "log-odds", "regression": "prediction", "multiclass": "logit"}
_TYPICAL = {"A high prediction": 0.95, "A low prediction": 0.05, "A middling prediction": 0.5}
# A test row's position, and its title.
Pick = tuple[int, str]


def explain_cases(
    subject: Subject, ensemble: Ensemble, scores: np.ndarray, adverse: bool
) -> tuple[Record, Record]:
    """The cases, and apart from them where each is in the test rows. `scores` are those rows'."""
    task, inputs = subject.task, ensemble.inputs
    effort = sum(contribution_effort(part.form) for part in parts_of(ensemble))
    most = affordable(_BUDGET, effort, 2, _WORST + len(_TYPICAL))
    typical = _typical(subject, scores)[: most // 2]
    picks = typical + _worst(subject.test, scores)[: min(_WORST, most - len(typical))]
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
    columns = reasons(strongest(against), inputs, values, subject.labels, rows.frame)
    texts = list(zip(*(column.to_pylist() for column in columns), strict=True))
    shown = [own_values(item, values, np.arange(len(rows)), rows.frame) for item in inputs]
    cases, places = [], {}
    for k, (position, title) in enumerate(picks):
        key = f"case {k + 1}"
        outcome = task.classes[int(rows.y[k])] if task.classifies else rows.y[k]
        cases.append(
            {"key": key, "title": title, "outcome": outcome}
            | _waterfall(subject, inputs, [column[k] for column in shown], base, shares[k])
            | {"reasons": [text for text in texts[k] if text is not None]}
        )
        places[key] = {"test_row": position, "row": rows.frame[ROW].iloc[k]}
    found = {"waterfalls": cases[: len(typical)], "worst": cases[len(typical) :]}
    return {"scale": _SCALES[task.name]} | found, places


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


def _worst(test: Rows, scores: np.ndarray) -> list[Pick]:
    task, y = test.task, test.y
    order = np.argsort(-task.losses(y, scores), kind="stable")
    order = order[test.weight[order] > 0]
    if task.name == "multiclass":
        chosen = scores.argmax(axis=1)
        return [
            (int(row), f"{task.classes[int(y[row])]} taken for {task.classes[chosen[row]]}")
            for row in order[chosen[order] != y[order]][:_WORST]
        ]
    too_low = (y > task.predict(scores))[order]
    if task.name == "regression":
        titles = np.where(too_low[:_WORST], "Predicted too low", "Predicted too high")
        return list(zip(order[:_WORST].tolist(), titles.tolist(), strict=True))
    # Where events are rare, every one of the largest losses is an event. Both errors matter.
    missed = [(int(row), "An event that looked unlikely") for row in order[too_low][:_WORST]]
    alarms = [(int(row), "No event, though it looked likely") for row in order[~too_low][:_WORST]]
    return [pick for pick in chain.from_iterable(zip_longest(missed, alarms)) if pick]


def _misleading(rows: Rows, scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Contributions by row and input, turned so that positive leads away from the outcome."""
    if rows.task.name == "multiclass":
        each = np.arange(len(rows))
        return shares[each, :, scores.argmax(axis=1)] - shares[each, :, rows.y.astype(int)]
    return shares[:, :, 0] * np.sign(rows.task.predict(scores) - rows.y)[:, None]


def _waterfall(
    subject: Subject, inputs: list[Input], shown: list[str], base: np.ndarray, shares: np.ndarray
) -> Record:
    """`shown` is the case's values, and `shares` is inputs by outputs."""
    if subject.task.name == "multiclass":
        # Adding the same to every logit changes nothing, so only the differences are shown.
        base, shares = base - base.mean(), shares - shares.mean(axis=1, keepdims=True)
    score = base + shares.sum(axis=0)
    output = int(score.argmax())
    prediction, base_prediction = subject.predictions(np.array([score, base]))[:, output]
    own = shares[:, output]
    largest = [k for k in np.argsort(-np.abs(own), kind="stable")[:_STEPS] if own[k]]
    return {
        "prediction": prediction,
        "class": subject.class_name(output),
        "base": base[output],
        "base_prediction": base_prediction,
        "score": score[output],
        "steps": [
            subject.named(inputs[k].name) | {"shown": shown[k], "contribution": own[k]}
            for k in largest
        ],
        "rest": np.delete(own, largest).sum(),
        "rest_count": len(inputs) - len(largest),
    }
