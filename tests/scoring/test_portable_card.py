"""A scorecard as PMML and as standard SQL, in engines that know nothing of scoreline."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from scoreline.cli.main import app
from scoreline.core.errors import UserError
from scoreline.model.columns import Bins
from scoreline.model.policy import Bands, Grades, Policy
from scoreline.model.reasons import InputReason, ReasonCodes, Sentence
from scoreline.scoring.pmml import export_pmml
from scoreline.scoring.scorer import Scorer
from scoreline.scoring.sql.card_points import standard_sql
from scoreline.scoring.sql.check import Agreement
from tests.databases import database, mariadb  # noqa: F401
from tests.scoring.make_fixtures import FOLDER
from tests.scoring.test_sql_card import TABLES, card_file
from tests.scoring.test_sql_forms import INPUTS, TYPED
from tests.support import synthetic_table

pytestmark = pytest.mark.slow
RESULTS = ["points", "probability", "prediction", "decision", "grade"]
EXTREME = [(Bins(input="late", edges=[0], blank=0), [-(10**9), 10**9])]
# In a process of its own, since a Java machine cannot be stopped.
JPMML = """
import json, sys
from jpmml_evaluator import make_evaluator
evaluators = [make_evaluator(path).verify() for path in sys.argv[1:]]
rows = json.load(sys.stdin)
print(json.dumps([[one.evaluate(row) for row in rows] for one in evaluators]))
"""


def sentence(code):
    return Sentence(code=code, text=code)


def lender(tables=TABLES, adverse=True):
    """The card with bands, grades and codes, its finished inputs, and their scores in Python."""
    codes = [
        InputReason(
            name=one.name, usual=sentence(f"<{one.name}>"), blank=sentence(f"no {one.name}")
        )
        for one in INPUTS
    ]
    policy = Policy(
        action="decline",
        adverse=adverse,
        rule="fixed",
        threshold=0.3,
        grades=Grades(names=["A", "B's", "C\\"], edges=[0.2, 0.4]),
        bands=Bands(names=["approve", "refer", "decline"], edges=[0.3, 0.5]),
        ladder=["approve", "refer", "decline"],
        actions={"approve": False, "refer": True, "decline": True},
        codes=ReasonCodes(inputs=codes),
        least_against=[0] * len(codes),
    )
    scorer = Scorer(card_file(tables).model_copy(update={"policy": policy, "labels": {}}))
    rows = scorer.file.features.apply(TYPED)
    # Each edge itself, and the number just above it.
    edges = [one for column, _ in TABLES[1:3] for one in column.edges]
    edges += np.nextafter(edges, np.inf).tolist()
    rows.loc[rows.index[: len(edges)], ["order", "ratio"]] = np.c_[edges, edges]
    rows.loc[rows.index[:2], "day"] = pd.to_datetime(["2023-12-09 00:00:00", "2023-12-09 00:00:01"])
    return scorer.file, rows[["id", *(one.name for one in INPUTS)]], scorer.score_typed(rows, True)


def assert_agree(expected, found):
    agreement = Agreement("an engine")
    agreement.add(expected, found[RESULTS])
    assert agreement.largest_difference < 1e-12 and not agreement.other_decisions


@pytest.mark.parametrize("tables", [TABLES, EXTREME, []], ids=["usual", "extreme", "empty"])
def test_standard_sql_gives_pythons_points_in_our_databases(database, tables):  # noqa: F811
    file, rows, expected = lender(tables)
    database.load(rows.astype({"city": "str", "code": "str", "own": "str"}))
    found = database.query(standard_sql(file, "cases", ["id"])).sort_values("id")
    assert_agree(expected, found.astype({"probability": float}))
    if tables is TABLES:
        assert (found.filter(like="_points").sum(axis=1) + 510 == found.points).all()
        assert found.grade.nunique() == found.decision.nunique() == 3


def test_standard_sql_gives_pythons_points_in_mariadb_as_it_is_installed():
    file, rows, expected = lender([one for one in TABLES if one[0].input != "order"])
    types = {"f": "DOUBLE", "M": "DATETIME"}
    columns = ", ".join(f"`{name}` {types.get(rows[name].dtype.kind, 'TEXT')}" for name in rows)
    cells = rows.astype(object).where(rows.notna(), None).to_numpy().tolist()
    with mariadb() as connection, connection.cursor() as cursor:

        def run(file):
            cursor.execute(standard_sql(file, "bank.cases", ["id"]))
            found = pd.DataFrame(cursor.fetchall(), columns=[one[0] for one in cursor.description])
            return found.sort_values("id")

        cursor.execute(f"CREATE TABLE cases ({columns})")
        cursor.executemany(f"INSERT INTO cases VALUES ({', '.join(['%s'] * rows.shape[1])})", cells)
        assert_agree(expected, run(file))
        # A column named `order` has no spelling that all databases take, and the query says so.
        assert "ANSI_QUOTES" not in standard_sql(file, "cases", [])
        file, _, expected = lender()
        assert "ANSI_QUOTES" in standard_sql(file, "cases", [])
        cursor.execute("SET sql_mode = 'ANSI_QUOTES'")
        assert_agree(expected, run(file))


def test_jpmml_gives_pythons_points_decisions_and_reasons(tmp_path):
    if not shutil.which("java"):
        pytest.skip("Java is not installed (on Debian: apt-get install default-jre-headless)")
    cards = [lender(), lender(adverse=False), lender(EXTREME)]
    paths = [tmp_path / f"{at}.pmml" for at in range(len(cards))]
    for path, (file, _, _) in zip(paths, cards, strict=True):
        path.write_text(export_pmml(file), encoding="utf-8")
    rows = cards[0][1].astype(object).assign(day=cards[0][1].day.dt.strftime("%Y-%m-%dT%H:%M:%S"))
    given = json.dumps([row.dropna().to_dict() for _, row in rows.iterrows()])
    printed = subprocess.check_output([sys.executable, "-c", JPMML, *paths], input=given, text=True)
    for (_, _, expected), results in zip(cards, json.loads(printed), strict=True):
        found = pd.DataFrame(results, index=expected.index)
        assert_agree(expected, found)
    for (_, _, expected), results in zip(cards[:2], json.loads(printed), strict=False):
        found = pd.DataFrame(results, index=expected.index)
        for name in ("code_1", "code_2"):
            owed = expected[name].notna() & (expected[name] != "cut_off")
            assert owed.sum() > 30 and (found[name][owed] == expected[name][owed]).all()


def test_the_command_writes_both_for_a_card_and_refuses_other_models(tmp_path, capsys):
    synthetic_table(seed=5).to_csv(tmp_path / "rows.csv", index=False)

    def export(name, *options):
        app(["export", str(FOLDER / f"{name}.zip"), *options], standalone_mode=False)
        return capsys.readouterr()

    printed = export("binary-scorecard", "--sql=standard", f"--check={tmp_path / 'rows.csv'}")
    assert "Checked 600 rows" in printed.err and "finished inputs" in printed.out
    printed = export("binary-scorecard", "--pmml")
    assert "finished inputs" in printed.err and "<Scorecard" in printed.out
    for options, message in [(["--pmml"], "select.champion"), ([], "Give one of")]:
        with pytest.raises(UserError, match=message):
            export("binary-boosting", *options)
