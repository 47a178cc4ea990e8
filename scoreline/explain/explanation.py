"""The whole explanation of a study: series for the report, and tables for people."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from scoreline.core.files import plain
from scoreline.core.inputs import Input
from scoreline.core.schema import Explain
from scoreline.core.texts import Texts, shown_terms
from scoreline.explain import lookup_tables
from scoreline.explain.coefficients import REGRESSIONS, coefficients
from scoreline.explain.effects import MOST_CURVES, effect_curves, fitted_shapes
from scoreline.explain.explained import Explained, GlassboxCell, Scorecard, TextTerm
from scoreline.explain.importance import Associations, permutation_importance, rows_to_compare
from scoreline.explain.subject import Subject
from scoreline.explain.tree_rules import TreeReading, is_one_tree
from scoreline.explain.typical_cases import explain_cases
from scoreline.kinds.kind import Sample
from scoreline.model.forms.additive import Additive
from scoreline.model.model import Ensemble, Model
from scoreline.model.reasons import term_weights
from scoreline.training.candidates import CHAMPION, Candidate, Selected

# A text's terms are ranked on this many rows, and this many that pull each way are listed.
_ROWS, _EACH_WAY = 20_000, 25
# The most rows of a series for the report. The tables for people hold them all.
_IN_A_SERIES = 200
_IMPORTANCE = ["mean", "spread", "low", "high", "matters"]


def _terms(subject: Subject, ensemble: Ensemble, name: str) -> Iterator[TextTerm]:
    """By output: a text's terms that raise the word score most, then those that lower it most."""
    texts = Texts.of(subject.any_rows(_ROWS).frame[name])
    counts = np.maximum(texts.people(None), 1)
    shares, usual = counts / len(texts.lengths), texts.frequencies.sum(axis=0) / counts
    for output, weights in enumerate(term_weights(ensemble, name, texts)):
        pulls = weights * usual
        # By the spread that each adds, so that neither the rarest nor the commonest crowd the list.
        spreads = pulls * np.sqrt(shares * (1 - shares))
        for sign in (1, -1):
            top = np.argsort(-sign * spreads, kind="stable")[:_EACH_WAY]
            top = top[sign * spreads[top] > 0]
            for place, term in zip(top, shown_terms(texts.terms.take(top)), strict=True):
                yield TextTerm(
                    input=name,
                    label=subject.label(name),
                    class_name=subject.class_name(output),
                    term=term,
                    pull=pulls[place],
                    share=shares[place],
                )


class Sheets(dict[str, pd.DataFrame]):
    """The tables for people, by file name without its ending."""

    def add(self, name: str, records: Sequence[Any], columns: list[str] | None = None) -> None:
        """Lists become text, and columns that do not apply to this study are left out."""
        if records:
            frame = pd.DataFrame(plain(records), columns=columns).dropna(axis=1, how="all")
            self[name] = frame.map(lambda v: "; ".join(v) if isinstance(v, list) else v)


# The pools run whole jobs side by side. The libraries' own threads would only wait on each other
# over such small samples, and their sums would round by the size of the machine.
@threadpool_limits.wrap(limits=1)
def explain(
    subject: Subject, selected: Selected, usable: list[Input], settings: Explain, adverse: bool
) -> tuple[Explained, Sheets]:
    """Of the champion, or the model that params name. `usable` are all the study's inputs."""
    name = CHAMPION if settings.model in (None, selected.champion) else str(settings.model)
    ensemble, lead = selected.ensemble(name), selected.lead(name)
    seen, per_unit = _seen_by(lead, subject), subject.per_unit()
    inputs = list({item.name: item for item in [*usable, *ensemble.inputs]}.values())
    associations = Associations.of(Sample.of(seen.any_rows(rows_to_compare(inputs)), inputs))
    importance = permutation_importance(seen, ensemble, associations, settings)
    importance.impurity = dict(_impurity(selected))
    main = importance.ranking[:MOST_CURVES]
    drivers = {one.input: one.matters for one in main if one.standing[1] > 0}
    cases, records = explain_cases(seen, ensemble, selected.scores(name).test, adverse)
    texts = [item.name for item in ensemble.inputs if item.type == "text"]
    found = Explained(
        importance=importance,
        effects=effect_curves(seen, ensemble, drivers),
        cases=cases,
        records=records,
        words=[term for one in texts for term in _terms(subject, ensemble, one)],
    )
    sheets, small = _sheets(subject, found), {}
    sheets.add("correlated_pairs", list(associations.correlated(seen)))
    for candidate in selected.candidates.values():
        # Only the explained are kept, since a study's forests together may be very large.
        held = None if lead.details.is_fixed else ensemble.members.get(candidate.name)
        if model := held or candidate.readable():
            _add_workings(found, sheets, _seen_by(candidate, per_unit), candidate, model)
            is_small = len(model.inputs) in (1, 2) and all(i.type != "text" for i in model.inputs)
            if is_small and not candidate.details.is_fixed:
                small[candidate.name] = model
    found.shapes = fitted_shapes(per_unit, small)
    return found, sheets


