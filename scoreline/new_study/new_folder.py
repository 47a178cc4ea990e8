"""A study appears in its folder whole or not at all, and takes the place of nothing."""

import filecmp
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from scoreline.core.errors import UserError, listing
from scoreline.studies import paths

_STARTS_WITH = (
    "params.yaml dvc.yaml stages requirements.txt .git .gitignore .gitattributes .dvc .dvcignore"
)


@contextmanager
def new_study(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder, whose content moves to `folder` only if the block succeeds."""
    _refuse_taken(folder)
    folder = folder.resolve()
    with ExitStack() as undo:
        for missing in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
            missing.mkdir()
            undo.callback(missing.rmdir)
        with tempfile.TemporaryDirectory(prefix=".scoreline-", dir=folder) as scratch:
            yield Path(scratch)
            with ExitStack() as back:
                _move(Path(scratch), folder, back)
                back.pop_all()
        undo.pop_all()


def remove_outputs(study: Path) -> None:
    """Remove what stages have written, in a scratch folder."""
    for path in [study / path for path in _outputs()]:
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)


def _outputs() -> list[Path]:
    """What runs write to. All of data/ is not theirs: the user may keep her file there."""
    known = [path for path in vars(paths).values() if isinstance(path, Path)]
    tops = {Path(*path.parts[: 2 if path.parts[0] == "data" else 1]) for path in known}
    return sorted(tops - {paths.PARAMS, paths.PIPELINE, paths.RAW} | {Path("dvc.lock")})


def _refuse_taken(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Name a folder for the study.")
    if (folder / paths.PARAMS).exists() and (folder / "dvc.yaml").exists():
        raise UserError(
            f"{folder} already holds a study. Name a new folder; or, to bring that study up to "
            "this version, run scoreline upgrade in it."
        )
    wanted = [*map(Path, _STARTS_WITH.split()), *_outputs()]
    if taken := [path for path in wanted if os.path.lexists(folder / path)]:
        raise UserError(
            f"{folder} already has {listing(taken)}, which a study needs for itself. "
            f"Name a new folder, such as {folder / 'study'}."
        )


def _move(source: Path, folder: Path, back: ExitStack) -> None:
    for path in sorted(source.iterdir()):
        place = folder / path.name
        if path.is_dir() and place.is_dir():
            _move(path, place, back)
        elif not os.path.lexists(place):
            path.rename(place)
            back.callback(place.rename, path)
        elif not _same_bytes(path, place):
            raise UserError(f"{place} is in the way. Move it, or name a new folder.")


def _same_bytes(one: Path, other: Path) -> bool:
    return one.is_file() and other.is_file() and filecmp.cmp(one, other, shallow=False)
