"""Names for a file's columns, and which of another file's columns are the same ones."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache

from scoreline.core.names import category_key, column_key, snake_case

_UNNAMED = re.compile(r"Unnamed: \d+")  # what pandas calls a column without a header


def unique_names(headers: Sequence[str]) -> list[str]:
    """snake_case names: `column_3` where there is none, and `score_2` for a second `score`."""
    plain = [
        snake_case(_named(header)) or f"column_{position}"
        for position, header in enumerate(headers, 1)
    ]
    reserved = set(plain)
    names: dict[str, None] = {}
    for base in plain:
        name, copy = base, 1
        while name in names or (copy > 1 and name in reserved):
            copy += 1
            name = f"{base}_{copy}"
        names[name] = None
    return list(names)


@lru_cache(maxsize=64)
def match_columns(
    known: tuple[tuple[str, str], ...], found: tuple[str, ...]
) -> dict[str, list[int]]:
    """For each `known` pair of name and header, its position in `found`; several if unclear.

    Exact spellings go first, so that `PROB` and `Prob` stay apart when both are there.
    """
    headers = {name: _named(header) for name, header in known}
    names = {name: name for name in headers}
    left = {position: _named(header) for position, header in enumerate(found)}
    # After a chain of renames one word may be a header and another column's name.
    keys = set(map(column_key, found))
    as_names, as_headers = (set(map(column_key, s.values())) & keys for s in (names, headers))
    by_name = len(as_names) > len(as_headers)
    first, second = (names, headers) if by_name else (headers, names)
    matches: dict[str, list[int]] = {}
    for spell in (str, category_key, column_key):
        for spellings in (first, second):
            unmatched = {name: text for name, text in spellings.items() if name not in matches}
            for name, positions in _pair(unmatched, left, spell).items():
                matches[name] = positions
                left.pop(positions[0])
    return matches


def _pair(
    wanted: dict[str, str], left: dict[int, str], spell: Callable[[str], str]
) -> dict[str, list[int]]:
    names, positions = defaultdict(list), defaultdict(list)
    for name, text in wanted.items():
        names[spell(text)].append(name)
    for position, text in left.items():
        positions[spell(text)].append(position)
    pairs: dict[str, list[int]] = {}
    for key, alike in names.items():
        there = positions[key]
        if not key and spell is column_key:
            continue
        if len(alike) == len(there) or not key:
            pairs |= {name: [position] for name, position in zip(alike, there, strict=False)}
        elif len(alike) == 1 and there:
            pairs[alike[0]] = there
    return pairs


def _named(header: str) -> str:
    return "" if _UNNAMED.fullmatch(header) else header.strip()
