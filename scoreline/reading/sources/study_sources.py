"""All the sources of a study, probed and fetched together."""

import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from scoreline.core.files import file_digest, read_json, write_json
from scoreline.reading.sources.fetch import State, fetched_file, fetching, fingerprint
from scoreline.reading.sources.origin import Origin
from scoreline.studies import paths
from scoreline.studies.study import Study


def main_origin(study: Study) -> Origin:
    return Origin(study.params.source, study.root)


def related_origins(study: Study) -> dict[str, Origin]:
    tables = study.params.related_sources
    return {name: Origin(table, study.root, f"related.{name}") for name, table in tables.items()}


def probe_sources(study: Study) -> None:
    """Write the files on which `fetch` depends."""
    main, related = study / paths.SOURCE_STATE, study / paths.RELATED_STATE
    state, last = fingerprint(main_origin(study), _last(main) or None), _last(related)
    states = {
        name: fingerprint(one, last.get(name)) for name, one in related_origins(study).items()
    }
    write_json(main, state)
    write_json(related, states)


def fetch_sources(study: Study) -> None:
    """No copy is replaced until all are whole, so that the tables stay of one date."""
    related, states = related_origins(study), _last(study / paths.RELATED_STATE)
    with ExitStack() as copies:
        state = _last(study / paths.SOURCE_STATE)
        copies.enter_context(fetching(main_origin(study), study / paths.SOURCE, state))
        for name, origin in related.items():
            copies.enter_context(fetching(origin, study / paths.RELATED / name, states.get(name)))
    # DVC would warn of an empty folder.
    write_json(study / paths.RELATED / "tables.json", list(related))
    for folder in (study / paths.RELATED).glob("*/"):
        if folder.name not in related:
            shutil.rmtree(folder)


def fetched_state(study: Study, related: str | None = None) -> State:
    """What `probe` saw of the source or a related table, with the SHA-256 of the copy.

    A database's address, or a server's tag, does not say which rows were fetched.
    """
    if related is None:
        state, folder = read_json(study / paths.SOURCE_STATE), paths.SOURCE
    else:
        state, folder = read_json(study / paths.RELATED_STATE)[related], paths.RELATED / related
    return state | {"sha256": state.get("sha256") or file_digest(fetched_file(study / folder))}


def _last(path: Path) -> dict[str, Any]:
    """Empty where `probe` has not run, or a crash left its file unreadable."""
    try:
        return dict(read_json(path))
    except (FileNotFoundError, ValueError):
        return {}
