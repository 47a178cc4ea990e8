import numpy as np
import pandas as pd
import pytest

from scoreline.core.errors import UserError
from scoreline.leakage.leaks import LeakError
from tests.support import Study, study_params, synthetic_table


def check(folder, **sections):
    random, table = np.random.default_rng(1), synthetic_table()
    lent = random.lognormal(8, 1, 600).round(2)
    loss = (lent * random.uniform(0.2, 0.9, 600) * table.y).round(2)
    table = table.assign(
        lent=lent, loss=loss, repaid=lent - loss, gender=table.sex.str.upper() + "x"
    )
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(600) % 90, "D")
    table["id"] = [f"c{k // 2}" for k in range(600)]
    table["stratum"] = np.where(table.y == 1, 1, 10)
    columns = {"time": "day", "exclude": ["loss", "repaid", "gender", "stratum"]}
    sections["columns"] = columns | sections.get("columns", {})
    return Study(folder, study_params(**sections), table).run("check")


@pytest.mark.parametrize(
    ("cost", "names"),
    [
        ("loss", ["loss"]),
        ("loss + 0.5 * lent", ["loss"]),
        ("lent - repaid + 10", ["lent", "repaid"]),
    ],
)
@pytest.mark.slow
def test_a_cost_that_reveals_the_outcome_stops_unless_allowed(tmp_path, cost, names):
    with pytest.raises(LeakError, match=r"decision\.cost_fn") as caught:
        check(tmp_path, decision={"cost_fn": cost})
    assert caught.value.columns == names
    check(tmp_path, decision={"cost_fn": cost}, columns={"allow": names})


def test_a_cost_from_the_amount_lent_passes(tmp_path):
    check(tmp_path, decision={"cost_fn": "0.6 * lent", "cost_fp": "0.1 * lent"})


@pytest.mark.parametrize(
    "cost",
    ["CASE WHEN sex = 'f' THEN 5 ELSE 1 END", "1 + mixed", "1 + (gender = 'Fx')", "1 + before"],
)
@pytest.mark.slow
def test_a_protected_column_reaches_a_cost_by_no_route(tmp_path, cost):
    made = {
        "features": {"woman": "sex = 'f'", "mixed": "woman * debt"},
        "history": {"before": "sum(gender = 'Fx')"},
    }
    with pytest.raises(UserError, match=r"decision\.cost_fp uses .*protected"):
        check(tmp_path, decision={"cost_fp": cost}, columns={"allow": ["sex", "gender"]}, **made)


def test_a_weight_may_undo_sampling_but_not_be_the_loss(tmp_path):
    check(tmp_path, columns={"weight": "stratum"})
    with pytest.raises(LeakError, match=r"columns\.weight"):
        check(tmp_path, columns={"weight": "stake"}, features={"stake": "1 + loss"})


def test_a_leaking_feature_is_traced_to_its_columns(tmp_path):
    with pytest.raises(LeakError, match="share is made from lent and repaid") as caught:
        check(tmp_path, features={"share": "repaid / lent"})
    assert caught.value.columns == ["share", "lent", "repaid"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "target", "task", "name"),
    [
        ("failing/leak_one_class_label.csv", "reoffended", "multiclass", "new_charge"),
        ("failing/claim_counts.csv", "Freq", "regression", "paid"),
        ("as-saved/audit_risk.csv", "Risk", "binary", "audit_risk"),
        ("clean/hmeq.csv", "BAD", "binary", None),
    ],
)
def test_public_tables(tmp_path, shared_data, file, target, task, name):
    params = study_params(task, source={"path": str(shared_data / file)})
    params["columns"] = {"id": ["PolicyNum"]} if target == "Freq" else {}
    study = Study(tmp_path, params | {"target": {"column": target, "task": task}})
    if name is None:
        study.run("check")
    else:
        with pytest.raises(LeakError, match=f"  {name}: "):
            study.run("check")
