"""The `bank` example's model, from its policy to its recalibration a year later."""

import json
import shutil
from contextlib import closing

import pandas as pd
import pytest

import scoreline
from examples.bank import generate
from scoreline.cli.main import app
from scoreline.cli.model_commands import ALERT
from scoreline.training.candidates import Selected
from tests.databases import opened
from tests.examples.studies import example_study
from tests.scoring import commands
from tests.scoring.test_serve import Client, records, serving

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::scoreline.scoring.UnseenValuesWarning"),
]
POLICY = {
    "rules": {
        "high_dti": {"when": "dti > 50", "action": "decline", "code": "P01", "reason": "Debts"},
        "arrears": {"when": "worst_days_late >= 90", "action": "refer", "code": "P02"},
    },
    "bands": {"approve": 0.15, "refer": 0.25, "decline": 1},
}
REASONS = {"reasons": {"dti": {"code": "R07", "text": "Debts are high for your income"}}}
DECIDED = ["application_id", "decision", "rule", "points", "code_1", "reason_1", "model"]
RELATED = ("bureau", "transactions")
DRIFT = generate.Drift("2025-09")


def command(*words):
    return app(list(map(str, words)), standalone_mode=False)


def month_of(number, folder):
    """A month's tables, and the options that give a command their files."""
    month = f"2025-{number:02}"
    tables = generate.tables(0, month, month, DRIFT, monthly=400)
    for name in ("applications", *RELATED):
        tables[name].to_csv(folder / f"{name}.csv", index=False)
    return tables, [f"--related={name}={folder / name}.csv" for name in RELATED]


def assert_all_agree(model, number, folder):
    tables, options = month_of(number, folder)
    cases, related = tables["applications"], {name: tables[name] for name in RELATED}
    expected = scoreline.load(model).score(cases, reasons=True, related=related)
    assert set(expected.decision) == set(POLICY["bands"])
    assert set(expected.rule.dropna()) == set(POLICY["rules"])
    source, out = folder / "applications.csv", folder / "scored.parquet"
    found = {"command line": commands.scored(model, source, out, "--reasons", *options)}
    command("export", model, "--sql", "duckdb", "-o", folder / "model.sql")
    with opened("duckdb") as database:
        for name, rows in {"cases": cases, **related}.items():
            database.load(rows, name)
        found["SQL"] = database.query((folder / "model.sql").read_text())
    texts = {
        name: records(pd.read_csv(folder / f"{name}.csv")) for name in tables if name in RELATED
    }
    with serving(model) as server, closing(Client(server.port)) as client:
        body = {"rows": records(pd.read_csv(source)), "related": texts, "reasons": True}
        status, answer = client.ask("/score", body)
    assert status == 200, answer
    found["HTTP"] = pd.DataFrame(answer["rows"])
    for way, rows in found.items():
        rows = rows.sort_values("application_id")
        assert records(rows[DECIDED]) == records(expected[DECIDED]), way
        for name in ("probability", "lifetime_loss"):
            assert rows[name].tolist() == pytest.approx(expected[name].tolist()), way
    return expected


def test_a_model_is_made_served_watched_and_recalibrated(tmp_path):
    (first := tmp_path / "2024").mkdir()
    (second := tmp_path / "2027").mkdir()
    sections = {"decision": POLICY, "columns": REASONS}
    study = example_study(first, "bank", only=["scorecard"], select={"refit": True}, **sections)
    live = shutil.copy(study.run("validate").folder / "models/final.zip", second / "live.zip")
    before = assert_all_agree(live, 10, tmp_path)

    alerts = []
    for number in range(1, 13):
        options = month_of(number, tmp_path)[1]
        status = command(
            "monitor", live, tmp_path / "applications.csv", "-o", tmp_path / "m", *options
        )
        alerts.append(status == ALERT)
    assert alerts == [False] * 8 + [True] * 4
    assert json.loads((tmp_path / "m/monitor.json").read_text())["model_hash"] == before.model[0]

    def entered(recalibrate):
        return {"kind": "existing", "params": {"file": "live.zip", "recalibrate": recalibrate}}

    models = {
        "keep": entered(False),
        "recalibrate": entered(True),
        "replace": {"kind": "scorecard"},
    }
    choice = {"split": {"method": "stratified"}, "select": {"metric": "log_loss"}}
    choice["target"] = {"horizons": [12]}
    later = example_study(second, "bank", models=models, **choice, **sections)
    drifted = generate.tables(0, "2025-09", "2025-12", DRIFT, until="2027-01", monthly=800)
    generate.write_database(second / "data/raw/bank.db", drifted)
    assert Selected(later.run("report").files).champion == "recalibrate"
    page = (second / "reports/report.html").read_text()
    assert "it is measurably worse than the champion" in page
    after = assert_all_agree(later.model_path, 10, tmp_path)
    assert after.points.equals(before.points)
    truth = month_of(10, tmp_path)[0]["truth"].probability.mean()
    assert before.probability.mean() < truth - 0.08
    assert after.probability.mean() == pytest.approx(truth, abs=0.04)
