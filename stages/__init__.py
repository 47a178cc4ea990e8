"""One script a stage of dvc.yaml. `scoreline upgrade` replaces this folder."""

import sys
from importlib.util import find_spec

if not (find_spec("scoreline") and find_spec("pydantic")):
    sys.exit(
        f"\nDVC runs stages with the first python on PATH, and {sys.executable} has no scoreline.\n"
        "Activate the environment that has it, as in: source .venv/bin/activate\n"
    )

from scoreline.core.startup import set_up_process

set_up_process()
