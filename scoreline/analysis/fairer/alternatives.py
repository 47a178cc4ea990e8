"""What the search for a fairer model tried: models/selected/fairer.json."""

from scoreline.analysis.validation.evidence import Gap, Measured
from scoreline.core.errors import listing
from scoreline.core.typed_result import Result


class Impact(Result):
    """The lowest adverse-impact ratio of any protected group: `group`'s share of favourable
    decisions over that of `against`, the best-treated group of the same column."""

    ratio: Measured
    column: str
    group: str
    against: str


class Alternative(Result):
    """One model, out of fold. `model` is its name in params, or "blend"."""

    model: str
    without: list[str] = []
    quality: Measured
    # Paired, against the champion that the study would have had with no requirement.
    change: Gap | None = None
    impact: Impact | None = None
    # Why it cannot be the champion, whatever its ratio.
    barred: str | None = None
    meets: bool
    is_chosen: bool = False

    @property
    def title(self) -> str:
        return self.model + f" without {' and '.join(self.without)}" * bool(self.without)


class Alternatives(Result):
    """The first of `tried` is the champion that the study would have had."""

    required: float
    metric: str
    # Protected columns with fewer than two groups that are large enough to compare.
    not_judged: list[str] = []
    tried: list[Alternative]

    @property
    def chosen(self) -> Alternative:
        return next(one for one in self.tried if one.is_chosen)

    def summary(self) -> str:
        first, chosen = self.tried[0], self.chosen
        line = f"{chosen.title} meets the adverse-impact ratio of {self.required} out of fold"
        line += "." if chosen is first else f", and takes the place of {first.title}."
        unjudged = f" The groups of {listing(self.not_judged)} are too small to be judged."
        return line + unjudged * bool(self.not_judged)
