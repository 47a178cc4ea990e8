"""Which of a model's history columns are computed at scoring, and which the rows must bring."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import pandas as pd

from scoreline.core.column_arrays import Columns
from scoreline.core.errors import UserError, listing
from scoreline.features.history import History
from scoreline.model.file import ModelFile
from scoreline.reading.rules import Reading

Related = Mapping[str, pd.DataFrame]
RELATED_OPTION = "--related {}=FILE"


@dataclass(frozen=True)
class HistoryPlan:
    """The part of a model's history that can be computed from the tables and earlier rows at hand.

    `reading` reads the rest from the rows themselves.
    """

    history: History
    reading: Reading
    # The raw columns that the rows cannot do without.
    needed: list[str]

    @classmethod
    def of(
        cls,
        file: ModelFile,
        tables: Collection[str] = (),
        earlier: bool = False,
        also: Collection[str] = (),
    ) -> "HistoryPlan":
        """`tables` were given, and `earlier` says that earlier rows of the cases' own table were.

        The columns `also` are read or computed too, where the rows allow.
        """
        whole, wanted = file.history, {*file.required, *file.ids, *also}
        if earlier and not whole.own_names:
            raise UserError(
                "--history was given, but this model's study has no `history` of its own rows."
            )
        made = wanted & set(whole.names) - set(() if earlier else whole.own_names)
        history = whole.only(made)
        if not history.tables.keys() <= set(tables):
            history = whole.only(n for n in made if whole.only([n]).tables.keys() <= set(tables))
        read = {*wanted, *history.required, *history.compared * earlier} - set(history.names)
        # A file that brings a table's finished columns may bring its count of rows too.
        read |= {one.name for one in whole.row_counts.values() if one.table not in history.tables}
        raw = [name for name in file.required if name not in whole.names]
        return cls(history, file.reading.only(read), sorted({*raw, *history.required}))


def require_history_columns(
    history: History,
    required: Collection[str],
    columns: Columns,
    tables: Collection[str],
    name: str,
    option: str,
) -> None:
    """Stop, saying what to give, if a `required` column was neither computed nor brought.

    `name` is what the message calls the rows, and `option` is how to give the related table `{}`.
    """
    if not (absent := [column for column in required if column not in columns]):
        return
    require_tables(history.only(absent), tables, option)
    quoted = listing(f'"{column}"' for column in absent)
    raise UserError(
        f"{name} lacks {quoted}, which the model needs. These come from `history`: "
        "to compute them from earlier rows, use scoreline score --history FILE."
    )


def require_tables(history: History, tables: Collection[str], option: str) -> None:
    if missing := [table for table in history.tables if table not in tables]:
        noun, more = ("tables", ", and so on") if len(missing) > 1 else ("table", "")
        given = f" Given: {listing(tables)}." if tables else ""
        raise UserError(
            f"The model reads the related {noun} {listing(missing)}. "
            f"Add {option.format(missing[0])}{more}.{given}"
        )


def checked_tables(related: object) -> Related:
    if not isinstance(related, Mapping) or not all(
        isinstance(rows, pd.DataFrame) for rows in related.values()
    ):
        raise UserError('related must give a DataFrame for each name: {"payments": payments}.')
    return related
