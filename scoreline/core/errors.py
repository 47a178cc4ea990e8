"""Mistakes that the user can mend."""

import difflib
from collections.abc import Iterable

_LISTED = 40


class UserError(Exception):
    """Bad input. The message says where it is, what is allowed and how to mend it."""


def listing(names: Iterable[object]) -> str:
    """Names joined by commas, cut short when a table has hundreds."""
    words = [str(name) for name in names]
    more = f" and {len(words) - _LISTED} more" if len(words) > _LISTED else ""
    return ", ".join(words[:_LISTED]) + more


def unknown(where: str, found: object, allowed: Iterable[object], noun: str) -> UserError:
    """The error for a name that is not among `allowed`, with the nearest match."""
    names = [str(name) for name in allowed]
    swapped = [name for name in names if sorted(name) == sorted(str(found))]
    nearest = swapped or difflib.get_close_matches(str(found), names, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]}?" if nearest else ""
    return UserError(
        f'{where}: "{found}" is not a known {noun}.{hint}\nAllowed: {listing(names) or "none"}.'
    )
