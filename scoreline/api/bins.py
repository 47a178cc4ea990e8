"""Try one input's bins on a study's training rows, without running the study again."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from scoreline.core.errors import UserError
from scoreline.core.inputs import Input, Inputs
from scoreline.core.params import check_section
from scoreline.core.schema import Params
from scoreline.core.tasks import Task
from scoreline.decision.number_text import Nouns
from scoreline.explain.lookup_tables import bin_outcomes, describe_bins
from scoreline.kinds.kind import Sample
from scoreline.kinds.scorecard.binning import Response, bin_input, by_level
from scoreline.kinds.scorecard.settings import CardSettings, as_params, rules_by_input, with_bins
from scoreline.new_study.params_file import inline
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import read_train
from scoreline.studies import paths
from scoreline.studies.study import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class InputBins:
    """One input's bins on the training rows."""

    # A row a bin, indexed by its words: `count`, `share`, and then `rate`, `woe` and `iv`, or a
    # regression's `mean`.
    table: pd.DataFrame
    # What fixes these bins, under a scorecard's `params`.
    yaml: str
    _outcome: str = field(repr=False)

    def plot(self) -> "Figure":
        """Each bin's event rate, or mean outcome, as a matplotlib figure."""
        from scoreline.report.charts import bin_chart
        from scoreline.report.sheet import Scale, to_figure

        has_rates = "rate" in self.table
        outcomes = {"training": self.table["rate" if has_rates else "mean"]}
        scale = Scale(self._outcome, "percent" if has_rates else "number")
        return to_figure(bin_chart(self.table["share"], outcomes, scale))

    def __repr__(self) -> str:
        shapes = {"count": ",.0f", "share": ".1%", "rate": ".1%", "mean": ",.6g"}
        formats = {name: f"{{:{shapes.get(name, 'z.3f')}}}".format for name in self.table}
        return self.table.to_string(formatters=formats, na_rep="") + self._footnote

    def _repr_html_(self) -> str:
        return f"{self.table.round(4).to_html(na_rep='')}<p>{self._footnote.strip()}</p>"

    @property
    def _footnote(self) -> str:
        notes = []
        if "iv" in self.table:
            notes.append(f"The information value is {self.table['iv'].sum():.3f}.")
        if self.table[self.table["count"] > 0].isna().any(axis=None):
            notes.append("A bin that too few people share has no figures.")
        return f"\n\n{' '.join(notes)}".rstrip()


def input_bins(
    study: Study, column: str, edges: Iterable[Any] | None, groups: Iterable[Any] | None
) -> InputBins:
    """The bins that the study's scorecard gives `column`, or those of these edges or groups."""
    params, found = study.params, Inputs.read(study / paths.INPUTS)
    if params.target.task == "multiclass":
        raise UserError("Bins need a binary or regression study: each class would have its own.")
    inputs = [item.as_rank() for item in [*found.usable, *found.spare] if item.type != "text"]
    item = _input_named(column, inputs, found, params)
    exposure = Task.read(study / paths.TASK).exposure
    train = read_train(study, filter(None, [item.name, exposure])).per_unit()
    sample, (card, settings) = Sample.of(train, [item]), _card_of(params)
    rules = with_bins(rules_by_input(settings, inputs, len(train))[item.name], item, edges, groups)
    binned = bin_input(item, sample, Response.of(sample), rules)
    if binned.evidence <= 0:
        # No card takes so weak an input unless it is forced, and then it has these bins.
        binned = bin_input(item, sample, Response.of(sample), replace(rules, forced=True))
    words = [one["bin"] for one in describe_bins(item, binned.column, sample.values[item.name])]
    table = bin_outcomes(train, binned.bins, len(words)).set_axis(pd.Index(words, name=item.name))
    key, fixed = as_params(item, by_level(item, binned.column))
    outcome = f"mean {train.task.target}"
    if train.task.classifies:
        outcome = f"{Nouns.of(params.report).event} rate"
    lines = f"# Under models.{card}.params in params.yaml\n{key}:\n"
    return InputBins(table, f"{lines}  {inline(item.name)}: {inline(fixed)}\n", outcome)


def _input_named(column: str, inputs: list[Input], found: Inputs, params: Params) -> Input:
    usable = {item.name: item for item in inputs}
    barred = {item.name: "it is a text" for item in found.usable + found.spare} | found.barred
    try:
        name = Roles(params, barred).one(str(column), "bins")
    except UserError as error:
        raise UserError(str(error).removeprefix("params.yaml: ")) from None
    if name not in usable:
        raise UserError(f"{name} has no bins, since {barred[name]}.")
    return usable[name]


def _card_of(params: Params) -> tuple[str, CardSettings]:
    """The named champion if it is a scorecard, or else the first scorecard, with its settings."""
    cards = [name for name, entry in params.models.items() if entry.kind == "scorecard"]
    if not cards:
        return "scorecard", CardSettings()
    name = params.select.champion if params.select.champion in cards else cards[0]
    return name, check_section(CardSettings, params.models[name].params, f"models.{name}.params")
