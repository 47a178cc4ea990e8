"""Whether a source has changed, and a copy of it as one file."""

import hashlib
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote

import fsspec

from scoreline.core.addresses import (
    database_file,
    is_database,
    is_web,
    local_path,
    scheme,
    shown,
    without_secrets,
)
from scoreline.core.errors import UserError
from scoreline.core.files import file_digest, read_json, replacing, write_json
from scoreline.reading.sources.origin import Origin, OutOfReach
from scoreline.studies import paths
from scoreline.studies.study import Study, stage_named

# What `probe` saw of a source: which one it is, and its version.
State = dict[str, str]
# The first command alone would leave every result as it was.
REFRESH = "dvc repro --force fetch && dvc repro"


def fingerprint(origin: Origin, last: State | None) -> State:
    """What changes when the source does. While it is out of reach, `last` stands in for it."""
    source, identity = origin.source, _identity(origin)
    known = last is not None and _agrees(last, identity)
    try:
        state = identity | _version(origin)
    except OutOfReach as error:
        if not (last and known) or (source.sha256 and source.sha256.lower() != last.get("sha256")):
            raise UserError(f"{error} Check {origin.key} in params.yaml.") from None
        print(f"{error} Keeping the copy that was fetched last.", file=sys.stderr)
        return last
    if state == identity == last:
        print(f"Using the stored extract of {source.label}. To query again: {REFRESH}")
    return state


def has_changed(origin: Origin, last: State) -> bool:
    """As far as can be told on this machine, without asking any server."""
    state = _identity(origin)
    with suppress(OutOfReach):
        state |= _version(origin) if local_path(origin.address) else {}
    return not _agrees(last, state)


def _agrees(last: State, now: State) -> bool:
    """A model file's record has no `url`, nor has one made while the variable was not set."""
    return (last | {"url": last.get("url", now.get("url"))}).items() >= now.items()


def _identity(origin: Origin) -> State:
    source = origin.source
    # A checkout may have either line ending.
    asked = f"{source.path}{(origin.query or '').replace(chr(13), '')}"
    identity = {"source": source.label, "address": _short_hash(asked)}
    with suppress(OutOfReach):
        identity |= {"url": _short_hash(without_secrets(origin.address))} if source.env else {}
    return identity


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _version(origin: Origin) -> State:
    address, source = origin.address, origin.source
    if is_database(address):
        # A server's rows change all the time, so it is asked again only when the user says.
        if (name := database_file(address)) is None:
            return {}
        file = origin.file(name)
        # Recent writes wait beside the file, in a log.
        logs = [file.with_name(file.name + ending) for ending in ("-wal", ".wal")]
        parts = [file, *(log for log in logs if log.is_file() and log.stat().st_size)]
        return {"version": "".join(map(file_digest, parts))}
    _refuse_query(origin)
    if source.sha256 and not local_path(address):
        return {"sha256": source.sha256.lower()}
    if not is_web(address):
        version = _stored_version(origin)
        _check(origin, version.get("sha256"))
        return version
    from scoreline.reading.sources.web import version_tags

    if tags := version_tags(address):
        return tags
    with temporary_copy(origin) as copy:
        return {"sha256": file_digest(copy)}


@contextmanager
def fetching(origin: Origin, folder: Path, state: State | None = None) -> Iterator[Path]:
    """Copy the source. If the block succeeds, the copy becomes the one file in `folder`.

    `state` is what `probe` saw of the source, which the copy must match.
    """
    digest = (state or {}).get("sha256")
    if len(kept := _files(folder)) == 1 and digest == file_digest(kept[0]):
        yield kept[0]
        return
    name, write = _writer(origin)
    with replacing(folder / name) as scratch:
        write(scratch)
        found = file_digest(scratch) if digest or origin.source.sha256 else None
        _check(origin, found)
        if state and (not _agrees(state, _identity(origin)) or digest not in (None, found)):
            raise UserError(f"{origin.source.label} changed during the run. Run dvc repro again.")
        yield folder / name
    for other in _files(folder):
        if other.name != name:
            other.unlink()


def fetch(origin: Origin, folder: Path) -> Path:
    with fetching(origin, folder) as path:
        return path


@contextmanager
def temporary_copy(origin: Origin) -> Iterator[Path]:
    with TemporaryDirectory(prefix="scoreline-") as folder:
        yield fetch(origin, Path(folder))


def fetched_file(folder: Path) -> Path:
    """The file that `fetch` left in `folder`."""
    if len(files := _files(folder)) != 1:
        raise UserError(f"{folder} should hold the fetched source alone. Run: {REFRESH}")
    return files[0]


