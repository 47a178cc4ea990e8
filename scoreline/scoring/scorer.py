"""Score new rows with a model file: what `scoreline.load` returns."""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scoreline.core.errors import UserError, listing
from scoreline.core.inputs import Columns, Values, array_of, repeated
from scoreline.core.parallel import in_threads, slices
from scoreline.core.tasks import over_exposure
from scoreline.features.history import History
from scoreline.features.related.tables import RelatedRows
from scoreline.model.file import ModelFile
from scoreline.model.policy import TIE, Verdicts
from scoreline.model.reasons import (
    CUT_OFF,
    LAST_RESORT,
    MOST_REASONS,
    ReasonCodes,
    against_each_case,
    blank_inputs,
    counted_against,
    reasons,
    strongest,
    worded,
)
from scoreline.reading.replay import replay_columns
from scoreline.reading.rules import Reading
from scoreline.scoring import UnseenValuesWarning
from scoreline.scoring.shift_checks import (
    Shift,
    TableChecks,
    Tally,
    cell_warnings,
    warning_column,
    warning_lines,
)

Related = Mapping[str, pd.DataFrame]
RELATED_OPTION = "--related {}=FILE"
# Bounds the contributions held at once.
_CELLS_A_BATCH = 2**19
_LARGEST_SCORE = 1e300
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")


@dataclass(frozen=True)
class HistoryPlan:
    """The part of a model's history that can be computed from the tables and earlier rows at hand.

    `reading` reads the rest from the rows themselves.
    """

    history: History
    reading: Reading
    # The raw columns that the rows cannot do without.
    needed: list[str]

    @classmethod
    def of(
        cls,
        file: ModelFile,
        tables: Collection[str] = (),
        earlier: bool = False,
        also: Collection[str] = (),
    ) -> "HistoryPlan":
        """`tables` were given, and `earlier` says that earlier rows of the cases' own table were.

        The columns `also` are read or computed too, where the rows allow.
        """
        whole, wanted = file.history, {*file.required, *file.ids, *also}
        if earlier and not whole.own_names:
            raise UserError(
                "--history was given, but this model's study has no `history` of its own rows."
            )
        made = wanted & set(whole.names) - set(() if earlier else whole.own_names)
        history = whole.only(made)
        if not history.tables.keys() <= set(tables):
            history = whole.only(n for n in made if whole.only([n]).tables.keys() <= set(tables))
        read = {*wanted, *history.required, *history.compared * earlier} - set(history.names)
        # A file that brings a table's finished columns may bring its count of rows too.
        read |= {one.name for one in whole.row_counts.values() if one.table not in history.tables}
        raw = [name for name in file.required if name not in whole.names]
        return cls(history, file.reading.only(read), sorted({*raw, *history.required}))


def require_tables(history: History, tables: Collection[str], option: str) -> None:
    if missing := [table for table in history.tables if table not in tables]:
        noun, more = ("tables", ", and so on") if len(missing) > 1 else ("table", "")
        given = f" Given: {listing(tables)}." if tables else ""
        raise UserError(
            f"The model reads the related {noun} {listing(missing)}. "
            f"Add {option.format(missing[0])}{more}.{given}"
        )


