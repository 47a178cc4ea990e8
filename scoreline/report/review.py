"""The findings as Markdown for a pull request. Only the checks quote the test rows."""

import math

from scoreline.compare.changes import BinChange, CardChanges, Changes, metric_of
from scoreline.compare.comparison import Comparison, Flip, Paired
from scoreline.compare.revision import Checked, Revision
from scoreline.core.escaping import code, table
from scoreline.decision.number_text import counted, percent
from scoreline.report.check_blocks import status_words
from scoreline.statistics.intervals import Z_95
from scoreline.statistics.metrics import METRICS

_FLIPS_SHOWN, _BINS_SHOWN = 12, 150
_PRICES = {None: "", "after": ", at the new costs", "before": ", at the old costs"}
_PAIRED_BY = {"position": "their place in the source", "id": "id", "content": "their cells"}


def as_markdown(found: Changes) -> str:
    blocks = [f"## {_named(found.before)} → {_named(found.after)}"]
    if (comparison := found.comparison) is None:
        blocks += [f"**No verdict.** {found.no_verdict}"]
    else:
        blocks += [f"**Verdict: {comparison.verdict}.** {_reason(comparison)}"]
    blocks += _new_failures(found) + _params(found) + _metrics(found) + _checks(found)
    if comparison is not None:
        blocks += _tests(found, comparison) + _decisions(found, comparison)
    return "\n\n".join(blocks + card_blocks(found.cards)) + "\n"


def _named(revision: Revision) -> str:
    commit = (revision.commit or "")[:7]
    return code(revision.name) + ("" if revision.name.startswith(commit) else f" ({commit})")


def _number(value: float | None, sign: str = "") -> str:
    """Four significant digits or more, and no exponent at an everyday size."""
    if value is None or not math.isfinite(value):
        return "undefined"
    if abs(value) < 1e-6:
        return f"{value:{sign}.1e}" if value else "0"
    digits = (1 if sign else 3) - math.floor(math.log10(abs(value)))
    return f"{value:{sign},.{max(digits, 4 if abs(value) < 1 else 2 if abs(value) < 100 else 0)}f}"


def _interval(test: Paired) -> str:
    return f"{_number(test.low, '+')} to {_number(test.high, '+')}"


def _label(test: Paired) -> str:
    at_half = " at a cut-off of 0.5" if test.at_half else ""
    within = f" within {test.horizon:g}" if test.horizon else ""
    return METRICS[test.metric].label + at_half + within + _PRICES[test.costs]


def _reason(comparison: Comparison) -> str:
    test = comparison.basis
    same = "The predictions are the same"
    if comparison.same_predictions and not comparison.flips:
        return f"{same}, and no decision flips." if len(comparison.tests) > 1 else f"{same}."
    if test.metric == "cost" and test.verdict != comparison.verdict:
        return f"{same}. The costs changed, and the cut-off followed them."
    change = (
        f"Out of fold, {_label(test)}{',' if test.costs else ''} changes by "
        f"{_number(test.after - test.before, '+')} (95% interval {_interval(test)})."
    )
    return f"{same}. {change}" if comparison.same_predictions else change


def _params(found: Changes) -> list[str]:
    if found.params is None:
        return []
    rows = [["not set" if cell is None else code(cell) for cell in row] for row in found.params]
    blocks = ["### Params", table(["Key", "Before", "After"], rows) if rows else "None changed."]
    return [*blocks, "The source changed."] if found.source_changed else blocks


def _metrics(found: Changes) -> list[str]:
    if not found.current:
        return []
    before, after = found.before.summary, found.after.summary
    champions = [code(summary.champion) for summary in (before, after)]
    rows = [["champion", *champions, ""]] if champions[0] != champions[1] else []
    old, new = before.cv, after.cv
    was, now = found.before.params.decision, found.after.params.decision
    tests = found.comparison.tests if found.comparison else []
    repriced = (was.cost_fn, was.cost_fp) != (now.cost_fn, now.cost_fp)
    repriced |= any(test.costs for test in tests)
    for name in METRICS:
        if (first := old.get(name)) != (second := new.get(name)):
            change = "" if first is None or second is None else _number(second - first, "+")
            change = "other costs" if name == "cost" and repriced else change
            rows.append([f"cv.{name}", _number(first), _number(second), change])
    header = ["Metric", "Before", "After", "Change"]
    return ["### Metrics", table(header, rows, numbers=(1, 2, 3)) if rows else "None changed."]


def _new_failures(found: Changes) -> list[str]:
    failed = [change.after for change in found.new_failures if change.after]
    if not failed:
        return []
    lead = counted(len(failed), "check newly fails", "checks newly fail")
    return [f"**{lead}.**", "\n".join(f"- {code(check.sentence)}" for check in failed)]