def _seen_by(candidate: Candidate, subject: Subject) -> Subject:
    train, test = candidate.as_seen(subject.train), candidate.as_seen(subject.test)
    return replace(subject, train=train, test=test)


def _impurity(selected: Selected) -> Iterator[tuple[str, dict[str, float]]]:
    """A model of one class against the rest gets the mean over its classes."""
    for name, candidate in selected.candidates.items():
        by_fit = pd.DataFrame([fit.impurity_importance for _, fit in candidate.details.fits])
        if shares := by_fit.fillna(0).mean().sort_values(ascending=False, kind="stable").to_dict():
            yield name, shares


def _sheets(subject: Subject, found: Explained) -> Sheets:
    sheets, importance = Sheets(), found.importance
    columns = ["input", "label", *_IMPORTANCE]
    sheets["importance"] = pd.DataFrame(plain(importance.inputs), columns=columns)
    sheets.add("importance_by_group", importance.groups, ["inputs", "labels", *_IMPORTANCE])
    shares = [
        {"model": model, "input": name, "label": subject.label(name), "share": share}
        for model, own in importance.impurity.items()
        for name, share in own.items()
    ]
    sheets.add("impurity_shares", shares)
    sheets.add("words", found.words)
    return sheets


def _add_workings(
    found: Explained, sheets: Sheets, subject: Subject, candidate: Candidate, model: Model
) -> None:
    """Whatever can be read straight from a candidate's stored form.

    The CSVs of look-up tables are not rounded, since they must give the score by hand.
    """
    name, details, train, test = candidate.name, candidate.details, subject.train, subject.test
    if model.kind in REGRESSIONS:
        found.coefficients[name] = coefficients(subject, model)
        sheets.add(f"{name}_coefficients", found.coefficients[name].terms)
    elif is_one_tree(model):
        tree = found.trees[name] = TreeReading(subject, model).describe()
        sheets.add(f"{name}_rules", tree.rules)
        by_size = np.argsort([-rule.rows for rule in tree.rules], kind="stable")
        tree.rules = [tree.rules[place] for place in sorted(by_size[:_IN_A_SERIES])]
    elif any(fit.card is not None for _, fit in details.fits):
        points = lookup_tables.points_table(model, details, train, test, subject.labels)
        sheets[f"{name}_points"] = points
        is_bagged = lookup_tables.is_bagged(model)
        terms = [] if is_bagged else lookup_tables.card_terms(points, details, train, test)
        dropped = lookup_tables.dropped_inputs(details, subject.labels)
        card = {"points": points.to_dict("records"), "terms": terms, "dropped": dropped}
        found.lookup_tables.scorecards[name] = Scorecard.model_validate(card)
        sheets.add(f"{name}_inputs", terms)
        sheets.add(f"{name}_dropped", dropped)
    elif any(isinstance(part.form, Additive) and part.form.tables for part in model.parts):
        cells = lookup_tables.glassbox_tables(model, train, subject.labels)
        sheets[f"{name}_tables"] = cells
        found.lookup_tables.glassboxes[name] = [GlassboxCell(**c) for c in cells.to_dict("records")]
