"""Single test cases: waterfalls, and the worst errors.

The page gets mailed around. Unless `report.records` is set it names no case, and gives a case's
values only where they are at most half of the model's inputs.
"""

import numpy as np
import pandas as pd

from scoreline.decision.number_text import amount, chance, counted, fixed, joined, quantity
from scoreline.explain.explained import Case
from scoreline.model.policy import break_even
from scoreline.report import colours
from scoreline.report.drawing.labelled_rows import Bars, Series
from scoreline.report.drawing.sheet import Scale
from scoreline.report.page import (
    Appendix,
    Block,
    Cell,
    Columns,
    Figure,
    Gallery,
    Heading,
    Table,
    Text,
)
from scoreline.report.results import Results
from scoreline.report.sections.cut_off import band_words

_IN_VIEW = 2


def blocks(results: Results) -> list[Block]:
    found = results.explained.cases
    falls = [_waterfall(results, c, k) for k, c in enumerate(found.waterfalls, 1) if c.steps]
    if not falls and not found.worst:
        return []
    text = "Each input adds to or takes from a base score, and the parts add up exactly."
    if results.task.classifies:
        text += " The base is that of average inputs, so its probability is not the overall rate."
    if not results.params.report.records:
        text += " No id or whole record is shown."
    title = f"Single {results.nouns.cases}"
    more: list[Block] = [Gallery(falls[_IN_VIEW:]), _worst(results)]
    more += _records(results) if results.params.report.records else []
    return [
        Heading(title),
        Text(text),
        Gallery(falls[:_IN_VIEW]),
        Appendix(f"More single {results.nouns.cases}, and the worst errors", more),
    ]


def _may_show_values(results: Results, case: Case) -> bool:
    return results.params.report.records or case.rest_count >= len(case.steps)


def _outcome(results: Results, case: Case) -> str:
    if not isinstance(case.outcome, str):
        return {1: "over ", -1: "under ", 0: ""}[case.beyond] + quantity(case.outcome, 4)
    return results.words.classes[results.task.classes.index(case.outcome)]


def _predicted(results: Results, case: Case) -> str:
    named = "" if case.class_name is None else f" for “{case.class_name}”"
    return results.prediction(case.prediction) + named


def _decision(results: Results, case: Case) -> Cell:
    """What the model file decides for the case, and by which rule, band or cut-off."""
    policy, words = results.policy, results.words
    row = [results.explained.records[case.key].test_row]
    probability = results.test_predictions[row]
    frame = results.test_inputs.iloc[row] if policy.columns else pd.DataFrame(index=row)
    found = policy.verdicts(probability, frame)
    flagged = found.flagged[0]
    taken = words.flagged if flagged else words.unflagged
    if policy.steps:
        taken = f"marked “{policy.steps[found.step[0]]}”"
    if found.rule[0] >= 0:
        return Cell(taken, f"by the rule {policy.knock_outs.rules[found.rule[0]].name}")
    if policy.bands:
        return Cell(taken, band_words(policy)[policy.band_of(probability, frame)[0]])
    cut, name = policy.threshold, "the cut-off"
    if policy.rule == "per_case":
        cut, name = np.ravel(break_even(*policy.costs.of(frame)))[0], "its own cut-off"
    side = "above" if policy.band_of(probability, frame)[0] else "not above"
    return Cell(taken, f"{side} {name} of {chance(cut)}")


def _waterfall(results: Results, case: Case, number: int) -> Figure:
    values = _may_show_values(results, case)
    labels, parts = [], []
    for step in case.steps:
        labels += [f"{step.label}: “{term}”" for term in step.words]
        whole = f"{step.label} = {step.shown}" if values else step.label
        labels.append(f"the rest of {step.label}" if step.words else whole)
        parts += [*step.words.values(), step.contribution - sum(step.words.values())]
    if case.rest_count:
        labels, parts = (
            [*labels, counted(case.rest_count, "other input")],
            [*parts, case.rest],
        )
    ends = case.base + np.cumsum(parts)
    bad_news = results.words.adverse and results.task.name != "multiclass"
    up, down = (colours.RED, colours.BLUE) if bad_news else (colours.BLUE, colours.AMBER)
    classifies = results.task.classifies
    chart = Bars(
        labels,
        [Series(ends, [up if part > 0 else down for part in parts], start=ends - parts)],
        Scale(results.explained.cases.scale if classifies else results.words.prediction()),
        [fixed(part, 2, "+") if classifies else amount(part, 3, "+") for part in parts],
        {"raises it": up, "lowers it": down},
        guide=case.base,
    )
    outcome = f"“{_outcome(results, case)}”" if classifies else _outcome(results, case)
    caption = (
        f"From a base of {results.prediction(case.base_prediction)} (the dashes) to "
        f"{_predicted(results, case)}."
    )
    if results.task.name == "binary":
        decision = _decision(results, case)
        caption += f" The champion's decision: {decision.text} ({decision.note})."
    caption += f" The outcome was {outcome}."
    return Figure(f"waterfall_{number}", f"{case.title} ({case.key})", caption, chart)


def _worst(results: Results) -> Table:
    labels = sorted((results.words.label(name) for name in results.data.inputs), key=len)

    def reasons(case: Case) -> str:
        if _may_show_values(results, case):
            return "; ".join(case.reasons)
        # The longest label that starts a reason is its input's.
        named = ([a for a in labels if reason.startswith(f"{a}: ")] for reason in case.reasons)
        return joined(found[-1] for found in named if found)

    columns: Columns[Case] = {
        "What misled the model": lambda case: Cell(reasons(case) or "no one input", case.key),
        "Observed": lambda case: _outcome(results, case),
        "Predicted": lambda case: _predicted(results, case),
    }
    if results.task.name == "binary":
        columns["Decision"] = lambda case: _decision(results, case)
    caption = "Look here for mistakes in the data, and for what the inputs do not capture."
    words = (0, 1, 3) if results.task.classifies else (0,)
    return Table.of("The worst errors", results.explained.cases.worst, columns, caption, words)


def _records(results: Results) -> list[Block]:
    frame, ids = results.test_inputs, results.roles.listed("id")
    names = [name for name in dict.fromkeys([*ids, *frame.columns]) if not name.startswith("_")]

    def text(value: object) -> str:
        if isinstance(value, float):
            return "blank" if np.isnan(value) else f"{value:.12g}"
        return "blank" if pd.isna(value) else str(value).removesuffix(" 00:00:00")

    found: list[Block] = []
    for key, place in results.explained.records.items():
        record = frame.iloc[place.test_row]
        who = joined([f"row {place.row}", *(f"{name} {text(record[name])}" for name in ids)])
        rows = [[results.words.label(name), text(record[name])] for name in names]
        table = Table(f"The record of {key}", ["Column", "Value"], rows, words=(0, 1))
        found.append(Appendix(f"The record of {key}: {who}", [table]))
    return found
