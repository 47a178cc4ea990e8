"""A table being looked over: the guesses made about it so far, and the questions it leaves."""

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from scoreline.columns.record import ColumnRecord
from scoreline.core.errors import UserError, listing
from scoreline.core.names import column_key, snake_case
from scoreline.core.params import check_section
from scoreline.core.schema import Columns, Params, Related
from scoreline.new_study.params_file import (
    Setting,
    inline,
    neutral_params,
    parse_key,
    with_settings,
)
from scoreline.reading.doubts import Doubt, printable
from scoreline.splitting.roles import Roles

# Shares of the rows, for all of init's guesses: what holds for nearly all holds for the table, a
# rule may have a few more exceptions, what holds for most may be one, and fewer than the last slip.
NEARLY_ALL, AS_A_RULE, MOST, SLIPS = 0.95, 0.9, 0.8, 0.01
_EXCLUDE = "columns.exclude"
_QUESTIONS_SHOWN = 10
_NO_KEY_YET = {"key": {"": ""}}


class Guess(NamedTuple):
    value: Any
    why: str


class Question(NamedTuple):
    problem: str
    # Each answer is the settings that give it. Where there are none, `problem` says what to do.
    answers: list[list[Setting]]

    def __str__(self) -> str:
        options = " or ".join(map(as_options, self.answers))
        return f"{self.problem}\nAdd {options}" if options else self.problem


class OpenQuestions(UserError):
    """All that `init` will not guess about a table."""

    def __init__(self, questions: list[Question]) -> None:
        more = len(questions) - _QUESTIONS_SHOWN
        rest = [f"And {more} more: scoreline inspect lists them all."] if more > 0 else []
        super().__init__("\n\n".join([*map(str, questions[:_QUESTIONS_SHOWN]), *rest]))
        self.questions = questions


def as_options(settings: list[Setting]) -> str:
    """Settings as they are given on the command line."""
    options = []
    for key, value in settings:
        if key == ("target", "positive"):
            labels = value if isinstance(value, list) else [value]
            options += [f"--positive {shlex.quote(str(label))}" for label in labels]
        else:
            text = value if isinstance(value, str) else inline(value) or "null"
            options.append("--set " + shlex.quote(f"{'.'.join(key)}={text}"))
    return printable(" ".join(options))


