"""Take out of a model file every label that may not leave the study."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from scoreline.core.names import NO, YES, category_key
from scoreline.features.features import Feature
from scoreline.features.history import History
from scoreline.features.sql.program import CONSTANT
from scoreline.model.file import ModelFile
from scoreline.reading.rules import ColumnRule, Reading
from scoreline.splitting.public_levels import public_levels
from scoreline.splitting.rows import Rows


def with_public_labels(file: ModelFile, train: Rows) -> ModelFile:
    """The inputs' levels are public already. Reading rules and expressions were made before the
    split, so they know every label. They compare labels by key, and so work without the rest."""
    outcome = file.outcome
    programs = [file.features.program, file.history.program, file.policy.costs.per_case.program]
    programs += [file.policy.knock_outs.conditions.program]
    programs += [outcome.formula.program, outcome.later.program] if outcome else []
    written = (s.value for program in programs for s in program.steps if s.operation == CONSTANT)
    # The user's own words, and yes and no, say nothing of anyone.
    levels = {item.name: item.levels for item in file.champion.inputs}
    censor = _Censor(train, {*YES, *NO, *written}, levels)
    features = tuple(map(censor.feature, file.features.features))
    return file.model_copy(
        update={
            "reading": censor.reading(file.reading, {r.name: r.name for r in file.reading.columns}),
            "features": file.features.model_copy(update={"features": features}),
            "history": censor.history(file.history),
            "outcome": outcome
            and outcome.model_copy(update={"later": censor.history(outcome.later)}),
        }
    )


@dataclass(frozen=True)
class _Censor:
    train: Rows
    harmless: set[str | float | None]
    # By input. A champion from a model file may know levels that are rare in these rows.
    levels: Mapping[str, list[str]]
    _keys: dict[str | None, set[str | float | None]] = field(default_factory=dict)

    def _public(self, labels: Mapping[str, str], name: str | None) -> dict[str, str]:
        """The entries whose label may be shown for this column of the training rows, if any."""
        if not labels or name == self.train.task.target:
            return dict(labels)
        if name not in self._keys:
            frame = self.train.frame
            is_label = name in frame and frame[name].dtype.kind not in "fiM"
            levels = public_levels(self.train, name) if name and is_label else []
            levels = [*levels, *self.levels.get(name or "", [])]
            self._keys[name] = self.harmless.union(map(category_key, levels))
        return {k: label for k, label in labels.items() if category_key(label) in self._keys[name]}

    def feature(self, one: Feature) -> Feature:
        return one.model_copy(update={"labels": self._public(one.labels, one.name)})

    def reading(self, reading: Reading, in_train: Mapping[str, str]) -> Reading:
        """`in_train` gives the name that each of its columns has in the training rows."""

        def public(rule: ColumnRule) -> ColumnRule:
            spellings = self._public(rule.spellings, in_train.get(rule.name))
            return rule.model_copy(update={"spellings": spellings})

        return reading.model_copy(update={"columns": [public(rule) for rule in reading.columns]})

    def history(self, history: History) -> History:
        related = []
        for table in history.related:
            reading = self.reading(table.reading, {own: k for k, own in table.added_names.items()})
            related.append(table.model_copy(update={"reading": reading}))
        summaries = tuple(map(self.feature, history.summaries))
        return history.changed(summaries=summaries, related=tuple(related))