def _checks(found: Changes) -> list[str]:
    if not found.current:
        return []
    for side in (found.after, found.before):
        if side.checks is None:
            cause = f"Not compared: `validate` has not been run on the model of {code(side.name)}."
            return ["### Checks", f"{cause} Run `dvc repro`." if side.folder else cause]
    rows = [[code(one.name), _checked(one.before), _checked(one.after)] for one in found.checks]
    if not rows:
        return ["### Checks", "No result changed, and no figure of fairness moved."]
    lead = "Those whose result changed, and figures of fairness that moved, with 95% margins."
    return ["### Checks", lead, table(["Check", "Before", "After"], rows)]


def _checked(check: Checked | None) -> str:
    if check is None:
        return "no such check"
    if check.figure is None:
        return status_words(check.status)
    margin = f" ± {Z_95 * check.standard_error:.3f}" if check.standard_error else ""
    return f"{status_words(check.status)}: {check.figure:.3f}{margin}"


def _tests(found: Changes, comparison: Comparison) -> list[str]:
    rows = [
        [_label(test), _number(test.before), _number(test.after), _interval(test), test.verdict]
        for test in comparison.tests
    ]
    counts = {
        "only before": comparison.only_before,
        "only after": comparison.only_after,
        "whose outcome changed": comparison.corrected,
    }
    rest = ", ".join(f"{count:,} {words}" for words, count in counts.items() if count)
    notes = [
        f"{comparison.shared:,} out-of-fold rows are shared, paired by "
        f"{_PAIRED_BY[found.paired_by]}. Left out: {rest or 'none'}."
    ]
    if comparison.other_folds:
        notes.append("The folds differ, so the intervals are widened.")
    if comparison.reweighted:
        notes.append("The weights changed; both revisions are measured with the new ones.")
    if (earlier := metric_of(found.before)) != metric_of(found.after):
        notes.append(f"`select.metric` was `{earlier}`; both revisions are judged by the new one.")
    header = ["Metric", "Before", "After", "Change, 95% interval", "Finding"]
    return ["### Paired test", "\n".join(notes), table(header, rows, numbers=(1, 2, 3))]


def _decisions(found: Changes, comparison: Comparison) -> list[str]:
    task, flips = found.after.task, comparison.flips
    if task.name == "regression":
        return []
    total = sum(flip.rows for flip in flips)
    if not total:
        return ["### Decisions", "None flips."]
    names = ["not flagged", "flagged"] if task.name == "binary" else list(map(code, task.classes))
    if task.name == "binary" and len(flips) == 1:
        flips = [*flips, Flip(flips[0].after, flips[0].before, 0, 0, 0)]
    rows = [[names[one.before], names[one.after], *_totals([one])] for one in flips[:_FLIPS_SHOWN]]
    if rest := flips[_FLIPS_SHOWN:]:
        rows.append(["all others", "", *_totals(rest)])
    return [
        "### Decisions",
        f"{total:,} of {comparison.shared:,} flip ({percent(total / comparison.shared)}).",
        table(["Before", "After", "Rows", "Now right", "Now wrong"], rows, numbers=(2, 3, 4)),
    ]


def _totals(flips: list[Flip]) -> list[str]:
    return [
        f"{sum(getattr(flip, key) for flip in flips):,}" for key in ("rows", "mended", "broken")
    ]


def card_blocks(cards: list[CardChanges]) -> list[str]:
    return [block for card in cards for block in _card(card)]


def _card(card: CardChanges) -> list[str]:
    names = " → ".join(map(code, dict.fromkeys([card.before, card.after])))
    heading = f"### Scorecard {names}"
    if not card.bins:
        return [heading, "No input, bin or points changed."]
    kept = [one for one in card.bins if one.input and one.input not in card.added + card.removed]
    rebinned = [one.input for one in kept if None in (one.before, one.after)]
    repointed = [one.input for one in kept if one.input not in rebinned]
    groups = {
        "Inputs added": card.added,
        "Inputs removed": card.removed,
        "Other bins": rebinned,
        "The same bins, with other points": repointed,
    }
    lines = [
        f"- {what}: {', '.join(map(code, dict.fromkeys(inputs)))}."
        for what, inputs in groups.items()
        if inputs
    ]
    rows = [_row(one) for one in card.bins[:_BINS_SHOWN]]
    more = len(card.bins) - len(rows)
    return [
        heading,
        "\n".join(lines) or "Only the base changed.",
        table(["Input", "Bin", "Before", "After"], rows, numbers=(2, 3)),
        *([f"{more:,} more bins changed."] if more else []),
    ]


def _row(one: BinChange) -> list[str]:
    name = code(one.input) if one.input else "base"
    name += "" if one.class_name is None else f" ({code(one.class_name)})"
    sides = ("no such bin" if n is None else f"{n:z,.10g}" for n in (one.before, one.after))
    return [name, code(one.bin), *sides]
