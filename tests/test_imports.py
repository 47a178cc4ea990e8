"""What imports what. The order of the folders is a contract in pyproject.toml."""

import subprocess
import sys
from graphlib import TopologicalSorter

import grimp
import pytest

from tests.scoring.make_fixtures import FOLDER
from tests.support import ROOT


def test_no_modules_import_each_other_even_lazily():
    graph = grimp.build_graph("scoreline", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


@pytest.mark.slow
def test_loading_a_model_imports_nothing_of_training_or_of_reading_files():
    code = "import sys, scoreline; scoreline.load(sys.argv[1]); print(*sys.modules)"
    command = [sys.executable, "-c", code, FOLDER / "binary-blend.zip"]
    loaded = subprocess.check_output(command, cwd=ROOT, text=True).split()
    ours = [name.removeprefix("scoreline.") for name in loaded if name.startswith("scoreline.")]
    folders = {name.partition(".")[0] for name in ours}
    assert folders == {"core", "reading", "features", "model", "scoring"}
    assert "reading.files" not in ours and len(ours) < 70
    assert not {"sklearn", "scipy", "lightgbm", "duckdb", "sqlglot", "ruamel"} & set(loaded)
