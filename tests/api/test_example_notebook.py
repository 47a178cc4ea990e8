import json
import os
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.support import ROOT


@pytest.mark.slow
def test_the_notebook_ends_with_her_bins_and_cut_off_in_the_workbook_and_pmml(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    cells, names = json.loads((ROOT / "examples/scorecard.ipynb").read_bytes())["cells"], {}
    for cell in cells:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    sheets = pd.read_excel("model.xlsx", sheet_name=None, header=2, engine="openpyxl")
    bins = sheets["Points"].query("Column == 'debt_ratio'")
    assert bins["Up to"].dropna().tolist() == [0.15, 0.3, 0.45, 0.6]
    cut_off = names["params"]["decision"]["threshold"]
    chosen = sheets["Strategy"].set_index("Cut-off").loc[cut_off]
    assert cut_off < 0.2 and chosen["Expected loss"] < 0.04 * chosen["Amount booked"]
    assert 'value="0.45"' in Path("card.pmml").read_text(encoding="utf-8")
