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
from scoreline.explain import coefficients, effects, importance
from scoreline.explain.effects import fitted_shapes
from scoreline.explain.explained import (
    Coefficients,
    Correlations,
    Explained,
    GlassboxCell,
    Importance,
    ImpurityShare,
    LookupTables,
    Scorecard,
    TextTerm,
    TextTerms,
    TreeRule,
    TreeRules,
)
from scoreline.explain.importance import permutation_importance
from scoreline.explain.lookup_tables import (
    card_terms,
    dropped_inputs,
    glassbox_tables,
    is_bagged,
    points_table,
)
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


def strongest_terms(subject: Subject, ensemble: Ensemble) -> TextTerms:
    """The words and word pairs of each text input that move the model most."""
    names = [item.name for item in ensemble.inputs if item.type == "text"]
    return TextTerms(terms=[term for name in names for term in _terms(subject, ensemble, name)])


def _terms(subject: Subject, ensemble: Ensemble, name: str) -> Iterator[TextTerm]:
    """By output: the terms that raise the word score most, then those that lower it most."""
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


def explain(
    subject: Subject,
    selected: Selected,
    usable: list[Input],
    settings: Explain,
    adverse: bool,
) -> tuple[Explained, Sheets]:
    """Of the champion, or the model that params name. `usable` are all the study's inputs."""
    name = CHAMPION if settings.model in (None, selected.champion) else str(settings.model)
    ensemble, sheets = selected.ensemble(name), Sheets()
    lead = selected.lead(name)
    seen = _seen_by(lead, subject)
    inputs = list({item.name: item for item in [*usable, *ensemble.inputs]}.values())
    # The pools run whole jobs side by side. The libraries' own threads would only wait on each
    # other over such small samples, and their sums would round by the size of the machine.
    with threadpool_limits(1):
        associations, correlations = _correlations(sheets, seen, inputs)
        importance = permutation_importance(seen, ensemble, associations, settings)
        importance.is_champion, importance.impurity = name == CHAMPION, _impurity(subject, selected)
        _importance_sheets(sheets, importance)
        main = importance.ranking[: effects.MOST_CURVES]
        drivers = {one.input: one.matters for one in main if one.standing[1] > 0}
        cases, records = explain_cases(seen, ensemble, selected.scores(name).test, adverse)
        words = strongest_terms(subject, ensemble)
        sheets.add("words", words.terms)
        read = _Reader(subject.per_unit(), sheets)
        for candidate in selected.candidates.values():
            # Only the explained are kept, since a study's forests together may be very large.
            held = None if lead.details.is_fixed else ensemble.members.get(candidate.name)
            if model := held or candidate.readable():
                read.add(candidate, model)
        explained = Explained(
            importance=importance,
            effects=effects.effect_curves(seen, ensemble, drivers),
            cases=cases,
            records=records,
            correlations=correlations,
            shapes=fitted_shapes(read.subject, read.small),
            coefficients=read.linear,
            trees=read.trees,
            lookup_tables=read.tables,
            words=words,
        )
    return explained, sheets


def _seen_by(candidate: Candidate, subject: Subject) -> Subject:
    train, test = candidate.as_seen(subject.train), candidate.as_seen(subject.test)
    return replace(subject, train=train, test=test)


def _correlations(
    sheets: Sheets, subject: Subject, inputs: list[Input]
) -> tuple[importance.Associations, Correlations]:
    rows = subject.any_rows(importance.rows_to_compare(inputs))
    associations = importance.Associations.of(Sample.of(rows, inputs))
    pairs = associations.pairs(subject)
    sheets.add("correlated_pairs", pairs)
    return associations, Correlations(
        rows=len(rows),
        of_rows=len(subject.train),
        limit=importance.LIMIT,
        count=associations.pair_count,
        pairs=pairs[:_IN_A_SERIES],
    )


def _impurity(subject: Subject, selected: Selected) -> dict[str, list[ImpurityShare]]:
    """A model of one class against the rest gets the mean over its classes."""
    found = {}
    for name, candidate in selected.candidates.items():
        by_fit = pd.DataFrame([fit.impurity_importance for _, fit in candidate.details.fits])
        shares = by_fit.fillna(0).mean().sort_values(ascending=False, kind="stable").to_dict()
        if shares:
            found[name] = [
                ImpurityShare(input=n, label=subject.label(n), share=shares[n]) for n in shares
            ]
    return found


def _importance_sheets(sheets: Sheets, importance: Importance) -> None:
    columns = ["input", "label", *_IMPORTANCE]
    sheets["importance"] = pd.DataFrame(plain(importance.inputs), columns=columns)
    sheets.add("importance_by_group", importance.groups, ["inputs", "labels", *_IMPORTANCE])
    shares = [{"model": n, **dict(one)} for n, own in importance.impurity.items() for one in own]
    sheets.add("impurity_shares", shares)


class _Reader:
    """Gathers whatever can be read straight from each candidate's stored form."""

    def __init__(self, subject: Subject, sheets: Sheets) -> None:
        self.subject, self.sheets = subject, sheets
        self.linear: dict[str, Coefficients] = {}
        self.trees: dict[str, TreeRules] = {}
        self.small: dict[str, Model] = {}
        self.tables = LookupTables(scorecards={}, glassboxes={})

    def add(self, candidate: Candidate, model: Model) -> None:
        name, subject = candidate.name, _seen_by(candidate, self.subject)
        if coefficients.has_coefficients(model):
            self.linear[name] = coefficients.coefficients(subject, model)
            self.sheets.add(f"{name}_coefficients", self.linear[name].terms)
        if is_one_tree(model):
            tree = self.trees[name] = TreeReading(subject, model).describe()
            self.sheets.add(f"{name}_rules", tree.rules)
            tree.rules = _largest(tree.rules)
        is_small = len(model.inputs) in (1, 2) and all(i.type != "text" for i in model.inputs)
        if is_small and not candidate.details.is_fixed:
            self.small[name] = model
        self._lookup_tables(candidate, model, subject)

    def _lookup_tables(self, candidate: Candidate, model: Model, subject: Subject) -> None:
        """Their CSVs are not rounded, since they must give the score by hand."""
        name, details = candidate.name, candidate.details
        if any(fit.card is not None for _, fit in details.fits):
            points = points_table(model, details, subject.train, subject.test, subject.labels)
            dropped = dropped_inputs(details, subject.labels)
            terms = []
            if not is_bagged(model):
                terms = card_terms(points, details, subject.train, subject.test)
            self.tables.scorecards[name] = Scorecard.model_validate(
                {"points": points.to_dict("records"), "terms": terms, "dropped": dropped}
            )
            self.sheets[f"{name}_points"] = points
            self.sheets.add(f"{name}_inputs", terms)
            self.sheets.add(f"{name}_dropped", dropped)
        elif any(isinstance(part.form, Additive) and part.form.tables for part in model.parts):
            cells = glassbox_tables(model, subject.train, subject.labels)
            self.tables.glassboxes[name] = [GlassboxCell(**c) for c in cells.to_dict("records")]
            self.sheets[f"{name}_tables"] = cells


def _largest(rules: list[TreeRule]) -> list[TreeRule]:
    """Those with the most rows, in the order given."""
    by_size = sorted(range(len(rules)), key=lambda place: -rules[place].rows)
    return [rules[place] for place in sorted(by_size[:_IN_A_SERIES])]
