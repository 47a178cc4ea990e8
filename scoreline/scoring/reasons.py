"""The columns `reason_1` to `reason_4` of scored rows, and their codes."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scoreline.core.column_arrays import Columns
from scoreline.core.inputs import Values
from scoreline.core.threads import in_threads, slices
from scoreline.model.file import ModelFile
from scoreline.model.policy import Verdicts
from scoreline.model.reasons import (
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

# Bounds the contributions held at once.
_CELLS_A_BATCH = 2**19


def reason_columns(
    file: ModelFile, values: Values, scores: np.ndarray, frame: Columns, verdicts: Verdicts | None
) -> dict[str, Any]:
    """`scores` are (rows, outputs), and `frame` holds the same rows, featurized.

    With codes, only adverse decisions get reasons. Without them, every row does.
    """
    if verdicts and file.policy.codes:
        return _coded(file, file.policy.codes, values, frame, verdicts)
    columns = _with_values(file, values, scores, frame, verdicts)
    return {f"reason_{n}": pd.array(texts, dtype="str") for n, texts in enumerate(columns, 1)}


def texts_at(texts: list[str], places: np.ndarray) -> Any:
    """The text at each place, and a blank at -1.

    >>> texts_at(["approve", "refer"], np.array([1, -1, 0])).tolist()
    ['refer', nan, 'approve']
    """
    chosen = pa.array(texts, pa.large_string()).take(pa.array(places, mask=places < 0))
    return pd.array(chosen, "str")


def _coded(
    file: ModelFile, codes: ReasonCodes, values: Values, frame: Columns, verdicts: Verdicts
) -> dict[str, Any]:
    policy, overriding = file.policy, file.policy.overriding_reasons
    blank, least = blank_inputs(file.champion, values, frame), policy.least_against or []
    ranked = np.full((values.size, MOST_REASONS), -1)

    def rank(rows: np.ndarray) -> None:
        against = counted_against(file.champion, values.take(rows), policy.adverse)
        ranked[rows] = codes.ranked(
            against, least, blank[rows], verdicts.override[rows], overriding
        )

    adverse = np.flatnonzero(verdicts.flagged == policy.adverse)
    in_threads(rank, [adverse[some] for some in slices(len(adverse), _rows_a_batch(file))])
    sentences = codes.sentences(overriding)
    texts = {"reason": [one.text for one in sentences], "code": [one.code for one in sentences]}
    return {
        f"{kind}_{slot}": texts_at(own, places)
        for slot, places in enumerate(ranked.T, 1)
        for kind, own in texts.items()
    }


def _with_values(
    file: ModelFile, values: Values, scores: np.ndarray, frame: Columns, verdicts: Verdicts | None
) -> list[pa.Array]:
    """Such as "months late: 3", in the order that `ReasonCodes.ranked` describes."""
    policy, champion, least = file.policy, file.champion, file.policy.least_against
    is_owed = np.zeros(values.size, dtype=bool)
    if verdicts and least is not None:
        is_owed = (verdicts.flagged == policy.adverse) & (verdicts.override < 0)

    def rank(rows: slice) -> np.ndarray:
        some = values.take(rows)
        shares = champion.contributions(some)[1]
        ranked = strongest(against_each_case(shares, scores[rows], file.task, policy.adverse))
        if (unexplained := is_owed[rows] & (ranked[:, 0] < 0)).any():
            against = counted_against(champion, some.take(unexplained), policy.adverse)
            ranked[unexplained] = strongest(against - np.array(least))
        return ranked

    ranked = np.concatenate(in_threads(rank, slices(max(values.size, 1), _rows_a_batch(file))))
    shown = worded(values, champion, scores, raising=policy.adverse)
    columns = reasons(ranked, champion.inputs, shown, file.labels, frame)
    if verdicts is None:
        return columns
    sentences = [*policy.overriding_reasons, LAST_RESORT]
    first = np.where(is_owed & (ranked[:, 0] < 0), len(sentences) - 1, verdicts.override)
    moved = [pa.array(texts_at([one.text for one in sentences], first)), *columns]
    return [pc.if_else(first >= 0, *pair) for pair in zip(moved, columns, strict=False)]


def _rows_a_batch(file: ModelFile) -> int:
    return max(1, _CELLS_A_BATCH // (max(len(file.champion.inputs), 1) * file.task.outputs))
