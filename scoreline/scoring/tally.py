"""What scoring met that training had not, counted over all rows."""

from collections import Counter
from dataclasses import dataclass, field

from scoreline.core.errors import listing
from scoreline.scoring.shift import Shift
from scoreline.scoring.surprises import Oddity, Surprise

_TITLES = {
    Oddity.UNSEEN: "Categories rare or not seen in training, scored as blanks",
    Oddity.BLANK: "Blanks where training had none, scored as the typical value",
    Oddity.FAR: "Values far outside training's range",
    Oddity.NO_EXPOSURE: "Rows with no prediction, as their exposure is blank or negative",
}


@dataclass
class Tally:
    rows: int = 0
    cells: Counter[tuple[Oddity, str]] = field(default_factory=Counter)
    shift: Shift = field(default_factory=Shift)
    # The rows and files that held no cases, and what else the reader has to tell.
    skipped: list[str] = field(default_factory=list)

    def count(self, surprises: list[Surprise], rows: int) -> None:
        self.rows += rows
        self.cells.update({(one.oddity, one.input): len(one.rows) for one in surprises})

    def add(self, other: "Tally") -> None:
        self.rows += other.rows
        self.cells.update(other.cells)
        self.shift.add(other.shift)
        self.skipped += other.skipped

    def surprises(self) -> list[str]:
        lines = []
        for oddity, title in _TITLES.items():
            if own := [f"{name} ({n:,})" for (one, name), n in self.cells.items() if one == oddity]:
                lines.append(f"{title}: {listing(own)}.")
        return lines

    def lines(self) -> list[str]:
        scored = f"Scored {self.rows:,} row{'s' * (self.rows != 1)}."
        return [scored, *self.surprises(), *self.skipped]
