"""models/final.zip, which exists only while `select.refit` is true.

DVC has no optional outputs. So it tracks the folder models/refit, and this is a link into it:
whatever DVC runs, restores or checks out, the link leads to that revision's refit or to nothing.
"""

from scoreline.studies import paths
from scoreline.studies.study import Study


def renew_final_link(study: Study) -> None:
    link = study / paths.FINAL_FILE
    link.unlink(missing_ok=True)
    if not study.params.select.refit:
        return
    link.parent.mkdir(exist_ok=True)
    try:
        link.symlink_to(paths.REFIT_FILE.relative_to(paths.FINAL_FILE.parent))
    except OSError:
        print(f"This system allows no links, so the refit will be at {paths.REFIT_FILE} alone.")
