"""Fuzz the model-file reader: python -m tests.fuzz.model_file SECONDS FOLDER [SEED]

A changed file must score or be refused. FOLDER gets one file for each other outcome. A crash or a
hang ends the run, and leaves its cause in FOLDER/current.zip.
"""

import faulthandler
import json
import random
import resource
import shutil
import sys
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

import scoreline
from scoreline.core.errors import UserError
from scoreline.core.schema import Source
from scoreline.features.sql.operations import DIALECTS
from scoreline.report.monitor_page import monitor_file
from scoreline.scoring.sql.model_query import QuerySource, export_sql
from tests.scoring.altered import content_of, write_model
from tests.scoring.make_fixtures import FOLDER, new_rows

MOST_BYTES, MOST_SECONDS = 4 * 2**30, 30
NUMBERS = [
    -1,
    0,
    1,
    2,
    0.5,
    99,
    10**6,
    2**31,
    -(2**31),
    10**9,
    2**63,
    10**30,
    5e-324,
    1e308,
    -1e308,
]
OTHERS = [None, True, "", "x", "%", "{0}", "\0", "(", "²", "--1", "9" * 5000, [], {}, [[1]], [[]]]


def places(node, key=""):
    """Each value's container, its place there, and the name of the field that holds it."""
    for place in node if isinstance(node, dict) else range(len(node)):
        name = f"{key.rpartition('/')[2]}/{place}" if isinstance(place, str) else key
        yield node, place, name
        if isinstance(node[place], dict | list):
            yield from places(node[place], name)


def changed(value, alike, draw):
    """`alike` are values of the same type from elsewhere in the file, which often pass checks."""
    choices = [draw.choice(NUMBERS), draw.choice(OTHERS), *draw.choices(alike, k=3)]
    if isinstance(value, list) and value:
        choices += [value[1:], value[:-1], value[::-1], value * 2, value * 200, [value], []]
    elif isinstance(value, int | float):
        choices += [value + 1, value - 1, -value, *draw.choices(NUMBERS, k=4)]
    elif isinstance(value, str):
        choices += [value[: len(value) // 2], value + draw.choice("'\"%\n\\_"), value.upper()]
    return json.loads(json.dumps(draw.choice(choices)))


def change_content(content, draw):
    """Fields are drawn evenly, or long arrays would get nearly every change."""
    found = list(places(content))
    field = draw.choice(sorted({name for _, _, name in found}))
    node, place, _ = draw.choice([each for each in found if each[2] == field])
    alike = [other[at] for other, at, _ in found if type(other[at]) is type(node[place])]
    if draw.random() < 0.1:
        del node[place]
    else:
        node[place] = changed(node[place], alike, draw)


def change_bytes(data, draw):
    """Mostly near the ends, where a zip has its headers."""
    at = draw.choice([draw.randrange(len(data)), draw.randrange(200), -draw.randrange(1, 160)])
    new = draw.choice([b"", b"\0" * 4, b"\xff" * 4, b"[" * 5000, draw.randbytes(1)])
    return data[:at] + new + data[at:][draw.choice([0, len(new), len(new), len(data)]) :]


def write_case(sound, path, draw):
    content, way = content_of(sound), draw.random()
    if way < 0.1:
        path.write_bytes(change_bytes(sound.read_bytes(), draw))
    elif way < 0.15:
        write_model(path, change_bytes(json.dumps(content).encode(), draw))
    else:
        for _ in range(draw.choice([1, 1, 1, 2, 3])):
            change_content(content, draw)
        write_model(path, content)


def use(path, rows, draw):
    model = scoreline.load(path)
    scored = model.score(rows, reasons=True)
    assert len(scored) == len(rows)
    assert np.isfinite(scored.select_dtypes("float")).all(axis=None)
    if draw.random() < 0.2:
        model.contributions(rows)
        export_sql(model.file, draw.choice(DIALECTS), QuerySource.of(model.file))
    if draw.random() < 0.1:
        labels = model.file.task.labels or [[100]]
        rows.assign(y=[draw.choice(labels)[0] for _ in rows.index]).to_csv(path.with_suffix(".csv"))
        monitor_file(path, Source(path=str(path.with_suffix(".csv"))))


def main(seconds, folder, seed=0):
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    faulthandler.enable()
    # Absurd weights overflow. What counts is that no such score comes out.
    warnings.simplefilter("ignore", RuntimeWarning)
    draw, rows, sound = random.Random(seed), new_rows(), sorted(FOLDER.glob("*.zip"))
    # The only one with dates, history and text features.
    sound += [FOLDER / "binary-logistic-history.zip"] * 10
    path, outcomes, end = Path(folder, "current.zip"), Counter(), time.time() + float(seconds)
    path.parent.mkdir(parents=True, exist_ok=True)
    while time.time() < end:
        write_case(draw.choice(sound), path, draw)
        faulthandler.dump_traceback_later(MOST_SECONDS, exit=True)
        try:
            use(path, rows, draw)
            outcomes["scored"] += 1
        except UserError:
            outcomes["refused"] += 1
        except Exception as error:  # noqa: BLE001 - any other is what we are looking for
            frames = traceback.extract_tb(error.__traceback__)
            last = [frame for frame in frames if "site-packages" not in frame.filename][-1]
            finding = f"{type(error).__name__}-{Path(last.filename).stem}-{last.lineno}"
            if finding not in outcomes:
                print(shutil.copy(path, path.with_stem(finding)), str(error)[:100], flush=True)
            outcomes[finding] += 1
    print(dict(outcomes))
    return bool(outcomes.keys() - {"scored", "refused"})


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
