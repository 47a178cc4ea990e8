"""reports/model.xlsx, and scores as a workbook, read back by another library."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from scoreline.core import limits
from scoreline.core.errors import UserError
from scoreline.core.excel import SheetTable, write_workbook
from scoreline.report.results import Results
from scoreline.report.workbook import write_model_workbook
from tests.report.studies import drawings_of, words_of
from tests.scoring.commands import scored
from tests.scoring.make_fixtures import FOLDER
from tests.support import Study, synthetic_table

EVERY = {"Summary", "Columns", "Checks", "Stability"}
CARD = {"Points", "Bins", "Coefficients", "Left out"}
TEXTS = ["=1+1", "+1", "@A1", "{=A1}", "https://example.org", "007", "<r><t>x</t></r>", " a & b "]


def sheets_of(study):
    return pd.read_excel(
        study.folder / "reports/model.xlsx", sheet_name=None, header=2, engine="openpyxl"
    )


def test_text_stays_text_and_numbers_stay_numbers():
    numbers = [1, 0.25, 10**15 + 1, True, np.nan, np.inf, None, pd.NA]
    frame, file = pd.DataFrame({"=A2": TEXTS, "x": pd.array(numbers, object)}), io.BytesIO()
    write_workbook(file, {"Sheet": [SheetTable(frame, "=title()", "=note()", {"x": "0.0%"})]})
    sheet = openpyxl.load_workbook(file).active
    assert [cell.value for cell in sheet["A"]] == ["=title()", "=note()", "=A2", *TEXTS]
    assert all(cell.data_type == "s" and not cell.hyperlink for cell in sheet["A"])
    found = [cell.value for cell in sheet["B"][3:]]
    assert found == [1, 0.25, "1000000000000001", True, None, "inf", None, None]
    assert sheet["B4"].number_format == "0.0%"


def test_a_cell_too_long_for_excel_is_refused_and_never_cut():
    with pytest.raises(UserError, match="32,767 characters"):
        write_workbook(io.BytesIO(), {"Sheet": [SheetTable(pd.DataFrame({"x": ["a" * 40_000]}))]})


def test_scores_in_excel_equal_those_in_parquet_within_its_limit(tmp_path, monkeypatch):
    model, rows = FOLDER / "binary-scorecard.zip", tmp_path / "rows.parquet"
    synthetic_table(rows=len(TEXTS), seed=5).assign(id=TEXTS).to_parquet(rows)
    expected = scored(model, rows, tmp_path / "scores.parquet", "--reasons")
    monkeypatch.setattr(limits, "SHEET_ROWS", len(TEXTS))
    scored(model, rows, tmp_path / "scores.xlsx", "--reasons")
    found = pd.read_excel(tmp_path / "scores.xlsx", dtype={"id": str}, engine="openpyxl")
    assert list(found) == list(expected) and found.id.tolist() == expected.id.tolist()
    assert found.points.tolist() == expected.points.tolist()
    assert found.probability.tolist() == pytest.approx(expected.probability.tolist(), rel=1e-14)
    monkeypatch.setattr(limits, "SHEET_ROWS", len(TEXTS) - 1)
    with pytest.raises(UserError, match="An Excel sheet holds 7 rows"):
        scored(model, rows, tmp_path / "more.xlsx")
    assert not (tmp_path / "more.xlsx").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "own"),
    [
        ("loans", {"Bands", "Strategy", *CARD}),
        ("awkward", {"Bands", "Strategy"}),
        ("prices", {"Bands", *CARD}),
        ("classes", {"Classes", *CARD}),
        ("useless", {"Bands", "Strategy"}),
    ],
)
def test_each_task_has_its_sheets_no_formula_and_the_same_bytes(reported, tmp_path, name, own):
    study = reported(name)
    book = openpyxl.load_workbook(path := study.folder / "reports/model.xlsx")
    assert set(book.sheetnames) - {"Coefficients"} == (EVERY | own) - {"Coefficients"}
    assert not any(cell.data_type == "f" for sheet in book for row in sheet for cell in row)
    write_model_workbook(Results(study.files), tmp_path / "again.xlsx")
    assert (tmp_path / "again.xlsx").read_bytes() == path.read_bytes()


@pytest.mark.slow
def test_a_priced_card_has_the_same_figures_in_the_workbook_the_page_and_the_metrics(tmp_path):
    decision = {"amount": "income", "loss_share": 0.4, "cost_fn": 9000, "cost_fp": 3000}
    decision["bands"] = {"approve": 0.2, "refer": 0.3, "decline": 1}
    models = {"card": {"kind": "scorecard"}}
    study = Study.synthetic(tmp_path, models=models, decision=decision).run("report")
    sheets, points = sheets_of(study), pd.read_csv(tmp_path / "reports/tables/card_points.csv")
    assert sheets["Points"]["Points"].tolist() == points.points.tolist()
    assert sheets["Bins"]["Training cases"].tolist() == points.train_count[1:].tolist()
    auc = sheets["Summary"].set_index("Measure").loc["AUC", "Test"]
    assert auc == study.json("metrics/summary.json")["test"]["roc_auc"]
    booked = study.json("metrics/decision.json")["outcome"]["booked"]
    chosen = sheets["Strategy"].set_index("Cut-off").loc[0.2]
    assert [chosen["Amount booked"], chosen["Expected profit"]] == [
        booked["amount"],
        booked["profit"],
    ]
    page = words_of((tmp_path / "reports/report.html").read_text(encoding="utf-8"))
    assert f"{booked['profit']:,.0f}" in page and "its amount times 0.4" in page
    charts = drawings_of(study)
    assert {"profit", "amount_booked"} <= set(charts)
    bins = [words_of(svg) for name, svg in charts.items() if name.startswith("bins_")]
    assert len(bins) == points.input.nunique() and all("training test" in one for one in bins)


@pytest.mark.slow
def test_an_amount_has_lift_and_lorenz_charts(reported):
    assert {"lift", "lorenz"} <= set(drawings_of(reported("prices")))
