"""Draw the figures, write the report, and say how the run came out."""

from scoreline.core.errors import run
from scoreline.core.params import load_params
from scoreline.report.closing import closing_lines
from scoreline.report.report import write_report
from scoreline.report.results import Results


def main() -> None:
    results = Results(load_params())
    write_report(results)
    print(f"\n{closing_lines(results)}\n")


if __name__ == "__main__":
    run(main)
