"""A study of synthetic loans with a note on each, from the file to the report."""

import re
import warnings
import zipfile
from base64 import b64decode

import numpy as np
import pandas as pd
import pytest

import scoreline
from scoreline.core.errors import UserError
from scoreline.leakage.leaks import LeakError
from scoreline.scoring.sql.model_query import QuerySource, export_sql
from tests.support import Study, study_params, synthetic_table

MODELS = {name: {"kind": name} for name in ("words", "boosting", "tree")}
FILLERS = ["called", "today", "about", "the", "loan", "branch", "letter", "asked", "for", "terms"]


def noted(task="binary", rows=500):
    table, random = synthetic_table(task, rows), np.random.default_rng(1)
    high = table.y == "high" if task == "multiclass" else table.y > table.y.median()
    moods = np.where(high ^ (random.random(rows) < 0.15), "lost job", "steady work")
    table["note"] = [
        f"{' '.join(random.choice(FILLERS, 5))} {mood} secret{n} help@example.org 555-010-0199"
        for n, mood in enumerate(moods)
    ]
    return table


def study_of(folder, table, task="binary", models=MODELS, **sections):
    return Study(folder, study_params(task, models=models, **sections), table)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return study_of(tmp_path_factory.mktemp("text"), noted()).run("report")


@pytest.mark.slow
def test_the_report_and_the_model_file_hold_common_words_and_nothing_personal(study):
    with zipfile.ZipFile(study.model_path) as archive:
        stored = b"".join(map(archive.read, archive.namelist())).decode()
    page = (study.folder / "reports/report.html").read_text("utf-8")
    page += "".join(
        b64decode(one).decode() for one in re.findall(r"svg\+xml;base64,([^\"]+)", page)
    )
    for text in (stored, page):
        assert "lost job" in text
        assert not any(part in text for part in ("secret1", "example.org", "555-010", "555 010"))
    assert "words such as" in page and "No input makes" not in page
    assert study.json("plots/explain/importance.json")["inputs"][0]["input"] == "note"


@pytest.mark.slow
def test_reasons_show_the_words_and_a_row_scores_the_same_alone(study):
    model, rows = scoreline.load(study.model_path), noted().head(30)
    scored = model.score(rows, reasons=True)
    lost = scored[rows.note.str.contains("lost job")]
    assert lost.reason_1.str.match("note: .*“lost job”").all()
    alone = pd.concat([model.score(rows.iloc[[n]], reasons=True) for n in range(5)])
    pd.testing.assert_frame_equal(alone, scored.head(5))
    log_odds = np.log(scored.probability / (1 - scored.probability))
    np.testing.assert_allclose(model.contributions(rows).sum(axis=1), log_odds, atol=1e-6)


@pytest.mark.slow
def test_a_blank_text_or_one_with_no_known_word_is_warned_of(study):
    rows = noted().head(3).assign(note=["lost job", "совсем другое", None])
    with warnings.catch_warnings(action="ignore"):
        scored = scoreline.load(study.model_path).score(rows)
    assert scored.warning.tolist() == ["", "note: unseen", "note: blank"]


@pytest.mark.slow
def test_export_says_why_there_is_no_sql(study):
    file = scoreline.load(study.model_path).file
    with pytest.raises(UserError, match="reads the words of note"):
        export_sql(file, "duckdb", QuerySource.of(file))


@pytest.mark.slow
@pytest.mark.parametrize("task", ["multiclass", "regression"])
def test_the_other_tasks_learn_the_words_too(tmp_path, task):
    run = study_of(tmp_path, noted(task), task, {"w": {"kind": "words"}}).run("explain")
    terms = pd.read_csv(run.folder / "reports/tables/words.csv")
    terms = terms[terms["class"] == "high"] if task == "multiclass" else terms
    assert "lost job" in terms.term.head(3).tolist()


@pytest.mark.slow
def test_recurring_titles_and_the_season_reach_a_model_file(tmp_path):
    table, random = synthetic_table("regression", 500), np.random.default_rng(2)
    table["title"] = [" ".join(random.choice(FILLERS[:6], 3)) for _ in table.index]
    table["at"] = pd.date_range("2022-01-01", periods=500)
    table["y"] += 80 * table.title.str.contains("loan")
    sections = {
        "columns": {"time": "at"},
        "split": {"method": "time"},
        "features": {"season": "dayofyear(at)"},
    }
    run = study_of(tmp_path, table, "regression", {"w": {"kind": "words"}}, **sections)
    model = scoreline.load(run.run("validate").model_path)
    new = table.iloc[[-1, -1]].assign(title=["a new LOAN", "a new branch"])
    with warnings.catch_warnings(action="ignore"):
        assert -model.score(new).prediction.diff().iloc[1] > 30
    assert "season" in [item.name for item in model.file.champion.inputs]
    assert "season" not in str(run.json("metrics/validation.json"))


def test_without_a_words_model_text_stays_out(tmp_path):
    run = study_of(tmp_path, noted(), models={"b": {"kind": "boosting"}}).run("check")
    assert "add a model of kind words" in run.json("metrics/data.json")["not_inputs"]["note"]


def test_a_text_that_records_the_outcome_stops_the_run(tmp_path):
    table = noted()
    wordings = np.resize([" charged off", " sent to collections"], len(table))
    table["note"] += np.where(table.y == 1, wordings, "")
    with pytest.raises(LeakError, match=r'note: .*"(charged|collections)'):
        study_of(tmp_path, table).run("check")


def test_a_text_made_from_a_protected_column_is_barred(tmp_path):
    run = study_of(tmp_path, noted(), features={"both": "concat(note, ' ', sex)"}).run("check")
    assert "made from sex" in run.json("metrics/data.json")["not_inputs"]["both"]


def test_a_kind_that_reads_no_text_may_not_name_one(tmp_path):
    models = MODELS | {"tree": {"kind": "tree", "columns": ["note", "debt"]}}
    with pytest.raises(UserError, match="a tree model cannot read the text in note"):
        study_of(tmp_path, noted(), models=models).run("check")
