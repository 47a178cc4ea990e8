"""Draw the figures, write the report, and say how the run came out."""

from scoreline.report.closing import closing_lines
from scoreline.report.report import write_report
from scoreline.report.results import Results
from scoreline.studies.study import Study, run_stage


def main(study: Study) -> None:
    results = Results(study)
    write_report(results)
    print(f"\n{closing_lines(results)}\n")


if __name__ == "__main__":
    run_stage(main)
