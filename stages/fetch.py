"""Copy, download or query the study's sources into its data folder."""

from scoreline.reading.sources.fetch import fetch_sources
from scoreline.studies.study import Study, run_stage


def main(study: Study) -> None:
    fetch_sources(study)


if __name__ == "__main__":
    run_stage(main)
