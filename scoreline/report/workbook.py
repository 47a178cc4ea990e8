"""reports/model.xlsx: the study's tables for a committee, as numbers that Excel can work with.

Each function here gives one sheet's tables. A sheet with none does not suit the study, and is
left out.
"""

import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from scoreline.assessment.checks import worst_first
from scoreline.core.excel import SheetTable, write_workbook
from scoreline.core.files import replacing
from scoreline.core.release import VERSION
from scoreline.core.stored import Result
from scoreline.decision.number_text import capital, chance, metric_label
from scoreline.decision.strategy import CutOffFigures
from scoreline.explain.explained import PointsRow, Scorecard
from scoreline.report.check_words import status_words
from scoreline.report.results import Results
from scoreline.report.sections.choice import champion_sentence, rule_sentence
from scoreline.report.sections.cut_off import band_words
from scoreline.report.sections.findings import fitness
from scoreline.report.sections.strategy import money_sentences, points_words, with_chosen
from scoreline.report.wording import kind_of

_WHOLE, _SHARE, _RATE, _FIGURE = "#,##0", "0.0%", "0.00%", "#,##0.000"
_CHOSEN, _STRIPE = "#dcebf5", "#f2f4f7"
_SHADES = {"fail": "#fbe3d6", "watch": "#fdf3d0"}
# A field's heading, and its number format or None for text. The study's nouns fill the braces.
_FIELDS: dict[str, tuple[str, str | None]] = {
    "class": ("Class", None),
    "input": ("Column", None),
    "label": ("Meaning", None),
    "bin": ("Bin", None),
    "above": ("Above", "General"),
    "up_to": ("Up to", "General"),
    "levels": ("Levels in full", None),
    "points": ("Points", "0"),
    "value": ("Value", "0.0000"),
    "note": ("Note", None),
    "train_count": ("Training {cases}", _WHOLE),
    "train_share": ("Share, training", _SHARE),
    "train_rate": ("{event} rate, training", _RATE),
    "train_mean": ("Mean, training", _FIGURE),
    "test_count": ("Test {cases}", _WHOLE),
    "test_share": ("Share, test", _SHARE),
    "test_rate": ("{event} rate, test", _RATE),
    "test_mean": ("Mean, test", _FIGURE),
    "woe": ("Weight of evidence", _FIGURE),
    "iv": ("Information value", "0.0000"),
    "term": ("Term", None),
    "base": ("Against", None),
    "coefficient": ("Coefficient", _FIGURE),
    "standard_error": ("Standard error", _FIGURE),
    "variance_inflation": ("Variance inflation", "0.00"),
    "low": ("95% interval, from", _FIGURE),
    "high": ("95% interval, to", _FIGURE),
    "p_value": ("p-value", "0.0000"),
    "reason": ("Why", None),
    "cv": ("Cross-validated", _FIGURE),
    "test": ("Test", _FIGURE),
    "rows": ("{cases}", _WHOLE),
    "share": ("Share", _SHARE),
    "probability": ("Mean probability", _RATE),
    "event_rate": ("{event} rate", _RATE),
    "amount": ("Amount", _WHOLE),
    "amount_booked": ("Amount booked", _WHOLE),
    "expected_loss": ("Expected loss", _WHOLE),
    "observed_loss": ("Observed loss", _WHOLE),
    "profit": ("Expected profit", _WHOLE),
    "observed_profit": ("Observed profit", _WHOLE),
    "threshold": ("Cut-off", _RATE),
    "flagged_below_points": ("Under points", "0"),
    "approval_rate": ("{unflagged}", _SHARE),
    "event_rate_approved": ("{event} rate if {unflagged}", _RATE),
    "flagged": ("{flagged}", _SHARE),
    "recall": ("Recall", _SHARE),
    "precision": ("Precision", _SHARE),
    "cost": ("Cost per {case}", _FIGURE),
    "referred": ("Referred", _SHARE),
    "event_rate_referred": ("{event} rate if referred", _RATE),
    "amount_referred": ("Amount referred", _WHOLE),
    "psi": ("Stability index", "0.0000"),
    "chance_psi": ("Chance gives up to", "0.0000"),
    "status": ("Finding", None),
}
_MONEY = "amount expected_loss observed_loss profit observed_profit"
_EFFECT = (
    "flagged_below_points approval_rate event_rate_approved flagged recall cost amount_booked "
    "expected_loss observed_loss profit observed_profit referred event_rate_referred "
    "amount_referred"
)
Record = Mapping[str, Any] | Result


def _striped(rows: list[PointsRow]) -> list[dict[str, Any]]:
    """With every other input's bins shaded."""
    return [row.content() | {"shade": _STRIPE if row.table % 2 else None} for row in rows]


