"""Run parts of the benchmark, keep their results, and write docs/benchmarks.md."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks import quality, related, related_gain, scale, serving, speed
from benchmarks.page import write_page
from benchmarks.studies import RESULTS, ROOT, Row, Setup
from benchmarks.tables import CREDIT, DATES_AND_TEXT
from scoreline.core.files import read_json, write_json
from scoreline.core.release import VERSION

_SPEED = (speed.runs, speed.python, speed.scoring, speed.grid, speed.network, speed.reading)
PARTS: dict[str, Callable[[Setup], Iterator[Row]]] = {
    **{f"tables-{name}": partial(quality.table, name) for name in DATES_AND_TEXT},
    **{f"cards-{name}": partial(quality.card, name) for name in CREDIT},
    **{f"speed-{part.__name__}": part for part in _SPEED},
    "serving-mlflow": serving.like_model,
    "serving-default": serving.default_model,
    **{f"scale-{shape}": partial(scale.stages, shape) for shape in scale.SHAPES},
    "scale-scoring": scale.scoring,
    "related-featuretools": partial(related.beside, "featuretools", 20_000),
    # Past 5,000 cases, getML gave zeros here.
    "related-getml": partial(related.beside, "getML", 5_000),
    "related-small": partial(related.large, 100_000, 0),
    "related-large": partial(related.large, 1_000_000, 0),
    "related-crowded": partial(related.large, 1_000_000, 0.1),
    **{f"related-gain-{name}": partial(related_gain.gain, name) for name in related_gain.TASKS},
}
# getML's engine is set up to report to its makers, so it runs only when asked for by name.
_ONLY_BY_NAME = {"related-getml"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"the start of any of: {', '.join(PARTS)}")
    parser.add_argument("--data", type=Path, default=ROOT, help="the folder of public files")
    arguments = parser.parse_args()
    for start in arguments.parts or [""]:
        if not (names := [name for name in PARTS if name.startswith(start)]):
            parser.error(f"no part starts with {start}")
        for name in names:
            if name == start or name not in _ONLY_BY_NAME:
                _run_part(name, arguments.data.resolve())


def _run_part(name: str, data: Path) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for row in PARTS[name](Setup(Path(scratch), data)):
            print(name, row, flush=True)
            rows.append(row | {"version": VERSION})
    write_json(RESULTS / f"{name}.json", rows)
    recorded = {part: RESULTS / f"{part}.json" for part in PARTS}
    write_page({part: read_json(path) for part, path in recorded.items() if path.exists()})


if __name__ == "__main__":
    main()
