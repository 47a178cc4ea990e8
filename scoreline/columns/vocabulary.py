"""What a column's name, or a label, says: its words, looked up in `vocabulary.toml`.

>>> says("fecha_nac", "birth"), says("CONTACTLASTNAME", "contact"), says("Essex", "sex")
(True, True, False)
"""

import re
import tomllib
from collections import defaultdict
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from pathlib import Path

from scoreline.core.names import snake_case

# From here on, Unicode's scripts are those that put no spaces between words.
_UNSPACED = "\u2e80"
_LONGEST_WORD = 40


class _Vocabulary:
    def __init__(self, entries: dict[str, dict]) -> None:
        self.scales = [scale for scales in entries.pop("scales").values() for scale in scales]
        self.concepts: set[str] = set()
        # Each with its concepts: words and phrases as they stand, and patterns with a star.
        self.phrases: dict[tuple[str, ...], set[str]] = defaultdict(set)
        self.patterns: dict[str, set[str]] = defaultdict(set)
        for concept, entry in entries.items():
            concepts = [concept]
            while wider := entries.get(concepts[-1], {}).get("is"):
                concepts.append(wider)
            self.concepts.update(concepts)
            for term in " ".join(text for key, text in entry.items() if key != "is").split():
                if "*" in term:
                    self.patterns[term].update(concepts)
                else:
                    self.phrases[tuple(term.split("_"))].update(concepts)
        self.words = {word for phrase in self.phrases for word in phrase}
        self.words |= {pattern.strip("*") for pattern in self.patterns}
        # Shorter words turn up inside other words by chance.
        self.pieces = {word for word in self.words if len(word) > 2} | {"id", "nr", "dt"}
        unspaced = sorted((word for word in self.words if word >= _UNSPACED), key=len, reverse=True)
        # A name's words lie between digits and underscores, or are known words of such scripts.
        self.between = re.compile(rf"[\d_]+|({'|'.join(unspaced)})")


@cache
def _vocabulary() -> _Vocabulary:
    text = Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
    return _Vocabulary(tomllib.loads(text))


def matching(name: object, *concepts: str) -> list[str]:
    """The words of a name that stand for any of these concepts."""
    return [word for word, meanings in _read(str(name)) if meanings & _known(concepts)]


def says(name: object, *concepts: str) -> bool:
    """Whether any word of the name stands for one of these concepts."""
    return bool(matching(name, *concepts))


def says_only(name: object, *concepts: str) -> bool:
    """Whether every word does, apart from such as "of".

    >>> says_only("NumeroDeCliente", "id_mark", "person"), says_only("client_age", "person")
    (True, False)
    """
    return says(name, *concepts) and not without(name, "filler", *concepts)


def ends_in(name: object, *concepts: str, ignoring: tuple[str, ...] = ()) -> bool:
    """Whether the last word does. In English, that word says what the column holds."""
    for _, meanings in reversed(_read(str(name))):
        if meanings & _known(concepts):
            return True
        if not meanings & _known(ignoring):
            break
    return False


def starts_with(name: object, *concepts: str) -> bool:
    """Whether the first word does, as it would in Spanish or Russian."""
    return any(meanings & _known(concepts) for _, meanings in _read(str(name))[:1])


def without(name: object, *concepts: str) -> list[str]:
    """The other words of the name.

    >>> without("customerid", "id_mark")
    ['customer']
    """
    return [word for word, meanings in _read(str(name)) if not meanings & _known(concepts)]


def scales() -> list[dict[str, int]]:
    """Each scale of labels, such as low, medium and high, as the step of each label."""
    steps = (enumerate(scale.split()) for scale in _vocabulary().scales)
    return [{word: step for step, words in one for word in words.split("|")} for one in steps]


@cache
def _known(concepts: tuple[str, ...]) -> frozenset[str]:
    if strange := set(concepts) - _vocabulary().concepts:
        raise KeyError(f"vocabulary.toml has no entry {strange}")
    return frozenset(concepts)


@lru_cache(maxsize=2**14)
def _read(name: str) -> list[tuple[str, set[str]]]:
    """Each word of a name, with the concepts that it stands for, alone or in a phrase."""
    written = filter(None, _vocabulary().between.split(snake_case(name)))
    words = [piece for word in written for piece in _pieces(word) or [word]]
    meanings = [set(_by_pattern(word)) for word in words]
    for start in range(len(words)):
        for end in range(start + 1, min(start + 4, len(words)) + 1):
            for own in meanings[start:end]:
                own.update(_vocabulary().phrases.get(tuple(words[start:end]), ()))
    return list(zip(words, meanings, strict=True))


@lru_cache(maxsize=2**14)
def _by_pattern(word: str) -> frozenset[str]:
    held = (item for item in _vocabulary().patterns.items() if item[0].strip("*") in word)
    return frozenset().union(*(found for pattern, found in held if fnmatchcase(word, pattern)))


@lru_cache(maxsize=2**14)
def _pieces(word: str) -> tuple[str, ...]:
    """The known words that make up all of `word`, longest first; or none."""
    known = _vocabulary()
    if word in known.words or len(word) > _LONGEST_WORD:
        return (word,) if word in known.words else ()
    for cut in range(len(word) - 2, 1, -1):
        rest = _pieces(word[cut:]) if word[:cut] in known.pieces else ()
        if rest and (rest[0] in known.pieces or rest == ("no",)):
            return (word[:cut], *rest)
    return ()
