"""What the actions of rules and bands mean, and what makes a set of them unsound."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Literal

Sense = Literal["favourable", "adverse"]
# A referred case is not approved, and needs its reasons if the underwriter then declines it.
USUAL_ACTIONS: dict[str, Sense] = {
    "approve": "favourable",
    "refer": "adverse",
    "decline": "adverse",
}


def are_points(bands: Mapping[str, float]) -> bool:
    return max(bands.values(), default=0) > 1


def check_edges(bands: Mapping[str, float]) -> None:
    edges = list(bands.values())
    if are_points(bands):
        sound = edges[-1] == 0 and all(a > b and a % 1 == 0 for a, b in pairwise(edges))
    else:
        sound = edges[-1] == 1 and all(0 < a < b for a, b in pairwise(edges))
    if not sound or len(edges) < 2:
        raise ValueError(
            "bands must give each band's highest probability, rising to 1, as in {approve: 0.15, "
            "refer: 0.25, decline: 1}; or its lowest whole points, falling to 0, as in "
            "{approve: 600, refer: 560, decline: 0}"
        )


def flags_by_action(
    ladder: list[str], adverse: bool, stated: Mapping[str, Sense]
) -> dict[str, bool]:
    """Whether each known action counts as flagged. `ladder` holds the actions that a score can
    take, from the lowest probability up. Of those in other words, only the best is favourable."""
    best = ladder[0 if adverse else -1]
    by_place = {name: "favourable" if name == best else "adverse" for name in ladder}
    senses = {**by_place, **USUAL_ACTIONS, **stated}
    flags = {name: (sense == "adverse") == adverse for name, sense in senses.items()}
    steps = [flags[name] for name in ladder]
    if steps != sorted(steps) or steps[0] == steps[-1]:
        order = "favourable to adverse" if adverse else "adverse to favourable"
        found = ", ".join(f"{name} ({senses[name]})" for name in ladder)
        raise ValueError(
            f"with adverse: {str(adverse).lower()}, a rising probability must lead from {order}, "
            f"but it leads through {found}. Change bands, action or adverse, or say under actions "
            "which is favourable and which adverse"
        )
    return flags
