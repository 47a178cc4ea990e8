"""What a file leaves open, as the options that would settle it."""

import shlex

from scoreline.core.errors import UserError
from scoreline.reading.doubts import Doubt, first_doubts


def ask(doubts: list[Doubt], table: str | None = None) -> None:
    """`table` is the related table that they are about."""
    if doubts:
        raise UserError(first_doubts(doubts, lambda doubt: _question(doubt, table)))


def _question(doubt: Doubt, table: str | None) -> str:
    section, _, last = doubt.key.rpartition(".")
    key = doubt.key
    if table is not None:
        key = f"related.{table}.{last}" if section == "source" else f"{section}.{table}.{last}"
    options = [shlex.quote(f"{key}={choice}") for choice in doubt.choices]
    if not options:
        return str(doubt).replace(doubt.key, key).replace(" in params.yaml", "")
    return f"{doubt.problem}\nAdd " + " or ".join(f"--set {option}" for option in options)
