"""The author's own text for the report: the file that `report.notes` names."""

from pathlib import Path

from scoreline.core.errors import UserError
from scoreline.studies.study import Study

# Some three hundred pages. A larger file is a table or a picture, named by mistake.
_MOST_BYTES = 1_000_000


def read_notes(study: Study) -> str:
    """Empty where params name no file."""
    if (written := study.params.report.notes) is None:
        return ""
    path, place = study / Path(written).expanduser(), "params.yaml: report.notes"
    if not path.is_file():
        raise UserError(f"{place}: there is no file {written}. Give its path from params.yaml.")
    if path.stat().st_size > _MOST_BYTES:
        raise UserError(f"{place}: {written} is over 1 MB. Name a Markdown file of text alone.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{place}: {written} is not UTF-8 text. Save it as that.") from None
