"""Train a candidate again on the shared folds, with some of its inputs left out."""

from dataclasses import replace
from typing import Any

from scoreline.core.inputs import Inputs
from scoreline.core.names import match_column
from scoreline.core.schema import Entry
from scoreline.kinds.kind import load_kind
from scoreline.studies import paths
from scoreline.studies.study import Study
from scoreline.training.candidates import Candidate, Details, Trained
from scoreline.training.entries import entry_key
from scoreline.training.train import read_problem, train_candidate


def train_without(study: Study, name: str, dropped: list[str]) -> Trained | None:
    """None if no input would be left, or if the candidate came from a model file."""
    entry = study.params.candidates[name]
    where = f"{entry_key(name, entry)}.columns"
    inputs = Inputs.read(study / paths.INPUTS).chosen(entry.columns, where)
    if not (kept := [item for item in inputs if item.name not in dropped]):
        return None
    details = Candidate(study / paths.CANDIDATES / name).details
    if details.is_fixed:
        return None
    problem = read_problem(study, kept, study.params.seed)
    title = f"{name} without {' and '.join(dropped)}"
    trained = train_candidate(title, entry_without(entry, details, dropped), problem)
    return replace(trained, details=trained.details.model_copy(update={"origin": name}))


def entry_without(entry: Entry, details: Details, dropped: list[str]) -> Entry:
    """With a search's winning settings, and with none that name these inputs."""
    settings = entry.params | (details.search.winner if details.search else {})
    named = [*load_kind(entry.kind).named_columns(settings), *entry.base]
    gone = [written for written in named if match_column(written, dropped, ())]
    fields: dict[str, Any] = {key: getattr(entry, key) for key in Entry.model_fields} | {
        "params": {key: _pruned(value, gone) for key, value in settings.items()},
        "base": _pruned(entry.base, gone),
        "columns": [],
    }
    return Entry(**fields)


def _pruned(setting: Any, gone: list[str]) -> Any:
    """Without the entries that name these columns, as a key, an item or one of a pair."""
    if isinstance(setting, dict):
        return {key: value for key, value in setting.items() if key not in gone}
    if isinstance(setting, list):
        parts = ((item, item if isinstance(item, list) else [item]) for item in setting)
        return [item for item, names in parts if not any(name in gone for name in names)]
    return setting
