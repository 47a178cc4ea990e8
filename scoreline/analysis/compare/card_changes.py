"""Which inputs, bins and points differ between two revisions' scorecards."""

import json
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from pydantic import ValidationError

from scoreline.analysis.compare.revision import Revision
from scoreline.analysis.explain.lookup_tables import card_rows
from scoreline.model.model import Model
from scoreline.studies import paths

# What a bin holds. Its words may differ where that does not.
_CONTENT = ["class", "input", "range", "above", "up_to", "values", "blank"]
# Of a card without points: values that agree to this many digits count as the same.
_DIGITS = 4


class BinChange(NamedTuple):
    """The base has no input. Points are None on the side that lacks the bin."""

    class_name: str | None
    input: str
    bin: str
    before: float | None
    after: float | None


@dataclass(frozen=True)
class CardChanges:
    # The model's name in each revision.
    before: str
    after: str
    added: list[str]
    removed: list[str]
    bins: list[BinChange]


def changed_cards(before: Revision, after: Revision) -> list[CardChanges]:
    """For each scorecard of both revisions, and for the champions if they are two scorecards."""
    old, new = _scorecards(before), _scorecards(after)
    pairs = [(name, name) for name in new if name in old]
    champions = before.summary.champion, after.summary.champion
    if champions[0] in old and champions[1] in new and champions not in pairs:
        pairs.append(champions)
    found = []
    for names in pairs:
        models = [_model(before, old[names[0]]), _model(after, new[names[1]])]
        if models[0] and models[1]:
            tables = (
                _rows(side, model) for side, model in ((before, models[0]), (after, models[1]))
            )
            found.append(between(names, *tables))
    return found


def between(names: tuple[str, str], before: pd.DataFrame, after: pd.DataFrame) -> CardChanges:
    """Of two tables from `card_rows`."""
    old, new = _by_content(before), _by_content(after)
    bins = []
    for content in {**old, **new}:
        (words, first), (words_now, second) = (side.get(content, ("", None)) for side in (old, new))
        if first != second:
            bins.append(BinChange(content[0], content[1], words_now or words, first, second))
    inputs = [dict.fromkeys(table["input"]) for table in (before, after)]
    order = {name: place for place, name in enumerate(inputs[1] | inputs[0])}
    return CardChanges(
        *names,
        added=[name for name in inputs[1] if name not in inputs[0]],
        removed=[name for name in inputs[0] if name not in inputs[1]],
        bins=sorted(bins, key=lambda one: (one.class_name or "", order[one.input])),
    )


def _by_content(table: pd.DataFrame) -> dict[tuple, tuple[str, float]]:
    adds = (
        table["points"]
        if "points" in table
        else [float(f"{x:.{_DIGITS}g}") for x in table["value"]]
    )
    contents = table[_CONTENT].astype(object).where(table[_CONTENT].notna(), None)
    words = table["bin"].where(table["table"] > 0, "every case")
    keys = contents.itertuples(index=False, name=None)
    return dict(zip(keys, zip(words, adds, strict=True), strict=True))


def _scorecards(revision: Revision) -> dict[str, Path]:
    """Each card's folder. A bagged one has many tables an input, which no one reads bin by bin."""
    entries, champion = revision.params.candidates.items(), revision.summary.champion
    cards = {n: paths.CANDIDATES / n for n, e in entries if e.kind == "scorecard" and e.bags == 1}
    retrained = paths.RETRAINED / champion
    if json.loads(revision.read(retrained / "details.json") or "{}").get("origin") in cards:
        cards[champion] = retrained
    return cards


def _model(revision: Revision, folder: Path) -> Model | None:
    """None if DVC no longer has it, or another version wrote it. The verdict does not need it."""
    try:
        return Model.model_validate_json(revision.read(folder / "model.json") or b"")
    except ValidationError:
        return None


def _rows(revision: Revision, model: Model) -> pd.DataFrame:
    """The training rows only tell which inputs are counts, for the bins' words."""
    content, names = revision.read(paths.TRAIN), [item.name for item in model.inputs]
    train = (
        pd.read_parquet(BytesIO(content), columns=names) if content else pd.DataFrame(columns=names)
    )
    return card_rows(model, revision.task, train, {})
