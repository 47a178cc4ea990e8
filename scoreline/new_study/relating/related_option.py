"""`--related NAME=FILE`: where each related table is."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scoreline.core.addresses import is_database, scheme, shown
from scoreline.core.errors import UserError
from scoreline.new_study.set_option import Setting, with_settings

Entries = dict[str, dict[str, Any]]


def related_entries(options: Sequence[str], settings: list[Setting], data: str | None) -> Entries:
    """What the user has said of each table, by `--related` and by `--set`, which wins."""
    said = with_settings({}, settings)
    entries = said.get("related") or {}
    if not isinstance(entries, dict) or not all(isinstance(e, dict) for e in entries.values()):
        raise UserError("--set related takes keys of a table, as in related.payments.time=paid_on.")
    in_database = data is None or is_database(data)
    named: Entries = {}
    for option in options:
        name, _, place = option.partition("=")
        if not name.isidentifier() or name in named:
            raise UserError(
                f'--related takes NAME=FILE, once a name, but has "{shown(option)}". '
                "A name is a word such as payments."
            )
        given = entries.get(name, {})
        named[name] = _place(name, place, given, in_database)
        for rivals in ({"path", "env"}, {"table", "query"}):
            if rivals & set(given):
                named[name] = {k: v for k, v in named[name].items() if k not in rivals}
    return {name: named.get(name, {}) | entries.get(name, {}) for name in [*named, *entries]}


def _place(name: str, place: str, given: dict[str, Any], in_database: bool) -> dict[str, str]:
    if not place and (given.get("path") or given.get("env")):
        return {"table": name} if is_database(str(given.get("path"))) else {}
    if is_database(place):
        return {"path": place, "table": name}
    if scheme(place) or (place and Path(place).expanduser().exists()):
        return {"path": place}
    if not in_database:
        fault = f"{place} is not there" if place else "the cases are in no database to hold it"
        raise UserError(f"--related {name}: {fault}. Give a file, as in {name}={name}.csv.")
    return {"table": place or name}