@dataclass
class Survey:
    """What the user has set always wins, and later choices follow it."""

    settings: list[Setting]
    frame: pd.DataFrame = field(default_factory=pd.DataFrame)
    # By dotted key.
    choices: dict[str, Guess] = field(default_factory=dict)
    # For each column that was given a role, why.
    reasons: dict[str, str] = field(default_factory=dict)
    questions: list[Question] = field(default_factory=list)
    # What `init` has to say besides its choices.
    notes: list[str] = field(default_factory=list)
    # The columns of `frame` that came from lookups, and those that a derived outcome is made from.
    looked_up: list[str] = field(default_factory=list)
    barred: set[str] = field(default_factory=set)

    def is_set(self, dotted: str) -> bool:
        key = parse_key(dotted)
        return any(key[: len(given)] == given for given, _ in self.settings)

    def is_settled(self, dotted: str) -> bool:
        return dotted in self.choices or self.is_set(dotted)

    def choose(self, dotted: str, value: Any, why: str) -> None:
        if not self.is_set(dotted):
            self.choices[dotted] = Guess(value, why)
            if dotted in ("columns.time", "columns.weight"):
                self.reasons[value] = why

    def extend(self, dotted: str, names: list[str], why: str) -> None:
        """Add columns to a list, such as columns.protected. `columns.allow` overrides the guess."""
        names = self.not_allowed(names)
        # The user excludes what only she can know of, so init's exclusions join hers.
        if self.is_set(dotted) and dotted != _EXCLUDE:
            kept = set(self.inputs())
            if left := [name for name in names if name in kept]:
                self.notes.append(f"{dotted} is as you set it, without {listing(left)} ({why}).")
        elif names:
            earlier = self.choices.get(dotted, Guess([], ""))
            lines = [*earlier.why.splitlines(), f"{listing(names)}: {why}"]
            self.choices[dotted] = Guess(earlier.value + names, "\n".join(lines))
            self.reasons |= dict.fromkeys(names, why)

    def exclude(self, reasons: dict[str, str]) -> None:
        for why in dict.fromkeys(reasons.values()):
            self.extend(_EXCLUDE, [name for name in reasons if reasons[name] == why], why)

    def ask(self, problem: str, *answers: dict[str, Any]) -> None:
        """Keep a question for later. Each answer maps dotted keys to their values."""
        settings = [[(parse_key(key), value) for key, value in one.items()] for one in answers]
        self.questions.append(Question(problem, settings))

    def ask_about(self, doubts: Iterable[Doubt], table: str | None = None) -> None:
        """Keep questions on what a file leaves open, which may be that of a related `table`."""
        for doubt in doubts:
            key, (section, _, last) = doubt.key, doubt.key.rpartition(".")
            if table is not None:
                key = f"{'related' if section == 'source' else section}.{table}.{last}"
            answers = [{key: choice} for choice in doubt.choices]
            if answers and doubt.may_be_labels:
                answers.append({key.replace("clean.unreadable", "columns.types", 1): "category"})
            remedy = str(doubt).replace(doubt.key, key).replace(" in params.yaml", "")
            self.ask(doubt.problem if answers else remedy, *answers)
            if doubt.column is None:
                # Nothing else can be settled without the file's layout.
                self.stop_at_questions()

    def explained(self, records: list[ColumnRecord]) -> Iterator[ColumnRecord]:
        """A run knows only that params say so. Here each record has the reason for the guess."""
        for record in records:
            typed = (self.choices.get(f"columns.{key}.{record.name}") for key in ("types", "order"))
            why = self.reasons.get(record.name) or record.why
            why = why or next((guess.why for guess in typed if guess), "")
            yield record.model_copy(update={"why": why})

    def stop_at_questions(self) -> None:
        if self.questions:
            raise OpenQuestions(self.questions)

    @property
    def raw(self) -> dict[str, Any]:
        chosen = [(parse_key(key), choice.value) for key, choice in self.choices.items()]
        raw = with_settings(neutral_params(), [*chosen, *self.settings])
        if _EXCLUDE in self.choices and self.is_set(_EXCLUDE):
            given = raw["columns"].get("exclude") or []
            given = given if isinstance(given, list) else [given]
            raw["columns"]["exclude"] = [*given, *self.choices[_EXCLUDE].value]
        for name, entry in (raw.get("related") or {}).items():
            raw["related"][name] = {k: entry[k] for k in Related.model_fields if k in entry} | entry
        return raw

    @property
    def params(self) -> Params:
        """Without the models, which are chosen last and may be only partly set until then."""
        raw = self.raw
        related = {name: _NO_KEY_YET | one for name, one in (raw.get("related") or {}).items()}
        return check_section(Params, raw | {"models": {}, "tune": {}, "related": related})

    @property
    def roles(self) -> Roles:
        params = self.params
        made = (params.target.column, params.target.duration) if params.target.derive else ()
        derived = [snake_case(name) for name in made if name]
        names = [*self.frame.columns, *derived, *params.history, *params.features]
        # Any key may name a column of a lookup that is not joined yet.
        return Roles(params, names, open_keys=Columns.model_fields)

    def inputs(self) -> list[str]:
        """The file's columns that have no other part yet."""
        taken = {*self.roles.declared, *self.barred}
        return [name for name in self.frame if name not in taken]

    def undecided(self) -> list[str]:
        """The inputs that a guess may give another part."""
        return self.not_allowed(self.inputs())

    def not_allowed(self, names: list[str]) -> list[str]:
        """All but those of `columns.allow`. A name may be a related table's, as in `shops.size`."""
        roles = self.roles
        allowed = set(map(column_key, [*roles.listed("allow"), *roles.params.columns.allow]))
        return [name for name in names if column_key(name) not in allowed]
