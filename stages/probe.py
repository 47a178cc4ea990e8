"""Validate params.yaml, and fingerprint what DVC cannot see."""

from scoreline.core import paths
from scoreline.core.errors import run
from scoreline.core.files import read_json, write_json
from scoreline.core.fingerprints import (
    candidate_file,
    fingerprints,
    is_changed,
    remove_other_candidates,
    write_fingerprints,
)
from scoreline.core.metrics import ranking_metric
from scoreline.core.params import load_params
from scoreline.core.template import require_current_pipeline
from scoreline.tables.source import fingerprint


def main() -> None:
    require_current_pipeline()
    params = load_params()
    ranking_metric(params.select.metric, params.target.task, "select.metric")
    files = fingerprints(params)
    for name, entry in params.candidates.items():
        # Checking an entry imports its library, so an unchanged one is not checked again.
        if is_changed(candidate_file(name), files[candidate_file(name)]):
            from scoreline.models.entries import check_entry

            check_entry(name, entry, params.target.task)
    last = read_json(paths.SOURCE_STATE) if paths.SOURCE_STATE.exists() else None
    write_json(paths.SOURCE_STATE, fingerprint(params.source, last))
    write_fingerprints(files)
    remove_other_candidates(params)


if __name__ == "__main__":
    run(main)
