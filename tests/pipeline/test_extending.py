"""Follow docs/architecture.md in a copy of the library, which then runs a whole study."""

import re
import shutil
import subprocess
import sys

from scoreline.core.files import read_json
from tests.support import ROOT

KIND, METRIC = re.findall(r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.S)
# The working folder comes first on the path, so its copy of the library is the one that runs.
PROGRAM = f"""
import sys
sys.path.append({str(ROOT)!r})
from tests.support import Study
models = dict(middle=dict(kind="median"), linear=dict(kind="linear"))
Study.synthetic(".", "regression", models=models, select=dict(metric="large_error")).run("report")
"""


def add_after(path, line, addition):
    text = path.read_text()
    assert text.count(line) == 1
    path.write_text(text.replace(line, line + addition))


def test_a_kind_is_one_file_and_one_line_and_a_metric_one_entry(tmp_path):
    library = shutil.copytree(ROOT / "scoreline", tmp_path / "scoreline")
    (library / "kinds/median.py").write_text(KIND)
    add_after(library / "kinds/kind.py", "KINDS = (\n", '"median",\n')
    add_after(library / "statistics/metrics.py", "METRICS = {\n", METRIC)
    done = subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    figures = read_json(tmp_path / "metrics/models.json")
    assert figures["linear"]["cv"]["large_error"] < figures["middle"]["cv"]["large_error"]
    assert "arge error" in (tmp_path / "reports/report.html").read_text(encoding="utf-8")
