"""The reasons that a policy gives: its rules', and its codes with their sentences."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoreline.core.column_arrays import Columns
from scoreline.core.inputs import Values
from scoreline.core.threads import in_threads, slices
from scoreline.model.file import ModelFile
from scoreline.model.policy import Policy, Verdicts
from scoreline.model.reason_codes import ReasonCodes, blank_inputs, counted_against
from scoreline.model.reasons import MOST_REASONS

# Bounds the contributions held at once.
CELLS_A_BATCH = 2**19


def with_rules_first(columns: list[pa.Array], policy: Policy, verdicts: Verdicts) -> list[pa.Array]:
    """For a model without codes. A rule that favours a case is no reason against it."""
    against = (verdicts.rule >= 0) & (verdicts.flagged == policy.adverse)
    texts = pa.array([rule.reason for rule in policy.knock_outs.rules], pa.large_string())
    moved = [texts.take(verdicts.rule.clip(0)), *columns]
    return [pc.if_else(against, *pair) for pair in zip(moved, columns, strict=False)]


def coded_reasons(
    file: ModelFile, codes: ReasonCodes, values: Values, frame: Columns, verdicts: Verdicts
) -> dict[str, tuple[list[str], np.ndarray]]:
    """Each column's texts, and each row's place among them or -1."""
    policy, rules = file.policy, file.policy.knock_outs.rules
    blank = blank_inputs(file.champion, values, frame)
    ranked = np.full((values.size, MOST_REASONS), -1)

    def rank(rows: np.ndarray) -> None:
        against = counted_against(file.champion, values.take(rows), policy.adverse)
        ranked[rows] = codes.ranked(against, blank[rows], verdicts.rule[rows], rules)

    adverse = np.flatnonzero(verdicts.flagged == policy.adverse)
    step = max(1, CELLS_A_BATCH // max(len(codes.inputs), 1))
    in_threads(rank, [adverse[some] for some in slices(len(adverse), step)])
    sentences = codes.sentences(rules)
    texts = {"reason": [one.text for one in sentences], "code": [one.code for one in sentences]}
    return {
        f"{kind}_{slot}": (own, places)
        for slot, places in enumerate(ranked.T, 1)
        for kind, own in texts.items()
    }
