"""What models/refit/refit.json holds."""

from scoreline.core.typed_result import Result


class Refit(Result):
    """What the report says of the two model files. Each is named by its short hash."""

    champion: str
    final: str | None = None
    # None where the champion came from a model file, and so has nothing to fit again.
    rows: int | None = None
