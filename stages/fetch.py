"""Copy or download the source's bytes into the study."""

from scoreline.reading.fetch import fetch
from scoreline.studies import paths
from scoreline.studies.study import Study, run_stage


def main(study: Study) -> None:
    fetch(study.params.source, study / paths.SOURCE, study.root)


if __name__ == "__main__":
    run_stage(main)
