"""The params and code that each stage depends on.

Were they listed in dvc.yaml, DVC would miss a reordered mapping, a 1 that became 1.0 and the
library's code, and would demand every optional key.
"""

import hashlib
import json
import shutil
from collections.abc import Callable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from scoreline.core.files import write_text
from scoreline.core.names import snake_case
from scoreline.core.schema import Entry, Params
from scoreline.core.versions import LIBRARY, code_versions
from scoreline.studies import paths
from scoreline.studies.study import Study, params_state
from scoreline.studies.template import template_root

_NAMING = "clean.rename target.column"
_MODEL = (
    "seed source related target columns clean history features split models tune select decision"
)
# The params that shape each stage's outputs. `fetch` depends on its sources alone, so that no
# upgrade needs them in reach, or runs a query again.
STAGES = {
    "clean": (
        "source target.column target.task clean columns.id columns.time columns.exclude "
        "columns.weight columns.types columns.special"
    ),
    "featurize": (
        "target.column target.derive columns.id columns.time columns.types columns.special "
        "history features related"
    ),
    "split": (
        f"{_NAMING} seed target split columns.id columns.time columns.exclude columns.weight"
    ),
    "check": (
        f"{_NAMING} target.task split.method split.column columns.id columns.time columns.exclude "
        "columns.protected columns.segments columns.benchmark columns.allow columns.weight "
        "columns.special columns.monotone columns.types target.exposure target.population_rate "
        "columns.order report.facets"
    ),
    "select": "select",
    "decide": f"{_MODEL} report.case report.event report.currency",
    "evaluate": "decision evaluate",
    "explain": f"{_NAMING} seed explain columns.labels decision.adverse",
    "validate": f"{_NAMING} seed validation columns split select.refit",
    "report": f"{_MODEL} evaluate explain validation report",
}
_NOT_IMPORTED = {"report": [LIBRARY / "report/templates"]}


def _column_references(params: Params) -> dict[str, Any]:
    """What later stages will ask of the columns. `check` tries it all before any training."""
    decision = params.decision
    entries = {
        name: [entry.kind, entry.columns, entry.base, entry.listing_params]
        for name, entry in params.candidates.items()
        if entry.columns or entry.base or entry.listing_params
    }
    money = (decision.cost_fn, decision.cost_fp, decision.amount, decision.loss_share)
    costs = [cost for cost in money if isinstance(cost, str)]
    rules = {name: rule.when for name, rule in decision.rules.items()}
    named = [*params.columns.labels, *params.columns.reasons]
    # A `words` model makes text an input, which some kinds cannot read.
    kinds = sorted({entry.kind for entry in params.candidates.values()})
    text = kinds if "words" in kinds else None
    return {"entries": entries, "costs": costs, "rules": rules, "named": named, "text": text}


def _for_related(params: Params) -> list[Any] | None:
    """What `featurize` reads only for related tables and a derived outcome."""
    if not (params.related or params.target.derive):
        return None
    columns = params.columns
    roles = [columns.exclude, columns.protected, columns.allow]
    return [params.source, params.target, params.clean, roles, params.split.where]


def _for_selection(params: Params) -> list[Any]:
    """Only `select.require` makes the champion depend on the policy, and trains models again."""
    if params.select.require.adverse_impact is None:
        return list(params.candidates)
    groups = [params.columns.protected, params.columns.special, params.validation.smallest_group]
    # The wording of a rule decides nothing.
    decision = params.decision.model_dump(exclude={"rules": {"__all__": {"code", "reason"}}})
    return [params.candidates, params.seed, params.clean.rename, groups, decision]


def _for_refit(params: Params) -> list[Any] | None:
    """What `validate` reads only to fit the champion again."""
    if not params.select.refit:
        return None
    made = [*params.history, *params.features, *params.related]
    return [params.target, params.candidates, made, code_versions(LIBRARY / "kinds")]


def _for_candidate(params: Params, entry: Entry) -> tuple[list[Any], list[Path]]:
    """The params and code that only some candidates depend on."""
    if entry.kind == "existing":
        read = [params.source, params.related, params.target, params.columns, params.clean.rename]
        return read, [LIBRARY / "training/existing.py"]
    if params.target.rejected:
        return [params.target.rejected.infer], [LIBRARY / "kinds/logistic.py"]
    return [], []


# Parts of sections that no dotted key names.
_ALSO: dict[str, Callable[[Params], Any]] = {
    "clean": lambda params: [
        *params.history,
        *params.features,
        list(params.related),
        bool(params.target.derive),
    ],
    "featurize": _for_related,
    "split": lambda params: [*params.history, *params.features, *params.related],
    "check": _column_references,
    "validate": _for_refit,
    "select": _for_selection,
}


def fingerprints(
    params: Params, brought_in: Mapping[str, Any] | None = None, notes: str = ""
) -> dict[Path, str]:
    """The text of each file that `probe` keeps, by its path from the study's root."""

    def text(stage: str, read: dict[str, Any], *also: Path) -> str:
        code = code_versions(template_root() / f"stages/{stage}.py", *also)
        content = {"params": to_jsonable_python(read), "code": code}
        return json.dumps(content, indent=1) + "\n"

    files = {paths.PARAMS_STATE: params_state(params)}
    for stage, keys in STAGES.items():
        read: dict[str, Any] = {
            key: reduce(getattr, key.split("."), params) for key in keys.split()
        }
        read |= {"also": _ALSO[stage](params)} if stage in _ALSO else {}
        read |= {"notes": hashlib.sha256(notes.encode()).hexdigest()} if stage == "report" else {}
        files[paths.PROBE / f"{stage}.json"] = text(stage, read, *_NOT_IMPORTED.get(stage, []))
    for name, entry in params.candidates.items():
        trained = {"seed": params.seed, "task": params.target.task, "entry": entry}
        kind = LIBRARY / "kinds" / snake_case(entry.kind)
        also, code = _for_candidate(params, entry)
        more = {"also": also, "brought_in": (brought_in or {}).get(name)}
        files[candidate_file(name)] = text(
            "train", {**trained, **more}, kind, kind.with_suffix(".py"), *code
        )
    return files


def candidate_file(name: str) -> Path:
    return paths.PROBE / "candidates" / f"{name}.json"


def is_changed(path: Path, text: str) -> bool:
    return not path.is_file() or path.read_bytes() != text.encode()


def write_fingerprints(study: Study, files: dict[Path, str]) -> None:
    for path, text in files.items():
        if is_changed(study / path, text):
            write_text(study / path, text)
    kept = {study / path for path in [*files, paths.SOURCE_STATE, paths.RELATED_STATE]}
    for path in (study / paths.PROBE).rglob("*"):
        if path.is_file() and path not in kept:
            path.unlink()


def remove_other_candidates(study: Study) -> None:
    """A removed model's folder would stay on disk, and in the hash that `select` depends on."""
    for folder in (study / paths.CANDIDATES).glob("*/"):
        if folder.name not in study.params.candidates:
            shutil.rmtree(folder)
