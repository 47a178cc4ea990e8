"""The example studies that scoreline carries: their params and their tables."""

import runpy
import shutil
from pathlib import Path

from scoreline.core.addresses import database_file
from scoreline.core.errors import UserError, unknown
from scoreline.core.files import write_text
from scoreline.core.params import read_yaml
from scoreline.studies import paths
from scoreline.studies.template import template_root

# Its params are those at the root, which every new study starts from.
_DEFAULT = "taiwan"


def example_names() -> list[str]:
    found = template_root().glob(f"examples/*/{paths.PARAMS}")
    return sorted([_DEFAULT, *(path.parent.name for path in found)])


def example_params(name: str) -> Path:
    if name not in example_names():
        raise unknown("--example", name, example_names(), "example")
    return template_root() / ("" if name == _DEFAULT else f"examples/{name}") / paths.PARAMS


def write_example_table(name: str, study: Path) -> None:
    """Put the example's table where its params expect it."""
    params = example_params(name)
    address = read_yaml(params)["source"]["path"]
    path = Path(database_file(address) or address)
    generator, bundled = params.with_name("generate.py"), template_root() / path
    if database_file(address):
        runpy.run_path(str(generator))["write_database"](study / path)
    elif generator.is_file():
        write_text(study / path, runpy.run_path(str(generator))["csv_text"]())
    elif bundled.is_file():
        (study / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(bundled, study / path)
        # The table's credit goes with it.
        shutil.copyfile(bundled.with_name("README.md"), (study / path).with_name("README.md"))
    else:
        raise UserError(
            f"The table of the {name} example may not be passed on. Download {path.name} "
            f"yourself, as docs/examples.md says, and add: --data {path.name}"
        )
