"""The report's colours. Series use Okabe and Ito's palette, then Paul Tol's muted one: both stay
apart for colour-blind readers."""

from collections.abc import Iterable
from itertools import cycle

INK, SOFT, GREY, RULE = "#1c2530", "#556170", "#9aa5b1", "#e3e7ec"
BLUE, RED, GREEN, AMBER = "#0072b2", "#d55e00", "#009e73", "#e69f00"
SERIES = [
    *(BLUE, AMBER, GREEN, "#cc79a7", "#56b4e9", RED),
    *("#332288", "#999933", "#882255", "#44aa99", "#ddcc77", "#aa4499"),
]


def in_turn(names: Iterable[str]) -> dict[str, str]:
    return dict(zip(names, cycle(SERIES)))
