"""What differs between two revisions, and the verdict on it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import ValidationError

from scoreline.compare.comparison import (
    Comparison,
    NoVerdict,
    Pairs,
    compare_cases,
    pair_rows,
    require_same_question,
)
from scoreline.compare.revision import Checked, Revision
from scoreline.core.escaping import code
from scoreline.explain.lookup_tables import card_rows
from scoreline.model.model import Model
from scoreline.splitting.rows import ROW
from scoreline.statistics.metrics import ranking_metric
from scoreline.studies import paths

# What a bin holds. Its words may differ where that does not.
_CONTENT = ["class", "input", "range", "above", "up_to", "values", "blank"]
# Of a card without points: values that agree to this many digits count as the same.
_DIGITS = 4
# A figure of fairness that moves by less than this shows as the same.
_SHOWN = 0.005
# Where the order of the keys shapes the results.
_ORDERED = ("features", "history", "models", "tune", "decision.rules", "decision.bands")
_CUT_OFF = {"cost_fn", "cost_fp", "threshold", "aim", "rules", "bands", "actions"}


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
        first, second = _rows(before, old[names[0]]), _rows(after, new[names[1]])
        if first is not None and second is not None:
            found.append(_between(names, first, second))
    return found


def _between(names: tuple[str, str], before: pd.DataFrame, after: pd.DataFrame) -> CardChanges:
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
    adds = table.get("points", [float(f"{value:.{_DIGITS}g}") for value in table["value"]])
    contents = table[_CONTENT].astype(object).where(table[_CONTENT].notna(), None)
    words = table["bin"].where(table["table"] > 0, "every case")
    keys = contents.itertuples(index=False, name=None)
    return dict(zip(keys, zip(words, adds, strict=True), strict=True))


def _scorecards(revision: Revision) -> dict[str, Path]:
    """Each card's folder. A bagged one has many tables an input, which no one reads bin by bin."""
    entries, champion = revision.params.candidates.items(), revision.summary.champion
    single = [n for n, e in entries if e.kind == "scorecard" and e.bags == e.seeds == 1]
    cards = {name: paths.CANDIDATES / name for name in single}
    retrained = paths.RETRAINED / champion
    if json.loads(revision.read(retrained / "details.json") or "{}").get("origin") in cards:
        cards[champion] = retrained
    return cards


def _rows(revision: Revision, folder: Path) -> pd.DataFrame | None:
    """None if DVC no longer has the card, or another version wrote it. No verdict needs it."""
    try:
        model = Model.model_validate_json(revision.read(folder / "model.json") or b"")
    except ValidationError:
        return None
    # The training rows only tell which inputs are counts, for the bins' words.
    train = pd.DataFrame(columns=[item.name for item in model.inputs])
    if content := revision.read(paths.TRAIN):
        train = pd.read_parquet(BytesIO(content), columns=list(train))
    return card_rows(model, revision.task, train, {})


@dataclass(frozen=True)
class CheckChange:
    name: str
    # None where the revision has no such check.
    before: Checked | None
    after: Checked | None

    @property
    def is_new_failure(self) -> bool:
        return _status(self.after) == "fail" and _status(self.before) != "fail"

    @property
    def is_changed(self) -> bool:
        """In its status or, for a check of fairness, in its figure."""
        if _status(self.before) != _status(self.after):
            return True
        old, new = (side.figure if side else None for side in (self.before, self.after))
        moved = old is not None and new is not None and abs(new - old) >= _SHOWN
        return moved and self.name.startswith("fairness.")


def changed_checks(before: dict[str, Checked], after: dict[str, Checked]) -> list[CheckChange]:
    """New failures first."""
    pairs = (CheckChange(name, before.get(name), after.get(name)) for name in after | before)
    return sorted((one for one in pairs if one.is_changed), key=lambda one: not one.is_new_failure)


def _status(check: Checked | None) -> str | None:
    return check.status if check else None


class Change(NamedTuple):
    """A value is None where its key is absent."""

    key: str
    before: str | None
    after: str | None


