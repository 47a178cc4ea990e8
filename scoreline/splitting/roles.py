"""The parts that params give to columns, under the table's own names for them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any

from scoreline.columns.record import DECLARED
from scoreline.core.errors import UserError
from scoreline.core.names import find_column, match_column, snake_case
from scoreline.core.schema import Params
from scoreline.features.related.tables import RelatedTable
from scoreline.splitting.rows import Rows


@dataclass(frozen=True)
class Roles:
    """Each part is looked up when asked for, so a stage depends only on the params that it uses."""

    params: Params
    columns: Collection[str]
    # The keys under `columns` that may name a related table's column, such as `payments.amount`,
    # which the cases lack. Such names are passed over, and `check_names` tells them from slips.
    open_keys: Collection[str] = ("exclude", "protected", "allow", "special", "labels")

    @classmethod
    def of(cls, params: Params, rows: Rows) -> "Roles":
        return cls(params, [*rows.frame.columns, rows.task.target])

    def with_split(self, **keys: Any) -> "Roles":
        """As if params gave these keys of `split`."""
        split = self.params.split.model_copy(update=keys)
        return replace(self, params=self.params.model_copy(update={"split": split}))

    def check_names(self, related: Collection[RelatedTable]) -> None:
        """The names that were passed over so far, and those that only the last stages look up."""
        self.refuse_target("time", "segments", "protected", "benchmark")
        self.mapped("reasons")
        self.many(self.params.report.facets, "report.facets")
        headers = [
            (table.qualified(header), table.qualified(name))
            for table in related
            for name, header in table.reading.known
        ]
        known = [*self.columns, *(name for _, name in headers)]
        aliases, has_events = [*self.renamed, *headers], any(table.time for table in related)
        for key in self.open_keys:
            for name in getattr(self.params.columns, key):
                # A summary that `init` proposed may be deleted, and leave its label behind.
                if key == "labels" and has_events and not match_column(name, known, aliases):
                    print(f"columns.labels.{name} is not used, since there is no such column.")
                elif not (key == "allow" and name in self.params.related):
                    find_column(name, known, f"columns.{key}", aliases)

    def refuse_target(self, *keys: str) -> None:
        for key in keys:
            for name in self.listed(key):
                self._other_than_target(name, f"columns.{key}")

    @property
    def renamed(self) -> list[tuple[str, str]]:
        return [(old, snake_case(new)) for old, new in self.params.clean.rename.items()]

    def one(self, name: str, where: str) -> str:
        """A column named as in the file, in snake_case, or as `clean.rename` leaves it."""
        return find_column(name, self.columns, where, self.renamed)

    def many(self, names: Iterable[str], where: str) -> list[str]:
        return list(dict.fromkeys(self.one(name, where) for name in names))

    def listed(self, key: str) -> list[str]:
        """The columns under a key of the `columns` section, such as "protected" or "time"."""
        names = getattr(self.params.columns, key) or []
        names = [names] if isinstance(names, str) else names
        return self.many((name for name in names if self._is_own(name, key)), f"columns.{key}")

    def mapped(self, key: str) -> dict:
        """A mapping of the `columns` section, such as "labels", by the table's names."""
        given = getattr(self.params.columns, key)
        names = [name for name in given if self._is_own(name, key)]
        return {self.one(name, f"columns.{key}"): given[name] for name in names}

    def _is_own(self, name: str, key: str) -> bool:
        """Whether a name has to be that of a column of the cases."""
        # The reason `cut_off` is the policy's, and no column's.
        if (key in self.open_keys and self.params.related) or (key, name) == ("reasons", "cut_off"):
            return match_column(name, self.columns, self.renamed) is not None
        return True

    def _other_than_target(self, written: str, where: str) -> str:
        if (name := self.one(written, where)) == self.target:
            raise UserError(f"params.yaml: {where}: {name} is the target.")
        return name

    @property
    def target(self) -> str:
        return self.one(self.params.target.column, "target.column")

    @property
    def time(self) -> str | None:
        return next(iter(self.listed("time")), None)

    def of_target(self, key: str) -> str | None:
        """The column under `target.exposure` or `target.duration`."""
        written = getattr(self.params.target, key)
        return written and self._other_than_target(written, f"target.{key}")

    @property
    def declared(self) -> dict[str, tuple[str, str]]:
        """Each column that params give a part other than an input's, with that role and why."""
        named = {"target": self.target} | {k: self.of_target(k) for k in ("exposure", "duration")}
        found = {name: (role, f"it is the {role}") for role, name in named.items() if name}
        for key, (role, words) in DECLARED.items():
            for name in self.listed(key):
                found.setdefault(name, (role, f"it is {words}"))
        if self.params.split.method in ("group", "column"):
            found.setdefault(self.split_column, ("split", "it decides the split"))
        return found

    @property
    def split_column(self) -> str:
        split = self.params.split
        if split.column is None:
            raise UserError(f"params.yaml: split.method {split.method} needs split.column.")
        return self._other_than_target(split.column, "split.column")
