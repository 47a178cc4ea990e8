from types import SimpleNamespace

import numpy as np
import pandas as pd

from scoreline.compare.changes import BinChange, changed_cards
from scoreline.core.schema import Entry
from scoreline.report.review import card_blocks
from scoreline.studies import paths
from tests.kinds.readable import events, fitted, rows_of, sample_of

RANDOM = np.random.default_rng(0)
LATE, X = RANDOM.poisson(1.5, 2000).astype(float), RANDOM.normal(size=2000)
JOB = RANDOM.choice(["cook", "<b>|pilot"], 2000)
ROWS = rows_of({"late": LATE, "x": X, "job": JOB}, events(0.7 * LATE + X + (JOB == "cook") - 2))
EDGES = {"late": [0, 1, 3], "x": [0]}


def revision(name="card", lost=False, **params):
    model, _ = fitted("scorecard", sample_of(ROWS), **{"edges": EDGES} | params)
    files = {
        paths.CANDIDATES / name / "model.json": model.model_dump_json().encode(),
        paths.TRAIN: pd.DataFrame.to_parquet(ROWS.frame),
    }
    return SimpleNamespace(
        params=SimpleNamespace(candidates={name: Entry(kind="scorecard")}),
        summary=SimpleNamespace(champion=name),
        task=ROWS.task,
        read={}.get if lost else files.get,
    )


def test_one_bin_set_by_hand_is_the_only_change():
    before = revision(points={"late": {2: -20}})
    (card,) = changed_cards(before, revision(points={"late": {2: -35}}))
    assert card.bins == [BinChange(None, "late", "2 to 3", -20, -35)]
    assert "- The same bins, with other points: `late`." in card_blocks([card])
    assert card_blocks(changed_cards(before, before))[1] == "No input, bin or points changed."


def test_inputs_and_bins_that_come_and_go_even_under_another_name():
    after = revision("second", drop="x", edges={"late": [0, 3]})
    (card,) = changed_cards(revision(drop="job"), after)
    assert (card.added, card.removed) == (["job"], ["x"])
    assert [one.bin for one in card.bins if one.input == "late" and one.before is None] == [
        "1 to 3, or blank"
    ]
    heading, summary, table = card_blocks([card])
    assert heading == "### Scorecard `card` → `second`"
    assert "- Other bins: `late`." in summary
    assert r"`<b>\|pilot" in table


def test_a_card_that_is_no_longer_stored_is_passed_over():
    assert changed_cards(revision(lost=True), revision()) == []


def test_a_champion_that_a_requirement_trained_again_is_held_against_the_last_one():
    before, after, folder = revision(), revision(), paths.RETRAINED / "card_without_x"
    files = {
        folder / "model.json": revision(drop="x").read(paths.CANDIDATES / "card/model.json"),
        folder / "details.json": b'{"origin": "card"}',
    }
    after.summary.champion = folder.name
    after.read = lambda path: files.get(path) or before.read(path)
    assert [card.removed for card in changed_cards(before, after)] == [[], ["x"]]
