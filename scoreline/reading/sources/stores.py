"""A file or a folder of Parquet files, on this machine or in an object store, through fsspec."""

import hashlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import fsspec

from scoreline.core.addresses import scheme
from scoreline.core.errors import UserError
from scoreline.core.files import file_digest
from scoreline.reading.sources.origin import Origin, OutOfReach


@dataclass(frozen=True)
class StoredFiles:
    system: fsspec.AbstractFileSystem
    path: str
    is_local: bool

    @property
    def is_folder(self) -> bool:
        return bool(self.system.isdir(self.path))

    @property
    def name(self) -> str:
        """For its copy. A folder's files become one."""
        name = PurePosixPath(self.path).name
        return f"{name.removesuffix('.parquet')}.parquet" if self.is_folder else name

    def version(self) -> dict[str, str]:
        """Content where reading is cheap, and elsewhere what the store says of each file."""
        if self.is_local and not self.is_folder:
            return {"sha256": file_digest(Path(self.path))}
        tags = [
            (file.removeprefix(self.path), self._tag(file))
            for file in sorted(self.system.find(self.path))
        ]
        return {"version": hashlib.sha256(repr(tags).encode()).hexdigest()}

    def copy(self, path: Path) -> None:
        if self.is_folder:
            from scoreline.reading.files.parquet import folder_dataset
            from scoreline.reading.sources.extract import write_extract

            write_extract(folder_dataset(self.path, self.path, self.system).to_batches(), path)
        else:
            self.system.get_file(self.path, str(path))

    def _tag(self, file: str) -> str:
        return file_digest(Path(file)) if self.is_local else str(self.system.ukey(file))


def stored_files(origin: Origin) -> StoredFiles:
    address, label = origin.address, origin.source.label
    if not scheme(address):
        path = origin.file(address).absolute().as_posix()
        return StoredFiles(fsspec.filesystem("file"), path, True)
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
    return StoredFiles(system, path, scheme(address) == "file")
