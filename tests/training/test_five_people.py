"""Nobody's own value leaves the data folder, however far out it lies."""

import re
import zipfile

import numpy as np
import pandas as pd
import pytest

from scoreline.model.file import ModelFile
from scoreline.scoring.sql.model_query import QuerySource, export_sql
from tests.support import Study, study_params

pytestmark = pytest.mark.slow
MODELS = {
    "linear": {"kind": "linear", "log_target": True},
    "line": {"kind": "linear", "columns": ["bonus"], "log_target": False},
    "tree": {"kind": "tree", "log_target": False},
    "scorecard": {"kind": "scorecard", "log_target": False},
    "glassbox": {"kind": "glassbox", "log_target": False, "params": {"n_estimators": 40}},
    "forest": {"kind": "forest", "params": {"extra_trees": True, "n_estimators": 10}},
}
# Of one person among the training rows, and of one among the test rows.
SALARIES, BONUSES = (7_654_321.0, 5_837_261.0), (918_273_645.0, 463_728_190.0)


def staff(rows=400):
    """Synthetic salaries. The first and last people earn far more, and have far larger bonuses."""
    random = np.random.default_rng(0)
    years, bonus = random.integers(0, 40, rows), random.lognormal(8, 0.5, rows).round()
    salary = (40_000 + 500 * years + bonus + random.normal(0, 1_500, rows)).round(2)
    salary[[0, -1]], bonus[[0, -1]] = SALARIES, BONUSES
    table = pd.DataFrame({"id": [f"p{n}" for n in range(rows)], "years": years, "bonus": bonus})
    return table.assign(y=salary, part=np.where(np.arange(rows) < 0.9 * rows, "train", "test"))


def run(folder, models, champion):
    columns, split = {"protected": []}, {"method": "column", "column": "part"}
    params = study_params(
        "regression", columns=columns, split=split, models=models, select={"champion": champion}
    )
    return Study(folder, params, staff()).run("report")


def numbers_in(text):
    """With 7.65M and 7,654,321 read as numbers too."""
    sizes = {"": 1, "k": 1e3, "M": 1e6, " million": 1e6}
    found = re.findall(r"(?<![\w.+/])(\d[\d,]*\.?\d*(?:e\+?\d+)?)(k|M| million|)(?![\w+/])", text)
    return np.array([float(digits.replace(",", "")) * sizes[size] for digits, size in found])


def test_a_far_outcome_or_input_is_nowhere_in_what_ships_or_is_shown(tmp_path):
    study = run(tmp_path, MODELS, "forest")
    file = ModelFile.open(study.model_path)
    (tmp_path / "model.sql").write_text(export_sql(file, "duckdb", QuerySource.of(file)))
    shipped = [tmp_path / "model.sql", *tmp_path.glob("models/candidates/*/model.json")]
    texts = {path: path.read_text() for path in shipped}
    texts[study.model_path] = zipfile.ZipFile(study.model_path).read("model.json").decode()
    for text in texts.values():
        assert not np.isin(staff().y, numbers_in(text)).any()
    shown = [*tmp_path.glob("metrics/**/*"), *tmp_path.glob("reports/**/*")]
    texts |= {p: p.read_text() for p in shown if p.suffix in (".json", ".csv", ".html", ".md")}
    assert tmp_path / "reports/report.html" in texts
    found = {
        (str(path.relative_to(tmp_path)), number)
        for path, text in texts.items()
        for number in numbers_in(text)
        # An error of hers is about as large as her salary.
        if np.isclose(number, [*SALARIES, *BONUSES], rtol=0.02).any()
    }
    assert not found
    assert "holds training rows" not in texts[tmp_path / "reports/report.html"]


def test_the_run_and_the_report_say_when_params_put_rows_in_the_file(tmp_path, capsys):
    run(tmp_path, {"tree": {"kind": "tree", "params": {"min_samples_leaf": 1}}}, "tree")
    assert "holds training rows" in capsys.readouterr().out
    assert "The model file holds training rows" in (tmp_path / "reports/report.html").read_text()
