"""Each input of a scorecard: its place in the regression, and its stability by the card's bins."""

import pandas as pd

from scoreline.analysis.explain.read_off import CardTerm
from scoreline.analysis.validation.formulas import chance_psi, psi
from scoreline.splitting.rows import Rows
from scoreline.statistics.estimates import independent_rows
from scoreline.training.details import FitDetails


def card_terms(table: pd.DataFrame, details: FitDetails, train: Rows, test: Rows) -> list[CardTerm]:
    """From the `points_table` of a card that is not bagged."""
    sizes = [independent_rows(rows.weight, rows.groups) for rows in (train, test)]
    adds, terms = "points" if "points" in table else "value", []
    for group, fit in details.fits:
        own = table if group is None else table[table["class"] == group]
        for name, facts in (fit.card or {}).items():
            bins = own[own["input"] == name]
            before, now = bins["train_share"].to_numpy(), bins["test_share"].to_numpy()
            terms.append(
                CardTerm(
                    input=name,
                    label=bins["label"].iloc[0],
                    class_name=group,
                    coefficient=facts.coefficient,
                    standard_error=facts.standard_error,
                    variance_inflation=facts.variance_inflation,
                    psi=psi(before, now, *sizes),
                    chance_psi=chance_psi(int((before + now > 0).sum()), *sizes),
                    shift=(now - before) @ bins[adds].to_numpy(),
                )
            )
    return terms
