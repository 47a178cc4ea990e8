"""Run parts of the benchmark, keep their results, and write docs/benchmarks.md."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks import quality, related, related_gain, scale, serving, speed
from benchmarks.page import write_page
from benchmarks.studies import RESULTS, ROOT, Row, Setup
from benchmarks.tables import TABLES
from scoreline.core.files import read_json, write_json

_SPEED = (speed.runs, speed.python, speed.scoring, speed.grid, speed.network, speed.reading)
PARTS: dict[str, Callable[[Setup], Iterator[Row]]] = {
    **{f"taiwan-{seed}": partial(quality.taiwan, seed) for seed in (101, 102, 103)},
    **{f"tables-{n}": partial(quality.table, n) for n in TABLES},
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
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data/clean")
    parser.add_argument(
        "--skip", action="append", default=[], choices=quality.SKIPPABLE, help="a peer to leave out"
    )
    arguments = parser.parse_args()
    for start in arguments.parts or [""]:
        if not (names := [name for name in PARTS if name.startswith(start)]):
            parser.error(f"no part starts with {start}")
        for name in names:
            if name == start or name not in _ONLY_BY_NAME:
                _run_part(name, arguments.data.resolve(), arguments.skip)


def _run_part(name: str, data: Path, skipped: list[str]) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for row in PARTS[name](Setup(Path(scratch), data, skipped)):
            print(name, row, flush=True)
            rows.append(row)
    write_json(RESULTS / f"{name}.json", rows)
    recorded = [RESULTS / f"{part}.json" for part in PARTS]
    write_page([row for path in recorded if path.exists() for row in read_json(path)])


if __name__ == "__main__":
    main()
