"""Hold a file of new cases against what the model file remembers of training."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from scoreline.analysis.number_text import percent
from scoreline.analysis.validation.calibration import calibration
from scoreline.analysis.validation.checks import Check, Finding, Limit, Table, judge, shown
from scoreline.analysis.validation.decay import Standard, decay_limit
from scoreline.analysis.validation.drift import PSI, Drift, stability
from scoreline.analysis.validation.levels import as_confidence
from scoreline.analysis.validation.parts import Parts, periods_of
from scoreline.analysis.validation.phrases import Terms
from scoreline.analysis.validation.timeline import during, timeline, unfinished
from scoreline.core.files import plain
from scoreline.core.schema import Source
from scoreline.model.file import ModelFile
from scoreline.monitoring.judged_rows import Watched, read_watched
from scoreline.statistics.intervals import estimate
from scoreline.statistics.metrics import Cases

_UNKNOWN_OUTCOMES = Limit(0.2)


def monitor_file(
    model: Path, source: Source, by: str | None = None, history: Path | None = None
) -> Table:
    """The content of monitor.json."""
    file = ModelFile.open(model)
    found = Monitor(file, read_watched(file, source, by, history)).run()
    return plain({"model": model.name, "file": Path(source.path).name, **found})


@dataclass(frozen=True)
class Monitor:
    file: ModelFile
    watched: Watched

    def run(self) -> Table:
        file, watched = self.file, self.watched
        drift = Drift(file.reference, watched.cases, self._terms, self._terms.rows)
        drifted, checks = stability(drift, file.champion.inputs, watched.frame)
        tested, back_tests = self._back_tests()
        time, by_period = self._time()
        verdicts = judge([*back_tests, *checks, *by_period])
        return {
            "champion": file.champion.name,
            "task": file.task.name,
            "target": self._terms.target,
            "status": verdicts["status"],
            "alert": verdicts["status"] == "fail",
            "counts": verdicts["counts"],
            "rows": watched.rows,
            "rows_used": len(watched.frame),
            "rows_with_outcome": self._known.sum(),
            "notes": watched.notes,
            "checks": verdicts["checks"],
            "stability": drifted,
            **tested,
            "time": time,
        }

    @cached_property
    def _terms(self) -> Terms:
        file = self.file
        return Terms(file.task, file.labels, file.policy, "this file", file.reference.learned_from)

    @cached_property
    def _known(self) -> np.ndarray:
        return ~np.isnan(self.watched.cases.y)

    @cached_property
    def _finished(self) -> Cases:
        return self.watched.cases.take(self._known)

    @cached_property
    def _standard(self) -> Standard | None:
        quality = self.file.reference.quality
        return Standard(quality, "in cross-validation") if quality else None

    def _back_tests(self) -> tuple[Table, list[Check]]:
        cases, terms, standard = self._finished, self._terms, self._standard
        if not len(cases.y):
            return {"quality": None, "calibration": None}, []
        now = estimate(terms.metric, cases)
        before = standard.quality.value if standard else None
        table, checks = calibration(cases, terms)
        decay = [standard.finding(cases, now, "In this file")] if standard else []
        unknown = self.watched.cases.mean(~self._known)
        waiting = Finding(
            unknown,
            0,
            f"In this file, {percent(unknown)} of cases have no outcome yet",
            ", so the back-tests rest on those that finished first, which may not be typical",
        )
        quality = {**terms.about_metric, "before": before, "now": shown(now)}
        return {"quality": quality, "calibration": table}, [
            Check("quality.decay", "Quality against training", decay_limit(terms.metric), decay),
            *checks,
            Check("outcomes.known", "Outcomes not yet known", _UNKNOWN_OUTCOMES, [waiting]),
        ]

    def _time(self) -> tuple[Table, list[Check]]:
        name, terms = self.watched.time, self._terms
        table: Table = {"column": name, "label": None, "unit": None, **terms.about_metric}
        if name is None:
            return table | {"periods": []}, []
        periods = periods_of(self.watched.frame[name])
        finished = periods.take(self._known)
        tested, checks = timeline(self._finished, finished, self._standard, terms)
        checks.append(unfinished(self._finished, finished, terms, self.file.reference.quality))
        rows, scores = self._periods(periods, {row["label"]: row for row in tested})
        if len(rows) > 1:
            checks.append(Check("time.score", "The score's least stable period", PSI, scores))
            checks += self._latest_drift(periods)
        return table | {"label": terms.label(name), "unit": periods.unit, "periods": rows}, checks

    def _drift(self, periods: Parts, label: str, rows: np.ndarray) -> Drift:
        where = during([label], periods).removeprefix("In ")
        return Drift(self.file.reference, self.watched.cases.take(rows), self._terms, where)

    def _periods(
        self, periods: Parts, tested: dict[str, Table]
    ) -> tuple[list[Table], list[Finding]]:
        rows, scores, terms = [], [], self._terms
        for label, positions in periods:
            drift, known = self._drift(periods, label, positions), tested.get(label, {})
            cases, binary = drift.cases, terms.task.name == "binary"
            predicted = cases.mean(as_confidence(cases).prediction)
            scores.append(drift.score())
            rows.append(
                {
                    "label": label,
                    "rows": len(positions),
                    "share": cases.weight.sum() / self.watched.cases.weight.sum(),
                    "rows_with_outcome": known.get("rows", 0),
                    "score_psi": scores[-1].figure,
                    "approval": cases.mean(terms.approved(cases)) if binary else None,
                    "predicted": known.get("predicted", predicted),
                    "observed": known.get("observed"),
                    "quality": known.get("quality"),
                }
            )
        return rows, scores

    def _latest_drift(self, periods: Parts) -> list[Check]:
        """A feed that broke last month would be lost among a year's rows."""
        label, rows = list(periods)[-1]
        drift, frame = self._drift(periods, label, rows), self.watched.frame.iloc[rows]
        inputs = [item for item in self.file.champion.inputs if item.type != "date"]
        inputs = [item for item in inputs if item.name != self.watched.time]
        return [
            replace(
                check,
                name=check.name.replace("stability.", "time.latest_"),
                title=f"{check.title}, in the latest period",
            )
            for check in stability(drift, inputs, frame)[1]
            if check.name != "stability.score"
        ]


def summary_lines(result: Table) -> list[str]:
    """What the command prints: the notes, each check that did not pass, and the count."""
    counts = result["counts"]
    flagged = [
        f"{status}: {check['sentence']}"
        for status in ("fail", "watch")
        for check in result["checks"].values()
        if check["status"] == status
    ]
    failed = [name for name, check in result["checks"].items() if check["status"] == "fail"]
    if failed and all(name.startswith("time.") for name in failed):
        flagged.append(
            f"Only the periods of {result['time']['column']} fail. If that is not the date of each "
            "decision, name another column with --by, or give --by none."
        )
    return [
        *result["notes"],
        *flagged,
        f"{'Alert' if result['alert'] else 'No alert'} on {result['rows']:,} "
        f"row{'s' * (result['rows'] != 1)}. Checks: {counts['pass']} pass, "
        f"{counts['watch']} to watch, {counts['fail']} fail.",
    ]
