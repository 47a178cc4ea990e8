"""Validate params.yaml, and fingerprint what DVC cannot see."""

from scoreline.reading.sources.fetch import probe_sources
from scoreline.statistics.metrics import ranking_metric
from scoreline.studies.brought_in import brought_in
from scoreline.studies.declared_outputs import (
    declared_outputs,
    refuse_sources_among,
    remove_unfinished,
)
from scoreline.studies.final_link import renew_final_link
from scoreline.studies.fingerprints import (
    candidate_file,
    fingerprints,
    is_changed,
    remove_other_candidates,
    write_fingerprints,
)
from scoreline.studies.notes_file import read_notes
from scoreline.studies.study import Study, run_stage
from scoreline.studies.template import require_current_pipeline


def main(study: Study) -> None:
    require_current_pipeline(study.root)
    params, outputs = study.params, declared_outputs(study)
    refuse_sources_among(outputs, study)
    ranking_metric(params.select.metric, params.target.task, "select.metric")
    notes = read_notes(study)
    probe_sources(study)
    files = fingerprints(params, brought_in(study), notes)
    # An external model may need LightGBM's wrappers, which the other kinds load it without.
    for name, entry in sorted(params.candidates.items(), key=lambda one: one[1].kind != "external"):
        # Checking an entry imports its library, so an unchanged one is not checked again.
        if is_changed(study / candidate_file(name), files[candidate_file(name)]):
            from scoreline.training.entries import check_entry

            check_entry(name, entry, params.target.task)
    write_fingerprints(study, files)
    remove_other_candidates(study)
    remove_unfinished(outputs)
    renew_final_link(study)


if __name__ == "__main__":
    run_stage(main, after_probe=False)
