import pandas as pd
import pytest

import scoreline
from scoreline.core.errors import UserError
from tests.scoring.commands import scored
from tests.support import synthetic_table

pytestmark = pytest.mark.filterwarnings("ignore::scoreline.scoring.UnseenValuesWarning")


def test_what_spark_skips_is_skipped_and_named(loans, tmp_path, capsys):
    hidden = ["_temporary/0/a.parquet", ".staging/a.parquet", "_b.parquet", "c._COPYING_"]
    for name in ["a.parquet", "000000_0", "_day=1/a.parquet", *hidden]:
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        synthetic_table(rows=5).to_parquet(tmp_path / "in" / name)
    for name in ("_SUCCESS", ".a.parquet.crc", "more.csv"):
        (tmp_path / "in" / name).write_text("x")
    scored(loans, tmp_path / "in", tmp_path / "out")
    written = {
        path.relative_to(tmp_path / "out").as_posix() for path in tmp_path.glob("out/**/*.*")
    }
    assert written == {"a.parquet", "000000_0.parquet", "_day=1/a.parquet"}
    assert capsys.readouterr().err.splitlines() == [
        "Scored 15 rows.",
        "Skipped, as hidden or not Parquet: .staging/a.parquet, _b.parquet, "
        "_temporary/0/a.parquet, more.csv.",
    ]
    (tmp_path / "in/_delta_log").mkdir()
    (tmp_path / "in/_delta_log/0.json").touch()
    with pytest.raises(UserError, match="Delta Lake table"):
        scored(loans, tmp_path / "in", tmp_path / "out")


def test_hive_partitions_are_columns(loans, tmp_path):
    table = synthetic_table(rows=30).assign(grade="own", late=lambda t: t.late.clip(0, 1))
    table.loc[:2, "region"] = None
    table.to_parquet(tmp_path / "in", partition_cols=["grade", "region", "late"])
    scored(loans, tmp_path / "in", tmp_path / "out")
    parts = [pd.read_parquet(path) for path in tmp_path.glob("out/grade_=own/*/*/*.parquet")]
    found = pd.concat(parts).sort_values("id", ignore_index=True)
    pd.testing.assert_frame_equal(found, scoreline.load(loans).score(table))


def test_a_shift_spread_over_tiny_parts_stops_the_folder(loans, tmp_path):
    table = synthetic_table(rows=6).assign(income=20.0)
    table.to_parquet(tmp_path / "in", partition_cols=["id"])
    with pytest.raises(UserError, match="income is far"):
        scored(loans, tmp_path / "in", tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["in"]
    scored(loans, tmp_path / "in", tmp_path / "out", "--allow-shift")
    assert pd.read_parquet(tmp_path / "out").id.nunique() == 6
