"""Draw the figures, write the report and the workbook, and say how the run came out."""

from scoreline.core.files import write_text
from scoreline.report.findings import closing_lines
from scoreline.report.report import make_report
from scoreline.report.results import Results
from scoreline.report.workbook import write_model_workbook
from scoreline.studies import paths
from scoreline.studies.study import Study, run_stage


def main(study: Study) -> None:
    results = Results(study)
    html, drawings = make_report(results)
    folder = study / paths.REPORT_PLOTS
    for path in folder.glob("*.svg"):
        if path.stem not in drawings:
            path.unlink()
    for name, svg in drawings.items():
        write_text(folder / f"{name}.svg", svg)
    write_text(study / paths.REPORT, html)
    write_model_workbook(results, study / paths.WORKBOOK)
    print(f"\n{closing_lines(results)}\n")


if __name__ == "__main__":
    run_stage(main)
