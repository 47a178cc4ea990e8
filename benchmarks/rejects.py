"""Reject inference on synthetic lenders, where every applicant's true chance is known.

python -m benchmarks.rejects
"""

import numpy as np
import pandas as pd

from scoreline.core.inputs import Input, Values
from scoreline.core.schema import Entry
from scoreline.core.tasks import Task, sigmoid
from scoreline.kinds.kind import Sample
from scoreline.splitting.rows import PLACE, weight_column
from scoreline.training.fitting import fit_model
from scoreline.training.rejects import InferredRows

LENDERS = ("cut-off", "soft", "bend", "private", "random")
KINDS = ("logistic", "scorecard", "boosting")
INPUTS = [Input(name=name, type="number") for name in "abc"]
TASK = Task(name="binary", target="bad", labels=[["0"], ["1"]])
SEEDS, ROWS, DECLINED = 10, 8000, 0.3


def applicants(lender: str, rows: int, random: np.random.Generator) -> pd.DataFrame:
    table = pd.DataFrame(random.normal(size=(rows, 3)), columns=list("abc"))
    risk, hidden = table.a + 0.6 * table.b + 0.3 * table.c, random.normal(size=rows)
    log_odds = {
        # Past the old cut-off, `a` stops mattering.
        "bend": risk - (table.a - 0.5).clip(lower=0),
        "private": risk + 1.5 * hidden,
    }.get(lender, risk)
    judged = {
        "soft": table.a + 0.7 * hidden,
        "private": table.a + 1.5 * hidden,
        "random": hidden,
    }.get(lender, table.a)
    chance = sigmoid(log_odds.to_numpy() - 2)
    # The best that the inputs can tell: the mean over whatever the underwriter alone saw.
    nodes, shares = np.polynomial.hermite_e.hermegauss(31)
    blurred = sigmoid(risk.to_numpy()[:, None] + 1.5 * nodes - 2) @ shares / shares.sum()
    return table.assign(
        truth=blurred if lender == "private" else chance,
        bad=(random.random(rows) < chance).astype(float),
        declined=judged > np.quantile(judged, 1 - DECLINED),
    )


def simulate(lender: str, kind: str, seed: int, rows: int = ROWS) -> pd.DataFrame:
    """By method, the mean gap between predicted and true chances, over fresh applicants."""
    random = np.random.default_rng(seed)
    past, fresh = applicants(lender, rows, random), applicants(lender, 20_000, random)
    booked = past[~past.declined]
    declined = past[past.declined].assign(**{weight_column(None): 1.0, PLACE: 0})
    plain = Sample(
        TASK, INPUTS, Values.of(booked, INPUTS), booked.bad.to_numpy(), np.ones(len(booked))
    )
    samples = {"none": plain}
    for infer in ("fuzzy", "reweight"):
        lesson = InferredRows.of(infer, plain, declined, None, 1.0)
        assert lesson is not None
        samples[infer] = lesson.taught(plain, np.arange(len(plain)))
    records = []
    for method, sample in samples.items():
        model = fit_model(sample, Entry(kind=kind), seed)[0]
        gaps = TASK.predict(model.scores(Values.of(fresh, INPUTS))) - fresh.truth
        records.append({"method": method, "error": 100 * gaps.abs().mean()})
    return pd.DataFrame(records).assign(lender=lender, kind=kind, seed=seed)


def main() -> None:
    runs = [simulate(one, kind, seed) for one in LENDERS for kind in KINDS for seed in range(SEEDS)]
    errors = pd.concat(runs).set_index(["lender", "kind", "seed", "method"]).error.unstack()
    print("| Lender | Model | Error | Change with `fuzzy` | Change with `reweight` |")
    print("|---|---|---|---|---|")
    for lender in LENDERS:
        for kind in KINDS:
            own = errors.loc[lender].loc[kind]
            changes = [own[method] - own["none"] for method in ("fuzzy", "reweight")]
            cells = [f"{gap.mean():+z.2f} ± {2 * gap.sem():.2f}" for gap in changes]
            print(f"| {lender} | {kind} | {own['none'].mean():.2f} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
