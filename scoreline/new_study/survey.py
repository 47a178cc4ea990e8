"""A table being looked over, and the choices made about it so far."""

import shlex
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from scoreline.core.errors import UserError, listing
from scoreline.core.names import snake_case
from scoreline.core.params import check_section
from scoreline.core.schema import Params
from scoreline.new_study.params_file import Key, Setting, neutral_params, with_settings
from scoreline.reading.doubts import Doubt, first_doubts
from scoreline.splitting.roles import Roles

_NOT_INPUTS = ("id", "time", "exclude", "protected", "benchmark", "weight")
_NO_KEY_YET = {"key": {"": ""}}


class _KnownRoles(Roles):
    """Params may name columns of related tables that are not joined yet, or never will be."""

    def _is_of_events(self, name: str, key: str) -> bool:
        return super()._is_of_events(name, "exclude")


@dataclass(frozen=True)
class Guess:
    value: Any
    why: str


@dataclass
class Survey:
    """What the user has set always wins, and later choices follow it."""

    settings: list[Setting]
    frame: pd.DataFrame = field(default_factory=pd.DataFrame)
    choices: dict[Key, Guess] = field(default_factory=dict)
    # What `init` has to say besides its choices.
    notes: list[str] = field(default_factory=list)
    # The columns of `frame` that came from lookups, and those that a derived outcome is made from.
    looked_up: list[str] = field(default_factory=list)
    barred: set[str] = field(default_factory=set)
    _neutral: dict[str, Any] = field(default_factory=neutral_params)

    def is_set(self, dotted: str) -> bool:
        return self._covers(tuple(dotted.split(".")))

    def choose(self, dotted: str, value: Any, why: str) -> None:
        if not self._covers(key := tuple(dotted.split("."))):
            self.choices[key] = Guess(value, why)

    def extend(self, dotted: str, names: list[str], why: str) -> None:
        """Add columns to a list, such as columns.exclude."""
        if self.is_set(dotted):
            kept = set(self.inputs())
            if left := [name for name in names if name in kept]:
                self.notes.append(f"{dotted} is as you set it, without {listing(left)} ({why}).")
        elif names:
            earlier = self.choices.get(tuple(dotted.split(".")), Guess([], ""))
            self.choose(dotted, earlier.value + names, "; ".join(filter(None, [earlier.why, why])))

    @property
    def raw(self) -> dict[str, Any]:
        chosen = [(key, choice.value) for key, choice in self.choices.items()]
        return with_settings(self._neutral, [*chosen, *self.settings])

    @property
    def params(self) -> Params:
        """Without the models, which are chosen last and may be only partly set until then."""
        raw = self.raw
        related = {name: _NO_KEY_YET | one for name, one in (raw.get("related") or {}).items()}
        return check_section(Params, raw | {"models": {}, "tune": {}, "related": related})

    @property
    def roles(self) -> Roles:
        params = self.params
        derived = [snake_case(params.target.column)] if params.target.derive else []
        names = [*self.frame.columns, *derived, *params.history, *params.features]
        return _KnownRoles(params, names)

    def inputs(self) -> list[str]:
        """The file's columns that have no other part yet."""
        roles = self.roles
        taken = {roles.target, *self.barred}
        taken |= {name for key in _NOT_INPUTS for name in roles.listed(key)}
        taken |= {roles.split_column} if roles.params.split.column else set()
        if exposure := roles.params.target.exposure:
            taken.add(roles.one(exposure, "target.exposure"))
        return [name for name in self.frame if name not in taken]

    def _covers(self, key: Key) -> bool:
        return any(key[: len(given)] == given for given, _ in self.settings)


def is_number(column: pd.Series) -> bool:
    return column.dtype.kind == "f"


def is_date(column: pd.Series) -> bool:
    return column.dtype.kind == "M"


def is_whole(column: pd.Series) -> bool:
    return is_number(column) and column.notna().any() and not (np.floor(column) < column).any()


# What a file leaves open, as the options that would settle it.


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
