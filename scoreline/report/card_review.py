"""The changes to scorecards, as Markdown."""

from scoreline.analysis.compare.card_changes import BinChange, CardChanges
from scoreline.core.markdown_text import code, table

_BINS_SHOWN = 150


def card_blocks(cards: list[CardChanges]) -> list[str]:
    return [block for card in cards for block in _card(card)]


def _card(card: CardChanges) -> list[str]:
    names = " → ".join(map(code, dict.fromkeys([card.before, card.after])))
    heading = f"### Scorecard {names}"
    if not card.bins:
        return [heading, "No input, bin or points changed."]
    kept = [one for one in card.bins if one.input and one.input not in card.added + card.removed]
    rebinned = [one.input for one in kept if None in (one.before, one.after)]
    groups = {
        "Inputs added": card.added,
        "Inputs removed": card.removed,
        "Other bins": rebinned,
        "The same bins, with other points": [
            one.input for one in kept if one.input not in rebinned
        ],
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
        *[f"{more:,} more bins changed."] * (more > 0),
    ]


def _row(one: BinChange) -> list[str]:
    name = code(one.input) if one.input else "base"
    name += "" if one.class_name is None else f" ({code(one.class_name)})"
    sides = (
        "no such bin" if adds is None else f"{adds:z,.10g}" for adds in (one.before, one.after)
    )
    return [name, code(one.bin), *sides]