class _Sheets:
    def __init__(self, results: Results) -> None:
        self.results = results

    def table(
        self,
        title: str,
        records: Iterable[Record],
        fields: str,
        note: str = "",
        /,
        **own: tuple[str, str | None],
    ) -> list[SheetTable]:
        """The `fields` that the records have, parted by spaces. `own` adds to `_FIELDS`."""
        rows = [one.content() if isinstance(one, Result) else one for one in records]
        if not rows:
            return []
        shades = {n: shade for n, row in enumerate(rows) if (shade := row.get("shade"))}
        frame = pd.DataFrame(rows, columns=fields.split()).dropna(axis=1, how="all")
        frame = frame.loc[:, (frame != "").any()]
        looks = [(_FIELDS | own)[field] for field in frame]
        headings = [capital(heading.format_map(self._nouns)) for heading, _ in looks]
        formats = {name: shape for name, (_, shape) in zip(headings, looks, strict=True) if shape}
        return [SheetTable(frame.set_axis(headings, axis=1), title, note, formats, shades)]

    @property
    def _nouns(self) -> dict[str, Any]:
        words = self.results.words
        return vars(self.results.nouns) | {"flagged": words.flagged, "unflagged": words.unflagged}

    def summary(self) -> list[SheetTable]:
        results, board = self.results, self.results.validated.leaderboard
        verdict = fitness(results)
        note = (
            f"{verdict.lead} {verdict.text} {champion_sentence(results)} {rule_sentence(results)} "
            f"It was fitted on {results.nouns.counted(results.data.rows.train)} of "
            f"{Path(results.params.source.label).name}, and tested on "
            f"{results.data.rows.test:,} others. The model file is {results.refit.champion}, made "
            f"by scoreline {VERSION}."
        )
        measures = [
            {"name": capital(metric_label(name)), "cv": results.summary.cv[name]}
            | dict(found, test=found.value)
            for name, found in board.headline.items()
        ]
        if results.task.name == "binary":
            effects = results.cv_cut_off.outcome, results.test_cut_off.outcome
            for field in ("approval_rate", "event_rate_approved"):
                name = capital(_FIELDS[field][0].format_map(self._nouns))
                cv, test = (getattr(effect, field) for effect in effects)
                measures.append({"name": name, "cv": cv, "test": test})
        models = [
            dict(
                one.test,
                name=one.name,
                kind=kind_of(one.kind),
                cv=one.cv.value,
                test=one.test.value,
            )
            | {
                "verdict": one.against_champion.cv.verdict
                if one.against_champion
                else "the champion"
            }
            | {"shade": _CHOSEN if one.is_champion else None}
            for one in board.models
        ]
        title = results.params.report.title or f"Predicting {results.words.outcome}"
        return [
            *self.table(title, measures, "name cv test low high", note, name=("Measure", None)),
            *self.table(
                f"Each model's {metric_label(board.metric)}",
                models,
                "name cv test low high verdict kind",
                "The champion is shaded. Intervals are of the test figure, and verdicts of the "
                "cross-validated one.",
                name=("Model", None),
                kind=("Kind", None),
                verdict=("Against the champion", None),
            ),
        ]

    def columns(self) -> list[SheetTable]:
        results = self.results
        used = results.selected.input_names()
        losses = {one.input: one.mean for one in results.explained.importance.ranking}
        records = [
            dict(one, input=one.name, label=results.words.labels.get(one.name), reason=one.why)
            | {"used": "yes" if one.name in used else "no", "loss": losses.get(one.name)}
            for one in results.data.records
        ]
        importance = results.explained.importance
        return self.table(
            "Every column, and what became of it",
            records,
            "input label type origin role used loss reason",
            f"Importance is the {importance.metric_label} that {importance.model} loses on the "
            "test rows when the column is shuffled.",
            type=("Type", None),
            origin=("From", None),
            role=("Role", None),
            used=("In the champion", None),
            loss=("Importance", "#,##0.0000"),
        )

    @property
    def _card(self) -> tuple[str, Scorecard] | None:
        """The champion if it is a scorecard, or else the first scorecard, with its name."""
        cards, champion = self.results.explained.lookup_tables.scorecards, self.results.champion
        if champion in cards:
            return champion, cards[champion]
        return next(
            ((f"{name}, which is not the champion", card) for name, card in cards.items()), None
        )

    def points(self) -> list[SheetTable]:
        if self._card is None:
            return []
        name, card = self._card
        base, adds = card.points[0], "value" if card.points[0].points is None else "points"
        rows = _striped(card.points)
        dates = {item.name for item in self.results.inputs.usable if item.type == "date"}
        for row in rows:
            row |= {} if row["table"] else {"input": "Base", "bin": "always"}
            # Only what the bin's words leave out, and no bound in days since 1970.
            levels = "; ".join(map(str, json.loads(row["values"])))
            row["levels"] = "" if levels in row["bin"] else levels
            row |= {"above": None, "up_to": None} if row["input"] in dates else {}
        note = f"Add the base and one bin of each input. {base.bin.removeprefix('Every case. ')}"
        fields = f"class input {self._label} bin {adds} above up_to levels note"
        return self.table(f"The points table of {name}", rows, fields, note)

    @property
    def _label(self) -> str:
        """A field of its own only where params give labels."""
        return "label" if self.results.words.labels else ""

    def bins(self) -> list[SheetTable]:
        if self._card is None:
            return []
        name, card = self._card
        parts = " ".join(
            f"{part}_{field}"
            for part in ("train", "test")
            for field in ("count", "share", "rate", "mean")
        )
        note = (
            "Weight of evidence is the logarithm of a bin's share of the other {cases} over its "
            "share of the {events}, in training. "
            if self.results.task.classifies
            else ""
        ).format_map(self._nouns)
        note += "A bin that too few people share shows no outcome."
        rows = (row for row in _striped(card.points) if row["table"])
        return self.table(
            f"The bins of {name}", rows, f"class input bin points {parts} woe iv", note
        )

    def coefficients(self) -> list[SheetTable]:
        results = self.results
        if linear := results.explained.coefficients.get(results.champion):
            note = f"A number's coefficient is for one standard deviation. {linear.method}"
            fields = "class term base coefficient low high p_value note"
            return self.table(f"The coefficients of {results.champion}", linear.terms, fields, note)
        if self._card is None:
            return []
        name, card = self._card
        fields = "class input coefficient standard_error variance_inflation psi chance_psi"
        note = "The stability index is of the test rows against training, by the card's own bins."
        return self.table(f"The coefficients of {name}", card.terms, fields, note)

    def left_out(self) -> list[SheetTable]:
        if self._card is None:
            return []
        name, card = self._card
        iv = ("Information value", "0.0000")
        fields = "class input information_value reason"
        return self.table(f"Inputs left out of {name}", card.dropped, fields, information_value=iv)

    def bands(self) -> list[SheetTable]:
        results = self.results
        if results.task.name == "multiclass":
            return []
        if results.task.name == "regression":
            lift = self.table(
                "Lift on the test rows, from the lowest predictions up",
                results.test_regression.lift,
                "predicted observed rows share outcome_share",
                f"For one unit of {exposure}." if (exposure := results.task.exposure) else "",
                predicted=("Mean prediction", _FIGURE),
                observed=("Mean outcome", _FIGURE),
                outcome_share=("Share of the outcome", _SHARE),
            )
            return lift + self.table(
                "Each band of predictions, on the test rows",
                results.test_ranges.by_band,
                "from to rows coverage mean_width",
                rule_sentence(results),
                coverage=("Outcomes inside their range", _SHARE),
                mean_width=("Mean width of the range", _FIGURE),
                **{"from": ("Predictions from", _FIGURE), "to": ("To", _FIGURE)},
            )
        parts = {
            "in cross-validation": results.cv_cut_off,
            "on the test rows": results.test_cut_off,
        }
        figures = f"rows share probability event_rate {_MONEY}"
        bands = [
            band.content() | dict(band.money or {}, name=points_words(band))
            for band in results.cv_cut_off.score_bands
        ]
        tables = self.table(
            "Score bands, in cross-validation", bands, f"name {figures}", name=("Points", None)
        )
        for part, found in parts.items():
            steps = self._steps(found)
            tables += self.table(
                f"Rules and bands, {part}", steps, f"name {figures}", name=("Decided by", None)
            )
        for part, found in parts.items():
            grades = [
                one.content()
                | dict(one.money or {}, name=f"{one.grade}: up to {chance(one.up_to)}")
                for one in found.grades
            ]
            tables += self.table(f"Grades, {part}", grades, f"name {figures}", name=("Grade", None))
        return tables

    def _steps(self, figures: CutOffFigures) -> list[Record]:
        names = [f"rule {rule.name}" for rule in figures.rules] + band_words(self.results.policy)
        return [
            step.content() | dict(step.money or {}, name=f"{capital(step.action)}: {name}")
            for step, name in zip([*figures.rules, *figures.bands], names, strict=False)
        ]

    def classes(self) -> list[SheetTable]:
        found = self.results.figures_of(self.results.champion).test.classes
        return self.table(
            "Each class, on the test rows",
            [dict(one) | {"class": name} for name, one in found.items()],
            "class rows precision recall f1 roc_auc",
            "Precision is how often the name is right; recall is how much of the class is found.",
            f1=("F1", _FIGURE),
            roc_auc=("AUC", _FIGURE),
        )

    def strategy(self) -> list[SheetTable]:
        results = self.results
        if results.task.name != "binary":
            return []
        figures, lines = results.cv_cut_off, []
        for line in with_chosen(figures):
            lines.append(row := line.flat())
            if line is figures.outcome:
                own = (
                    f"per {results.nouns.case}" if figures.rule == "per_case" else figures.threshold
                )
                row |= {
                    "threshold": own,
                    "flagged_below_points": figures.flagged_below_points,
                    "shade": _CHOSEN,
                }
        rows = results.nouns.counted(sum(grade.rows for grade in figures.grades), "training")
        note = (
            f"Each line is a cut-off on the probability, after any rules, for {rows} that were "
            "each scored by a model that never saw it. The chosen rule is shaded."
        )
        if figures.outcome.booked:
            note += f" {money_sentences(results)}"
        return self.table("The strategy table", lines, f"threshold {_EFFECT}", note)

    def lifetime(self) -> list[SheetTable]:
        found, task = self.results.validated.lifetime, self.results.task
        horizons = [
            dict(one, **dict(one.observed or {}))
            | {key: getattr(one, key) and getattr(one, key).value for key in ("roc_auc", "brier")}
            for one in found.horizons
        ]
        tables = self.table(
            "The share with the {event} by each horizon, on the test rows".format_map(self._nouns),
            horizons,
            "label predicted value low high rows roc_auc brier",
            "Figures are weighted for censoring, and blank where too few are that old.",
            label=("Within", None),
            predicted=("Predicted", _RATE),
            value=("Observed", _RATE),
            low=(_FIELDS["low"][0], _RATE),
            high=(_FIELDS["high"][0], _RATE),
            roc_auc=("AUC", _FIGURE),
            brier=("Brier score", "0.0000"),
        )
        tables += self.table(
            "Lifetime loss by grade, on the test rows",
            [dict(one, grade=one.grade or "All") for one in found.losses],
            "grade rows amount lifetime_loss seen_loss loss_to_come",
            "If the model is right, the last two columns add up to about the one before.",
            grade=("Grade", None),
            lifetime_loss=("Lifetime loss expected", _WHOLE),
            seen_loss=("Seen so far", _WHOLE),
            loss_to_come=("Still to come", _WHOLE),
        )
        within = {f"{one:g}": (f"Within {task.time_text(one)}", _RATE) for one in task.horizons}
        scale = [
            dict(zip(within, chances, strict=True), points=points)
            for points, chances in found.by_points.items()
        ]
        fields = " ".join(["points", *within])
        return tables + self.table("From points to probability", scale, fields, **within)

    def checks(self) -> list[SheetTable]:
        records = [
            dict(check, status=status_words(check.status), shade=_SHADES.get(check.status))
            for check in worst_first(self.results.validation.checks).values()
        ]
        return self.table(
            "The checks on the test rows, worst first",
            records,
            "title status figure watch_limit limit sentence",
            title=("Check", None),
            figure=("Figure", _FIGURE),
            watch_limit=("Watch past", _FIGURE),
            limit=("Fail past", _FIGURE),
            sentence=("What was found", None),
        )

    def stability(self) -> list[SheetTable]:
        found = self.results.validated.stability
        records = [
            dict(one, status=status_words(one.status), shade=_SHADES.get(one.status))
            for one in [found.score, *found.inputs]
        ]
        return self.table(
            "How far the test rows have moved from the training rows",
            records,
            "label psi chance_psi p_value status",
            "The population stability index of the score, and then of each input from the least "
            "stable down. Under 0.1 is usually taken as stable, and over 0.25 as a large move.",
            label=("Of", None),
        )


_SHEETS: dict[str, Callable[[_Sheets], list[SheetTable]]] = {
    "Summary": _Sheets.summary,
    "Columns": _Sheets.columns,
    "Points": _Sheets.points,
    "Bins": _Sheets.bins,
    "Coefficients": _Sheets.coefficients,
    "Left out": _Sheets.left_out,
    "Bands": _Sheets.bands,
    "Classes": _Sheets.classes,
    "Strategy": _Sheets.strategy,
    "Lifetime": _Sheets.lifetime,
    "Checks": _Sheets.checks,
    "Stability": _Sheets.stability,
}


def write_model_workbook(results: Results, path: Path) -> None:
    made = {name: tables(_Sheets(results)) for name, tables in _SHEETS.items()}
    with replacing(path) as scratch, scratch.open("wb") as file:
        write_workbook(file, {name: tables for name, tables in made.items() if tables})
