import json

import pandas as pd
from dvc_render import VegaRenderer

from scoreline.core.escaping import series_label, write_series

LABELS = ["</script><script>alert(1)</script>", "<!--<script>", "<=50K", "=1+1", "-1", "Bogotá"]


def written(tmp_path):
    write_series(tmp_path / "roc.csv", pd.DataFrame({"model": LABELS, "x": 0.5}))
    return pd.read_csv(tmp_path / "roc.csv", dtype=str)


def test_no_label_can_end_the_script_of_a_dvc_plot(tmp_path):
    points = written(tmp_path).to_dict("records")
    page = VegaRenderer(points, "roc", x="x", y="model").generate_html()
    assert page.count("</script") == 1
    assert "<!--" not in page
    assert json.dumps("<=50K") in page


def test_labels_look_the_same_and_can_be_found_again(tmp_path):
    found = written(tmp_path).model.tolist()
    assert found == [series_label(label) for label in LABELS]
    assert [label.replace("\N{WORD JOINER}", "").lstrip("'") for label in found] == LABELS
