"""The whole explanation of a study: series for the report, and tables for people."""

from dataclasses import dataclass, field

import pandas as pd
from threadpoolctl import threadpool_limits

from scoreline.analysis.explain import coefficients, correlation, effects
from scoreline.analysis.explain.importance import main_inputs, permutation_importance
from scoreline.analysis.explain.input_count import quality_by_input_count
from scoreline.analysis.explain.lookup_tables import dropped_inputs, glassbox_tables, points_table
from scoreline.analysis.explain.shapes import fitted_shapes
from scoreline.analysis.explain.subject import Record, Subject
from scoreline.analysis.explain.tree_rules import TreeReading, is_one_tree
from scoreline.analysis.explain.typical_cases import explain_cases
from scoreline.core.files import plain
from scoreline.core.inputs import Input
from scoreline.core.schema import Explain
from scoreline.kinds.sample import Sample
from scoreline.model.ensemble import Ensemble
from scoreline.model.forms.additive import Additive
from scoreline.model.model import Model
from scoreline.splitting.rows import Folds
from scoreline.training.candidates import Candidate
from scoreline.training.selected import CHAMPION, Selected

# The tables for people hold the rest.
_IN_A_SERIES = 200
_IMPORTANCE = ["mean", "spread", "low", "high", "matters"]


@dataclass
class Explanation:
    """Both are by file name, without its ending."""

    series: dict[str, Record] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    def add_table(self, name: str, records: list[Record]) -> None:
        """Lists become text, and columns that do not apply to this study are left out."""
        if records:
            frame = pd.DataFrame(plain(records)).dropna(axis=1, how="all")
            self.tables[name] = frame.map(lambda v: "; ".join(v) if isinstance(v, list) else v)


def explain(
    subject: Subject,
    selected: Selected,
    usable: list[Input],
    folds: Folds,
    settings: Explain,
    adverse: bool,
) -> Explanation:
    """`usable` are the study's inputs, whether or not a model uses them."""
    found = Explanation()
    # The pools run whole jobs side by side. The libraries' own threads would only wait on each
    # other over such small samples, and their sums would round by the size of the machine.
    with threadpool_limits(1):
        explained = _explain_one(found, subject, selected, usable, settings, adverse)
        found.series["input_count"] = quality_by_input_count(subject, usable, folds)
        _read_candidates(found, subject, selected, explained)
    return found


def _explain_one(
    found: Explanation,
    subject: Subject,
    selected: Selected,
    usable: list[Input],
    settings: Explain,
    adverse: bool,
) -> Ensemble:
    """The champion, or the model that params name."""
    name = CHAMPION if settings.model in (None, selected.champion) else str(settings.model)
    ensemble = selected.ensemble(name)
    inputs = list({item.name: item for item in [*usable, *ensemble.inputs]}.values())
    associations = _correlations(found, subject, inputs)
    importance = permutation_importance(subject, ensemble, associations, settings)
    impurity = {name: _impurity(subject, c) for name, c in selected.candidates.items()}
    impurity = {name: shares for name, shares in impurity.items() if shares}
    drivers = main_inputs(importance, effects.MOST_CURVES)
    cases, records = explain_cases(subject, ensemble, selected.scores(name).test, adverse)
    curves = effects.effect_curves(subject, ensemble, drivers)
    model = {"model": ensemble.name}
    found.series |= {
        "importance": model | {"is_champion": name == CHAMPION, **importance, "impurity": impurity},
        "effects": model | curves,
        "cases": model | cases,
        "records": records,
    }
    _importance_tables(found, importance, impurity)
    return ensemble


def _correlations(
    found: Explanation, subject: Subject, inputs: list[Input]
) -> correlation.Associations:
    rows = subject.any_rows(correlation.rows_to_compare(inputs))
    associations = correlation.Associations.of(Sample.of(rows, inputs))
    pairs = associations.pairs(subject)
    found.series["correlations"] = {
        "rows": len(rows),
        "of_rows": len(subject.train),
        "limit": correlation.LIMIT,
        "count": associations.pair_count,
        "pairs": pairs[:_IN_A_SERIES],
    }
    found.add_table("correlated_pairs", pairs)
    return associations


def _impurity(subject: Subject, candidate: Candidate) -> list[Record]:
    """A model of one class against the rest gets the mean over its classes."""
    by_fit = pd.DataFrame([fit.impurity_importance for _, fit in candidate.details.fits])
    shares = by_fit.fillna(0).mean().sort_values(ascending=False, kind="stable")
    return [subject.named(str(name)) | {"share": share} for name, share in shares.items()]


def _importance_tables(
    found: Explanation, importance: Record, impurity: dict[str, list[Record]]
) -> None:
    columns = ["input", "label", *_IMPORTANCE]
    found.tables["importance"] = pd.DataFrame(plain(importance["inputs"]), columns=columns)
    keys = ["inputs", "labels", *_IMPORTANCE]
    found.add_table("importance_by_group", [{k: g[k] for k in keys} for g in importance["groups"]])
    shares = [{"model": name} | share for name, own in impurity.items() for share in own]
    found.add_table("impurity_shares", shares)


def _read_candidates(
    found: Explanation, subject: Subject, selected: Selected, explained: Ensemble
) -> None:
    """Whatever can be read straight from each candidate's stored form."""
    linear, trees, small = {}, {}, {}
    found.series["lookup_tables"] = {"scorecards": {}, "glassboxes": {}}
    for name, candidate in selected.candidates.items():
        # Only the explained are kept, since a study's forests together may be very large.
        model = explained.members.get(name) or Candidate(candidate.folder).model
        if coefficients.has_coefficients(model):
            linear[name] = coefficients.coefficients(subject, model)
            found.add_table(f"{name}_coefficients", linear[name]["terms"])
        if is_one_tree(model):
            tree = TreeReading(subject, model).describe()
            found.add_table(f"{name}_rules", tree["rules"])
            trees[name] = tree | {"rules": _largest(tree["rules"])}
        if len(model.inputs) in (1, 2):
            small[name] = model
        _lookup_tables(found, subject, candidate, model)
    found.series |= {"coefficients": linear, "trees": trees}
    found.series["shapes"] = fitted_shapes(subject, small)


def _lookup_tables(
    found: Explanation, subject: Subject, candidate: Candidate, model: Model
) -> None:
    """Their CSVs are not rounded, since they must give the score by hand."""
    name, details, series = candidate.name, candidate.details, found.series["lookup_tables"]
    if any(fit.card is not None for _, fit in details.fits):
        points = points_table(model, details, subject.train, subject.test, subject.labels)
        dropped = [row | subject.named(row["input"]) for row in dropped_inputs(details)]
        series["scorecards"][name] = {"points": points.to_dict("records"), "dropped": dropped}
        found.tables[f"{name}_points"] = points
        found.add_table(f"{name}_dropped", dropped)
    elif any(isinstance(part.form, Additive) and part.form.tables for part in model.parts):
        cells = glassbox_tables(model, subject.train, subject.labels)
        series["glassboxes"][name] = cells.to_dict("records")
        found.tables[f"{name}_tables"] = cells


def _largest(rules: list[Record]) -> list[Record]:
    """Those with the most rows, in the order given."""
    by_size = sorted(range(len(rules)), key=lambda place: -rules[place]["rows"])
    return [rules[place] for place in sorted(by_size[:_IN_A_SERIES])]