class Scorer:
    """A champion, ready to score. It changes nothing that it is given, and is thread-safe."""

    def __init__(self, file: ModelFile) -> None:
        self.file = file
        self.required = file.required
        self.reading = file.reading.only([*self.required, *file.ids])
        self._plans: dict[frozenset[str], HistoryPlan] = {}

    @classmethod
    def open(cls, path: str | PathLike[str], elapsed: str | None = None) -> "Scorer":
        return cls(ModelFile.open(Path(path)).for_live_cases(elapsed))

    def for_live_cases(self, elapsed: str | None) -> "Scorer":
        """The scorer that reads each case's age from the column `elapsed`, if there is one."""
        return self if elapsed is None else Scorer(self.file.for_live_cases(elapsed))

    def score(
        self,
        frame: pd.DataFrame,
        reasons: bool = False,
        related: Related | None = None,
        allow_shift: bool = False,
        elapsed: str | None = None,
    ) -> pd.DataFrame:
        """One row for each of `frame`, with its index, from the raw columns of the training file.

        The columns are the ids that `frame` has, `prediction`, and `probability` (binary),
        `probability_<class>` (multiclass) or `lower` and `upper` (regression); then `cut_off`,
        `decision`, `rule`, `grade` and `points` where the model has them, `reason_1` to `reason_4`
        if asked for (with `code_1` to `code_4` where it has codes), `<table>_rows` for each
        table of events, `warning` and `model`.

        `related` holds the study's related tables by name. The rows of `frame`'s keys are enough.
        A table that is far from what training saw raises a `UserError`, unless `allow_shift`.

        A study with horizons adds `probability_within_<n>`, and one with a loss share adds
        `expected_loss` and perhaps `lifetime_loss`. `elapsed` names the column of each live case's
        age: probabilities and losses are then from that age on.

        A value that is unlike training's is named in `warning`, and gives an `UnseenValuesWarning`.
        """
        cases = self.for_live_cases(elapsed)._read(frame, related)
        if related and not allow_shift and len(frame) > 1:
            checks = TableChecks.of(self.file, cases.columns, len(frame), related)
            if faults := checks.faults(self.file).values():
                found = "".join(f"{fault}.\n" for fault in faults)
                raise UserError(f"{found}If the tables are right, pass allow_shift=True.")
        return cases.scored(checked_scores(self.file, cases.values), reasons, frame.index)

    def contributions(self, frame: pd.DataFrame, related: Related | None = None) -> pd.DataFrame:
        """`base` and one column an input, which add up to each row's score.

        The score is the event's log-odds, or the predicted number. For a multiclass model it is
        the predicted class's logit; `contributions_by_class` gives every class's.
        """
        by_class = list(self._read(frame, related).contributions(frame.index).values())
        if len(by_class) == 1:
            return by_class[0]
        stacked = np.stack([table.to_numpy() for table in by_class])
        chosen = stacked[stacked.sum(axis=2).argmax(axis=0), np.arange(len(frame))]
        return pd.DataFrame(chosen, index=frame.index, columns=by_class[0].columns)

    def contributions_by_class(
        self, frame: pd.DataFrame, related: Related | None = None
    ) -> dict[str, pd.DataFrame]:
        """As `contributions`, for each class's logit. Other tasks have one entry."""
        return self._read(frame, related).contributions(frame.index)

    def blank_scores(self, reasons: bool = False) -> pd.DataFrame:
        """The scores of one row with no value at all, which show the columns and their types."""
        frame = pd.DataFrame({rule.name: [None] for rule in self.reading.columns}, index=[0])
        typed = pd.DataFrame(replay_columns(frame, self.reading, self.required), index=[0])
        if elapsed := self.file.policy.elapsed:
            typed[elapsed] = 0.0
        return self.score_typed(self.file.features.apply(typed), reasons)

    def _read(self, frame: pd.DataFrame, related: Related | None) -> "_Cases":
        """The rows, typed and featurized.

        Each public method calls this directly, so that a warning names the user's own line.
        """
        _require_frames(frame, related := {} if related is None else related)
        plan, notes = self.plan(related), list[str]()
        columns = replay_columns(frame, plan.reading, plan.needed, notes)
        columns |= plan.history.computed(columns, RelatedRows(related))
        self.require_history(columns, related, "The table", 'related={{"{0}": {0}}}')
        columns |= self.file.features.computed(columns, len(frame))
        cases = _Cases(self.file, columns, len(frame))
        for line in [*notes, *warning_lines(cases.counts)]:
            warnings.warn(line, UnseenValuesWarning, stacklevel=3)
        return cases

    def plan(self, tables: Collection[str]) -> HistoryPlan:
        """What is read and what is computed, when these related tables are given."""
        names = frozenset(self.file.history.tables.keys() & set(tables))
        if names not in self._plans:
            self._plans[names] = HistoryPlan.of(self.file, names)
        return self._plans[names]

    def require_history(
        self, columns: Columns, tables: Collection[str], name: str, option: str
    ) -> None:
        """Stop, saying what to give, if a required column was neither computed nor brought.

        `name` is what the message calls the rows, and `option` is how to give the table `{}`.
        """
        if absent := [column for column in self.required if column not in columns]:
            require_tables(self.file.history.only(absent), tables, option)
            quoted = listing(f'"{column}"' for column in absent)
            raise UserError(
                f"{name} lacks {quoted}, which the model needs. These come from `history`: "
                "to compute them from earlier rows, use scoreline score --history FILE."
            )

    def score_typed(
        self, featurized: pd.DataFrame, with_reasons: bool = False, tally: Tally | None = None
    ) -> pd.DataFrame:
        """As `score`, for rows that are typed and featurized. It counts, and never warns."""
        cases = _Cases(self.file, featurized, len(featurized))
        if tally is not None:
            tally.add(Tally(len(featurized), cases.counts, Shift.of(self.file, cases.values)))
        scores = checked_scores(self.file, cases.values, featurized.index)
        return cases.scored(scores, with_reasons, featurized.index)