@dataclass
class Changes:
    """Filled in as far as the revisions allow."""

    before: Revision
    after: Revision
    params: list[Change] | None = None
    # Whether each revision's figures belong to its params.
    current: bool = False
    source_changed: bool = False
    paired_by: str = ""
    comparison: Comparison | None = None
    no_verdict: str = ""
    cards: list[CardChanges] = field(default_factory=list)
    checks: list[CheckChange] = field(default_factory=list)

    @property
    def new_failures(self) -> list[CheckChange]:
        return [change for change in self.checks if change.is_new_failure]

    @property
    def lost_checks(self) -> bool:
        """Whether only the earlier revision was validated, so that a new failure would not show."""
        return self.current and self.before.checks is not None and self.after.checks is None

    @property
    def passes(self) -> bool:
        no_worse = self.comparison is not None and self.comparison.verdict != "worse"
        return no_worse and not self.new_failures and not self.lost_checks


def review(before: Revision, after: Revision) -> Changes:
    found = Changes(before, after)
    try:
        found.params = list(changed_params(before.written_params, after.written_params))
        before.require_current()
        after.require_current()
        old_checks, new_checks = before.checks or {}, after.checks
        found.checks = [] if new_checks is None else changed_checks(old_checks, new_checks)
        found.current = True
        found.source_changed = before.locked("fetch") != after.locked("fetch")
        require_same_question(before.task, after.task)
        found.cards = changed_cards(before, after)
        old, new = (side.cases() for side in (before, after))
        pairs = _pairs(before, after, new[ROW].to_numpy())
        found.paired_by = pairs.by
        cuts = [side.params.decision.model_dump(include=_CUT_OFF) for side in (before, after)]
        # The count of inputs that adjusts R² belongs to a model, not to rows that can be paired.
        metric = metric_of(after).removeprefix("adjusted_")
        timings = [side.timing for side in (before, after) if side.timing]
        comparison = compare_cases(old, new, pairs, metric, cuts[0] != cuts[1], timings)
        _require_fair_win(comparison, before, after)
        found.comparison = comparison
    except NoVerdict as reason:
        found.no_verdict = str(reason)
    return found


def _require_fair_win(comparison: Comparison, before: Revision, after: Revision) -> None:
    """A model file's scores are not out of fold for the rows that it learned from."""
    winner, loser = (after, before) if comparison.verdict == "better" else (before, after)
    file, other = winner.existing, loser.existing
    is_win = comparison.verdict != "no measurable difference"
    if is_win and file and file.may_be_flattered and not (other and other.hash == file.hash):
        raise NoVerdict(
            f"{code(winner.name)} does better, but its champion comes from {code(file.file)}, "
            "which may have learned from these rows. Compare on rows after its training period."
        )


def metric_of(revision: Revision) -> str:
    params = revision.params
    return ranking_metric(params.select.metric, params.target.task, "select.metric")


def _pairs(before: Revision, after: Revision, rows: np.ndarray) -> Pairs:
    """`rows` pair with themselves, where both revisions read the same table."""
    if before.locked("clean") != after.locked("clean"):
        first, second = (side.table(paths.CLEAN_TABLE) for side in (before, after))
        old, new = (s.params.source.model_dump(exclude={"path", "sha256"}) for s in (before, after))
        same_source = before.locked("fetch") == after.locked("fetch") and old == new
        if not same_source or first[ROW].max() != second[ROW].max():
            return pair_rows(first, second, after.keys or before.keys)
    return Pairs(rows, rows, "position")


def changed_params(before: dict[str, Any], after: dict[str, Any], at: str = "") -> Iterator[Change]:
    for key in {**before, **after}:
        old, new = before.get(key), after.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from changed_params(old, new, f"{at}{key}.")
        elif _shown(before, key) != _shown(after, key):
            yield Change(f"{at}{key}", _shown(before, key), _shown(after, key))
    first, second = [key for key in before if key in after], [key for key in after if key in before]
    if at[:-1] in _ORDERED and first != second:
        yield Change(f"{at[:-1]} (order)", ", ".join(map(str, first)), ", ".join(map(str, second)))


def _shown(section: dict[str, Any], key: str) -> str | None:
    if key not in section:
        return None
    value = section[key]
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
