"""Outputs that appear whole or not at all, with the same bytes for the same content."""

import hashlib
import json
import math
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scoreline.core.errors import UserError
from scoreline.core.scratch import scratch_for
from scoreline.core.typed_result import Result

if TYPE_CHECKING:
    import pandas as pd

_DIGITS = 7


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` only if the block succeeds."""
    if path.exists() and not path.is_file():
        # A pipe or a device is written to, not replaced. A folder fails at once, by its name.
        yield path
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with scratch_for(path) as scratch:
        try:
            if path.exists():
                # A file that its owner made private stays private.
                scratch.touch()
                with suppress(PermissionError):
                    scratch.chmod(stat.S_IMODE(path.stat().st_mode) | stat.S_IWUSR)
            yield scratch
            scratch.replace(path)
        except OSError as error:
            if error.filename == str(scratch):
                error.filename = str(path)
            raise


def refuse_overwriting(out: Path, inputs: Iterable[Path | None]) -> None:
    if out.exists() and any(path and path.exists() and out.samefile(path) for path in inputs):
        raise UserError(f"{out} is one of the inputs. Give the output another name.")


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def write_parquet(path: Path, frame: "pd.DataFrame") -> None:
    with replacing(path) as scratch:
        frame.to_parquet(scratch, index=False)


def write_json(path: Path, content: Any) -> None:
    """Write figures for people and `git diff`: one a line, rounded, and null for undefined."""
    write_text(path, json.dumps(plain(content), indent=2, ensure_ascii=False) + "\n")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def plain(content: Any) -> Any:
    """`content` in JSON's own types, with fractions rounded to seven significant digits."""
    if isinstance(content, Result):
        content = content.content()
    if hasattr(content, "tolist"):
        content = content.tolist()
    if isinstance(content, dict):
        return {str(key): plain(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [plain(value) for value in content]
    if isinstance(content, float) and not (content.is_integer() and abs(content) < 1e15):
        return float(f"{content:.{_DIGITS}g}") if math.isfinite(content) else None
    return content
