"""Validate params.yaml, and fingerprint what DVC cannot see."""

from scoreline.core.errors import listing
from scoreline.new_study.params_file import add_declared_keys
from scoreline.reading.sources.fetch import probe_sources
from scoreline.statistics.metrics import ranking_metric
from scoreline.studies.probe import (
    refuse_sources_among_outputs,
    remove_leftovers,
    renew_final_link,
    write_fingerprints,
)
from scoreline.studies.study import Study, is_frozen, require_current_pipeline, run_stage


def main(study: Study) -> None:
    params = study.params
    refuse_sources_among_outputs(study)
    ranking_metric(params.select.metric, params.target.task, "select.metric")
    if not is_frozen(study.root, "fetch"):
        probe_sources(study)
    write_fingerprints(study)
    remove_leftovers(study)
    renew_final_link(study)


def under_dvc(study: Study) -> None:
    require_current_pipeline(study.root)
    if added := add_declared_keys(study):
        print(f"Added to params.yaml for DVC to track, with their defaults: {listing(added)}.")
    main(Study(study.root))


if __name__ == "__main__":
    run_stage(under_dvc)
