"""What differs between two revisions, and the verdict on it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from scoreline.analysis.compare.card_changes import CardChanges, changed_cards
from scoreline.analysis.compare.check_changes import CheckChange, changed_checks
from scoreline.analysis.compare.comparison import (
    Comparison,
    NoVerdict,
    compare_cases,
    require_same_question,
)
from scoreline.analysis.compare.pairing import Pairs, pair_rows
from scoreline.analysis.compare.revision import Revision
from scoreline.core.markdown_text import code
from scoreline.splitting.rows import ROW
from scoreline.statistics.metrics import ranking_metric
from scoreline.studies import paths

# Where the order of the keys shapes the results.
_ORDERED = ("features", "history", "models", "tune", "decision.rules", "decision.bands")
_CUT_OFF = {"cost_fn", "cost_fp", "threshold", "aim", "rules", "bands", "actions"}


class Change(NamedTuple):
    """A value is None where its key is absent."""

    key: str
    before: str | None
    after: str | None


@dataclass
class Findings:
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


def review(before: Revision, after: Revision) -> Findings:
    found = Findings(before, after)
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
        if before.locked("clean") == after.locked("clean"):
            pairs = Pairs(new[ROW].to_numpy(), new[ROW].to_numpy(), "position")
        else:
            pairs = _pairs(before, after, found.source_changed)
        found.paired_by = pairs.by
        cuts = [side.params.decision.model_dump(include=_CUT_OFF) for side in (before, after)]
        # The count of inputs that adjusts R² belongs to a model, not to rows that can be paired.
        metric = metric_of(after).removeprefix("adjusted_")
        comparison = compare_cases(old, new, pairs, metric, cuts[0] != cuts[1])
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


def _pairs(before: Revision, after: Revision, source_changed: bool) -> Pairs:
    first, second = (side.table(paths.CLEAN_TABLE) for side in (before, after))
    layouts = [
        side.params.source.model_dump(exclude={"path", "sha256"}) for side in (before, after)
    ]
    if not source_changed and layouts[0] == layouts[1] and first[ROW].max() == second[ROW].max():
        return Pairs(second[ROW].to_numpy(), second[ROW].to_numpy(), "position")
    return pair_rows(first, second, after.keys or before.keys)


def changed_params(before: dict[str, Any], after: dict[str, Any], at: str = "") -> Iterator[Change]:
    for key in {**before, **after}:
        old, new = before.get(key), after.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from changed_params(old, new, f"{at}{key}.")
        elif _shown(before, key) != _shown(after, key):
            yield Change(f"{at}{key}", _shown(before, key), _shown(after, key))
    orders = [
        [key for key in one if key in other] for one, other in ((before, after), (after, before))
    ]
    if at[:-1] in _ORDERED and orders[0] != orders[1]:
        first, second = (", ".join(map(str, order)) for order in orders)
        yield Change(f"{at[:-1]} (order)", first, second)


def _shown(section: dict[str, Any], key: str) -> str | None:
    if key not in section:
        return None
    value = section[key]
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