def checked_scores(file: ModelFile, values: Values, rows: pd.Index | None = None) -> np.ndarray:
    """The champion's scores as (rows, outputs). With an exposure, they are for one unit of it.

    If arithmetic overflows, the error names the row by its number in `rows`.
    """
    scores = file.champion.scores(values)
    sound = np.abs(scores) < _LARGEST_SCORE
    if sound.all():
        return scores
    row = sound.all(axis=1).argmin()
    cells = pd.Series({name: values[name][row] for name in values.columns}, dtype=float)
    largest = (f"{name} ({cells[name]:g})" for name in cells.abs().nlargest(1).index)
    raise UserError(
        f"The score of row {row + 1 if rows is None else rows[row]} is too large to compute. "
        f"Its largest input: {listing(largest)}. "
        "Correct that value. If it is an ordinary one, the model file is damaged."
    )


class _Cases:
    """Rows to score: their featurized columns, the inputs' values, and the cells to warn of."""

    def __init__(self, file: ModelFile, columns: Columns, size: int) -> None:
        self.file, self.columns = file, columns
        self.values = Values.of(columns, file.champion.inputs, size)
        self.cells = cell_warnings(file, self.values, columns)
        self.counts = Counter({key: len(rows) for key, rows in self.cells.items()})

    def contributions(self, index: pd.Index) -> dict[str, pd.DataFrame]:
        task, champion = self.file.task, self.file.champion
        exposure, (base, shares) = task.exposures(self.columns), champion.contributions(self.values)
        names, tables = ["base", *(apart(item.name, ["base"]) for item in champion.inputs)], {}
        for k, name in enumerate(task.classes[-task.outputs :] or [task.target]):
            parts = over_exposure(np.insert(shares[:, :, k], 0, base[k], axis=1), exposure)
            tables[name] = pd.DataFrame(parts, index=index, columns=names)
        return tables

    def scored(self, scores: np.ndarray, with_reasons: bool, index: pd.Index) -> pd.DataFrame:
        """The scored rows, given the champion's scores as (rows, outputs)."""
        file, columns, size, verdicts = self.file, self.columns, self.values.size, None
        exposure = file.task.exposures(columns)
        prediction = file.task.predict(over_exposure(scores, exposure))
        if file.task.name == "binary":
            ahead = file.policy.forecast(columns).in_batches(scores[:, 0], prediction)
            verdicts = file.policy.verdicts(ahead["probability"], columns)
            results = self._decisions(scores, ahead["probability"], verdicts) | ahead
        elif file.task.name == "multiclass":
            results = _class_columns(file.task.classes, prediction)
        else:
            results = file.policy.with_bounds(prediction, exposure)
        if with_reasons and verdicts and file.policy.codes:
            results |= self._coded_reasons(file.policy.codes, verdicts)
        elif with_reasons:
            for slot, texts in enumerate(self._plain_reasons(scores, verdicts), 1):
                results[f"reason_{slot}"] = pd.array(texts, dtype="str")
        for name, gauge in file.history.row_counts.items():
            results[name] = _row_counts(columns.get(gauge.name), size)
        results["warning"] = warning_column(self.cells, size)
        results["model"] = repeated(file.short_hash, size)
        ids = {apart(n, results): array_of(columns[n]) for n in file.ids if n in columns}
        return pd.DataFrame(ids | results, index=index, copy=False)

    def _decisions(
        self, scores: np.ndarray, probability: np.ndarray, verdicts: Verdicts
    ) -> dict[str, Any]:
        policy, points = self.file.policy, self.file.champion.points
        classes = class_values(self.file.task.classes).take(verdicts.flagged.astype(int))
        results = {"prediction": classes, "probability": probability}
        if policy.cut_off_reason:
            results[CUT_OFF] = verdicts.cut_off
        if policy.actions:
            rules = [one.name for one in policy.knock_outs.rules]
            results["decision"] = _texts_at(policy.steps, verdicts.step)
            results["rule"] = _texts_at(rules, verdicts.rule)
        if policy.grades is not None:
            results["grade"] = _texts_at(policy.grades.names, policy.grades.of(probability))
        return results | ({"points": points.of(scores)} if points else {})

    def _coded_reasons(self, codes: ReasonCodes, verdicts: Verdicts) -> dict[str, Any]:
        """`reason_1` to `reason_4` with their codes, for adverse decisions."""
        policy, champion, values = self.file.policy, self.file.champion, self.values
        blank, least = blank_inputs(champion, values, self.columns), policy.least_against or []
        ranked, first = np.full((MOST_REASONS, values.size), -1), policy.overriding_reasons

        def rank(rows: np.ndarray) -> None:
            against = list(counted_against(champion, values.take(rows), policy.adverse).T)
            blanks, override = [one[rows] for one in blank], verdicts.override[rows]
            ranked[:, rows] = codes.ranked(against, least, blanks, override, first)

        adverse = np.flatnonzero(verdicts.flagged == policy.adverse)
        in_threads(rank, [adverse[some] for some in self._batches(len(adverse))])
        sentences, columns = codes.sentences(first), {}
        for slot, places in enumerate(ranked, 1):
            columns[f"reason_{slot}"] = _texts_at([one.text for one in sentences], places)
            columns[f"code_{slot}"] = _texts_at([one.code for one in sentences], places)
        return columns

    def _plain_reasons(self, scores: np.ndarray, verdicts: Verdicts | None) -> list[pa.Array]:
        """For every row, such as "months late: 3", in the order of `ReasonCodes.ranked`."""
        file, values = self.file, self.values
        policy, champion = file.policy, file.champion
        is_owed = np.zeros(values.size, dtype=bool)
        if verdicts and policy.least_against is not None:
            is_owed = (verdicts.flagged == policy.adverse) & (verdicts.override < 0)

        def rank(rows: slice) -> np.ndarray:
            some = values.take(rows)
            shares = champion.contributions(some)[1]
            ranked = strongest(against_each_case(shares, scores[rows], file.task, policy.adverse))
            if (unexplained := is_owed[rows] & (ranked[:, 0] < 0)).any():
                against = counted_against(champion, some.take(unexplained), policy.adverse)
                ranked[unexplained] = strongest(against - np.array(policy.least_against))
            return ranked

        ranked = np.concatenate(in_threads(rank, self._batches(max(values.size, 1))))
        shown = worded(values, champion, scores, raising=policy.adverse)
        columns = reasons(ranked, champion.inputs, shown, file.labels, self.columns)
        if verdicts is None:
            return columns
        sentences = [*policy.overriding_reasons, LAST_RESORT]
        first = np.where(is_owed & (ranked[:, 0] < 0), len(sentences) - 1, verdicts.override)
        moved = [pa.array(_texts_at([one.text for one in sentences], first)), *columns]
        return [pc.if_else(first >= 0, *pair) for pair in zip(moved, columns, strict=False)]

    def _batches(self, rows: int) -> list[slice]:
        cells = max(len(self.file.champion.inputs), 1) * self.file.task.outputs
        return slices(rows, max(1, _CELLS_A_BATCH // cells))


def _class_columns(classes: list[str], chances: np.ndarray) -> dict[str, Any]:
    likeliest = (chances >= chances.max(axis=1, keepdims=True) - TIE).argmax(axis=1)
    by_class = {f"probability_{name}": chances[:, k] for k, name in enumerate(classes)}
    return {"prediction": class_values(classes).take(likeliest), **by_class}


def _row_counts(counts: Any, size: int) -> Any:
    """A case without a key or a time has no rows. Without the table, nobody knows how many."""
    if counts is None:
        return pd.array([None] * size, "Int64")
    return pd.array(np.nan_to_num(array_of(counts)).clip(0, 2**53).round(), "Int64")


def _require_frames(frame: object, related: object) -> None:
    if not isinstance(frame, pd.DataFrame):
        raise UserError(
            f"Expected a pandas DataFrame, not {type(frame).__name__}. "
            "For one case, pass pd.DataFrame([case])."
        )
    tables = related.values() if isinstance(related, Mapping) else [None]
    if not all(isinstance(rows, pd.DataFrame) for rows in tables):
        raise UserError('related must give a DataFrame for each name: {"payments": payments}.')


def class_values(classes: list[str]) -> Any:
    """The classes in the type that the training file most likely had them.

    >>> class_values(["0", "1"]).tolist(), class_values(["01", "1"]).tolist()
    ([0, 1], ['01', '1'])
    """
    if set(classes) == {"false", "true"}:
        return np.array([name == "true" for name in classes])
    if all(map(_WHOLE_NUMBER.fullmatch, classes)):
        return np.array([int(name) for name in classes])
    return pd.array(classes, dtype="str")


def apart(name: str, taken: Any) -> str:
    """A user's column that shares its name with one of ours gets a trailing underscore."""
    return f"{name}_" if name in taken else name


def _texts_at(texts: list[str], places: np.ndarray) -> Any:
    """The text at each place, and a blank at -1.

    >>> _texts_at(["approve", "refer"], np.array([1, -1, 0])).tolist()
    ['refer', nan, 'approve']
    """
    chosen = pa.array(texts, pa.large_string()).take(pa.array(places, mask=places < 0))
    return pd.array(chosen, "str")
