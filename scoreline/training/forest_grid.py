"""A grid over the size of a forest, without growing any tree twice.

Points that differ only in size are a family: its 400 trees contain its 25, 100 and 200. Families
grow one size at a time, and unless the search is exhaustive, the weaker ones stop early.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import ceil

import numpy as np

from scoreline.core.jobs import Pool
from scoreline.core.schema import Entry
from scoreline.core.tasks import over_exposure
from scoreline.kinds.kind import load_kind
from scoreline.model.model import Model
from scoreline.training.cross_validation import Problem, fit_fold

# Smaller forests are too noisy to judge a family by.
_SIZE_TO_JUDGE = 25
_SURVIVING_SHARE = 1 / 4


@dataclass
class _Family:
    # The points still to reach, smallest first: size, trial number and entry.
    waiting: list[tuple[int, int, Entry]] = field(default_factory=list)
    size: int = 0
    raw: np.ndarray | float = 0.0
    merit: float = -np.inf


def can_grow(entries: list[Entry]) -> bool:
    key = load_kind(entries[0].kind).size_parameter
    # Smearing for a log target depends on the whole model, so its parts do not simply average.
    plain = all(key in entry.params and not entry.log_target for entry in entries)
    return key is not None and plain and len({entry.params[key] for entry in entries}) > 1


def _families(entries: list[Entry]) -> list[_Family]:
    key = load_kind(entries[0].kind).size_parameter
    families: dict[str, _Family] = {}
    for number, entry in sorted(enumerate(entries), key=lambda pair: pair[1].params[str(key)]):
        others = repr(sorted(item for item in entry.params.items() if item[0] != key))
        waiting = families.setdefault(others, _Family()).waiting
        waiting.append((entry.params[str(key)], number, entry))
    return list(families.values())


def _grow_fold(problem: Problem, job: tuple[Entry, int, int]) -> tuple[Model, np.ndarray]:
    """The new members' raw output, and a model emptied of them that still knows its link."""
    model, raw = fit_fold(problem, *job)
    return model.model_copy(update={"parts": []}), raw


def grow(
    pool: Pool[Problem],
    problem: Problem,
    entries: list[Entry],
    record: Callable[[int, np.ndarray], float],
    exhaustive: bool,
    title: str,
) -> None:
    """Call `record` with the number and out-of-fold scores of each entry that is reached."""
    families, count = _families(entries), len(problem.folds)
    while families:
        jobs = [(f.waiting[0][2], fold, f.size) for f in families for fold in range(count)]
        found = pool.run(_grow_fold, jobs, f"{title}, {families[0].waiting[0][0]} trees")
        for place, family in enumerate(families):
            models, raws = zip(*found[place * count : (place + 1) * count], strict=True)
            size, share = family.waiting[0][0], family.size / family.waiting[0][0]
            family.raw = share * family.raw + (1 - share) * problem.gather(raws)
            # Rounding keeps equal votes equal, whichever batch of trees cast them.
            family.size, scores = size, models[0].linked(np.round(family.raw, 12))
            scores = over_exposure(scores, problem.sample.exposure)
            while family.waiting and family.waiting[0][0] == size:
                family.merit = record(family.waiting.pop(0)[1], scores)
        families = [family for family in families if family.waiting]
        if not exhaustive and all(family.size >= _SIZE_TO_JUDGE for family in families):
            families.sort(key=lambda family: -family.merit)
            families = families[: ceil(len(families) * _SURVIVING_SHARE)]
