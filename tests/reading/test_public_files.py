import pandas as pd
import pytest

from scoreline.reading.replay import replay_file
from scoreline.reading.table import Hints, read_table

# File, shape, and for some columns a sum, or a label with its count. None counts blanks.
FILES = [
    ("clean/taiwan.csv", (30000, 25), {"default_payment_next_month": 6636}),
    ("clean/ames.csv", (2930, 74), {"sale_price": 529732456, "mas_vnr_type": ("None", 1775)}),
    ("clean/cs-training.csv.zip", (150000, 12), {"monthly_income": (None, 29731)}),
    ("clean/hmeq.csv", (5960, 13), {"bad": 1189, "debtinc": (None, 1267)}),
    ("clean/bank-full.csv.gz", (45211, 17), {"y": ("yes", 5289)}),
    ("clean/Dry_Bean_Dataset.xlsx", (13611, 17), {}),
    ("clean/lendingclub_2018.csv.gz", (31766, 45), {"loan_status": 8082}),
    ("as-saved/default of credit card clients.csv", (30000, 25), {"limit_bal": 5024529680}),
    ("as-saved/bankloan.csv", (1500, 6), {"debtinc": 14894, "default": 548}),
    ("as-saved/Visualizations.csv", (700, 7), {"доход": 31921, "дефолт": ("да", 183)}),
    ("as-saved/loansData.csv", (2500, 14), {"interest_rate": 32667.49}),
    ("as-saved/Bank_Personal_Loan_Modelling.xlsx", (5000, 14), {"personal_loan": 480}),
    ("as-saved/hmeq.sas7bdat", (5960, 13), {"loan": 110903500}),
    ("as-saved/crx.data", (690, 16), {"column_2": (None, 12), "column_16": ("+", 307)}),
    ("as-saved/german.data", (1000, 21), {"column_21": (2, 300)}),
    ("as-saved/audit_risk.csv", (776, 27), {}),
    ("as-saved/Campaign report.csv", (2, 23), {"impr": 46168}),
    ("failing/zeros_and_dates.xpt", (40, 5), {"app_date": (pd.Timestamp("2022-01-01"), 1)}),
    ("failing/version_8.xpt", (40, 5), {"app_date": (pd.Timestamp("2022-01-01"), 1)}),
    ("failing/blank_last_rows.xpt", (10, 2), {"x": 55}),
    ("failing/stata_table.dta", (1472, 7), {}),
    ("failing/spss_table.sav", (850, 12), {"default": ("Yes", 183)}),
    ("failing/with_header.arff", (200, 21), {}),
    ("failing/merged_and_errors.xlsx", (12, 7), {"region": ("North", 6), "err": (None, 6)}),
]


@pytest.mark.parametrize(("name", "shape", "figures"), FILES, ids=[file[0] for file in FILES])
def test_right_reading(shared_data, name, shape, figures):
    table = read_table(shared_data / name)
    assert (table.frame.shape, table.doubts) == (shape, [])
    for column, figure in figures.items():
        values = table.frame[column]
        if isinstance(figure, tuple):
            label, count = figure
            assert (values.isna() if label is None else values == label).sum() == count
        else:
            assert values.sum() == pytest.approx(figure, abs=1e-6)
    again = pd.concat(replay_file(shared_data / name, table.reading, []), ignore_index=True)
    pd.testing.assert_frame_equal(again, table.frame, check_exact=True)


def test_accounts_are_read_and_their_dates_asked_about(shared_data):
    table = read_table(shared_data / "as-saved/Financial Sample.csv")
    frame = table.frame
    assert frame.shape == (700, 16)
    assert [doubt.key for doubt in table.doubts] == ["columns.types.date"]
    assert (frame["discount_band"] == "None").sum() == (frame["discounts"] == 0).sum() == 53
    assert frame["profit"].min() < 0
    assert (frame["sales"] - frame["cogs"] - frame["profit"]).abs().max() < 0.02


@pytest.mark.parametrize(
    ("name", "column", "value", "odd"),
    [
        ("territory_na.csv", "territory", "NA", 0),
        ("whole_dollars.csv", "sales", 1706, 0),
        ("area_sq_ft.csv", "area", 623, 0),
        ("flats_gbk.csv", "总价", 335, 0),
        ("flats_gbk.csv", "面积", 76.76, 1),
        ("area_ranges.csv", "total_sqft", 1056, 22),
        ("decimal_ids.parquet", "decid", "12345678901234567891", 0),
    ],
)
def test_awkward_cells_get_their_values(shared_data, name, column, value, odd):
    table = read_table(shared_data / "failing" / name, hints=Hints(unreadable=[column] * bool(odd)))
    assert value in table.frame[column].tolist()
    assert table.account.columns[column].changed.get("unreadable", 0) == odd
