"""Rules, bands and reason codes give one answer in Python, on the command line and in SQL."""

import numpy as np
import pandas as pd
import pytest

import scoreline
from scoreline.scoring.sql.model_query import QuerySource, export_sql
from scoreline.scoring.sql.result_columns import why_no_reasons
from tests.databases import database, opened  # noqa: F401
from tests.lender import lender, lender_params
from tests.scoring import commands
from tests.support import Study, study_params, synthetic_table

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::scoreline.scoring.UnseenValuesWarning"),
]
ODD = '=It\'s <b>"high"</b> \\ {0} _v1 -- 100%'
RULES = {
    "staff": {"when": "channel = 'Staff'", "action": "approve"},
    "o'debt": {"when": "debt > 0.6", "action": "decline", "code": "R01", "reason": ODD},
    "low_income": {"when": "income < 12000", "action": "refer", "code": "P02", "reason": "Low"},
    "fraud": {"when": "channel = 'never seen'", "action": "decline", "code": "P03"},
}
REASONS = {
    "debt": {"code": "R01", "text": "Debts are high"},
    "income": {"code": "R02", "text": "Income is low", "blank": {"code": "R09", "text": "None"}},
    "late": {"code": "R03", "text": ODD},
    "region": {"code": "R03", "text": "Region", "blank": "Region was not given"},
}
BANDS = {"approve": 0.05, "refer": 0.35, "decline": 1}
POLICIES = {
    "scorecard": {"bands": {"approve": 540, "refer": 500, "decline": 0}},
    "glassbox": {"bands": BANDS},
    "logistic": {"cost_fn": "10 * debt", "action": "decline"},
}
CODED = [f"{kind}_{slot}" for slot in range(1, 5) for kind in ("reason", "code")]


def applications(rows, seed):
    table = synthetic_table(rows=rows, seed=seed)
    channels = np.random.default_rng(seed).choice(["web", "Staff", None], rows, p=[0.8, 0.1, 0.1])
    return table.assign(channel=channels)


@pytest.fixture(scope="module", params=POLICIES)
def path(request, tmp_path_factory):
    params = study_params(
        columns={"exclude": ["channel"], "reasons": REASONS},
        models={"model": {"kind": request.param}},
        decision={"rules": RULES, **POLICIES[request.param]},
    )
    study = Study(tmp_path_factory.mktemp("policy"), params, applications(1500, 0))
    return study.run("decide").model_path


@pytest.fixture(scope="module")
def cases():
    """With blanks everywhere, new labels, and values on the rules' very edges."""
    table, random = applications(800, 1).drop(columns="y"), np.random.default_rng(2)
    odd = {"debt": [0.6, np.nan], "income": [12000, np.nan], "late": [np.nan]}
    odd |= {"region": [None, "Mars"], "channel": ["never seen", " STAFF"]}
    for name, cells in odd.items():
        for cell in cells:
            table.loc[random.random(len(table)) < 0.05, name] = cell
    return table


def texts(table, names):
    return table[names].astype(object).where(table[names].notna(), None).to_numpy().tolist()


def test_the_first_true_rule_decides_and_a_blank_fires_none(path, cases):
    scored = scoreline.load(path).score(cases)
    true = [
        cases.channel.isin(["Staff", " STAFF"]),
        cases.debt > 0.6,
        cases.income < 12000,
        cases.channel == "never seen",
    ]
    assert scored.rule.fillna("").tolist() == np.select(true, list(RULES), "").tolist()
    ruled = scored.dropna(subset="rule")
    assert set(ruled.rule) == set(RULES)
    assert ruled.decision.tolist() == [RULES[name]["action"] for name in ruled.rule]
    assert (scored.prediction == (scored.decision != "approve")).all()


def test_bands_hold_the_rest(path, cases):
    model = scoreline.load(path)
    rest = model.score(cases).query("rule.isna()")
    if "points" in rest:
        within = [rest.points >= 540, rest.points >= 500]
    elif model.file.policy.bands:
        within = [rest.probability <= 0.05, rest.probability <= 0.35]
    else:
        within = [rest.probability <= 1 / (1 + 10 * cases.debt[rest.index]), rest.index < 0]
        rest, within = rest[known := cases.debt[rest.index].notna()], [w[known] for w in within]
    assert rest.decision.tolist() == np.select(within, ["approve", "refer"], "decline").tolist()
    assert rest.decision.nunique() == len(model.file.policy.ladder)