def _files(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*") if path.suffix != ".partial" and path.is_file()]


def _writer(origin: Origin) -> tuple[str, Callable[[Path], None]]:
    """A name for the copy, and what writes it."""
    from scoreline.reading.files.parquet import folder_dataset, write_extract

    address, source = origin.address, origin.source
    if is_database(address):
        from scoreline.reading.sources.database import database_batches

        name = f"{_safe(source.table or 'query')}.parquet"
        return name, partial(write_extract, database_batches(origin))
    _refuse_query(origin)
    if is_web(address):
        from scoreline.reading.sources.web import download

        # All of a URL from the environment is taken to be secret, and DVC records this name.
        name = source.env or unquote(PurePosixPath(shown(address)).name)
        return _safe(name), partial(download, address, source.label)
    system, path = _store(origin)
    name = PurePosixPath(path).name
    if not system.isdir(path):
        return name, lambda copy: system.get_file(path, str(copy))
    # A folder's files become one.
    batches = folder_dataset(path, path, system).to_batches()
    return f"{name.removesuffix('.parquet')}.parquet", partial(write_extract, batches)


def _safe(name: str) -> str:
    return re.sub(r"[^\w .()-]", "_", name).strip(". ")[-100:] or "download"


def _refuse_query(origin: Origin) -> None:
    if origin.source.query or origin.source.table:
        raise UserError(
            f"{origin.key}.query and {origin.key}.table are for a database, whose URL looks like "
            "postgresql://user@host/name, sqlite:///bank.db or duckdb:///bank.duckdb."
        )


def _check(origin: Origin, digest: str | None) -> None:
    wanted, key = origin.source.sha256, f"{origin.key}.sha256"
    if wanted and digest and wanted.lower() != digest:
        raise UserError(
            f"{origin.source.label} has the checksum {digest}, but {key} is {wanted}.\n"
            f"If the data was meant to change, update {key} in params.yaml."
        )


# All the sources of a study, probed and fetched together.


def probe_sources(study: Study) -> None:
    """Write the files on which `fetch` depends."""
    last = _probed(study)
    states = {key: fingerprint(one, last.get(key) or None) for key, one in _origins(study).items()}
    write_json(study / paths.SOURCE_STATE, states["source"])
    related = {name: states[f"related.{name}"] for name in study.params.related}
    write_json(study / paths.RELATED_STATE, related)


def fetch_sources(study: Study) -> None:
    """No copy is replaced until all are whole, so that the tables stay of one date."""
    origins, states = _origins(study), _probed(study)
    # `dvc repro --single-item` and `--downstream` start here without `probe`.
    if states.keys() != origins.keys() or any(has_changed(origins[k], states[k]) for k in states):
        probe_sources(study)
        states = _probed(study)
    folders = {key: study / _folder(key) for key in origins}
    # DVC also runs this stage for edits that leave each table as it is, such as to an encoding.
    # Only a run for no cause at all, as with --force, asks a database again for the same rows.
    cause = study.cause_of(stage_named(study.written, "fetch"))
    if cause == _last(study / paths.FETCH_CAUSE) or not _are_stored(study, states):
        with ExitStack() as copies:
            for key, origin in origins.items():
                copies.enter_context(fetching(origin, folders[key], states[key]))
    digests = {key: file_digest(fetched_file(folder)) for key, folder in folders.items()}
    write_json(study / paths.FETCHED, {k: states[k] | {"sha256": digests[k]} for k in origins})
    write_json(study / paths.FETCH_CAUSE, cause)
    # DVC would warn of an empty folder.
    write_json(study / paths.RELATED_NAMES, list(study.params.related))
    for folder in (study / paths.RELATED).glob("*/"):
        if folder.name not in study.params.related:
            shutil.rmtree(folder)


def fetched_state(study: Study, related: str | None = None) -> State:
    """Which source or related table was fetched, with the SHA-256 of the copy.

    It goes into the model file, so it holds nothing made from a secret URL.
    """
    state = read_json(study / paths.FETCHED)[f"related.{related}" if related else "source"]
    return {key: value for key, value in state.items() if key != "url"}


def _origins(study: Study) -> dict[str, Origin]:
    """Every table, by its key in params.yaml."""
    return {key: Origin(source, study.root, key) for key, source in study.params.sources.items()}


def _folder(key: str) -> Path:
    return paths.SOURCE if key == "source" else paths.RELATED / key.removeprefix("related.")


def _probed(study: Study) -> dict[str, State]:
    related = {f"related.{name}": one for name, one in _last(study / paths.RELATED_STATE).items()}
    return {"source": _last(study / paths.SOURCE_STATE)} | related


def _are_stored(study: Study, states: dict[str, State]) -> bool:
    """Whether the study holds an intact copy of each table, in just these states."""
    fetched = _last(study / paths.FETCHED)
    return all(
        _agrees(last := fetched.get(key, {}), state)
        and list(map(file_digest, _files(study / _folder(key)))) == [last.get("sha256")]
        for key, state in states.items()
    )


def _last(path: Path) -> dict[str, Any]:
    """Empty where `probe` has not run, or a crash left its file unreadable."""
    try:
        return dict(read_json(path))
    except (FileNotFoundError, ValueError):
        return {}


# A file or a folder of Parquet files, on this machine or in an object store, through fsspec.


def _stored_version(origin: Origin) -> State:
    """Content where reading is cheap, and elsewhere what the store says of each file."""
    system, path = _store(origin)
    is_local = scheme(origin.address) in ("", "file")
    if is_local and not system.isdir(path):
        return {"sha256": file_digest(Path(path))}
    tags = [
        (file.removeprefix(path), file_digest(Path(file)) if is_local else str(system.ukey(file)))
        for file in sorted(system.find(path))
    ]
    return {"version": hashlib.sha256(repr(tags).encode()).hexdigest()}


def _store(origin: Origin) -> tuple[fsspec.AbstractFileSystem, str]:
    address, label = origin.address, origin.source.label
    if not scheme(address):
        return fsspec.filesystem("file"), origin.file(address).absolute().as_posix()
    try:
        system, path = fsspec.url_to_fs(address)
    except ImportError as error:
        raise UserError(f"{label} needs a package that is not installed. {error}") from None
    except ValueError:
        raise UserError(
            f"{label}: {scheme(address)} is no known store or database. For a database, name its "
            f"SQLAlchemy driver too, as in {scheme(address)}+DRIVER://."
        ) from None
    try:
        system.info(path)
    except (FileNotFoundError, PermissionError) as error:
        absent = isinstance(error, FileNotFoundError)
        raise UserError(f"{label} {'is not there' if absent else 'may not be read'}.") from None
    # Each store has errors of its own, with no common base, and their text may hold a secret.
    except Exception as error:  # noqa: BLE001
        raise OutOfReach(f"{label} cannot be reached ({type(error).__name__}).") from None
    return system, path
