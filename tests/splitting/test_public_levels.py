import re
import zipfile

import numpy as np
import pandas as pd
import pytest

import scoreline
from scoreline.scoring.sql.model_query import QuerySource, export_sql
from scoreline.splitting.public_levels import public_levels
from scoreline.splitting.rows import Rows
from scoreline.studies import paths
from tests.support import Study, study_params, synthetic_table


def test_a_level_counts_people_and_a_contact_is_never_public():
    labels = ["shared"] * 5 + ["one person"] * 9 + ["a@b.org"] * 6 + ["+1 (555) 010-0199"] * 6
    groups = [*range(5), *[5] * 9, *range(6, 18)]
    rows = Rows(pd.DataFrame({"x": pd.Categorical(labels), "_group": groups}), None)
    assert public_levels(rows, "x") == ["shared"]


def planted_table():
    """Each private label holds "secret". Synthetic people have two rows each."""
    random, table = np.random.default_rng(0), synthetic_table()
    who = np.arange(600) // 2
    in_test = who % 5 == 0
    own = np.array([f"Secret {person // 2}" for person in who])

    def with_rare(common):
        labels = np.where(who % 3 == 0, own, common)
        return np.where(in_test & (who % 2 == 0), "Secret of the test", labels)

    return table.assign(
        id=[f"secret-{person}" for person in who],
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(600) % 50, "D"),
        side=np.where(in_test, "test", "train"),
        email=[f"secret{person % 20}@example.com" for person in who],
        phone=5_550_000_000 + who * 7919,
        region=with_rare(table.region),
        sex=np.where(who % 7 == 0, own, table.sex),
        branch=with_rare(random.choice(["east", "west"], 600)),
        job=with_rare(random.choice(["clerk", "nurse", "cook"], 600)),
        grade=with_rare(random.choice(list("ABCD"), 600)),
    )


@pytest.mark.slow
def test_nothing_that_ships_names_a_private_label(tmp_path):
    table = planted_table()
    params = study_params(
        columns={"time": "day", "segments": ["branch", "email"], "benchmark": ["grade"]}
        | {"exclude": ["phone"], "allow": ["email"]},
        split={"method": "column", "column": "side"},
        features={"job": "coalesce(job, 'none')", "place": "coalesce(region, branch)"},
        history={"last_branch": "lag(branch)"},
        models={"logistic": {"kind": "logistic"}, "card": {"kind": "scorecard"}},
        select={"champion": "logistic"},
        report={"facets": ["branch"]},
    )
    study = Study(tmp_path, params, table).run("report")
    model = scoreline.load(study.model_path)
    with zipfile.ZipFile(study.model_path) as archive:
        shipped = {"model": archive.read("model.json")}
    shipped["sql"] = export_sql(model.file, "duckdb", QuerySource.of(model.file)).encode()
    for folder in ("metrics", "reports", "plots"):
        shipped |= {p: p.read_bytes() for p in (tmp_path / folder).rglob("*") if p.is_file()}
    assert b"Bogot" in shipped["model"] and b"(rare)" in shipped[tmp_path / "reports/report.html"]
    private = re.compile(rb"secret|(?<![.\d])555\d{7}\b|5,55\d,\d{3},\d{3}", re.IGNORECASE)
    assert [name for name, text in shipped.items() if private.search(text)] == []

    cases = table.assign(last_branch=study.parquet(paths.FEATURE_TABLE).last_branch)
    with pytest.warns(UserWarning, match="rare or not seen"):
        scored = model.score(cases).probability[table.side == "test"]
    scores = study.parquet("models/selected/champion/test.parquet").to_numpy()
    np.testing.assert_allclose(scored, model.file.task.predict(scores), atol=1e-9)
    reference = model.file.reference
    assert "region" not in reference.with_blanks and reference.inputs["region"].unseen > 0.25


def test_a_rare_number_in_a_protected_column_is_not_shown(tmp_path):
    table = synthetic_table().assign(faith=np.r_[[7] * 3, [9] * 2, np.arange(595) % 2])
    params = study_params(columns={"protected": ["faith"]}, models={"m": {"kind": "logistic"}})
    study = Study(tmp_path, params | {"split": {"test_size": 0.7}}, table).run("validate")
    groups = study.json("plots/validate/fairness.json")["columns"][0]["groups"]
    assert [group["label"] for group in groups] == ["0", "1", "(rare)"]
