"""What the user has said about her columns, matched to those of the file."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import get_args

from scoreline.core.errors import UserError, unknown
from scoreline.core.names import column_key, find_column, match_column, snake_case
from scoreline.core.schema import Params
from scoreline.reading.cells.dates import is_format
from scoreline.reading.rules import ColumnType

TIME = "time"  # asked of columns.time: a date where it is one, or else a number
AMOUNT = "amount"  # asked of a weight or a target: a number, though the user did not say so
DURATION = "duration"
_TYPES = (*get_args(ColumnType), DURATION)


@dataclass(frozen=True)
class Hints:
    """Columns may be named as in the file, in snake_case or as renamed."""

    target: str | None = None
    task: str | None = None
    id: Sequence[str] = ()
    time: str | None = None
    weight: str | None = None
    exclude: Sequence[str] = ()
    types: Mapping[str, str] = field(default_factory=dict)
    special: Mapping[str, Sequence[float]] = field(default_factory=dict)
    rename: Mapping[str, str] = field(default_factory=dict)
    missing: Sequence[str] = ()
    unreadable: Sequence[str] = ()  # columns whose odd cells are blanks
    derived: Sequence[str] = ()  # features and history: they do not exist yet
    related: Sequence[str] = ()  # tables, whose columns are named after them
    as_of: bool = False  # its times are compared with those of other rows

    @classmethod
    def from_params(cls, params: Params) -> "Hints":
        columns = params.columns
        return cls(
            target=None if params.target.derive else params.target.column,
            task=params.target.task,
            id=columns.id,
            time=columns.time,
            weight=columns.weight,
            exclude=columns.exclude,
            types=columns.types,
            special=columns.special,
            rename=params.clean.rename,
            missing=params.clean.missing,
            unreadable=list(params.clean.unreadable),
            derived=[*params.history, *params.features],
            related=list(params.related),
            as_of=bool(params.related or params.history),
        )

    def renamed(self, headers: dict[str, str]) -> list[str]:
        """The names in `headers` after `clean.rename`."""
        new = {
            _find(old, headers, "clean.rename"): snake_case(name)
            for old, name in self.rename.items()
        }
        names = [new.get(name, name) for name in headers]
        for old, name in new.items():
            if not name or names.count(name) > 1:
                fault = f'another column is called "{name}"' if name else "it needs a letter"
                raise UserError(
                    f"params.yaml: clean.rename.{old}: {fault}. Choose another new name."
                )
        return names

    def in_file(self, names: Iterable[str | None], headers: dict[str, str], key: str) -> list[str]:
        """Final names for those of `names` that are not features or history."""
        ours = (name for name in names if name and not self.is_related(name, headers))
        return [_find(name, headers, key) for name in ours if not self._later(name)]

    def asked_types(self, headers: dict[str, str]) -> dict[str, str]:
        """For each column whose type is not left to its cells: a type, a format, TIME or AMOUNT."""
        asked = dict.fromkeys(self.in_file(self.id, headers, "columns.id"), "text")
        asked |= dict.fromkeys(self.in_file([self.time], headers, "columns.time"), TIME)
        keys = {column_key(spelling) for pair in headers.items() for spelling in pair}
        for name, wanted in self.types.items():
            if wanted not in _TYPES and not is_format(wanted):
                allowed = [*_TYPES, 'a date format such as "%d/%m/%Y"']
                raise unknown(f"params.yaml: columns.types.{name}", wanted, allowed, "type")
            if self.is_related(name, headers):
                continue
            # A format can only be about the file's cells, even if a feature replaces them.
            if not self._later(name) or (is_format(wanted) and column_key(name) in keys):
                asked[_find(name, headers, "columns.types")] = wanted
        amounts = self.in_file([self.weight], headers, "columns.weight")
        for name in self.in_file([self.target], headers, "target.column"):
            if self.task == "regression":
                amounts.append(name)
            elif self.task:
                asked[name] = "category"
        return asked | {
            name: AMOUNT for name in amounts if asked.get(name) not in ("number", DURATION)
        }

    def forgiven(self, headers: dict[str, str]) -> set[str]:
        """The columns under `clean.unreadable`. A feature may go on to replace one."""
        ours = (name for name in self.unreadable if not self.is_related(name, headers))
        return {_find(name, headers, "clean.unreadable") for name in ours}

    def is_related(self, name: str, headers: dict[str, str]) -> bool:
        """Whether it is a related table's column, such as `customers.sex`, and not the file's."""
        if not snake_case(name).startswith(tuple(f"{table}_" for table in self.related)):
            return False
        return match_column(name, headers, zip(headers.values(), headers, strict=True)) is None

    def _later(self, name: str) -> bool:
        return snake_case(name) in map(snake_case, self.derived)


def _find(name: str, headers: dict[str, str], key: str) -> str:
    return find_column(name, headers, key, zip(headers.values(), headers, strict=True))
