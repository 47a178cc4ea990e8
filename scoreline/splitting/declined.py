"""Declined cases, which have no outcome: which of them each fit may learn from."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from scoreline.core.errors import UserError
from scoreline.features.outcome import WINDOW_OPEN
from scoreline.splitting.outcomes import weights
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import ROW, WEIGHT, Folds
from scoreline.studies import paths
from scoreline.studies.study import Study

# How many training rows come before a declined one, where rows are in time order.
PLACE = "_place"


def weight_column(fold: int | None) -> str:
    """A declined row's weight in a fold's fit, or in the fit on all training rows. 0: unused."""
    return "_weight_all" if fold is None else f"_weight_{fold}"


@dataclass(frozen=True)
class Applicants:
    """Arrays over the rows with outcomes, followed by the declined ones."""

    booked: int
    weight: np.ndarray
    # None where every row stands alone.
    people: np.ndarray | None
    # None unless fits look back in time.
    times: np.ndarray | None

    def weights(self, fit: np.ndarray, measured: np.ndarray) -> np.ndarray:
        """Of the declined rows, for a fit on the booked rows `fit` that is judged on `measured`."""
        is_declined = np.arange(len(self.weight)) >= self.booked
        in_time = np.ones(len(self.weight), dtype=bool)
        if self.times is not None:
            in_time = self.times <= self.times[fit].max()
        teaches = is_declined & in_time
        if self.people is not None:
            teaches &= ~np.isin(self.people, self.people[measured])
        if not teaches.any():
            return np.zeros(len(self.weight) - self.booked)
        # A fit sees only a share of the booked rows, so the declined must count for that share too.
        share = self.weight[fit].sum() / self.weight[in_time & ~is_declined].sum()
        scale = share * self.weight[in_time & is_declined].sum() / self.weight[teaches].sum()
        return (scale * self.weight * teaches)[self.booked :]

    def teaching(
        self, declined: pd.DataFrame, train: np.ndarray, test: np.ndarray, folds: Folds
    ) -> pd.DataFrame:
        """The declined rows that any fit learns from, with their weight in each."""
        columns = {weight_column(None): self.weights(train, test)}
        for fold in range(len(folds)):
            measured = np.append(test, train[folds.held_out_rows(fold)])
            columns[weight_column(fold)] = self.weights(train[folds.fit_rows(fold)], measured)
        columns[PLACE] = np.full(len(declined), len(train))
        if self.times is not None:
            columns[PLACE] = self.times[train].searchsorted(self.times[self.booked :])
        used = columns[weight_column(None)] > 0
        return declined.assign(**columns)[used].reset_index(drop=True)


def declined_rows(frame: pd.DataFrame, kept: np.ndarray, roles: Roles) -> pd.DataFrame:
    """Those among the `kept` rows, with their weights. An outcome that one has is not real."""
    from scoreline.features.features import evaluate

    rejected, where = roles.params.target.rejected, "target.rejected.where"
    assert rejected is not None
    is_declined = kept & (evaluate(rejected.where, frame, where) == 1)
    if not is_declined.any() or is_declined.sum() == kept.sum():
        share = "every" if is_declined.any() else "no"
        raise UserError(f"params.yaml: {where} is true for {share} row of the study.")
    rows = frame[is_declined].drop(columns=[roles.target, WINDOW_OPEN], errors="ignore")
    return rows.assign(**{WEIGHT: weights(rows[[ROW, *roles.listed("weight")]])})


def read_declined(study: Study) -> pd.DataFrame | None:
    path = study / paths.DECLINED
    return pd.read_parquet(path) if path.is_file() else None
