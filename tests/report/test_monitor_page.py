"""monitor.html, from real runs of the command."""

import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import scoreline
from scoreline.cli.main import app
from tests.report.pages import check_page
from tests.report.studies import words_of
from tests.support import synthetic_table


def monitored(study, table, folder):
    table.to_parquet(folder / "new.parquet")
    arguments = ["monitor", str(study.model_path), str(folder / "new.parquet"), "-o", str(folder)]
    CliRunner().invoke(app, arguments, catch_exceptions=False)
    result = json.loads((folder / "monitor.json").read_bytes())
    return result, words_of((folder / "monitor.html").read_text(encoding="utf-8"))


@pytest.mark.parametrize(("name", "task"), [("loans", "binary"), ("prices", "regression")])
def test_drift_raises_an_alert_on_the_page(reported, tmp_path, name, task):
    table = synthetic_table(task, rows=900, seed=5)
    table["debt"] += 0.4
    result, words = monitored(reported(name), table, tmp_path)
    assert result["alert"]
    assert "relied on? No." in words
    assert "Predicted against observed" in words
    assert all(check["sentence"] in words for check in result["checks"].values())


def test_the_evidence_on_quality_and_approvals_holds_their_figures(reported, tmp_path):
    result, words = monitored(reported("loans"), synthetic_table(rows=900, seed=5), tmp_path)
    now, before = result["quality"]["now"]["value"], result["quality"]["before"]
    assert f"AUC is {now:.3f}, against {before:.3f} in cross-validation. How often one" in words
    expected = result["stability"]["approval"]["expected"]
    assert f"get the favourable decision, where {expected:.1%} was expected." in words


def test_the_page_speaks_the_studys_words(reported, tmp_path):
    table = synthetic_table(rows=900, seed=5)
    _, words = monitored(reported("loans"), table.assign(debt=table.debt + 0.2), tmp_path)
    assert "of loans are approved" in words
    assert "How often one loan with the default ranks above" in words
    assert re.findall(r".{20}\b(?:case|event)s?\b", words, re.IGNORECASE) == []
    result, words = monitored(reported("stale"), synthetic_table("regression", seed=5), tmp_path)
    assert f"{result['quality']['now']['value']:.4g} USD RMSE now" in words
    assert "600 properties in the file" in words


def test_a_file_without_outcomes_has_no_back_test(reported, tmp_path, browser):
    table = synthetic_table(rows=900, seed=5).drop(columns="y")
    result, words = monitored(reported("loans"), table, tmp_path)
    assert "relied on? Yes, with concerns. No outcome is known yet" in words
    assert "Back-test" not in words
    assert result["notes"][0] in words
    page = browser.new_page(viewport={"width": 400, "height": 800})
    page.goto((tmp_path / "monitor.html").as_uri())
    check_page(page)


def test_the_month_and_the_input_that_failed_are_marked(reported, tmp_path, browser):
    table = synthetic_table("regression", rows=2400, seed=5)
    table["day"] = pd.Timestamp("2023-01-01") + pd.to_timedelta(np.arange(2400) * 365 // 2400, "D")
    table.loc[table.day >= "2023-12-01", "late"] = np.nan
    result, words = monitored(reported("stale"), table, tmp_path)
    assert "day 2023-01-01 to 2023-12-31" in words
    assert result["model_hash"] in words
    page = browser.new_page()
    page.goto((tmp_path / "monitor.html").as_uri())
    check_page(page)
    months = page.locator("#time tbody tr")
    assert months.locator("td:first-child").all_inner_texts() == [
        f"2023-{k:02}" for k in range(1, 13)
    ]
    for row, name in ((months.last, "2023-12"), (page.locator("#drift tbody tr").first, "late")):
        assert row.locator("td").first.inner_text() == name
        assert row.locator(".badge").inner_text() == "fail"


def test_drift_from_september_is_dated_charted_and_followed_by_what_to_do(reported, tmp_path):
    table = synthetic_table("regression", rows=900, seed=5).drop(columns="y")
    table["day"] = pd.Timestamp("2023-01-01") + pd.to_timedelta(np.arange(900) * 365 // 900, "D")
    table.loc[table.day >= "2023-09-01", "income"] *= 2.5
    result, words = monitored(reported("stale"), table, tmp_path)
    assert result["time"]["unit"] == "month"
    assert "No. The properties have changed since training: “income” moved from 2023-09 on" in words
    page = (tmp_path / "monitor.html").read_text(encoding="utf-8")
    assert re.findall(r'class="marked"[^>]*><title>2023-(..)', page) == ["09", "10", "11", "12"]
    figure = f"{result['checks']['time.latest_inputs']['figure']:.3f}"
    assert figure in words.partition("By month of day")[2].partition("What moved most")[0]
    assert "Ask whoever supplies the data" in words.rpartition("What to do")[2]


def test_figures_of_approved_loans_say_so_beside_those_of_all_booked(reported, tmp_path):
    study, table = reported("loans"), synthetic_table(rows=3000, seed=5)
    is_approved = scoreline.load(study.model_path).score(table).probability <= 0.25
    table["y"] = table.y.where(is_approved | (table.index % 10 == 0))
    result, words = monitored(study, table, tmp_path)
    assert result["booked"]["rows"] == table.y.count() > result["rows_with_outcome"]
    assert "AUC now, for approved loans only" in words
    assert f"All booked loans {table.y.count():,}" in words


def test_it_needs_no_matplotlib():
    script = "import sys, scoreline.report.monitor_page; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
