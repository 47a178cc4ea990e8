"""What models/refit/refit.json holds."""

from scoreline.analysis.validation.evidence import Measured
from scoreline.core.typed_result import Result


class Refit(Result):
    """What the report says of the two model files. Each is named by its short hash."""

    champion: str
    # The SHA-256 of the copy of the source that was fetched, and of each related table.
    source_sha256: str
    related_sha256: dict[str, str] = {}
    final: str | None = None
    # None where the champion came from a model file, and so has nothing to fit again.
    rows: int | None = None
    # The refit's lowest adverse-impact ratio on those rows, where groups are protected.
    impact_ratio: Measured | None = None
