"""Centres that follow the rows, and give none of them away."""

import numpy as np

from scoreline.model.forms.radial import squared_distances

# Each centre is the mean of at least this many cases, and there is one for every few rows at most.
FEWEST_CASES = 5
_ROWS_A_CENTRE = 2
_MOST_ROWS = 6_000
_ROUNDS = 4


def find_centres(
    points: np.ndarray, groups: np.ndarray | None, most: int, random: np.random.Generator
) -> np.ndarray:
    """K-means, in which a cluster of too few cases also takes in the rows nearest to it."""
    rows = random.permutation(len(points))[:_MOST_ROWS]
    points = points[rows]
    # A group's rows are one case, unless groups are so few that they cannot be people.
    cases = rows if groups is None or len(np.unique(groups[rows])) < FEWEST_CASES else groups[rows]
    _, firsts, places = np.unique(points, axis=0, return_index=True, return_inverse=True)
    centres = points[np.sort(firsts)[: max(1, min(most, len(points) // _ROWS_A_CENTRE))]]
    for _ in range(_ROUNDS):
        nearest = squared_distances(points, centres).argmin(axis=1)
        order = nearest.argsort(kind="stable")
        clusters = np.split(order, np.flatnonzero(np.diff(nearest[order])) + 1)
        centres = np.array([points[members].mean(axis=0) for members in clusters])
    for centre, members in zip(centres, clusters, strict=True):
        if len(np.unique(cases[members])) < FEWEST_CASES or np.ptp(places[members]) == 0:
            by_distance = np.square(points - centre).sum(axis=1).argsort(kind="stable")
            centre[:] = points[_crowd(by_distance, cases, places)].mean(axis=0)
    return np.unique(centres, axis=0)


def _crowd(by_distance: np.ndarray, cases: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The nearest row of each of the nearest cases, and one more if those are all one point."""
    firsts = np.sort(np.unique(cases[by_distance], return_index=True)[1])
    crowd = by_distance[firsts[:FEWEST_CASES]]
    others = by_distance[places[by_distance] != places[crowd[0]]]
    return crowd if np.ptp(places[crowd]) else np.append(crowd, others[:1])