def test_every_adverse_decision_and_no_other_has_codes_with_its_rules_first(path, cases):
    scored = scoreline.load(path).score(cases, reasons=True)
    assert (scored.code_1.notna() == (scored.decision != "approve")).all()
    assert scored.loc[scored.decision == "approve", CODED].isna().all(axis=None)
    assert set(scored.reason_1[scored.rule == "o'debt"]) == {ODD}
    assert set(scored.code_1[scored.rule == "low_income"]) == {"P02"}
    codes = scored.filter(like="code_")
    assert (codes.nunique(axis=1) == codes.count(axis=1)).all()


def test_the_command_line_agrees_and_keeps_a_sentence_from_being_a_formula(path, cases, tmp_path):
    cases.to_csv(tmp_path / "cases.csv", index=False)
    commands.scored(path, tmp_path / "cases.csv", tmp_path / "scored.csv", "--reasons")
    found = pd.read_csv(tmp_path / "scored.csv", na_values=[""], keep_default_na=False)
    names = ["prediction", "decision", "rule", *CODED]
    expected = scoreline.load(path).score(cases, reasons=True).replace(ODD, f"'{ODD}")
    assert texts(found, names) == texts(expected, names)


def test_sql_agrees(path, cases, database):  # noqa: F811
    model = scoreline.load(path)
    query = export_sql(model.file, database.dialect, QuerySource.of(model.file))
    database.load(cases)
    found, names = database.query(query).sort_values("id"), ["prediction", "decision", "rule"]
    if model.file.champion.members["model"].kind == "logistic":
        assert why_no_reasons(model.file) in query
        assert "code_1" not in found
    else:
        names += CODED
    assert texts(found, names) == texts(model.score(cases, reasons=True), names)


def test_no_rows_and_a_blank_row_have_the_same_columns(path, cases):
    model = scoreline.load(path)
    types = model.score(cases, reasons=True).dtypes[["decision", "rule", *CODED]]
    for scored in (model.score(cases[:0], reasons=True), model.blank_scores(reasons=True)):
        assert scored.dtypes[types.index].equals(types)


def test_where_the_event_is_good_the_low_scores_are_adverse(tmp_path, cases):
    params = study_params(
        target={"positive": 0},
        columns={"exclude": ["channel"], "reasons": REASONS},
        models={"model": {"kind": "scorecard"}},
        decision={"adverse": False, "rules": RULES, "bands": {"decline": 0.6, "approve": 1}},
    )
    model = scoreline.load(Study(tmp_path, params, applications(800, 0)).run("decide").model_path)
    scored = model.score(cases, reasons=True)
    assert ((scored.prediction == 0) == (scored.decision == "approve")).all()
    assert (scored.code_1.isna() == (scored.decision == "approve")).all()
    by_score = scored.rule.isna() & (scored.reason_1 == "Debts are high")
    assert cases.debt[by_score].min() > cases.debt.mean()
    with opened("sqlite") as sqlite:
        sqlite.load(cases)
        found = sqlite.query(export_sql(model.file, "sqlite", QuerySource.of(model.file)))
    assert texts(found, ["decision", *CODED]) == texts(scored, ["decision", *CODED])


@pytest.fixture(scope="module")
def lending(tmp_path_factory):
    folder, (cases, tables) = tmp_path_factory.mktemp("lending"), lender(0, 400, 150, 2000)
    rules = {
        "listed": {"when": "id IN ('a3', 'a7')", "action": "decline"},
        "arrears": {"when": "worst >= 90 AND applied > '2022-03-01'", "action": "decline"},
        "young": {"when": "customers.age < 25", "action": "refer"},
    }
    sections = {
        "history": {"worst": "max(payments.days_late, '60 days')"},
        "models": {"logistic": {"kind": "logistic", "columns": ["amount"]}},
        "decision": {"rules": rules, "threshold": 0.5},
    }
    study = Study(folder, lender_params(folder, tables, **sections), cases).run("decide")
    return scoreline.load(study.model_path), cases, tables


@pytest.mark.slow
def test_a_rule_may_use_ids_dates_and_related_tables(lending, database):  # noqa: F811
    model, cases, tables = lending
    scored = model.score(cases, related=tables)
    assert set(scored.rule.dropna()) == {"listed", "arrears", "young"}
    for name, rows in {"cases": cases, **tables}.items():
        database.load(rows, name)
    found = database.query(export_sql(model.file, database.dialect, QuerySource.of(model.file)))
    names = ["id", "prediction", "decision", "rule"]
    assert texts(found.sort_values("id"), names) == texts(scored.sort_values("id"), names)
