"""A source as one study or command sees it: its real address, and its query."""

import os
from dataclasses import dataclass
from pathlib import Path

from scoreline.core.errors import UserError
from scoreline.core.schema import Source


class OutOfReach(UserError):
    """The source may well be unchanged, so a copy that was fetched earlier can stand in for it."""

    retry_after: float = 0  # the seconds that a busy server asked for


@dataclass(frozen=True)
class Origin:
    source: Source
    # Where relative paths start.
    root: Path
    # Its place in params.yaml.
    key: str = "source"

    @property
    def address(self) -> str:
        """It may hold a secret. Messages use `source.label`."""
        if self.source.env is None:
            return self.source.path
        if address := os.environ.get(self.source.env, "").strip():
            return address
        raise OutOfReach(f"The environment variable {self.source.env} is not set.")

    @property
    def query(self) -> str | None:
        query = self.source.query
        if query is None or "\n" in query.strip() or not query.lower().endswith(".sql"):
            return query
        try:
            return self.file(query).read_text(encoding="utf-8-sig")
        except (OutOfReach, UnicodeDecodeError):
            raise UserError(f"{self.key}.query: {query} is not there, or is not UTF-8.") from None

    def file(self, path: str) -> Path:
        given = Path(path).expanduser()
        # A queued experiment runs in a copy of the study, without the files that git ignores.
        for folder in (self.root, Path(os.environ.get("DVC_ROOT", self.root))):
            if (folder / given).exists():
                return folder / given
        is_tracked = (self.root / f"{given}.dvc").is_file()
        remedy = " To restore it, run dvc checkout or dvc pull." if is_tracked else ""
        raise OutOfReach(f"The source file {path} is not there.{remedy}")
