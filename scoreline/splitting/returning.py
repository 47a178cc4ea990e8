"""In a split by time, the people who have rows both before and after a boundary."""

import numpy as np

# Where more of the later rows than this are of people met before, the table follows people over
# time, and the model will be used on them again.
_MOSTLY = 0.5
# An outcome that changes between a person's rows less often than this, as a share of how often two
# strangers' differ, is one fact written several times.
_FIXED = 0.25


def must_part(y: np.ndarray, people: np.ndarray, later_people: np.ndarray) -> bool:
    """Whether the test must be on other people. `y` and `people` are of the training rows alone."""
    return bool(np.isin(later_people, people).mean() <= _MOSTLY) or is_fixed(y, people)


def is_fixed(y: np.ndarray, people: np.ndarray) -> bool:
    """Whether a person has nearly always the same outcome."""
    order = np.argsort(people, kind="stable")
    is_same_person = np.diff(people[order]) == 0
    shares = np.unique(y, return_counts=True)[1] / len(y)
    changes = (np.diff(y[order]) != 0)[is_same_person]
    return not len(changes) or bool(changes.mean() < _FIXED * (1 - shares @ shares))


def parted(
    earlier: np.ndarray, later: np.ndarray, people: np.ndarray, goes_later: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Both masks, with each person who is in both left in one: the later where `goes_later`."""
    in_both = np.isin(people, people[earlier]) & np.isin(people, people[later])
    return earlier & ~(in_both & goes_later), later & ~(in_both & ~goes_later)


def lots(people: np.ndarray, seed: int) -> np.ndarray:
    """A number from 0 to 1 for each row, the same for all of one person's."""
    return np.random.default_rng(seed).random(people.max() + 1)[people]
