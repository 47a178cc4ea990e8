"""The parts that params give to columns, under the table's own names for them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from scoreline.core.errors import UserError
from scoreline.core.names import find_column, match_column, snake_case
from scoreline.core.schema import Params
from scoreline.splitting.rows import Rows


@dataclass(frozen=True)
class Roles:
    """Each part is looked up when asked for, so a stage depends only on the params that it uses."""

    params: Params
    columns: Collection[str]

    @classmethod
    def of(cls, params: Params, rows: Rows) -> "Roles":
        return cls(params, [*rows.frame.columns, rows.task.target])

    def check_names(self) -> None:
        """The names that only the last stages would look up."""
        self.refuse_target("time", "segments", "protected", "benchmark")
        self.mapped("labels")
        self.mapped("reasons")
        self.many(self.params.report.facets, "report.facets")

    def refuse_target(self, *keys: str) -> None:
        for key in keys:
            if self.target in self.listed(key):
                raise UserError(f"params.yaml: columns.{key}: {self.target} is the target.")

    def one(self, name: str, where: str) -> str:
        """A column named as in the file, in snake_case, or as `clean.rename` leaves it."""
        renamed = [(old, snake_case(new)) for old, new in self.params.clean.rename.items()]
        return find_column(name, self.columns, where, renamed)

    def many(self, names: Iterable[str], where: str) -> list[str]:
        return list(dict.fromkeys(self.one(name, where) for name in names))

    def listed(self, key: str) -> list[str]:
        """The columns under a key of the `columns` section, such as "protected" or "time"."""
        names = getattr(self.params.columns, key) or []
        names = [names] if isinstance(names, str) else names
        return self.many((n for n in names if not self._is_of_events(n, key)), f"columns.{key}")

    def mapped(self, key: str) -> dict:
        """A mapping of the `columns` section, such as "labels", by the table's names."""
        given = getattr(self.params.columns, key)
        names = [name for name in given if not self._is_of_events(name, key)]
        if key == "reasons" and "cut_off" not in self.columns:
            # That reason is the policy's, and no column's.
            names = [name for name in names if name != "cut_off"]
        return {self.one(name, f"columns.{key}"): given[name] for name in names}

    def _is_of_events(self, name: str, key: str) -> bool:
        """Such as `payments.amount`: `featurize` has dealt with it, and the cases lack it.

        So too the label of a summary that has been deleted.
        """
        keys = ("exclude", "protected", "special", "labels")
        if key not in keys or match_column(name, self.columns):
            return False
        return snake_case(name).startswith(tuple(f"{table}_" for table in self.params.related))

    @property
    def target(self) -> str:
        return self.one(self.params.target.column, "target.column")

    @property
    def time(self) -> str | None:
        return next(iter(self.listed("time")), None)

    @property
    def exposure(self) -> str | None:
        target = self.params.target
        if target.exposure is None:
            return None
        if target.task != "regression":
            raise UserError("params.yaml: target.exposure is for regression only.")
        if (name := self.one(target.exposure, "target.exposure")) == self.target:
            raise UserError(f"params.yaml: target.exposure: {name} is the target.")
        return name

    @property
    def duration(self) -> str | None:
        if (written := self.params.target.duration) is None:
            return None
        if (name := self.one(written, "target.duration")) == self.target:
            raise UserError(f"params.yaml: target.duration: {name} is the target.")
        return name

    @property
    def split_column(self) -> str:
        split = self.params.split
        if split.column is None:
            raise UserError(f"params.yaml: split.method {split.method} needs split.column.")
        if (name := self.one(split.column, "split.column")) == self.target:
            raise UserError(f"params.yaml: split.column: {name} is the target.")
        return name
